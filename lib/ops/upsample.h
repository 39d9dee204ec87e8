/* Resizing of channels-last images or sequences (see ops/pooling.h), by PyTorch's rules. */
#ifndef TT_OPS_UPSAMPLE_H
#define TT_OPS_UPSAMPLE_H

#include "graph/graph.h"

typedef enum {
    TT_UPSAMPLE_NEAREST,
    TT_UPSAMPLE_NEAREST_EXACT,
    TT_UPSAMPLE_LINEAR,
    TT_UPSAMPLE_CUBIC
} tt_upsample_mode;

/* Pairs are for the height and the width. A sequence has a height of 1. */
typedef struct {
    int64_t input[2], output[2];
    double scale[2]; /* outputs for each input; 0 to take it from the lengths */
    tt_upsample_mode mode;
    bool align_corners;
} tt_upsample;

extern const tt_op tt_op_upsample;          /* (x; tt_upsample) */
extern const tt_op tt_op_upsample_backward; /* (dy; tt_upsample) */

#endif
