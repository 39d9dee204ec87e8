/* The kernels of kernel/product.h. */

#include "kernel/body/tile.inc"

#include "kernel/body/pack.inc"

/* The tallest tile of a width leaves registers for a row of B and an element of A. More than
 * TILE_MOST rows would run out of registers for their addresses. */
#define TILE_TALL(width) TT_MIN(TILE_MOST, (VR_REGISTERS - 1 - (width)) / (width))
#define TILE_SHORT 4

/* With `left` rows to go. Two short tiles are less work than a tall and a short one. */
TT_INLINE bool TT_ISA(takes_short_tile)(size_t left, size_t width) {
    return left <= TILE_SHORT || (left > TILE_TALL(width) && left <= 2 * TILE_SHORT);
}

/* So few prefetches before each tile do not hold it up. */
#define TILE_LINES_AHEAD 8
#define TILE_LINE_FLOATS 16
#define TILE_A_AHEAD ((size_t)TILE_PANEL_REGISTERS * TILE_LINE_FLOATS) /* from each row */
/* A matrix spread over more floats than this is unlikely to be in the second cache. */
#define TILE_NEAR_FLOATS 65536

/* One function for each shape of tile: inlined together, they would spill. A width beyond the
 * instruction set's panel is never called, and so is not compiled. */
#define TILE_DEFINE(name, height, width)                                                       \
    static __attribute__((noinline)) void TT_ISA(name)(const tt_product *product,              \
                                                       const tile_rows *rows, size_t column) { \
        TT_ISA(tile)(product, rows, column, height, width);                                    \
    }
TILE_DEFINE(tall_tile_1, TILE_TALL(1), 1)
TILE_DEFINE(tall_tile_2, TILE_TALL(2), 2)
TILE_DEFINE(tall_tile_3, TILE_TALL(3), 3)
TILE_DEFINE(tall_tile_4, TILE_TALL(4), 4)
TILE_DEFINE(short_tile_1, TILE_SHORT, 1)
TILE_DEFINE(short_tile_2, TILE_SHORT, 2)
TILE_DEFINE(short_tile_3, TILE_SHORT, 3)
TILE_DEFINE(short_tile_4, TILE_SHORT, 4)
TILE_DEFINE(row_tile_1, 1, 1)
TILE_DEFINE(row_tile_2, 1, 2)
TILE_DEFINE(row_tile_4, 1, 4)
TILE_DEFINE(row_tile_8, 1, 8)
#undef TILE_DEFINE

/* The offsets of `count` rows, in their table or else in `buffer`, filled up to `height`. */
TT_INLINE const size_t *TT_ISA(tile_offsets)(const tt_offsets *offsets, size_t first, size_t count,
                                             size_t height, size_t *buffer) {
    if (offsets->table && count == height)
        return offsets->table + first;
    for (size_t i = 0; i < height; i++)
        buffer[i] = tt_offset(offsets, first + TT_MIN(i, count - 1));
    return buffer;
}

/* Asks for the next `count` cache lines of `ahead`, and moves on past them. */
TT_INLINE void TT_ISA(fetch_ahead)(tt_ahead *ahead, size_t *at, size_t count) {
    for (; count > 0 && ahead->runs > 0; count--) {
        __builtin_prefetch(ahead->data + *at, 0, 2);
        *at += TILE_LINE_FLOATS;
        if (*at < ahead->length)
            continue;
        *at = 0;
        if (--ahead->runs > 0)
            ahead->data += ahead->step;
    }
}

#include "kernel/body/product_narrow.inc"
#include "kernel/body/product_small.inc"

/* How many of the product's rows from `next` on are worth asking for, in A or in C. */
TT_INLINE size_t TT_ISA(rows_to_fetch)(const tt_product *product, const tt_offsets *offsets,
                                       size_t next, size_t height) {
    bool is_far = !offsets->table && product->rows * offsets->step > TILE_NEAR_FLOATS;
    return is_far ? TT_MIN(product->rows - next, height) : 0;
}

/* Asks for columns `first` to `end` of `count` rows from `row` on. */
TT_INLINE void TT_ISA(fetch_rows)(const float *data, size_t step, size_t row, size_t count,
                                  size_t first, size_t end) {
    for (size_t i = row; i < row + count; i++)
        for (size_t at = first; at < end; at += TILE_LINE_FLOATS)
            __builtin_prefetch(data + i * step + at, 0, 2);
}

/* Columns `column` to `end`, in tiles of `width` registers. A tile's rows of A stay in the first
 * cache while the panels of B stream past, and meanwhile the next rows of A and C are drawn in. */
TT_INLINE void TT_ISA(multiply_columns)(const tt_product *product, size_t column, size_t end,
                                        size_t width, tile_function *tall, tile_function *low) {
    tt_ahead ahead = column == 0 ? product->ahead : (tt_ahead){0};
    size_t at = 0;
    for (size_t row = 0; row < product->rows;) {
        size_t left = product->rows - row, in_a[TILE_MOST], in_c[TILE_MOST];
        bool is_short = TT_ISA(takes_short_tile)(left, width);
        size_t height = is_short ? TILE_SHORT : TILE_TALL(width), count = TT_MIN(left, height);
        tile_rows rows = {row, count,
                          TT_ISA(tile_offsets)(&product->a.row, row, count, height, in_a),
                          TT_ISA(tile_offsets)(&product->c.row, row, count, height, in_c)};
        size_t next = row + count, k = 0;
        size_t of_c = TT_ISA(rows_to_fetch)(product, &product->c.row, next, TILE_TALL(width));
        size_t of_a = TT_ISA(rows_to_fetch)(product, &product->a.row, next,
                                            product->a.step == 1 ? TILE_TALL(width) : 0);
        for (size_t n = column; n < end; n += width * VR_LANES, k += TILE_A_AHEAD) {
            TT_ISA(fetch_rows)
            (product->c.data, product->c.row.step, next, of_c, n,
             TT_MIN(n + width * VR_LANES, end));
            TT_ISA(fetch_rows)
            (product->a.data, product->a.row.step, next, of_a, k,
             TT_MIN(k + TILE_A_AHEAD, product->depth));
            TT_ISA(fetch_ahead)(&ahead, &at, TILE_LINES_AHEAD);
            (is_short ? low : tall)(product, &rows, n);
        }
        row = next;
    }
}

static void TT_ISA(multiply_in_tiles)(const tt_product *product) {
    size_t columns = product->columns, registers = (columns + VR_LANES - 1) / VR_LANES;
    size_t narrow = registers % TILE_PANEL_REGISTERS;
    size_t wide = TT_MIN(columns, (registers - narrow) * VR_LANES);
#define TILE_RUN(width, column, end) \
    TT_ISA(multiply_columns)         \
    (product, column, end, width, TT_ISA(tall_tile_##width), TT_ISA(short_tile_##width))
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

static void TT_ISA(multiply)(const tt_product *product) {
    const tt_windows *a = &product->a;
    const tt_sums *c = &product->c;
    bool plain_a = !a->row.table && !a->segments && product->segments == 1;
    bool plain_c = !c->row.table && !c->bias && tt_epilogue_is_empty(&c->epilogue);
    size_t columns = product->columns;
    if (plain_a && columns > 0 && columns <= NARROW_COLUMNS && a->step == 1)
        for (size_t row = 0; row < product->rows; row += VR_LANES)
            TT_ISA(narrow_tile)(product, row);
    else if (plain_a && plain_c && columns % VR_LANES == 0 && columns <= TILE_PANEL_WIDTH)
        TT_ISA(multiply_small)(product);
    else
        TT_ISA(multiply_in_tiles)(product);
}

static void TT_ISA(multiply_rows)(const tt_product *product) {
    size_t columns = product->columns, lanes = VR_LANES;
    for (size_t row = 0; row < product->rows; row++) {
        size_t in_a = tt_offset(&product->a.row, row), in_c = tt_offset(&product->c.row, row),
               n = 0;
        tile_rows rows = {row, 1, &in_a, &in_c};
        for (; n + 8 * lanes <= columns; n += 8 * lanes)
            TT_ISA(row_tile_8)(product, &rows, n);
        for (; n + 4 * lanes <= columns; n += 4 * lanes)
            TT_ISA(row_tile_4)(product, &rows, n);
        for (; n + 2 * lanes <= columns; n += 2 * lanes)
            TT_ISA(row_tile_2)(product, &rows, n);
        for (; n < columns; n += lanes)
            TT_ISA(row_tile_1)(product, &rows, n);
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
