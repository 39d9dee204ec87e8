/* The serial vector loops, as one constant table for each instruction set. A family of kernels has
 * its contract in a header here and its code in body/. No kernel allocates or fails. */
#ifndef TT_KERNEL_KERNELS_H
#define TT_KERNEL_KERNELS_H

#include "base/error.h"
#include "kernel/activation.h"
#include "kernel/arithmetic.h"
#include "kernel/attention.h"
#include "kernel/decode.h"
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

/* clang-format off */
/* A family is kernels->NAME, a tt_NAME_kernels, which its body defines as NAME_kernels. */
#define TT_FORWARD_KERNELS(X)                                                                \
    X(activation) X(arithmetic) X(attention) X(depthwise) X(elementwise) X(half) X(layout)   \
    X(math) X(norm) X(pooling) X(product) X(recurrent) X(winograd)

/* A prediction-only build may leave these NULL. */
#define TT_TRAINING_KERNELS(X)                                                               \
    X(activation_backward) X(attention_backward) X(decode) X(depthwise_backward) X(dropout)  \
    X(loss) X(norm_backward) X(pooling_backward) X(recurrent_backward) X(update)             \
    X(winograd_backward)
/* clang-format on */

#define TT_KERNELS_FIELD(name) const tt_##name##_kernels *name;
#define TT_KERNELS_ENTRY(name) .name = &TT_ISA(name##_kernels),

typedef struct {
    const char *isa; /* NULL if this build leaves the instruction set out */
    TT_FORWARD_KERNELS(TT_KERNELS_FIELD)
    TT_TRAINING_KERNELS(TT_KERNELS_FIELD)
} tt_kernels;

extern const tt_kernels tt_kernels_portable, tt_kernels_avx2, tt_kernels_avx512, tt_kernels_neon;

/* The tables that this CPU can run, best first; NULL past the last. That is the portable one, but
 * for a prediction-only build on arm64. */
const tt_kernels *tt_kernels_usable(size_t index);

/* By the name of its instruction set; NULL asks for the best. */
const tt_kernels *tt_kernels_find(const char *isa, tt_error *error);

#endif
