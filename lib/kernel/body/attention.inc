/* The kernels of kernel/attention.h. */

/* The scaled scores of one key for the queries from `column` on, or -infinity where hidden. */
TT_INLINE vf TT_ISA(attention_score)(const tt_attention_tile *tile, const float *scores, size_t key,
                                     size_t column) {
    vf hidden = vf_set(-INFINITY);
    if (tile->hidden && tile->hidden[key])
        return hidden;
    vf score = vf_load(scores + key * TT_ATTENTION_TILE + column, tile->queries - column);
    score = vf_mul(score, vf_set(tile->scale));
    size_t query = tile->first_query + column;
    if (tile->window && key + tile->window < query + VF_LANES)
        score = vf_keep_first(score, TT_MAX(key + tile->window, query) - query, hidden);
    return tile->causal && key > query ? vf_keep_first(hidden, key - query, score) : score;
}

/* Weights too small to matter are 0, or they would fill the products with denormals. */
TT_INLINE vf TT_ISA(attention_power)(vf x) {
    return vf_exp_negative(x, -48);
}

/* How many keys any of the vector of queries from `column` on can see. */
TT_INLINE size_t TT_ISA(attention_reach)(const tt_attention_tile *tile, size_t column) {
    return tile->causal ? TT_MIN(tile->keys, tile->first_query + column + VF_LANES) : tile->keys;
}

/* How many keys, from the first on, all of those queries can see. */
TT_INLINE size_t TT_ISA(attention_open)(const tt_attention_tile *tile, size_t column) {
    size_t query = tile->first_query + column;
    if (tile->hidden || (tile->window && tile->window < query + VF_LANES) ||
        tile->queries - column < VF_LANES)
        return 0;
    return tile->causal ? TT_MIN(tile->keys, query + 1) : tile->keys;
}

TT_INLINE void TT_ISA(attention_clear)(float *column, size_t first, size_t end) {
    for (size_t key = first; key < end; key++)
        vf_store(column + key * TT_ATTENTION_TILE, vf_zero(), VF_LANES);
}

static void TT_ISA(attention_softmax)(const tt_attention_tile *given, float *scores,
                                      float *log_sums) {
    const tt_attention_tile tile = *given;
    for (size_t column = 0; column < tile.queries; column += VF_LANES) {
        size_t reach = TT_ISA(attention_reach)(&tile, column);
        float *first = scores + column, *end = first + reach * TT_ATTENTION_TILE;
        vf largest = vf_set(-FLT_MAX), sum = vf_zero();
        vf scale = vf_set(tile.scale);
        size_t open = TT_ISA(attention_open)(&tile, column);
        float *masked = first + open * TT_ATTENTION_TILE;
        for (float *at = first; at < masked; at += TT_ATTENTION_TILE) {
            vf score = vf_mul(vf_load(at, VF_LANES), scale);
            vf_store(at, score, VF_LANES);
            largest = vf_max(score, largest);
        }
        for (size_t key = open; key < reach; key++) {
            vf score = TT_ISA(attention_score)(&tile, scores, key, column);
            vf_store(first + key * TT_ATTENTION_TILE, score, VF_LANES);
            largest = vf_max(score, largest);
        }
        for (float *at = first; at < end; at += TT_ATTENTION_TILE) {
            vf power = TT_ISA(attention_power)(vf_sub(vf_load(at, VF_LANES), largest));
            vf_store(at, power, VF_LANES);
            sum = vf_add(sum, power);
        }
        vf inverse = vf_if_equal(sum, vf_zero(), vf_zero(), vf_div(vf_set(1), sum));
        for (float *at = first; at < end; at += TT_ATTENTION_TILE)
            vf_store(at, vf_mul(vf_load(at, VF_LANES), inverse), VF_LANES);
        TT_ISA(attention_clear)(first, reach, tile.keys);
        vf log_sum = vf_if_equal(sum, vf_zero(), vf_zero(), vf_add(largest, vf_log(sum)));
        vf_store(log_sums + column, log_sum, tile.queries - column);
    }
}

static void TT_ISA(attention_softmax_backward)(const tt_attention_tile *given, float *scores,
                                               float *gradients, const float *log_sums) {
    const tt_attention_tile tile = *given;
    for (size_t column = 0; column < tile.queries; column += VF_LANES) {
        size_t reach = TT_ISA(attention_reach)(&tile, column), n = tile.queries - column;
        vf log_sum = vf_load(log_sums + column, n), mean = vf_zero();
        size_t open = TT_ISA(attention_open)(&tile, column);
        for (size_t key = 0, at = column; key < reach; key++, at += TT_ATTENTION_TILE) {
            vf score = key < open ? vf_mul(vf_load(scores + at, VF_LANES), vf_set(tile.scale))
                                  : TT_ISA(attention_score)(&tile, scores, key, column);
            vf weight = TT_ISA(attention_power)(vf_sub(score, log_sum));
            vf_store(scores + at, weight, VF_LANES);
            mean = vf_fma(weight, vf_load(gradients + at, n), mean);
        }
        for (size_t key = 0, at = column; key < reach; key++, at += TT_ATTENTION_TILE) {
            vf excess = vf_mul(vf_sub(vf_load(gradients + at, n), mean), vf_set(tile.scale));
            vf_store(gradients + at, vf_mul(vf_load(scores + at, VF_LANES), excess), VF_LANES);
        }
        TT_ISA(attention_clear)(scores + column, reach, tile.keys);
        TT_ISA(attention_clear)(gradients + column, reach, tile.keys);
    }
}

static void TT_ISA(rotate_halves)(float *y, const float *x, const float *turns, float sign,
                                  size_t n) {
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf a = vf_load(x + i, n - i), b = vf_load(x + n + i, n - i);
        vf cosine = vf_load(turns + i, n - i);
        vf sine = vf_mul(vf_load(turns + n + i, n - i), vf_set(sign));
        vf_store(y + i, vf_sub(vf_mul(a, cosine), vf_mul(b, sine)), n - i);
        vf_store(y + n + i, vf_add(vf_mul(b, cosine), vf_mul(a, sine)), n - i);
    }
}

/* The vocabulary has no shuffle, so this is left to the compiler. */
static void TT_ISA(rotate_neighbours)(float *y, const float *x, const float *turns, float sign,
                                      size_t n) {
    for (size_t i = 0; i < n; i++) {
        float a = x[2 * i], b = x[2 * i + 1], cosine = turns[i], sine = turns[n + i] * sign;
        y[2 * i] = a * cosine - b * sine;
        y[2 * i + 1] = b * cosine + a * sine;
    }
}

static const tt_attention_kernels TT_ISA(attention_kernels) = {
    .softmax = TT_ISA(attention_softmax),
    .rotate_halves = TT_ISA(rotate_halves),
    .rotate_neighbours = TT_ISA(rotate_neighbours),
};

static const tt_attention_backward_kernels TT_ISA(attention_backward_kernels) = {
    .softmax = TT_ISA(attention_softmax_backward),
};
