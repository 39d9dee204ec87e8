#include "kernel/kernels.h"

#include <criterion/criterion.h>
#include <float.h>
#include <math.h>
#include <string.h>

/* An odd stride through all 2^32 floats meets every exponent with ever different low bits. */
enum { SAMPLE_STRIDE = 16411, BATCH = 1021 };

typedef void array_function(float *y, const float *x, size_t n);

static double flushed_exp(double x) {
    return exp(x) < FLT_MIN ? 0 : exp(x);
}

/* In units in the last place. What is not a normal number must be exact. */
static double error_of(float actual, double exact) {
    if (isnan(exact))
        return isnan(actual) ? 0 : INFINITY;
    if (exact == 0 || fabs(exact) > FLT_MAX)
        return actual == (exact == 0 ? 0 : copysign(INFINITY, exact)) ? 0 : INFINITY;
    return fabs(actual - exact) / ldexp(1, ilogb(exact) - 23);
}

static array_function *function_of(const tt_kernels *kernels, bool is_exp) {
    return is_exp ? kernels->math->exp : kernels->math->log;
}

static void check_batch(bool is_exp, uint32_t bits, uint32_t stride) {
    float x[BATCH], y[BATCH], best[BATCH];
    double exact[BATCH];
    for (size_t i = 0; i < BATCH; i++, bits += stride) {
        memcpy(&x[i], &bits, sizeof bits);
        exact[i] = is_exp ? flushed_exp(x[i]) : log((double)x[i]);
    }
    function_of(tt_kernels_usable(0), is_exp)(best, x, BATCH);
    const tt_kernels *kernels;
    for (size_t k = 0; (kernels = tt_kernels_usable(k)); k++) {
        function_of(kernels, is_exp)(y, x, BATCH);
        for (size_t i = 0; i < BATCH; i++) {
            if (!(error_of(y[i], exact[i]) <= 1.5))
                cr_assert_fail("%s: %a gives %a, not %a", kernels->isa, x[i], y[i], exact[i]);
            if (kernels != &tt_kernels_portable && !isnan(y[i]) && y[i] != best[i])
                cr_assert_fail("%s: %a gives %a, but %a elsewhere", kernels->isa, x[i], y[i],
                               best[i]);
        }
    }
}

/* A sample of all floats, and every float around each edge. */
static void check_function(bool is_exp) {
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += (uint64_t)SAMPLE_STRIDE * BATCH)
        check_batch(is_exp, (uint32_t)bits, SAMPLE_STRIDE);
    const float edges[] = {0,        -0.0F,     1,         FLT_MIN,    0.70710678F,
                           INFINITY, -INFINITY, 88.72284F, -87.33654F, 0.34657359F};
    for (size_t i = 0; i < TT_COUNT(edges); i++) {
        uint32_t bits;
        memcpy(&bits, &edges[i], sizeof bits);
        check_batch(is_exp, bits - BATCH / 2, 1);
    }
}

Test(math, exp_is_accurate) {
    check_function(true);
}

Test(math, log_is_accurate) {
    check_function(false);
}

Test(math, exp_of_0_and_log_of_1_are_exact) {
    const tt_kernels *kernels;
    for (size_t k = 0; (kernels = tt_kernels_usable(k)); k++) {
        float x = 0;
        kernels->math->exp(&x, &x, 1);
        cr_assert(x == 1);
        kernels->math->log(&x, &x, 1);
        cr_assert(x == 0);
    }
}
