#include "compute/compute.h"

#include "base/suggest.h"

#include <string.h>

static void native_multiply(const tt_backend *backend, const tt_product_kernels *kernels,
                            const tt_product *product,
                            float *scratch) { // NOLINT(readability-non-const-parameter)
    (void)backend, (void)scratch;
    kernels->multiply(product);
}

const tt_backend tt_backend_native = {.name = "native",
                                      .wants_packed = true,
                                      .wants_winograd = true,
                                      .row_multiple = 12, /* whole tiles on every instruction set */
                                      .multiply = native_multiply};

static const tt_backend *open_backend(const char *gemm, int threads, tt_error *error) {
    if (!gemm) {
        /* OpenBLAS beats the portable kernels, but a run does not fail for want of it. */
        tt_error ignored;
        bool only_portable = strcmp(tt_kernels_usable(0)->isa, "portable") == 0;
        const tt_backend *openblas = only_portable ? tt_openblas_open(threads, &ignored) : NULL;
        return openblas ? openblas : &tt_backend_native;
    }
    if (strcmp(gemm, "native") == 0)
        return &tt_backend_native;
    if (strcmp(gemm, "openblas") == 0)
        return tt_openblas_open(threads, error);
    tt_suggestion suggestion = {.typed = gemm};
    tt_suggestion_offer(&suggestion, "native");
    tt_suggestion_offer(&suggestion, "openblas");
    tt_error_set(error, TTRAIN_ERROR_USAGE, "unknown matrix back end \"%s\"", gemm);
    tt_suggestion_append(&suggestion, error);
    return NULL;
}

bool tt_compute_open(tt_compute *compute, int threads, const char *isa, const char *gemm,
                     tt_error *error) {
    tt_cores cores = tt_cores_find();
    *compute = (tt_compute){.threads = threads ? threads : cores.threads};
    if (threads < 0 || threads > TT_MAX_THREADS)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "expected 1 to %d threads, found %d",
                       TT_MAX_THREADS, threads);
    compute->kernels = tt_kernels_find(isa, error);
    compute->integer = compute->kernels ? tt_integer_find(compute->kernels) : NULL;
    compute->pool = compute->kernels ? tt_pool_create(compute->threads, &cores, error) : NULL;
    compute->backend = compute->pool ? open_backend(gemm, compute->threads, error) : NULL;
    if (compute->backend)
        return true;
    tt_compute_close(compute);
    return false;
}

void tt_compute_close(tt_compute *compute) {
    tt_pool_free(compute->pool);
    if (compute->backend && compute->backend->close)
        compute->backend->close(compute->backend);
    *compute = (tt_compute){0};
}
