/* The kernels of kernel/update.h. */

/* `check` stays 0 while the gradients are finite, and otherwise becomes NaN. */
TT_INLINE vf TT_ISA(scaled_gradient)(const float *gradient, size_t n,
                                     const tt_update_factors *factors, vf *check) {
    vf g = vf_mul(vf_load(gradient, n), vf_set(factors->scale));
    *check = vf_fma(g, vf_zero(), *check);
    return g;
}

TT_INLINE vf TT_ISA(load_gradient)(const float *gradient, size_t n, vf weight,
                                   const tt_update_factors *factors, vf *check) {
    return vf_fma(vf_set(factors->decay), weight,
                  TT_ISA(scaled_gradient)(gradient, n, factors, check));
}

static bool TT_ISA(sgd)(tt_update_arrays arrays, const void *factors, size_t n) {
    const tt_sgd_factors f = *(const tt_sgd_factors *)factors;
    vf check = vf_zero(), momentum = vf_set(f.momentum);
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf weight = vf_load(arrays.weight + i, n - i);
        vf g = TT_ISA(load_gradient)(arrays.gradient + i, n - i, weight, &f.common, &check);
        if (arrays.state[0]) {
            vf velocity = vf_mul(momentum, vf_load(arrays.state[0] + i, n - i));
            velocity = vf_flush_denormal(vf_fma(vf_set(f.undamped), g, velocity));
            vf_store(arrays.state[0] + i, velocity, n - i);
            g = f.nesterov ? vf_fma(momentum, velocity, g) : velocity;
        }
        vf_store(arrays.weight + i, vf_fma(vf_set(-f.common.rate), g, weight), n - i);
    }
    return vf_sum(check) == 0;
}

/* `plain` promises that there is neither a decay of the gradient nor AMSGrad's state. */
TT_INLINE void TT_ISA(adam_moments)(const tt_update_arrays *arrays, const tt_adam_factors *f,
                                    bool plain, size_t i, size_t n, vf *check) {
    vf g = TT_ISA(scaled_gradient)(arrays->gradient + i, n, &f->common, check);
    if (!plain)
        g = vf_fma(vf_set(f->common.decay), vf_load(arrays->weight + i, n), g);

    vf mean = vf_load(arrays->state[0] + i, n);
    mean = vf_flush_denormal(vf_fma(vf_set(f->one_minus_beta1), vf_sub(g, mean), mean));
    vf_store(arrays->state[0] + i, mean, n);

    vf square = vf_mul(vf_set(f->beta2), vf_load(arrays->state[1] + i, n));
    square = vf_fma(vf_mul(vf_set(f->one_minus_beta2), g), g, square);
    square = vf_if_less(square, vf_set(FLT_MIN), vf_zero(), square);
    vf_store(arrays->state[1] + i, square, n);
    if (!plain && arrays->state[2])
        vf_store(arrays->state[2] + i, vf_max(vf_load(arrays->state[2] + i, n), square), n);
}

TT_INLINE void TT_ISA(adam_move)(const tt_update_arrays *arrays, const tt_adam_factors *f,
                                 const float *squares, size_t i, size_t n) {
    vf root = vf_fma(vf_sqrt(vf_load(squares + i, n)), vf_set(f->root_scale), vf_set(f->eps));
    vf step = vf_div(vf_load(arrays->state[0] + i, n), root);
    vf weight = vf_mul(vf_load(arrays->weight + i, n), vf_set(f->shrink));
    vf_store(arrays->weight + i, vf_fma(vf_set(-f->common.rate), step, weight), n);
}

/* The weights move a few vectors behind the moments. The divider, which sets the pace, then never
 * waits for its operands. */
static bool TT_ISA(adam)(tt_update_arrays arrays, const void *factors, size_t n) {
    enum { LAG = 4 * VF_LANES };
    const tt_adam_factors f = *(const tt_adam_factors *)factors;
    const float *squares = arrays.state[arrays.state[2] ? 2 : 1];
    bool plain = f.common.decay == 0 && !arrays.state[2];
    vf check = vf_zero();
    size_t i = 0, moved = 0;
    for (; plain && i + VF_LANES <= TT_MIN(n, LAG); i += VF_LANES)
        TT_ISA(adam_moments)(&arrays, &f, true, i, VF_LANES, &check);
    for (; plain && i + VF_LANES <= n; i += VF_LANES, moved += VF_LANES) {
        TT_ISA(adam_move)(&arrays, &f, squares, moved, VF_LANES);
        TT_ISA(adam_moments)(&arrays, &f, true, i, VF_LANES, &check);
    }
    for (; moved < n; i += VF_LANES) {
        if (i < n)
            TT_ISA(adam_moments)(&arrays, &f, plain, i, n - i, &check);
        if (i < LAG && i < n)
            continue;
        TT_ISA(adam_move)(&arrays, &f, squares, moved, n - moved);
        moved += VF_LANES;
    }
    return vf_sum(check) == 0;
}

static bool TT_ISA(rmsprop)(tt_update_arrays arrays, const void *factors, size_t n) {
    const tt_rmsprop_factors f = *(const tt_rmsprop_factors *)factors;
    vf check = vf_zero(), fresh = vf_set(f.one_minus_alpha);
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf weight = vf_load(arrays.weight + i, n - i);
        vf g = TT_ISA(load_gradient)(arrays.gradient + i, n - i, weight, &f.common, &check);
        vf square = vf_mul(vf_set(f.alpha), vf_load(arrays.state[0] + i, n - i));
        square = vf_flush_denormal(vf_fma(vf_mul(fresh, g), g, square));
        vf_store(arrays.state[0] + i, square, n - i);
        if (arrays.state[2]) {
            vf mean = vf_load(arrays.state[2] + i, n - i);
            mean = vf_flush_denormal(vf_fma(fresh, vf_sub(g, mean), mean));
            vf_store(arrays.state[2] + i, mean, n - i);
            /* Rounding can take the variance of a steady gradient just below 0. */
            square = vf_max(vf_zero(), vf_fma(vf_negate(mean), mean, square));
        }
        vf step = vf_div(g, vf_add(vf_sqrt(square), vf_set(f.eps)));
        if (arrays.state[1]) {
            step = vf_fma(vf_set(f.momentum), vf_load(arrays.state[1] + i, n - i), step);
            step = vf_flush_denormal(step);
            vf_store(arrays.state[1] + i, step, n - i);
        }
        vf_store(arrays.weight + i, vf_fma(vf_set(-f.common.rate), step, weight), n - i);
    }
    return vf_sum(check) == 0;
}

static float TT_ISA(gradient_squares)(const float *x, size_t n) {
    vf sum = vf_zero();
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf v = vf_load(x + i, n - i);
        sum = vf_fma(v, v, sum);
    }
    return vf_sum(sum);
}

static const tt_update_kernels TT_ISA(update_kernels) = {
    .sgd = TT_ISA(sgd),
    .adam = TT_ISA(adam),
    .rmsprop = TT_ISA(rmsprop),
    .sum_squares = TT_ISA(gradient_squares),
};
