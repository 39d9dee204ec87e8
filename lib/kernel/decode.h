/* Kernels for a single position of a sequence. They give the very bits that the kernels for many
 * positions give, so a text's scores do not depend on the pieces in which it is read. */
#ifndef TT_KERNEL_DECODE_H
#define TT_KERNEL_DECODE_H

#include "base/dtype.h"

/* `chains` is fastest on a multiple of this many rows. */
enum { TT_DECODE_ROWS = 16 };

/* A dense matrix [count, depth], of floats or of 16-bit floats. */
typedef struct {
    const void *data;
    tt_dtype dtype;
    size_t count, depth;
} tt_dense_rows;

typedef struct {
    /* sums[n] = x . (row n), as the tiles of kernel/product.h have it: chains of `span` fused
     * multiply-adds in k order, which are added up in order. It reads the rows once, in place. */
    void (*chains)(float *sums, const float *x, const tt_dense_rows *rows, size_t span);

    /* Turns one query's scores into its weights, as the softmax of kernel/attention.h does. */
    void (*softmax)(float *scores, size_t keys, float scale);
} tt_decode_kernels;

#endif
