/* The serial vector loops, as one constant table for each instruction set. A family of kernels has
 * its contract in a header here and its code in body/. No kernel allocates or fails. */
#ifndef TT_KERNEL_KERNELS_H
#define TT_KERNEL_KERNELS_H

#include "base/error.h"
#include "kernel/activation.h"
#include "kernel/arithmetic.h"
#include "kernel/attention.h"
#include "kernel/depthwise.h"
#include "kernel/dropout.h"
#include "kernel/elementwise.h"
#include "kernel/half.h"
#include "kernel/layout.h"
#include "kernel/loss.h"
#include "kernel/math.h"
#include "kernel/norm.h"
#include "kernel/pooling.h"
#include "kernel/product.h"
#include "kernel/recurrent.h"
#include "kernel/update.h"
#include "kernel/winograd.h"

typedef struct {
    const char *isa;
    const tt_elementwise_kernels *elementwise;
    const tt_arithmetic_kernels *arithmetic;
    const tt_half_kernels *half;
    const tt_layout_kernels *layout;
    const tt_update_kernels *update;
    const tt_math_kernels *math;
    const tt_activation_kernels *activation;
    const tt_norm_kernels *norm;
    const tt_dropout_kernels *dropout;
    const tt_attention_kernels *attention;
    const tt_loss_kernels *loss;
    const tt_pooling_kernels *pooling;
    const tt_recurrent_kernels *recurrent;
    const tt_depthwise_kernels *depthwise;
    const tt_winograd_kernels *winograd;
    const tt_product_kernels *product;
} tt_kernels;

extern const tt_kernels tt_kernels_portable, tt_kernels_avx2, tt_kernels_avx512, tt_kernels_neon;

/* The tables that this CPU can run, best first; NULL past the last. That is the portable one, but
 * for a prediction-only build on arm64. */
const tt_kernels *tt_kernels_usable(size_t index);

/* By the name of its instruction set; NULL asks for the best. */
const tt_kernels *tt_kernels_find(const char *isa, tt_error *error);

#endif
