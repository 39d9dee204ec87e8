/* The kernels of kernel/loss.h. */

static tt_softmax_row TT_ISA(softmax_row)(const float *x, size_t n) {
    vf lowest = vf_set(-INFINITY), peaks = lowest, sums = vf_zero();
    for (size_t i = 0; i < n; i += VF_LANES)
        peaks = vf_max(vf_keep_first(vf_load(x + i, n - i), n - i, lowest), peaks);
    float largest = vf_largest(peaks);
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf power = vf_exp(vf_sub(vf_load(x + i, n - i), vf_set(largest)));
        sums = vf_add(sums, vf_keep_first(power, n - i, vf_zero()));
    }
    return (tt_softmax_row){largest, vf_sum(sums)};
}

static float TT_ISA(shortfall)(const float *x, const float *weights, float largest, size_t n) {
    vf sums = vf_zero();
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf gap = vf_keep_first(vf_sub(vf_set(largest), vf_load(x + i, n - i)), n - i, vf_zero());
        sums = vf_fma(gap, weights ? vf_load(weights + i, n - i) : vf_set(1), sums);
    }
    return vf_sum(sums);
}

static void TT_ISA(softmax_gradient)(float *y, const float *x, const float *weights, float largest,
                                     float scale, float offset, size_t n) {
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf power = vf_exp(vf_sub(vf_load(x + i, n - i), vf_set(largest)));
        vf base = vf_set(-offset);
        if (weights)
            base = vf_mul(base, vf_load(weights + i, n - i));
        vf result = vf_fma(power, vf_set(scale), base);
        vf_store(y + i, vf_if_less(vf_abs(result), vf_set(FLT_MIN), vf_zero(), result), n - i);
    }
}

static float TT_ISA(squared_distance)(const float *a, const float *b, size_t n) {
    vf sums = vf_zero();
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf difference = vf_sub(vf_load(a + i, n - i), vf_load(b + i, n - i));
        sums = vf_fma(difference, difference, sums);
    }
    return vf_sum(sums);
}

static void TT_ISA(scaled_difference)(float *y, const float *a, const float *b, float scale,
                                      size_t n) {
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf difference = vf_sub(vf_load(a + i, n - i), vf_load(b + i, n - i));
        vf_store(y + i, vf_mul(difference, vf_set(scale)), n - i);
    }
}

static const tt_loss_kernels TT_ISA(loss_kernels) = {
    .softmax_row = TT_ISA(softmax_row),
    .shortfall = TT_ISA(shortfall),
    .softmax_gradient = TT_ISA(softmax_gradient),
    .squared_distance = TT_ISA(squared_distance),
    .scaled_difference = TT_ISA(scaled_difference),
};
