/* Frozen matrices W[out, in] in 8 or 4 bits, and the threaded integer products with them.
 * Everything is borrowed, and nothing here allocates or fails.
 *
 * The bytes and the results are the same on every CPU and thread count, and a row of a result does
 * not depend on the rows that run with it. */
#ifndef TT_COMPUTE_QUANTIZED_H
#define TT_COMPUTE_QUANTIZED_H

#include "compute/compute.h"

enum {
    TT_QUANTIZED_VERSION = 3, /* changes whenever the same floats would give other bytes */
    TT_QUANTIZED_BAND = 64    /* rows that are quantised together */
};

typedef struct {
    const void *data; /* aligned to 4 bytes, and faster if to TT_ALIGNMENT */
    size_t out, in;
    int bits; /* 8 or 4 */
} tt_quantized;

/* In bytes, a multiple of TT_ALIGNMENT. A matrix is a head, which has the size of no rows, and then
 * its bands. It is made in three steps, so that its floats need never all be in memory. */
uint64_t tt_quantized_size(size_t out, size_t in, int bits);

/* Adds the squares of rows[count, in] to sums[in], which start at 0 and must see every row. */
void tt_quantize_measure(double *sums, const float *rows, size_t count, size_t in);

/* Writes the head. `gains` is NULL, or says how large each input tends to be, as the weight of a
 * norm before the product does; the weights of large inputs then keep more digits. */
void tt_quantize_head(void *head, const double *sums, const float *gains, size_t in, int bits);

/* Writes the bands of rows[count, in], which start at a multiple of TT_QUANTIZED_BAND. A weight
 * that is not finite makes the results that it has a part in NaN. */
void tt_quantize_bands(const tt_compute *compute, void *bands, const void *head, const float *rows,
                       size_t count, size_t in, int bits);

/* to[in] = row `row` of W, on the calling thread. */
void tt_quantized_row(const tt_compute *compute, float *to, const tt_quantized *weight, size_t row);

/* y = epilogue(x W' + bias), or with `backward` y = epilogue(x W + bias), the input's gradient.
 * The rows of x and y are dense, and y overlaps none of the other tensors. */
typedef struct {
    tt_quantized weight;
    bool backward;
    size_t rows;
    const float *x;
    float *y;
    bool accumulate; /* adds what y held, before the bias */
    const float *bias;
    tt_epilogue epilogue;
} tt_quantized_problem;

/* Bytes of scratch, a multiple of TT_ALIGNMENT. It reads only the weight's lengths and bits,
 * `backward` and `rows`, and is enough for fewer rows too. */
size_t tt_quantized_scratch(const tt_compute *compute, const tt_quantized_problem *problem);

void tt_quantized_multiply(const tt_compute *compute, const tt_quantized_problem *problem,
                           void *scratch);

#endif
