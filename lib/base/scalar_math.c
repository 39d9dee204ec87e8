#include "base/scalar_math.h"

#include <math.h>

/* ln 2 in two parts; the first has so few bits that its product with an exponent is exact. */
static const double ln2_high = 0x1.62e42fee00000p-1, ln2_low = 0x1.a39ef35793c76p-33;

double tt_exp(double x) {
    if (isnan(x) || x > 710)
        return x + INFINITY;
    if (x < -746)
        return 0;
    double twos = floor(x / (ln2_high + ln2_low) + 0.5);
    double rest = x - twos * ln2_high - twos * ln2_low;
    double series = 1;
    for (int term = 14; term > 0; term--)
        series = 1 + series * rest / term;
    return ldexp(series, (int)twos);
}

double tt_log(double x) {
    if (x == 0)
        return -INFINITY;
    if (x < 0 || !isfinite(x))
        return x > 0 ? x : NAN;
    int twos;
    double mantissa = frexp(x, &twos);
    int low = mantissa < 0.70710678118654752; /* as a branch, it would often be mispredicted */
    mantissa *= 1 + low;
    twos -= low;
    /* ln m = 2 atanh(s) = 2 (s + s^3/3 + s^5/5 + ...), with |s| < 0.172. */
    double s = (mantissa - 1) / (mantissa + 1), series = 0;
    TT_UNROLL
    for (int power = 21; power > 0; power -= 2)
        series = series * (s * s) + 1.0 / power;
    return twos * ln2_high + (2 * s * series + twos * ln2_low);
}

/* Taylor's series at an angle of at most pi/4: of the cosine, or with `odd` of the sine. Tables
 * choose between them, since at random angles a branch would cost more than the series. */
static double circular_series(double angle, int odd) {
    double series = 1;
    TT_UNROLL
    for (int power = 18; power > 0; power -= 2) {
        const double ratios[] = {1.0 / (power * (power - 1)), 1.0 / ((power + 1) * power)};
        series = 1 - series * (angle * angle * ratios[odd]);
    }
    return series * (const double[]){1, angle}[odd];
}

/* cos(pi x + quarters pi/2). The reduction is exact, which is why the angle is in half turns. */
static double shifted_cosine(double x, int quarters) {
    double nearest = floor(2 * x + 0.5), angle = TT_PI * (x - nearest / 2);
    int quadrant = ((int)(nearest - 4 * floor(nearest / 4)) + quarters) & 3;
    static const double signs[] = {1, -1, -1, 1};
    return signs[quadrant] * circular_series(angle, quadrant % 2);
}

double tt_cos_pi(double x) {
    return shifted_cosine(x, 0);
}

double tt_sin_pi(double x) {
    return shifted_cosine(x, 3);
}

double tt_power(double base, int64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2)
            result *= base;
        base *= base;
    }
    return result;
}
