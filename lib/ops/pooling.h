/* Pooling of channels-last images, [batch, height, width, channels], by PyTorch's rules. */
#ifndef TT_OPS_POOLING_H
#define TT_OPS_POOLING_H

#include "graph/graph.h"

/* Pairs are for the height and the width. Each number fits 32 bits, and is positive but for the
 * padding, which is from 0 to half of the kernel. */
typedef struct {
    int64_t kernel[2], stride[2], padding[2];
    int64_t dilation[2]; /* 1 for an average */
    bool ceil_mode;
    bool count_include_pad;
    int64_t divisor_override; /* 0 for none */
} tt_pooling;

typedef struct {
    tt_pooling pooling;
    tt_shape input;
} tt_pooling_backward;

/* (x; tt_pooling) gives y and, optionally, the float row * width + column of each maximum. */
extern const tt_op tt_op_max_pool;
extern const tt_op tt_op_max_pool_backward;     /* (dy, index; tt_pooling_backward) */
extern const tt_op tt_op_average_pool;          /* (x; tt_pooling) */
extern const tt_op tt_op_average_pool_backward; /* (dy; tt_pooling_backward) */

#endif
