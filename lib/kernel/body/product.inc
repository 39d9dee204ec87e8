/* The kernels of kernel/product.h. */

#include "kernel/body/tile.inc"

#include "kernel/body/pack.inc"

/* The tallest tile of a width leaves registers for a row of B and an element of A. More than
 * TILE_MOST rows would run out of registers for their addresses. */
#define TILE_TALL(width) TT_MIN(TILE_MOST, (VR_REGISTERS - 1 - (width)) / (width))
#define TILE_SHORT 4

/* One function for each shape of tile: inlined together, they would spill. A width beyond the
 * instruction set's panel is never called, and so is not compiled. */
#define TILE_DEFINE(name, height, width)                                                        \
    static __attribute__((noinline)) void TT_ISA(name)(const tt_product *product, size_t row,   \
                                                       size_t count, size_t column, size_t end) { \
        TT_ISA(tiles)(product, row, count, column, end, height, width);                         \
    }
TILE_DEFINE(tall_tiles_1, TILE_TALL(1), 1)
TILE_DEFINE(tall_tiles_2, TILE_TALL(2), 2)
TILE_DEFINE(tall_tiles_3, TILE_TALL(3), 3)
TILE_DEFINE(tall_tiles_4, TILE_TALL(4), 4)
TILE_DEFINE(short_tiles_1, TILE_SHORT, 1)
TILE_DEFINE(short_tiles_2, TILE_SHORT, 2)
TILE_DEFINE(short_tiles_3, TILE_SHORT, 3)
TILE_DEFINE(short_tiles_4, TILE_SHORT, 4)
TILE_DEFINE(row_tiles_1, 1, 1)
TILE_DEFINE(row_tiles_4, 1, 4)
TILE_DEFINE(row_tiles_8, 1, 8)
#undef TILE_DEFINE

/* Columns `column` to `end`, in tiles of `width` registers. A tile's rows of A stay in the first
 * cache while the panels of B stream past. */
TT_INLINE void TT_ISA(multiply_columns)(const tt_product *product, size_t column, size_t end,
                                        size_t width,
                                        void (*tall)(const tt_product *, size_t, size_t, size_t,
                                                     size_t),
                                        void (*low)(const tt_product *, size_t, size_t, size_t,
                                                    size_t)) {
    for (size_t row = 0, count; row < product->rows; row += count) {
        size_t left = product->rows - row;
        /* Two short tiles are less work than a tall and a short one. */
        bool is_short = left <= TILE_SHORT || (left > TILE_TALL(width) && left <= 2 * TILE_SHORT);
        count = TT_MIN(left, is_short ? TILE_SHORT : TILE_TALL(width));
        (is_short ? low : tall)(product, row, count, column, end);
    }
}

static void TT_ISA(multiply)(const tt_product *product) {
    size_t columns = product->columns, registers = (columns + VR_LANES - 1) / VR_LANES;
    size_t narrow = registers % TILE_PANEL_REGISTERS;
    size_t wide = TT_MIN(columns, (registers - narrow) * VR_LANES);
#define TILE_RUN(width, column, end)                                                   \
    TT_ISA(multiply_columns)(product, column, end, width, TT_ISA(tall_tiles_##width), \
                             TT_ISA(short_tiles_##width))
    if (wide > 0 && TILE_PANEL_REGISTERS == 2)
        TILE_RUN(2, 0, wide);
    if (wide > 0 && TILE_PANEL_REGISTERS == 4)
        TILE_RUN(4, 0, wide);
    if (narrow == 1)
        TILE_RUN(1, wide, columns);
    if (narrow == 2)
        TILE_RUN(2, wide, columns);
    if (narrow == 3)
        TILE_RUN(3, wide, columns);
#undef TILE_RUN
}

static void TT_ISA(multiply_rows)(const tt_product *product) {
    size_t columns = product->columns, lanes = VR_LANES;
    size_t eights = columns - columns % (8 * lanes), fours = columns - columns % (4 * lanes);
    for (size_t row = 0; row < product->rows; row++) {
        if (eights > 0)
            TT_ISA(row_tiles_8)(product, row, 1, 0, eights);
        if (fours > eights)
            TT_ISA(row_tiles_4)(product, row, 1, eights, fours);
        if (columns > fours)
            TT_ISA(row_tiles_1)(product, row, 1, fours, columns);
    }
}

/* `count` rows at once share the loads of x, and hide each other's latency. */
TT_INLINE void TT_ISA(dot_together)(float *sums, const float *x, const float *rows, size_t row_step,
                                    size_t count, size_t depth) {
    vf lanes[TILE_MOST];
    TILE_EACH (i, count)
        lanes[i] = vf_zero();
    size_t k = 0;
    for (; k + VF_LANES <= depth; k += VF_LANES)
        TILE_EACH (i, count)
            lanes[i] = vf_fma(vf_load(x + k, VF_LANES), vf_load(rows + i * row_step + k, VF_LANES),
                              lanes[i]);
    if (k < depth)
        TILE_EACH (i, count)
            lanes[i] = vf_fma(vf_load(x + k, depth - k),
                              vf_load(rows + i * row_step + k, depth - k), lanes[i]);
    TILE_EACH (i, count)
        sums[i] = vf_sum(lanes[i]);
}

static void TT_ISA(dot)(float *sums, const float *x, const float *rows, size_t row_step,
                        size_t count, size_t depth) {
    enum { TOGETHER = VF_PARTS > 2 ? 2 : 4 };
    size_t n = 0;
    for (; n + TOGETHER <= count; n += TOGETHER)
        TT_ISA(dot_together)(sums + n, x, rows + n * row_step, row_step, TOGETHER, depth);
    for (; n < count; n++)
        TT_ISA(dot_together)(sums + n, x, rows + n * row_step, row_step, 1, depth);
}

static const tt_product_kernels TT_ISA(product_kernels) = {
    .lanes = VR_LANES,
    .panel_width = TILE_PANEL_WIDTH,
    .multiply = TT_ISA(multiply),
    .multiply_rows = TT_ISA(multiply_rows),
    .dot = TT_ISA(dot),
    .pack = TT_ISA(pack),
    .deliver = TT_ISA(deliver),
};
