/* What a computation runs on: threads, kernels and the matrix back end. */
#ifndef TT_COMPUTE_COMPUTE_H
#define TT_COMPUTE_COMPUTE_H

#include "compute/backend.h"
#include "kernel/integer.h"
#include "kernel/kernels.h"
#include "thread/pool.h"

/* Owns the pool and the back end. */
typedef struct {
    const tt_kernels *kernels;
    tt_pool *pool;
    int threads;
    const tt_backend *backend;
    const tt_integer_kernels *integer;
} tt_compute;

extern const tt_backend tt_backend_native;

/* Zero or NULL asks for the default. `gemm` is "native" or "openblas". */
bool tt_compute_open(tt_compute *compute, int threads, const char *isa, const char *gemm,
                     tt_error *error);

/* Also safe on a zeroed struct, and after a failure to open. */
void tt_compute_close(tt_compute *compute);

/* A view of `compute` that stays on the calling thread, for use inside a parallel task. */
static inline tt_compute tt_compute_serial(const tt_compute *compute) {
    return (tt_compute){.kernels = compute->kernels,
                        .threads = 1,
                        .backend = compute->backend,
                        .integer = compute->integer};
}

static inline const char *tt_compute_gemm_name(const tt_compute *compute) {
    return compute->backend->name;
}

/* Computes a product on the calling thread; see tt_backend's `multiply`. */
static inline void tt_compute_multiply(const tt_compute *compute, const tt_product *product,
                                       float *scratch) {
    compute->backend->multiply(compute->backend, compute->kernels->product, product, scratch);
}

#endif
