/* The kernels of kernel/norm.h. */

#define norm_sums TT_ISA(norm_sums)

typedef struct {
    vf sum, product;
} norm_sums;

TT_INLINE norm_sums TT_ISA(norm_add)(norm_sums sums, vf term, vf deviation) {
    return (norm_sums){vf_add(sums.sum, term), vf_fma(term, deviation, sums.product)};
}

TT_INLINE norm_sums TT_ISA(norm_add_row)(norm_sums sums, const float *dy, const float *x, size_t at,
                                         vf centre, size_t lanes) {
    vf deviation = vf_sub(vf_load(x + at, lanes), centre);
    return TT_ISA(norm_add)(sums, dy ? vf_load(dy + at, lanes) : deviation, deviation);
}

/* One vector of columns, from column `first`. Even and odd rows make two independent chains. */
TT_INLINE void TT_ISA(norm_strip)(tt_column_sums sums, const float *dy, const float *x, size_t rows,
                                  size_t n, size_t first) {
    size_t lanes = n - first, at = first;
    vf centre = vf_load(sums.centre + first, lanes);
    norm_sums even = {vf_zero(), vf_zero()}, odd = even;
    for (size_t pair = 0; pair < rows / 2; pair++, at += 2 * n) {
        even = TT_ISA(norm_add_row)(even, dy, x, at, centre, lanes);
        odd = TT_ISA(norm_add_row)(odd, dy, x, at + n, centre, lanes);
    }
    if (rows % 2)
        even = TT_ISA(norm_add_row)(even, dy, x, at, centre, lanes);
    vf_store(sums.sum + first, vf_add(even.sum, odd.sum), lanes);
    vf_store(sums.product + first, vf_add(even.product, odd.product), lanes);
}

/* The mean of a few rows is near enough to the true one, and saves a pass. */
static void TT_ISA(column_moments)(tt_column_sums sums, const float *x, size_t rows, size_t n) {
    size_t samples = TT_MIN(rows, 7), step = rows / samples * n;
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf total = vf_zero();
        for (size_t sample = 0; sample < samples; sample++)
            total = vf_add(total, vf_load(x + sample * step + i, n - i));
        vf_store(sums.centre + i, vf_div(total, vf_set((float)samples)), n - i);
        TT_ISA(norm_strip)(sums, NULL, x, rows, n, i);
    }
}

__attribute__((nonnull)) static void TT_ISA(column_gradients)(tt_column_sums sums, const float *dy,
                                                              const float *x, size_t rows,
                                                              size_t n) {
    for (size_t i = 0; i < n; i += VF_LANES)
        TT_ISA(norm_strip)(sums, dy, x, rows, n, i);
}

TT_INLINE void TT_ISA(map_vector)(float *y, const float *x, const float *dy, tt_column_map map,
                                  const tt_epilogue *stages, size_t at, size_t column,
                                  size_t lanes) {
    vf deviation = vf_sub(vf_load(x + at, lanes), vf_load(map.centre + column, lanes));
    vf result =
        vf_fma(deviation, vf_load(map.scale + column, lanes), vf_load(map.shift + column, lanes));
    if (dy)
        result = vf_fma(vf_load(dy + at, lanes), vf_load(map.gain + column, lanes), result);
    vf_store(y + at, vf_finish(result, stages, at, lanes), lanes);
}

static void TT_ISA(map_columns)(float *y, const float *x, const float *dy, tt_column_map map,
                                const tt_epilogue *epilogue, size_t rows, size_t n) {
    const tt_epilogue stages = *epilogue;
    size_t tail = n % VF_LANES, whole = n - tail;
    for (size_t row = 0; row < rows * n; row += n) {
        for (size_t i = 0; i < whole; i += VF_LANES)
            TT_ISA(map_vector)(y, x, dy, map, &stages, row + i, i, VF_LANES);
        if (tail)
            TT_ISA(map_vector)(y, x, dy, map, &stages, row + whole, whole, tail);
    }
}

TT_INLINE vf TT_ISA(norm_weighted)(vf v, const float *weight, size_t i, size_t lanes) {
    return weight ? vf_mul(v, vf_load(weight + i, lanes)) : v;
}

/* With d = x - centre, and t = dy weight or else d, the means of t and t d along one row. */
TT_INLINE void TT_ISA(norm_row_means)(double means[2], const float *dy, const float *weight,
                                      const float *x, float centre, size_t n) {
    const size_t chunk = (size_t)TT_NORM_MAX_ROWS / 2 * VF_LANES;
    double sum = 0, product = 0, share = 1 / (double)n;
    for (size_t first = 0; first < n; first += chunk) {
        norm_sums sums = {vf_zero(), vf_zero()};
        for (size_t i = first, end = TT_MIN(first + chunk, n); i < end; i += VF_LANES) {
            vf deviation = vf_sub(vf_load(x + i, n - i), vf_set(centre));
            deviation = vf_keep_first(deviation, n - i, vf_zero());
            vf term =
                dy ? TT_ISA(norm_weighted)(vf_load(dy + i, n - i), weight, i, n - i) : deviation;
            sums = TT_ISA(norm_add)(sums, term, deviation);
        }
        sum += vf_sum(sums.sum);
        product += vf_sum(sums.product);
    }
    means[0] = sum * share;
    means[1] = product * share;
}

TT_INLINE tt_row_statistics TT_ISA(norm_row_statistics)(const float *x, const tt_row_norm *norm) {
    double means[2] = {0, 0};
    if (norm->centred)
        TT_ISA(norm_row_means)(means, NULL, NULL, x, 0, norm->n);
    float centre = (float)means[0];
    TT_ISA(norm_row_means)(means, NULL, NULL, x, centre, norm->n);
    double offset = norm->centred ? means[0] : 0;
    float variance = (float)(means[1] - offset * offset);
    return (tt_row_statistics){(float)(centre + offset),
                               1 / sqrtf(TT_MAX(0, variance) + norm->eps)};
}

/* The statistics of all rows come first, so that their long chains of latency overlap. */
static void TT_ISA(norm_rows)(float *y, const tt_row_norm *problem) {
    const tt_row_norm norm = *problem;
    size_t n = norm.n;
    for (size_t row = 0; row < norm.rows; row++)
        norm.statistics[row] = TT_ISA(norm_row_statistics)(norm.x + row * n, &norm);
    for (size_t row = 0; row < norm.rows; row++) {
        vf mean = vf_set(norm.statistics[row].mean), scale = vf_set(norm.statistics[row].scale);
        for (size_t i = 0, at = row * n; i < n; i += VF_LANES, at += VF_LANES) {
            vf result = vf_mul(vf_sub(vf_load(norm.x + at, n - i), mean), scale);
            result = TT_ISA(norm_weighted)(result, norm.weight, i, n - i);
            if (norm.bias)
                result = vf_add(result, vf_load(norm.bias + i, n - i));
            vf_store(y + at, vf_finish(result, &norm.epilogue, at, n - i), n - i);
        }
    }
}

TT_INLINE void TT_ISA(norm_accumulate)(float *sums, vf term, bool first, size_t lanes) {
    vf_store(sums, first ? term : vf_add(vf_load(sums, lanes), term), lanes);
}

/* With t = dy weight and u the normalised x, dx = scale (t - mean(t) - u mean(t u)). */
static void TT_ISA(norm_rows_backward)(float *dx, float *dweight, float *dbias, const float *dy,
                                       const tt_row_norm *problem) {
    const tt_row_norm norm = *problem;
    size_t n = norm.n;
    for (size_t row = 0, start = 0; row < norm.rows; row++, start += n) {
        tt_row_statistics known = norm.statistics[row];
        double means[2] = {0, 0};
        if (dx)
            TT_ISA(norm_row_means)(means, dy + start, norm.weight, norm.x + start, known.mean, n);
        vf mean = vf_set(known.mean), scale = vf_set(known.scale);
        vf level = vf_set(norm.centred ? (float)means[0] : 0);
        vf tilt = vf_set((float)(-means[1] * known.scale));
        for (size_t i = 0, at = start; i < n; i += VF_LANES, at += VF_LANES) {
            vf gradient = vf_load(dy + at, n - i);
            vf unit = vf_mul(vf_sub(vf_load(norm.x + at, n - i), mean), scale);
            if (dweight)
                TT_ISA(norm_accumulate)(dweight + i, vf_mul(gradient, unit), row == 0, n - i);
            if (dbias)
                TT_ISA(norm_accumulate)(dbias + i, gradient, row == 0, n - i);
            if (!dx)
                continue;
            vf term = vf_sub(TT_ISA(norm_weighted)(gradient, norm.weight, i, n - i), level);
            vf result = vf_mul(vf_fma(unit, tilt, term), scale);
            vf_store(dx + at, vf_finish(result, &norm.epilogue, at, n - i), n - i);
        }
    }
}

static const tt_norm_kernels TT_ISA(norm_kernels) = {
    .column_moments = TT_ISA(column_moments),
    .column_gradients = TT_TRAINING(TT_ISA(column_gradients)),
    .map_columns = TT_ISA(map_columns),
    .rows = TT_ISA(norm_rows),
    .rows_backward = TT_TRAINING(TT_ISA(norm_rows_backward)),
};

#undef norm_sums
