/* OpenBLAS, the second matrix back end. It is loaded only when asked for, since merely linking it
 * costs every run memory. Build with TTRAIN_NO_OPENBLAS to leave it out, or with
 * TTRAIN_LINK_OPENBLAS and -lopenblas to link it in, as a static executable must.
 *
 * OpenBLAS is held to one thread, and our pool calls it on blocks. A tt_blas belongs to whoever
 * opened it, and may be called from several threads at once. */
#ifndef TT_COMPUTE_BLAS_H
#define TT_COMPUTE_BLAS_H

#include "base/error.h"
#include "kernel/product.h"

typedef struct tt_blas tt_blas;

/* `threads` is how many may call it at once. */
tt_blas *tt_blas_open(int threads, tt_error *error);
void tt_blas_close(tt_blas *blas);

/* Its version, build options and the core that it chose kernels for. */
const char *tt_blas_describe(const tt_blas *blas);

/* Whether BLAS can address a matrix with these lengths and steps. */
bool tt_blas_takes(tt_matrix matrix, size_t rows, size_t columns);

/* c[m, n] = a[m, k] b[k, n], plus c if `accumulate`. All three must pass tt_blas_takes. */
void tt_blas_multiply(tt_blas *blas, size_t m, size_t n, size_t k, tt_matrix a, tt_matrix b,
                      float *c, size_t c_step, bool accumulate);

#endif
