/* The kernels of kernel/winograd.h. Lanes are channels and never mix, so the width of a register
 * changes no bit. A transform is one of lines, down the columns and then along the rows.
 *
 * The polynomials are taken at 0, +-NEAR, +-FAR and infinity. These lose less to rounding than the
 * usual 1 and 2, and their powers are exact. */

#define WINOGRAD_NEAR 0.625F
#define WINOGRAD_FAR 1.5F
#define WINOGRAD_NEAR2 (WINOGRAD_NEAR * WINOGRAD_NEAR)
#define WINOGRAD_FAR2 (WINOGRAD_FAR * WINOGRAD_FAR)
#define WINOGRAD_DOUBT 0x1p-16F /* of a tap's points together: 256 times their rounding */
#define WINOGRAD_EACH(i, count) \
    TT_UNROLL                   \
    for (size_t i = 0; (i) < (count); (i)++)
#define winograd_plus TT_ISA(winograd_plus)
#define winograd_place TT_ISA(winograd_place)

TT_INLINE vr winograd_plus(vr a, float factor, vr b) {
    return vr_fma(vr_set(factor), b, a);
}

/* B' d */
TT_INLINE void TT_ISA(winograd_spread)(vr to[TT_WINOGRAD_SIDE], const vr d[TT_WINOGRAD_SIDE]) {
    WINOGRAD_EACH(i, 2) {
        float point = i ? WINOGRAD_FAR : WINOGRAD_NEAR, other = i ? WINOGRAD_NEAR2 : WINOGRAD_FAR2;
        vr even = winograd_plus(d[4], -other, d[2]), odd = winograd_plus(d[3], -other, d[1]);
        to[1 + 2 * i] = winograd_plus(even, point, odd);
        to[2 + 2 * i] = winograd_plus(even, -point, odd);
        to[5 * i] =
            winograd_plus(winograd_plus(d[4 + i], -(WINOGRAD_NEAR2 + WINOGRAD_FAR2), d[2 + i]),
                          WINOGRAD_NEAR2 * WINOGRAD_FAR2, d[i]);
    }
}

/* The values of a polynomial of 3 or 4 terms: G g but for its divisors, or A dy. */
TT_INLINE void TT_ISA(winograd_evaluate)(vr to[TT_WINOGRAD_SIDE], const vr *terms, size_t count) {
    to[0] = terms[0];
    to[5] = terms[count - 1];
    WINOGRAD_EACH(i, 2) {
        float point = i ? WINOGRAD_FAR : WINOGRAD_NEAR;
        vr even = winograd_plus(terms[0], point * point, terms[2]);
        vr odd = count == 4 ? winograd_plus(terms[1], point * point, terms[3]) : terms[1];
        to[1 + 2 * i] = winograd_plus(even, point, odd);
        to[2 + 2 * i] = winograd_plus(even, -point, odd);
    }
}

/* The transpose of that. */
TT_INLINE void TT_ISA(winograd_collect)(vr *to, const vr m[TT_WINOGRAD_SIDE], size_t count) {
    vr near_even = vr_add(m[1], m[2]), near_odd = vr_mul(vr_sub(m[1], m[2]), vr_set(WINOGRAD_NEAR));
    vr far_even = vr_add(m[3], m[4]), far_odd = vr_mul(vr_sub(m[3], m[4]), vr_set(WINOGRAD_FAR));
    to[0] = vr_add(vr_add(near_even, far_even), m[0]);
    to[1] = vr_add(near_odd, far_odd);
    if (count == 4)
        to[2] = winograd_plus(vr_mul(near_even, vr_set(WINOGRAD_NEAR2)), WINOGRAD_FAR2, far_even);
    to[count - 1] =
        winograd_plus(winograd_plus(m[5], WINOGRAD_NEAR2, count == 4 ? near_odd : near_even),
                      WINOGRAD_FAR2, count == 4 ? far_odd : far_even);
}

/* Applies the divisors of G's rows: for each point, the product of its distances to the others. */
TT_INLINE void TT_ISA(winograd_divide)(vr line[TT_WINOGRAD_SIDE]) {
    const float gap = 2 * (WINOGRAD_FAR2 - WINOGRAD_NEAR2);
    const float divisors[] = {WINOGRAD_NEAR2 * WINOGRAD_FAR2, -WINOGRAD_NEAR2 * gap,
                              WINOGRAD_FAR2 * gap};
    WINOGRAD_EACH(i, 5)
    line[i] = vr_mul(line[i], vr_set(1 / divisors[(i + 1) / 2]));
}

typedef struct {
    size_t image, y, x; /* the last two count tiles */
} winograd_place;

TT_INLINE winograd_place TT_ISA(winograd_first)(const tt_winograd_tiles *tiles) {
    size_t line = tiles->first / tiles->x.tiles;
    return (winograd_place){line / tiles->y.tiles, line % tiles->y.tiles,
                            tiles->first % tiles->x.tiles};
}

TT_INLINE winograd_place TT_ISA(winograd_next)(const tt_winograd_tiles *tiles, winograd_place at) {
    if (at.x + 1 < tiles->x.tiles)
        return (winograd_place){at.image, at.y, at.x + 1};
    return at.y + 1 < tiles->y.tiles ? (winograd_place){at.image, at.y + 1, 0}
                                     : (winograd_place){at.image + 1, 0, 0};
}

/* B' d for a side of 6, and A dy for one of 4. */
TT_INLINE void TT_ISA(winograd_widen)(vr to[TT_WINOGRAD_SIDE], const vr *from, size_t side) {
    if (side == TT_WINOGRAD_SIDE)
        TT_ISA(winograd_spread)(to, from);
    else
        TT_ISA(winograd_evaluate)(to, from, side);
}

/* n channels of one tile. Its `rows` start at the first of its columns that is in the image, and
 * `left` is its first column, which wraps around if that is before the image. */
TT_INLINE void TT_ISA(winograd_read_lanes)(const tt_winograd_tiles *tiles, float *points,
                                           const float *const *rows, size_t left, size_t side,
                                           size_t channel, size_t n) {
    vr half[TT_WINOGRAD_SIDE][TT_WINOGRAD_SIDE], from[TT_WINOGRAD_SIDE], to[TT_WINOGRAD_SIDE];
    for (size_t j = 0, at = channel; j < side; j++) {
        if (left + j >= tiles->x.length) {
            WINOGRAD_EACH(i, TT_WINOGRAD_SIDE)
            half[i][j] = vr_set(0);
            continue;
        }
        WINOGRAD_EACH(i, side)
        from[i] = vr_load(rows[i] + at, n);
        TT_ISA(winograd_widen)(to, from, side);
        WINOGRAD_EACH(i, TT_WINOGRAD_SIDE)
        half[i][j] = to[i];
        at += tiles->pixel_step;
    }
    for (size_t i = 0, at = channel; i < TT_WINOGRAD_SIDE; i++) {
        TT_ISA(winograd_widen)(to, half[i], side);
        WINOGRAD_EACH(j, TT_WINOGRAD_SIDE) {
            vr_store(points + at, to[j], VR_LANES);
            at += tiles->point_step;
            TILE_OPAQUE(at);
        }
    }
}

/* Finds the `rows` of the tile at `at` and returns `left`, both as above. */
TT_INLINE size_t TT_ISA(winograd_locate)(const tt_winograd_tiles *tiles, winograd_place at,
                                         const float *images, size_t side, const float **rows) {
    size_t top = (size_t)tiles->y.origin + at.y * TT_WINOGRAD_TILE;
    size_t left = (size_t)tiles->x.origin + at.x * TT_WINOGRAD_TILE;
    size_t corner =
        (at.image * tiles->y.length + top) * tiles->x.length + (left < tiles->x.length ? left : 0);
    WINOGRAD_EACH(i, side)
    rows[i] = top + i < tiles->y.length
                  ? images + (corner + i * tiles->x.length) * tiles->pixel_step
                  : tiles->zeros;
    return left;
}

TT_INLINE void TT_ISA(winograd_read)(const tt_winograd_tiles *shared, const float *images,
                                     size_t side) {
    const tt_winograd_tiles tiles = *shared;
    winograd_place at = TT_ISA(winograd_first)(&tiles);
    for (size_t tile = 0; tile < tiles.count; tile++, at = TT_ISA(winograd_next)(&tiles, at)) {
        const float *rows[TT_WINOGRAD_SIDE];
        size_t left = TT_ISA(winograd_locate)(&tiles, at, images, side, rows), channel = 0;
        float *points = tiles.points + tile * tiles.tile_step;
        for (; channel + VR_LANES <= tiles.channels; channel += VR_LANES)
            TT_ISA(winograd_read_lanes)(&tiles, points, rows, left, side, channel, VR_LANES);
        size_t rest = tiles.channels - channel;
        if (rest > 0)
            TT_ISA(winograd_read_lanes)(&tiles, points, rows, left, side, channel, rest);
    }
}

static void TT_ISA(winograd_from_input)(const tt_winograd_tiles *tiles, const float *x) {
    TT_ISA(winograd_read)(tiles, x, TT_WINOGRAD_SIDE);
}

static void TT_ISA(winograd_from_gradient)(const tt_winograd_tiles *tiles, const float *dy) {
    TT_ISA(winograd_read)(tiles, dy, TT_WINOGRAD_TILE);
}

TT_INLINE bool TT_ISA(winograd_is_zero)(const float *pixel, size_t channels) {
    vr bits = vr_load(pixel, channels);
    for (size_t channel = VR_LANES; channel < channels; channel += VR_LANES)
        bits = vr_or(bits, vr_load(pixel + channel, channels - channel));
    return vr_sum(vr_if_equal(bits, vr_set(0), vr_set(0), vr_set(1))) == 0;
}

/* Which of the `candidates` are blank. Every window holds one of the four middle pixels, so those
 * go first and mostly decide it. */
TT_INLINE uint16_t TT_ISA(winograd_blanks)(const tt_winograd_tiles *tiles, winograd_place at,
                                           const float *x, unsigned candidates) {
    /* Rows or columns of pixels, and the results whose windows hold them. */
    static const uint8_t order[] = {2, 3, 1, 4, 0, 5};
    static const uint16_t by_row[] = {0x000f, 0x00ff, 0x0fff, 0xfff0, 0xff00, 0xf000};
    static const uint16_t by_column[] = {0x1111, 0x3333, 0x7777, 0xeeee, 0xcccc, 0x8888};
    size_t top = (size_t)tiles->y.origin + at.y * TT_WINOGRAD_TILE;
    size_t left = (size_t)tiles->x.origin + at.x * TT_WINOGRAD_TILE;
    for (size_t i = 0; candidates && i < TT_WINOGRAD_SIDE; i++) {
        size_t row = top + order[i], line = (at.image * tiles->y.length + row) * tiles->x.length;
        unsigned in_row = row < tiles->y.length ? by_row[order[i]] : 0;
        WINOGRAD_EACH(j, TT_WINOGRAD_SIDE) {
            size_t column = left + order[j];
            unsigned reached = candidates & in_row & by_column[order[j]];
            if (reached && column < tiles->x.length &&
                !TT_ISA(winograd_is_zero)(x + (line + column) * tiles->pixel_step, tiles->channels))
                candidates &= ~reached;
        }
    }
    return (uint16_t)candidates;
}

static void TT_ISA(winograd_find_blanks)(const tt_winograd_tiles *tiles,
                                         const tt_winograd_tiles *result, const float *x,
                                         uint16_t *blanks) {
    winograd_place at = TT_ISA(winograd_first)(tiles);
    for (size_t tile = 0; tile < tiles->count; tile++, at = TT_ISA(winograd_next)(tiles, at)) {
        size_t rows = TT_MIN(TT_WINOGRAD_TILE, result->y.length - at.y * TT_WINOGRAD_TILE);
        size_t columns = TT_MIN(TT_WINOGRAD_TILE, result->x.length - at.x * TT_WINOGRAD_TILE);
        unsigned inside = ((1U << rows * TT_WINOGRAD_TILE) - 1) & ((1U << columns) - 1) * 0x1111;
        blanks[tile] = TT_ISA(winograd_blanks)(tiles, at, x, inside);
    }
}

/* Adds one tile's bit to the words of n channels. */
TT_INLINE void TT_ISA(winograd_mark_lanes)(const tt_winograd_tiles *tiles, tt_winograd_marks *marks,
                                           vr bit, const float *const *rows, size_t left,
                                           size_t side, size_t channel, size_t n) {
    for (size_t j = 0, at = channel; j < side; j++) {
        if (left + j >= tiles->x.length)
            continue;
        WINOGRAD_EACH(i, side) {
            float *words = &marks->pixels[i][j][channel];
            vr mark = vr_if_equal(vr_load(rows[i] + at, n), vr_set(0), vr_set(0), bit);
            vr_store(words, vr_or(vr_load(words, VR_LANES), mark), VR_LANES);
        }
        at += tiles->pixel_step;
    }
}

TT_INLINE void TT_ISA(winograd_mark_side)(const tt_winograd_tiles *shared, const float *images,
                                          size_t side, tt_winograd_marks *marks) {
    const tt_winograd_tiles tiles = *shared;
    winograd_place at = TT_ISA(winograd_first)(&tiles);
    for (size_t tile = 0; tile < tiles.count; tile++, at = TT_ISA(winograd_next)(&tiles, at)) {
        const float *rows[TT_WINOGRAD_SIDE];
        size_t left = TT_ISA(winograd_locate)(&tiles, at, images, side, rows), channel = 0;
        vr bit = vr_set_bits(UINT32_C(1) << tile);
        for (; channel + VR_LANES <= tiles.channels; channel += VR_LANES)
            TT_ISA(winograd_mark_lanes)(&tiles, marks, bit, rows, left, side, channel, VR_LANES);
        size_t rest = tiles.channels - channel;
        if (rest > 0)
            TT_ISA(winograd_mark_lanes)(&tiles, marks, bit, rows, left, side, channel, rest);
    }
}

static void TT_ISA(winograd_mark)(const tt_winograd_tiles *tiles, const float *images, size_t side,
                                  tt_winograd_marks *marks) {
    memset(marks, 0, sizeof *marks);
    if (side == TT_WINOGRAD_SIDE)
        TT_ISA(winograd_mark_side)(tiles, images, TT_WINOGRAD_SIDE, marks);
    else
        TT_ISA(winograd_mark_side)(tiles, images, TT_WINOGRAD_TILE, marks);
    for (size_t channel = 0; channel < tiles->channels; channel += VR_LANES) {
        vr words = vr_set(0);
        for (size_t i = 0; i < side; i++)
            for (size_t j = 0; j < side; j++)
                words = vr_or(words, vr_load(&marks->pixels[i][j][channel], VR_LANES));
        vr_store(&marks->anywhere[channel], words, VR_LANES);
    }
}

/* n channels of the tile at `at`, from its `points` to element `offset` of y and on. */
TT_INLINE void TT_ISA(winograd_write_lanes)(const tt_winograd_tiles *tiles, winograd_place at,
                                            const float *points, unsigned blanks, float *y,
                                            size_t offset, vr bias, const tt_epilogue *epilogue,
                                            size_t n) {
    vr half[TT_WINOGRAD_TILE][TT_WINOGRAD_SIDE], from[TT_WINOGRAD_SIDE], to[TT_WINOGRAD_TILE];
    for (size_t j = 0; j < TT_WINOGRAD_SIDE; j++, points += tiles->point_step) {
        WINOGRAD_EACH(i, TT_WINOGRAD_SIDE)
        from[i] = vr_load(points + i * TT_WINOGRAD_SIDE * tiles->point_step, VR_LANES);
        TT_ISA(winograd_collect)(to, from, TT_WINOGRAD_TILE);
        WINOGRAD_EACH(i, TT_WINOGRAD_TILE)
        half[i][j] = to[i];
    }
    size_t rows = TT_MIN(TT_WINOGRAD_TILE, tiles->y.length - at.y * TT_WINOGRAD_TILE);
    size_t columns = tiles->x.length - at.x * TT_WINOGRAD_TILE;
    bool plain = tt_epilogue_is_empty(epilogue);
    for (size_t i = 0; i < rows; i++, offset += tiles->x.length * tiles->pixel_step) {
        TT_ISA(winograd_collect)(to, half[i], TT_WINOGRAD_TILE);
        WINOGRAD_EACH(j, TT_WINOGRAD_TILE) {
            size_t pixel = offset + j * tiles->pixel_step;
            vr sum = blanks >> (i * TT_WINOGRAD_TILE + j) & 1 ? bias : vr_add(to[j], bias);
            if (j < columns)
                vr_store(y + pixel, plain ? sum : vr_finish(sum, epilogue, pixel, n), n);
        }
    }
}

static void TT_ISA(winograd_to_output)(const tt_winograd_tiles *shared, const uint16_t *blanks,
                                       float *y, const float *bias, const tt_epilogue *epilogue) {
    const tt_winograd_tiles tiles = *shared;
    const tt_epilogue stages = *epilogue;
    winograd_place at = TT_ISA(winograd_first)(&tiles);
    for (size_t tile = 0; tile < tiles.count; tile++, at = TT_ISA(winograd_next)(&tiles, at)) {
        size_t row = at.image * tiles.y.length + at.y * TT_WINOGRAD_TILE;
        size_t corner = (row * tiles.x.length + at.x * TT_WINOGRAD_TILE) * tiles.pixel_step;
        for (size_t channel = 0; channel < tiles.channels; channel += VR_LANES) {
            const float *points = tiles.points + tile * tiles.tile_step + channel;
            size_t n = tiles.channels - channel, to = corner + channel;
            vr shift = bias ? vr_load(bias + channel, n) : vr_set(0);
            if (n >= VR_LANES && !blanks[tile])
                TT_ISA(winograd_write_lanes)
            (&tiles, at, points, 0, y, to, shift, &stages, VR_LANES);
            else TT_ISA(winograd_write_lanes)(&tiles, at, points, blanks[tile], y, to, shift,
                                              &stages, n);
        }
    }
}

static void TT_ISA(winograd_from_taps)(float *planes, size_t step, size_t count) {
    for (float *at = planes; at < planes + count; at += VR_LANES) {
        vr half[TT_WINOGRAD_SIDE][3], from[3], to[TT_WINOGRAD_SIDE];
        for (size_t j = 0; j < 3; j++) {
            WINOGRAD_EACH(i, 3)
            from[i] = vr_load(at + (i * 3 + j) * step, VR_LANES);
            TT_ISA(winograd_evaluate)(to, from, 3);
            TT_ISA(winograd_divide)(to);
            WINOGRAD_EACH(i, TT_WINOGRAD_SIDE)
            half[i][j] = to[i];
        }
        for (size_t i = 0; i < TT_WINOGRAD_SIDE; i++) {
            TT_ISA(winograd_evaluate)(to, half[i], 3);
            TT_ISA(winograd_divide)(to);
            WINOGRAD_EACH(j, TT_WINOGRAD_SIDE)
            vr_store(at + (i * TT_WINOGRAD_SIDE + j) * step, to[j], VR_LANES);
        }
    }
}

static void TT_ISA(winograd_to_taps)(float *planes, size_t step, size_t count) {
    for (float *at = planes; at < planes + count; at += VR_LANES) {
        vr half[3][TT_WINOGRAD_SIDE], from[TT_WINOGRAD_SIDE], to[3];
        vr bound = vr_set(0), doubts = vr_set(0), magnitude = vr_set_bits(0x7fffffff);
        for (size_t j = 0; j < TT_WINOGRAD_SIDE; j++) {
            WINOGRAD_EACH(i, TT_WINOGRAD_SIDE)
            from[i] = vr_load(at + (i * TT_WINOGRAD_SIDE + j) * step, VR_LANES);
            TT_ISA(winograd_divide)(from);
            WINOGRAD_EACH(i, TT_WINOGRAD_SIDE)
            bound = winograd_plus(bound, WINOGRAD_DOUBT, vr_and(from[i], magnitude));
            TT_ISA(winograd_collect)(to, from, 3);
            WINOGRAD_EACH(i, 3)
            half[i][j] = to[i];
        }
        for (size_t i = 0; i < 3; i++) {
            TT_ISA(winograd_divide)(half[i]);
            TT_ISA(winograd_collect)(to, half[i], 3);
            WINOGRAD_EACH(j, 3) {
                vr bit = vr_if_equal(to[j], vr_set(0), vr_set(0), vr_set_bits(1U << (i * 3 + j)));
                doubts = vr_or(doubts, vr_if_less(vr_and(to[j], magnitude), bound, bit, vr_set(0)));
                vr_store(at + (i * 3 + j) * step, to[j], VR_LANES);
            }
        }
        vr_store(at + TT_WINOGRAD_TAPS * step, doubts, VR_LANES);
    }
}

#undef WINOGRAD_NEAR
#undef WINOGRAD_FAR
#undef WINOGRAD_NEAR2
#undef WINOGRAD_FAR2
#undef WINOGRAD_DOUBT
#undef WINOGRAD_EACH
#undef winograd_plus
#undef winograd_place

static const tt_winograd_kernels TT_ISA(winograd_kernels) = {
    .from_input = TT_ISA(winograd_from_input),
    .find_blanks = TT_ISA(winograd_find_blanks),
    .to_output = TT_ISA(winograd_to_output),
    .multiply = TT_ISA(multiply_small),
    .from_taps = TT_ISA(winograd_from_taps),
};

static const tt_winograd_backward_kernels TT_ISA(winograd_backward_kernels) = {
    .from_gradient = TT_ISA(winograd_from_gradient),
    .mark = TT_ISA(winograd_mark),
    .to_taps = TT_ISA(winograd_to_taps),
};
