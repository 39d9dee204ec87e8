/* The threaded matrix product, and the sum of a matrix's rows. Everything is borrowed, and nothing
 * here allocates or fails. Inside a parallel task, pass tt_compute_serial and a scratch area of the
 * task's own.
 *
 * With native kernels the bits depend on the lengths and steps alone. An element is one chain of
 * fused multiply-adds in k order, starting from C when accumulating, with two exceptions:
 *   - With k over TT_GEMM_LONGEST_CHAIN, chains of TT_GEMM_SHORT_CHAIN are added up in order, which
 *     keeps long sums accurate.
 *   - With at most TT_GEMM_DOT_ROWS rows, and k contiguous in A and in an unpacked B, it is a dot
 *     product in 16 lanes. */
#ifndef TT_COMPUTE_GEMM_H
#define TT_COMPUTE_GEMM_H

#include "compute/compute.h"

enum { TT_GEMM_LONGEST_CHAIN = 4096, TT_GEMM_SHORT_CHAIN = 256, TT_GEMM_DOT_ROWS = 4 };

/* c[m, n] = epilogue(a[m, k] b[k, n] + bias[n]). C overlaps none of the other tensors. */
typedef struct {
    size_t m, n, k;
    tt_matrix a, b;
    const float *packed_b; /* optional: what tt_gemm_pack made of b, which is still needed */
    float *c;
    size_t c_step;   /* between rows, of the epilogue's tensors too */
    bool accumulate; /* adds what C held, before the bias */
    const float *bias;
    tt_epilogue epilogue;
    /* If this is a 16-bit float, `b.data` points at those, and one of B's steps is 1. The bits are
     * those of a widened B on the native kernels. */
    tt_dtype b_dtype;
    bool in_short_chains; /* as if k were long, for a piece of a sum that is: each adds to C */
} tt_gemm_problem;

/* Bytes of scratch, a multiple of TT_ALIGNMENT. It is enough for any product that is no larger in
 * m, n or k, whatever its steps. */
size_t tt_gemm_scratch(const tt_compute *compute, size_t m, size_t n, size_t k);

void tt_gemm(const tt_compute *compute, const tt_gemm_problem *problem, void *scratch);

/* For a b[k, n] that many products share: tt_gemm would otherwise pack it in each. The size is in
 * bytes, a multiple of TT_ALIGNMENT. */
size_t tt_gemm_packed_size(const tt_compute *compute, size_t k, size_t n);
void tt_gemm_pack(const tt_compute *compute, tt_matrix b, size_t k, size_t n, float *packed);

/* sums[columns] = the sum of the rows of x[rows, columns], in blocks that the shape fixes. */
size_t tt_sum_rows_scratch(size_t rows, size_t columns);
void tt_sum_rows(const tt_compute *compute, float *sums, const float *x, size_t rows,
                 size_t columns, void *scratch);

#endif
