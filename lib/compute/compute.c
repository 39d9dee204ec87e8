#include "compute/compute.h"

#include "thread/cores.h"

#include <string.h>

bool tt_compute_open(tt_compute *compute, int threads, const char *isa, const char *gemm,
                     tt_error *error) {
    *compute = (tt_compute){.threads = threads ? threads : tt_usable_cores()};
    if (threads < 0 || threads > TT_MAX_THREADS)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "expected 1 to %d threads, found %d",
                       TT_MAX_THREADS, threads);
    if (gemm && strcmp(gemm, "native") != 0)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "unknown matrix back end \"%s\"", gemm);
    compute->kernels = tt_kernels_find(isa, error);
    compute->pool = compute->kernels ? tt_pool_create(compute->threads, error) : NULL;
    return compute->pool != NULL;
}

void tt_compute_close(tt_compute *compute) {
    tt_pool_free(compute->pool);
    *compute = (tt_compute){0};
}
