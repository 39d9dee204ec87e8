#include "compute/compute.h"

#include "base/suggest.h"
#include "compute/blas.h"

#include <string.h>

static bool open_gemm_back_end(tt_compute *compute, const char *gemm, tt_error *error) {
    if (!gemm) {
        /* OpenBLAS beats the portable kernels, but a run does not fail for want of it. */
        tt_error ignored;
        if (strcmp(tt_kernels_usable(0)->isa, "portable") == 0)
            compute->blas = tt_blas_open(compute->threads, &ignored);
        return true;
    }
    if (strcmp(gemm, "native") == 0)
        return true;
    if (strcmp(gemm, "openblas") == 0) {
        if (tt_require_full_build("OpenBLAS", error))
            compute->blas = tt_blas_open(compute->threads, error);
        return compute->blas != NULL;
    }
    tt_suggestion suggestion = {.typed = gemm};
    tt_suggestion_offer(&suggestion, "native");
    tt_suggestion_offer(&suggestion, "openblas");
    tt_error_set(error, TTRAIN_ERROR_USAGE, "unknown matrix back end \"%s\"", gemm);
    tt_suggestion_append(&suggestion, error);
    return false;
}

bool tt_compute_open(tt_compute *compute, int threads, const char *isa, const char *gemm,
                     tt_error *error) {
    tt_cores cores = tt_cores_find();
    *compute = (tt_compute){.threads = threads ? threads : cores.threads};
    if (threads < 0 || threads > TT_MAX_THREADS)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "expected 1 to %d threads, found %d",
                       TT_MAX_THREADS, threads);
    compute->kernels = tt_kernels_find(isa, error);
    compute->pool = compute->kernels ? tt_pool_create(compute->threads, &cores, error) : NULL;
    if (compute->pool && open_gemm_back_end(compute, gemm, error))
        return true;
    tt_compute_close(compute);
    return false;
}

void tt_compute_close(tt_compute *compute) {
    tt_pool_free(compute->pool);
    tt_blas_close(compute->blas);
    *compute = (tt_compute){0};
}
