/* The register tile of kernel/product.h: `height` rows by `width` registers of sums. Both are
 * constants wherever it is inlined, so that its loops unroll and the sums stay in registers. */

#define TILE_MOST 8 /* rows, or registers in a row */
#define TILE_PANEL_REGISTERS (VR_REGISTERS / 8)
#define TILE_PANEL_WIDTH ((size_t)TILE_PANEL_REGISTERS * VR_LANES)
#define TILE_EACH(i, count) \
    TT_UNROLL               \
    for (size_t i = 0; (i) < (count); (i)++)
#define TILE_EACH_SUM(i, j) \
    TILE_EACH (i, height)   \
        TILE_EACH (j, width)

static void TT_ISA(deliver)(const tt_sums *c, size_t row, size_t column, const float *sums,
                            size_t count) {
    const tt_sums to = tt_sums_from(c, tt_offset(&c->row, row), column);
    for (size_t i = 0; i < count; i += VR_LANES) {
        size_t n = count - i;
        vr y = vr_load(sums + i, n);
        if (to.mode == TT_SUM_ADDS)
            y = vr_add(y, vr_load(to.data + i, n));
        if (to.bias)
            y = vr_add(y, vr_load(to.bias + i, n));
        vr_store(to.data + i, vr_finish(y, &to.epilogue, i, n), n);
    }
}

/* Runs the chains through all of k. `loaded` is how many lanes of a register of B may be read. */
TT_INLINE void TT_ISA(tile_chains)(vr sums[TILE_MOST][TILE_MOST], const tt_product *product,
                                   const float *const *a, const float *b, size_t loaded,
                                   size_t height, size_t width) {
    size_t a_step = product->a.step, b_step = product->b.step, b_at = 0;
    for (size_t segment = 0; segment < product->segments; segment++) {
        size_t a_at = tt_offset(&product->a.segment, segment);
        for (size_t left = product->depth; left > 0; left--, a_at += a_step, b_at += b_step) {
            vr row[TILE_MOST];
            TILE_EACH (j, width)
                row[j] = vr_load(b + b_at + j * VR_LANES, loaded);
            TILE_EACH (i, height) {
                vr factor = vr_set(a[i][a_at]);
                TILE_EACH (j, width)
                    sums[i][j] = vr_fma(factor, row[j], sums[i][j]);
            }
        }
    }
}

/* `deliver` for a tile of whole registers. It goes stage by stage, to branch once for each. */
TT_INLINE void TT_ISA(tile_deliver)(vr sums[TILE_MOST][TILE_MOST], const tt_sums *c,
                                    const size_t *rows, size_t column, size_t height,
                                    size_t width) {
    const tt_epilogue *all = &c->epilogue;
    float *data = c->data + column;
#define TILE_STAGE(...)                                                                     \
    TILE_EACH_SUM (i, j)                                                                    \
        sums[i][j] = vr_finish(sums[i][j], &(tt_epilogue){__VA_ARGS__},                     \
                               rows[i] + column + j * VR_LANES, VR_LANES)
    if (c->mode == TT_SUM_ADDS)
        TILE_EACH_SUM (i, j)
            sums[i][j] = vr_add(sums[i][j], vr_load(data + rows[i] + j * VR_LANES, VR_LANES));
    if (c->bias)
        TILE_EACH_SUM (i, j)
            sums[i][j] = vr_add(sums[i][j], vr_load(c->bias + column + j * VR_LANES, VR_LANES));
    if (all->addend)
        TILE_STAGE(.addend = all->addend);
    if (all->clamps)
        TILE_STAGE(.clamps = true, .low = all->low, .high = all->high);
    if (all->gate)
        TILE_STAGE(.gate = all->gate, .low = all->low, .high = all->high);
#undef TILE_STAGE
    TILE_EACH_SUM (i, j)
        vr_store(data + rows[i] + j * VR_LANES, sums[i][j], VR_LANES);
}

/* Computes `count` rows from `row` on, in the columns from `column` to `end`. With fewer rows than
 * the tile has, the last is repeated. Only a tile's last register may be partly filled. */
TT_INLINE void TT_ISA(tiles)(const tt_product *product, size_t row, size_t count, size_t column,
                             size_t end, size_t height, size_t width) {
    const tt_sums *c = &product->c;
    const float *a[TILE_MOST];
    size_t rows[TILE_MOST];
    TILE_EACH (i, height) {
        size_t m = row + TT_MIN(i, count - 1);
        a[i] = product->a.data + tt_offset(&product->a.row, m);
        rows[i] = tt_offset(&c->row, m);
    }
    for (; column < end; column += width * VR_LANES) {
        size_t n = end - column, last = n - (width - 1) * VR_LANES;
        vr sums[TILE_MOST][TILE_MOST];
        TILE_EACH_SUM (i, j)
            sums[i][j] = vr_set(0);
        if (c->mode == TT_SUM_CONTINUES)
            TILE_EACH_SUM (i, j)
                sums[i][j] = vr_load(c->data + rows[i] + column + j * VR_LANES,
                                     j + 1 < width ? VR_LANES : last);

        const float *b = product->b.data + column / TILE_PANEL_WIDTH * product->b.panel_step +
                         column % TILE_PANEL_WIDTH;
        TT_ISA(tile_chains)(sums, product, a, b, height * width == 1 ? n : VR_LANES, height, width);

        if (__builtin_expect(last >= VR_LANES, 1)) {
            TT_ISA(tile_deliver)(sums, c, rows, column, height, width);
            continue;
        }
        float edge[TILE_MOST * TILE_PANEL_WIDTH];
        TILE_EACH_SUM (i, j)
            vr_store(edge + (i * width + j) * VR_LANES, sums[i][j], VR_LANES);
        for (size_t i = 0; i < count; i++)
            TT_ISA(deliver)(c, row + i, column, edge + i * width * VR_LANES, n);
    }
}
