/* Elementary functions from the vocabulary alone, so that they too give the same bits everywhere.
 * exp and log are within 1.5 units in the last place and the rest within 3, whether vf_fma rounds
 * once or twice. All keep a NaN. */

#define vf_polynomial TT_ISA(vf_polynomial)
#define vf_exp_fraction TT_ISA(vf_exp_fraction)
#define vf_exp TT_ISA(vf_exp)
#define vf_exp_negative TT_ISA(vf_exp_negative)
#define vf_expm1_negative TT_ISA(vf_expm1_negative)
#define vf_sigmoid TT_ISA(vf_sigmoid)
#define vf_tanh TT_ISA(vf_tanh)
#define vf_log TT_ISA(vf_log)
#define vf_flush_denormal TT_ISA(vf_flush_denormal)

TT_INLINE vf vf_flush_denormal(vf x) {
    return vf_if_less(vf_abs(x), vf_set(FLT_MIN), vf_zero(), x);
}

/* ln 2 in two parts. The first has so few bits that its product with an exponent is exact. */
#define VF_LN2_HIGH 0x1.62e4p-1F
#define VF_LN2_LOW 0x1.7f7d1cp-20F

/* The coefficients go from the highest power down. */
TT_INLINE vf vf_polynomial(vf x, const float *coefficients, int count) {
    vf y = vf_set(coefficients[0]);
    TT_UNROLL
    for (int i = 1; i < count; i++)
        y = vf_fma(y, x, vf_set(coefficients[i]));
    return y;
}

/* Splits e^x into 2^k (1 + result). Adding `exponent` to a float's bits multiplies it by 2^k. */
TT_INLINE vf vf_exp_fraction(vf x, vf *exponent) {
    static const float taylor[] = {1.0F / 5040, 1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F};

    /* x = k ln 2 + r. Adding 1.5 * 2^23 rounds to a whole number, and leaves k in the low bits. */
    vf rounder = vf_set(0x1.8p23F);
    vf shifted = vf_fma(x, vf_set(0x1.715476p0F), rounder);
    vf k = vf_sub(shifted, rounder);
    vf r = vf_fma(k, vf_set(-VF_LN2_LOW), vf_fma(k, vf_set(-VF_LN2_HIGH), x));

    *exponent = vf_shift_left(shifted, 23);
    return vf_fma(vf_mul(r, vf_polynomial(r, taylor, TT_COUNT(taylor))), r, r);
}

/* Between these, e^x is a normal float. */
#define VF_EXP_LOWEST (-0x1.5d589ep6F)
#define VF_EXP_HIGHEST 0x1.62e42ep6F

/* A result below FLT_MIN is 0. */
TT_INLINE vf vf_exp(vf x) {
    vf exponent, fraction = vf_exp_fraction(x, &exponent);
    vf y = vf_int_add(vf_add(fraction, vf_set(1)), exponent);
    y = vf_if_at_most(x, vf_set(VF_EXP_HIGHEST), y, vf_add(x, vf_set(INFINITY))); /* keeps a NaN */
    return vf_if_less(x, vf_set(VF_EXP_LOWEST), vf_zero(), y);
}

/* The same in fewer steps, for an x that is far from overflowing. It is 0 below `lowest`. */
TT_INLINE vf vf_exp_negative(vf x, float lowest) {
    vf exponent, fraction = vf_exp_fraction(x, &exponent);
    vf y = vf_mul(vf_add(fraction, vf_set(1)), vf_int_add(vf_set(1), exponent));
    return vf_if_less(x, vf_set(lowest), vf_zero(), y);
}

/* e^x - 1 for x <= 0. Below -20 it rounds to -1. */
TT_INLINE vf vf_expm1_negative(vf x) {
    vf exponent, fraction = vf_exp_fraction(vf_max(vf_set(-20), x), &exponent);
    vf power = vf_int_add(vf_set(1), exponent);
    return vf_fma(power, fraction, vf_sub(power, vf_set(1)));
}

/* A result below FLT_MIN is 0. */
TT_INLINE vf vf_sigmoid(vf x) {
    vf one = vf_set(1), power = vf_exp_negative(vf_or(x, vf_set(-0.0F)), VF_EXP_LOWEST);
    return vf_div(vf_if_less(x, vf_zero(), power, one), vf_add(power, one));
}

/* With t = e^(-2 |x|) - 1, tanh |x| = -t / (t + 2), in which nothing cancels. */
TT_INLINE vf vf_tanh(vf x) {
    vf t = vf_expm1_negative(vf_mul(vf_abs(x), vf_set(-2)));
    return vf_or(vf_abs(vf_div(t, vf_add(t, vf_set(2)))), vf_and(x, vf_set(-0.0F)));
}

TT_INLINE vf vf_log(vf x) {
    static const float series[] = {2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3};
    const uint32_t one = 0x3f800000, root_half = 0x3f3504f3;

    /* x = 2^k (1 + f), with 1 + f between the roots of 1/2 and 2. */
    vf smallest = vf_set(FLT_MIN);
    vf normal = vf_mul(x, vf_if_less(x, smallest, vf_set(0x1p23F), vf_set(1)));
    vf bits = vf_int_add(normal, vf_set_bits(one - root_half));
    vf k = vf_sub(vf_int_to_float(vf_shift_right(bits, 23)),
                  vf_if_less(x, smallest, vf_set(127 + 23), vf_set(127)));
    vf f =
        vf_sub(vf_int_add(vf_and(bits, vf_set_bits(0x7fffff)), vf_set_bits(root_half)), vf_set(1));

    /* With s = f / (2 + f), ln(1 + f) = 2 atanh s = f - s (f - 2 s^2 / 3 - 2 s^4 / 5 - ...). */
    vf s = vf_div(f, vf_add(f, vf_set(2)));
    vf square = vf_mul(s, s);
    vf rest = vf_sub(f, vf_mul(square, vf_polynomial(square, series, TT_COUNT(series))));
    vf y = vf_sub(f, vf_fma(s, rest, vf_mul(k, vf_set(-VF_LN2_LOW))));
    y = vf_fma(k, vf_set(VF_LN2_HIGH), y);

    y = vf_if_less(x, vf_set(INFINITY), y, x); /* keeps a NaN */
    y = vf_if_equal(x, vf_zero(), vf_set(-INFINITY), y);
    return vf_if_less(x, vf_zero(), vf_set(NAN), y);
}

#undef VF_LN2_HIGH
#undef VF_LN2_LOW

static void TT_ISA(exp_array)(float *y, const float *x, size_t n) {
    for (size_t i = 0; i < n; i += VF_LANES)
        vf_store(y + i, vf_exp(vf_load(x + i, n - i)), n - i);
}

static void TT_ISA(log_array)(float *y, const float *x, size_t n) {
    for (size_t i = 0; i < n; i += VF_LANES)
        vf_store(y + i, vf_log(vf_load(x + i, n - i)), n - i);
}

static const tt_math_kernels TT_ISA(math_kernels) = {
    .exp = TT_ISA(exp_array),
    .log = TT_ISA(log_array),
};
