/* Elementary functions for initialisation, schedules and constants. libm's differ in the last bit
 * between C libraries; these use only IEEE operations, so they are the same everywhere. They are
 * good to a few units in the last place of a double. */
#ifndef TT_BASE_SCALAR_MATH_H
#define TT_BASE_SCALAR_MATH_H

#include "base/prelude.h"

#define TT_PI 3.14159265358979323846

double tt_exp(double x);
double tt_log(double x);

/* cos(pi x) and sin(pi x), for finite x. */
double tt_cos_pi(double x);
double tt_sin_pi(double x);

/* For an exponent of at least 0. */
double tt_power(double base, int64_t exponent);

#endif
