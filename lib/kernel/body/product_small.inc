/* A product so small that the general tiles' setting up would show. It has one segment, no tables,
 * bias or epilogue, and columns that fill whole registers. */

/* Past the last row, a tile repeats that. */
TT_INLINE void TT_ISA(small_tile)(const tt_product *product, const float *b, size_t row,
                                  size_t column, size_t height, size_t width) {
    const tt_product plain = {.segments = 1,
                              .depth = product->depth,
                              .a.step = product->a.step,
                              .b.step = product->b.step};
    size_t last = product->rows - 1 - row, step = product->c.row.step;
    vr sums[TILE_MOST][TILE_MOST];
    const float *a[TILE_MOST];
    TILE_EACH_SUM (i, j)
        sums[i][j] = vr_set(0);
    if (product->c.mode == TT_SUM_CONTINUES)
        TILE_EACH_SUM (i, j)
            sums[i][j] = vr_load(
                product->c.data + (row + TT_MIN(i, last)) * step + column + j * VR_LANES, VR_LANES);
    TILE_EACH (i, height)
        a[i] = product->a.data + (row + TT_MIN(i, last)) * product->a.row.step;
    TT_ISA(tile_chains)(sums, &plain, a, b, VR_LANES, height, width);

    float *to = product->c.data + row * step + column;
    bool adds = product->c.mode == TT_SUM_ADDS;
    TILE_EACH (i, height) {
        if (i > last)
            continue;
        if (adds)
            TILE_EACH (j, width)
                sums[i][j] = vr_add(sums[i][j], vr_load(to + i * step + j * VR_LANES, VR_LANES));
        TILE_EACH (j, width)
            vr_store(to + i * step + j * VR_LANES, sums[i][j], VR_LANES);
    }
}

/* All rows of `width` registers. Each tile first asks for `lines` of `ahead`. */
TT_INLINE void TT_ISA(small_strip)(const tt_product *product, size_t column, size_t width,
                                   tt_ahead *ahead, size_t *at, size_t lines) {
    const float *b = product->b.data + TT_ISA(panel_place)(column, product->b.panel_step);
    for (size_t row = 0; row < product->rows;) {
        TT_ISA(fetch_ahead)(ahead, at, lines);
        if (TT_ISA(takes_short_tile)(product->rows - row, width)) {
            TT_ISA(small_tile)(product, b, row, column, TILE_SHORT, width);
            row += TILE_SHORT;
        } else {
            TT_ISA(small_tile)(product, b, row, column, TILE_TALL(width), width);
            row += TILE_TALL(width);
        }
    }
}

static void TT_ISA(multiply_small)(const tt_product *product) {
    size_t strips = (product->columns + TILE_PANEL_WIDTH - 1) / TILE_PANEL_WIDTH;
    tt_ahead ahead = product->ahead;
    size_t lines = ahead.runs * ((ahead.length + TILE_LINE_FLOATS - 1) / TILE_LINE_FLOATS), at = 0;
    if (lines > 0)
        lines = lines / TT_MAX(strips * (product->rows / TILE_MOST), 1) + 1;
    for (size_t column = 0; column < product->columns; column += TILE_PANEL_WIDTH) {
        size_t width = TT_MIN((product->columns - column) / VR_LANES, TILE_PANEL_REGISTERS);
        if (width == 1)
            TT_ISA(small_strip)(product, column, 1, &ahead, &at, lines);
        else if (width == 2 || TILE_PANEL_REGISTERS == 2)
            TT_ISA(small_strip)(product, column, 2, &ahead, &at, lines);
        else if (width == 3)
            TT_ISA(small_strip)(product, column, 3, &ahead, &at, lines);
        else
            TT_ISA(small_strip)(product, column, 4, &ahead, &at, lines);
    }
}
