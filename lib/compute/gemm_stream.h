/* A matrix product that is never stored: each piece goes to a consumer while it is in cache. The
 * bits are tt_gemm's, unless that would take dot products. Everything is borrowed. */
#ifndef TT_COMPUTE_GEMM_STREAM_H
#define TT_COMPUTE_GEMM_STREAM_H

#include "compute/gemm.h"

/* Beyond this k, storing the product costs little beside computing it. */
enum { TT_GEMM_STREAM_DEEPEST = 256 };

/* Takes elements `first` to first + count - 1 of the row-major product. Threads call it at once. */
typedef void tt_gemm_consumer(const void *context, size_t first, const float *sums, size_t count);

/* a[m, k] b[k, n], none of them 0. */
typedef struct {
    size_t m, n, k;
    tt_matrix a, b;
    tt_gemm_consumer *consume;
    const void *context;
} tt_gemm_stream_problem;

/* In bytes. Only the problem's lengths count. */
size_t tt_gemm_stream_scratch(const tt_compute *compute, const tt_gemm_stream_problem *problem);

void tt_gemm_stream(const tt_compute *compute, const tt_gemm_stream_problem *problem,
                    void *scratch);

#endif
