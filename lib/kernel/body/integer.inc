/* The kernels of kernel/integer.h and their table. Each variant includes this once. */

/* The stages run from neighbours outwards, whatever the width of a register. A product with 1 or
 * -1 is exact, so fusing it changes nothing. */
TT_INLINE void TT_VARIANT(butterflies)(vr v[VI_PARTS]) {
    static const float signs[4][16] = {
        {1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1, 1, -1},
        {1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1, 1, 1, -1, -1},
        {1, 1, 1, 1, -1, -1, -1, -1, 1, 1, 1, 1, -1, -1, -1, -1},
        {1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1, -1},
    };
    TT_EACH (stage, 6) {
        size_t distance = (size_t)1 << stage, apart = distance / VR_LANES;
        TT_EACH (p, VI_PARTS) {
            if (!apart) {
                vr sign = vr_load(signs[stage % 4], VR_LANES);
                v[p] = vr_fma(v[p], sign, vr_exchange(v[p], distance));
            } else if (!(p & apart)) {
                vr low = v[p], high = v[p | apart];
                v[p] = vr_add(low, high);
                v[p | apart] = vr_sub(low, high);
            }
        }
    }
}

/* to = after * H(before * from), where NULL stands for ones. */
TT_INLINE void TT_VARIANT(rotate)(float *to, const float *from, const float *before,
                                  const float *after) {
    vr v[VI_PARTS];
    TT_EACH (p, VI_PARTS)
        v[p] = vr_load(from + p * VR_LANES, VR_LANES);
    if (before) {
        TT_EACH (p, VI_PARTS)
            v[p] = vr_mul(v[p], vr_load(before + p * VR_LANES, VR_LANES));
    }
    TT_VARIANT(butterflies)(v);
    if (after) {
        TT_EACH (p, VI_PARTS)
            v[p] = vr_mul(v[p], vr_load(after + p * VR_LANES, VR_LANES));
    }
    TT_EACH (p, VI_PARTS)
        vr_store(to + p * VR_LANES, v[p], VR_LANES);
}

static void TT_VARIANT(hadamard)(float *x, size_t count) {
    for (; count > 0; count--, x += TT_BLOCK)
        TT_VARIANT(rotate)(x, x, NULL, NULL);
}

/* The largest size among whole blocks of floats, or NaN if one is not finite. It is never so small
 * that its inverse overflows. */
TT_INLINE float TT_VARIANT(largest_size)(const float *x, size_t n) {
    vr zero = vr_set(0), largest = vr_set(0x1p-80F), zero_or_nan = zero;
    for (size_t i = 0; i < n; i += 4 * VR_LANES) {
        vr v[4];
        TT_EACH (p, 4)
            v[p] = vr_and(vr_load(x + i + p * VR_LANES, VR_LANES), vr_set_bits(0x7fffffff));
        largest = vr_max(largest, vr_max(vr_max(v[0], v[1]), vr_max(v[2], v[3])));
        vr nan = vr_mul(v[0], zero);
        TT_EACH (p, 3)
            nan = vr_fma(v[p + 1], zero, nan);
        zero_or_nan = vr_or(zero_or_nan, nan);
    }
    return vr_largest(largest) + vr_sum(zero_or_nan);
}

static tt_group_scale TT_VARIANT(enter)(int8_t *to, int tile_row, const float *x, size_t n,
                                        const tt_block_scales *scales) {
    _Alignas(64) float rotated[TT_GROUP_BLOCKS * TT_BLOCK];
    size_t depth = 0;
    for (; depth < n; depth += TT_BLOCK) {
        size_t at = depth / TT_BLOCK * scales->step;
        const float *from = x + depth;
        TT_EACH (line, TT_BLOCK * sizeof *x / 64)
            tt_fetch_bytes(from, TT_INTEGER_AHEAD + line * 64);
        if (n - depth < TT_BLOCK)
            from = memcpy(memset(rotated + depth, 0, TT_BLOCK * sizeof *x), from,
                          (n - depth) * sizeof *x);
        TT_VARIANT(rotate)
        (rotated + depth, from, scales->outer + at, scales->inner ? scales->inner + at : NULL);
    }

    /* Adding 1.5 * 2^23 rounds a float to an integer, and leaves that in its lowest bits. */
    float largest = TT_VARIANT(largest_size)(rotated, depth);
    vr factor = vr_set(127 / largest), shift = vr_set(0x1.8p23F);
    vr total = vr_set_bits(0U - 0x4b400000U * (uint32_t)(depth / VR_LANES));
    for (size_t i = 0; i < depth; i += sizeof(vi)) {
        vr v[4];
        TT_EACH (p, 4) {
            v[p] = vr_add(vr_mul(vr_load(rotated + i + p * VR_LANES, VR_LANES), factor), shift);
            total = vr_int_add(total, v[p]);
        }
        int8_t bytes[sizeof(vi)];
        vi_store(tile_row < 0 ? to + i : bytes, vi_narrow(v));
        if (tile_row >= 0) {
            TT_EACH (run, sizeof bytes / VI_RUN)
                memcpy(to + i * VI_ROWS + (run * VI_ROWS + (size_t)tile_row) * VI_RUN,
                       bytes + run * VI_RUN, VI_RUN);
        }
    }
    bool is_offset = VI_OFFSET != 0 && !isnan(largest);
    return (tt_group_scale){largest * (1.0F / 127),
                            is_offset ? -VI_OFFSET * (int32_t)vr_sum(vr_int_to_float(total)) : 0};
}

static void TT_VARIANT(leave)(float *y, const float *sums, size_t n,
                              const tt_block_scales *scales) {
    float part[TT_BLOCK];
    TT_VARIANT(rotate)(n < TT_BLOCK ? part : y, sums, scales->inner, scales->outer);
    if (n < TT_BLOCK)
        memcpy(y, part, n * sizeof *y);
}

/* Register `part` of the weights of inputs 8 * `eighth` on, and of the four inputs after those. */
TT_INLINE void TT_VARIANT(load_pair)(vi pair[2], const int8_t *square, const int8_t *levels,
                                     size_t eighth, size_t part) {
    const int8_t *first = square + part * sizeof(vi);
    TT_EACH (half, 2)
        pair[half] = levels ? vi_look_up(levels, vi_load(first + eighth * 4 * TT_BLOCK), half)
                            : vi_load(first + (eighth * 2 + half) * 4 * TT_BLOCK);
}

static void TT_VARIANT(transpose_weights)(int8_t *to, const tt_squares *square) {
    _Alignas(64) int8_t widened[8 * TT_BLOCK];
    for (size_t eighth = 0; eighth < 8; eighth++) {
        const int8_t *from = square->levels ? widened : square->weights + eighth * 8 * TT_BLOCK;
        for (size_t part = 0; square->levels && part < VI_PARTS; part++) {
            vi pair[2];
            TT_VARIANT(load_pair)(pair, square->weights, square->levels, eighth, part);
            TT_EACH (half, 2)
                vi_store(widened + half * 4 * TT_BLOCK + part * sizeof(vi), pair[half]);
        }
        TT_EACH (quad, 16) {
            TT_EACH (half, 2)
                vi_transpose(to + quad * 4 * TT_BLOCK + (eighth * 2 + half) * 16,
                             from + half * 4 * TT_BLOCK + quad * 16);
        }
    }
}

static void TT_VARIANT(pack_squares)(int8_t *panel, const tt_squares *squares, bool transposed) {
    enum { STEP = VI_VECTORS * sizeof(vi) };
    _Alignas(64) int8_t turned[TT_SQUARE];
    size_t strip_bytes = squares->count * TT_BLOCK / 4 * STEP;
    for (size_t i = 0; i < squares->count; i++) {
        tt_squares one = tt_squares_from(squares, i, 1);
        if (transposed) {
            TT_VARIANT(transpose_weights)(turned, &one);
            one = (tt_squares){.weights = turned};
        }
        for (size_t eighth = 0; eighth < 8; eighth++, panel += 2 * STEP) {
            for (size_t part = 0; part < VI_PARTS; part++) {
                int8_t *to =
                    panel + part / VI_VECTORS * strip_bytes + part % VI_VECTORS * sizeof(vi);
                vi pair[2];
                TT_VARIANT(load_pair)(pair, one.weights, one.levels, eighth, part);
                vi_arrange(pair);
                vi_store(to, pair[0]);
                vi_store(to + STEP, pair[1]);
            }
        }
    }
}

TT_INLINE void TT_VARIANT(add_scaled)(float *to, vi sums, float scale, bool is_first) {
    vr scaled = vr_mul(vi_to_float(sums), vr_set(scale));
    vr_store(to, is_first ? scaled : vr_add(vr_load(to, VR_LANES), scaled), VR_LANES);
}

static void TT_VARIANT(multiply_tile)(float *sums, const int8_t *a, const tt_group_scale *scales,
                                      const int8_t *panel, size_t blocks, bool is_first) {
    enum { WIDTH = VI_VECTORS * VR_LANES };
    size_t depth = blocks * TT_BLOCK;
    for (size_t column = 0; column < TT_BLOCK; column += WIDTH) {
        vi tile[VI_ROWS][VI_VECTORS];
        TT_EACH (r, VI_ROWS) {
            TT_EACH (v, VI_VECTORS)
                tile[r][v] = vi_set(VI_OFFSET != 0 ? scales[r].start : 0);
        }
        vi_tile(tile, a, panel + column * depth, depth);
        TT_EACH (r, VI_ROWS) {
            float scale = scales[r].scale, *to = sums + r * TT_BLOCK + column;
            TT_EACH (v, VI_VECTORS)
                TT_VARIANT(add_scaled)(to + v * VR_LANES, tile[r][v], scale, is_first);
        }
    }
}

/* One row's sums for a square. Memory is the limit here, so it asks for weights well ahead. */
TT_INLINE void TT_VARIANT(row_square)(vi *sums, size_t chains, const int8_t *a,
                                      const int8_t *square, const int8_t *levels) {
    size_t bytes = levels ? 4 * TT_BLOCK : 8 * TT_BLOCK;
    for (size_t eighth = 0; eighth < 8; eighth++, a += 8) {
        TT_EACH (line, 8)
            if (line * 64 < bytes)
                tt_fetch_bytes(square, eighth * bytes + TT_INTEGER_AHEAD + line * 64);
        TT_EACH (part, VI_PARTS) {
            vi pair[2];
            TT_VARIANT(load_pair)(pair, square, levels, eighth, part);
            TT_EACH (half, 2) {
                vi *chain = &sums[half % chains * VI_PARTS + part];
                *chain = vi_dot(*chain, vi_weights(pair[half]), a + 4 * half);
            }
        }
    }
}

static void TT_VARIANT(multiply_row)(float *sums, const int8_t *a, tt_group_scale scale,
                                     const tt_squares *squares, bool is_first) {
    enum { CHAINS = VI_PARTS < 8 ? 2 : 1 }; /* enough sums to hide an instruction's latency */
    vi row[CHAINS * VI_PARTS];
    TT_EACH (p, CHAINS * VI_PARTS)
        row[p] = vi_set(p < VI_PARTS ? scale.start : 0);
    for (size_t i = 0; i < squares->count; i++, a += TT_BLOCK) {
        tt_squares one = tt_squares_from(squares, i, 1);
        if (one.levels)
            TT_VARIANT(row_square)(row, CHAINS, a, one.weights, one.levels);
        else
            TT_VARIANT(row_square)(row, CHAINS, a, one.weights, NULL);
    }
    TT_EACH (p, VI_PARTS) {
        vi total = CHAINS > 1 ? vi_add(row[p], row[(CHAINS - 1) * VI_PARTS + p]) : row[p];
        TT_VARIANT(add_scaled)(sums + p * VR_LANES, total, scale.scale, is_first);
    }
}

const tt_integer_kernels TT_VARIANT(tt_integer) = {
    .name = TT_VARIANT_NAME,
    .isa = TT_ISA_NAME,
    .tile_rows = VI_ROWS,
    .hadamard = TT_VARIANT(hadamard),
    .enter = TT_VARIANT(enter),
    .leave = TT_VARIANT(leave),
    .pack = TT_VARIANT(pack_squares),
    .transpose = TT_VARIANT(transpose_weights),
    .multiply_tile = TT_VARIANT(multiply_tile),
    .multiply_row = TT_VARIANT(multiply_row),
};

#undef TT_VARIANT
#undef TT_VARIANT_NAME
