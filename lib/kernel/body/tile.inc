/* The register tile of kernel/product.h: `height` rows by `width` registers of sums. Both are
 * constants wherever it is inlined, so that its loops unroll and the sums stay in registers. */

#ifndef TT_KERNEL_BODY_TILE_ROWS
#define TT_KERNEL_BODY_TILE_ROWS
/* The rows of a product that a line of tiles computes. With fewer than a tile has, the last is
 * repeated in the offsets, so that nothing else needs to know. */
typedef struct {
    size_t first, count;
    const size_t *in_a, *in_c;
} tile_rows;

typedef void tile_function(const tt_product *product, const tile_rows *rows, size_t column);
#endif

#define TILE_MOST 8 /* rows, or registers in a row */
/* By lane, a tile needs registers for A too. */
#define TILE_PANEL_REGISTERS (VR_BY_LANE ? 2 : VR_REGISTERS / 8)
#define TILE_PANEL_WIDTH ((size_t)TILE_PANEL_REGISTERS * VR_LANES)
#define TILE_EACH(i, count) \
    TT_UNROLL               \
    for (size_t i = 0; (i) < (count); (i)++)
#define TILE_EACH_SUM(i, j) \
    TILE_EACH (i, height)   \
        TILE_EACH (j, width)

/* Hides where a value came from. A compiler would otherwise derive a pointer for each use of it,
 * and run out of registers for them. */
#define TILE_OPAQUE(variable) __asm__("" : "+r"(variable))

/* Where column `column` of a row of panels is. */
TT_INLINE size_t TT_ISA(panel_place)(size_t column, size_t panel_step) {
    return column / TILE_PANEL_WIDTH * panel_step + column % TILE_PANEL_WIDTH;
}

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

/* Takes the chains through VR_LANES values of k, with A loaded in whole registers and used by lane.
 * A register holds neighbouring rows if `across`, and otherwise neighbouring values of k. */
TT_INLINE void TT_ISA(tile_by_lane)(vr sums[TILE_MOST][TILE_MOST], const float *const *a,
                                    size_t *a_at, size_t a_step, const float **b, size_t b_step,
                                    bool across, size_t height, size_t width) {
    vr factors[TILE_MOST], row[TILE_MOST];
    TILE_EACH (k, VR_LANES) {
        TILE_EACH (j, width)
            row[j] = vr_load(*b + j * VR_LANES, VR_LANES);
        TILE_EACH (i, height) {
            if (across ? i % VR_LANES == 0 : k == 0)
                factors[i] = vr_load((across ? a[0] + i : a[i]) + *a_at, VR_LANES);
            vr factor = vr_set(across ? factors[i - i % VR_LANES][i % VR_LANES] : factors[i][k]);
            TILE_EACH (j, width)
                sums[i][j] = vr_fma(factor, row[j], sums[i][j]);
        }
        *b += b_step;
        *a_at += a_step;
        if (across)
            TILE_OPAQUE(*a_at);
    }
}

/* Runs the chains through all of k. `loaded` is how many lanes of a register of B may be read. */
TT_INLINE void TT_ISA(tile_chains)(vr sums[TILE_MOST][TILE_MOST], const tt_product *product,
                                   const float *const *a, const float *b, size_t loaded,
                                   size_t height, size_t width) {
    size_t a_step = product->a.step, b_step = product->b.step, depth = product->depth, b_at = 0;
    if (depth == 0)
        return;
    bool by_lane = VR_BY_LANE && height % VR_LANES == 0, across = by_lane;
    TILE_EACH (i, height)
        across = across && a[i] == a[0] + i;
    for (size_t segment = 0; segment < product->segments; segment++) {
        size_t a_at = product->a.segments ? product->a.segments[segment] : 0, left = depth;
        const float *b_row = b + b_at;
        if (by_lane && a_step == 1)
            for (; left >= VR_LANES; left -= VR_LANES)
                TT_ISA(tile_by_lane)(sums, a, &a_at, 1, &b_row, b_step, false, height, width);
        else if (across)
            for (; left >= VR_LANES; left -= VR_LANES)
                TT_ISA(tile_by_lane)(sums, a, &a_at, a_step, &b_row, b_step, true, height, width);
        b_at += (depth - left) * b_step;
        for (; left > 0; left--, a_at += a_step, b_at += b_step) {
            TILE_OPAQUE(a_at);
            TILE_OPAQUE(b_at);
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
#define TILE_STAGE(...)                                             \
    TILE_EACH_SUM (i, j)                                            \
    sums[i][j] = vr_finish(sums[i][j], &(tt_epilogue){__VA_ARGS__}, \
                           (size_t)(to[i] - c->data) + j * VR_LANES, VR_LANES)
    float *to[TILE_MOST];
    TILE_EACH (i, height) {
        to[i] = c->data + column + rows[i];
        TILE_OPAQUE(to[i]);
    }
    if (c->mode == TT_SUM_ADDS)
        TILE_EACH_SUM (i, j)
            sums[i][j] = vr_add(sums[i][j], vr_load(to[i] + j * VR_LANES, VR_LANES));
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
        vr_store(to[i] + j * VR_LANES, sums[i][j], VR_LANES);
}

/* Computes the tile that starts at `column`. Only its last register may be partly filled. */
TT_INLINE void TT_ISA(tile)(const tt_product *product, const tile_rows *rows, size_t column,
                            size_t height, size_t width) {
    const tt_sums *c = &product->c;
    size_t n = product->columns - column, last = n - (width - 1) * VR_LANES;
    vr sums[TILE_MOST][TILE_MOST];
    TILE_EACH_SUM (i, j)
        sums[i][j] = vr_set(0);
    if (c->mode == TT_SUM_CONTINUES)
        TILE_EACH_SUM (i, j)
            sums[i][j] = vr_load(c->data + column + rows->in_c[i] + j * VR_LANES,
                                 j + 1 < width ? VR_LANES : last);

    const float *a[TILE_MOST];
    TILE_EACH (i, height)
        a[i] = product->a.data + rows->in_a[i];
    const float *b = product->b.data + TT_ISA(panel_place)(column, product->b.panel_step);
    TILE_OPAQUE(b);
    TT_ISA(tile_chains)(sums, product, a, b, height * width == 1 ? n : VR_LANES, height, width);

    if (__builtin_expect(last >= VR_LANES, 1)) {
        TT_ISA(tile_deliver)(sums, c, rows->in_c, column, height, width);
        return;
    }
    float edge[TILE_MOST * TILE_PANEL_WIDTH];
    TILE_EACH_SUM (i, j)
        vr_store(edge + (i * width + j) * VR_LANES, sums[i][j], VR_LANES);
    for (size_t i = 0; i < rows->count; i++)
        TT_ISA(deliver)(c, rows->first + i, column, edge + i * width * VR_LANES, n);
}
