/* A product whose columns would leave half of a wide register empty, as LoRA's do. Squares of A are
 * transposed in registers, so that a register of sums is one column of VR_LANES rows. */

#define NARROW_SUMS (VR_LANES / 2)
/* Fewer sums than that would not hide the latency of their chains. */
#define NARROW_COLUMNS (NARROW_SUMS >= TILE_MOST ? NARROW_SUMS : 0)

/* Takes the chains through the first `depth` values of k in a square of A. */
TT_INLINE void TT_ISA(narrow_square)(vr sums[NARROW_SUMS], const float *const *a, size_t k,
                                     const float *b, size_t b_step, size_t depth) {
    vr square[VR_LANES];
    TILE_EACH (i, VR_LANES)
        square[i] = vr_load(a[i] + k, depth);
    vr_transpose(square);
    TILE_EACH (i, VR_LANES) {
        if (i >= depth)
            continue;
        TILE_OPAQUE(b);
        TILE_EACH (j, NARROW_SUMS)
            sums[j] = vr_fma(square[i], vr_set(b[j]), sums[j]);
        b += b_step;
    }
}

/* The VR_LANES rows from `row` on. Past the last row, it repeats that. */
static void TT_ISA(narrow_tile)(const tt_product *product, size_t row) {
    size_t count = TT_MIN(product->rows - row, (size_t)VR_LANES), columns = product->columns;
    size_t a_step = product->a.row.step, b_step = product->b.step, depth = product->depth, k = 0;
    const float *a[VR_LANES];
    float edge[VR_LANES * VR_LANES];
    vr sums[VR_LANES];
    TILE_EACH (i, VR_LANES) {
        size_t at = row + TT_MIN(i, count - 1);
        a[i] = product->a.data + at * a_step;
        sums[i] = product->c.mode == TT_SUM_CONTINUES
                      ? vr_load(product->c.data + tt_offset(&product->c.row, at), columns)
                      : vr_set(0);
    }
    vr_transpose(sums);
    /* The CPU cannot foresee so many runs at once, so the memory after these rows is asked for
     * meanwhile, in its own order. It need not exist. */
    uintptr_t ahead = (uintptr_t)a[0] + VR_LANES * a_step * sizeof(float);
    for (; k + VR_LANES <= depth; k += VR_LANES) {
        TILE_EACH (i, VR_LANES) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            __builtin_prefetch((const void *)(ahead + i * sizeof(vr)), 0, 2);
        ahead += VR_LANES * sizeof(vr);
        TT_ISA(narrow_square)(sums, a, k, product->b.data + k * b_step, b_step, VR_LANES);
    }
    if (k < depth)
        TT_ISA(narrow_square)(sums, a, k, product->b.data + k * b_step, b_step, depth - k);
    vr_transpose(sums);
    TILE_EACH (i, VR_LANES)
        vr_store(edge + i * VR_LANES, sums[i], VR_LANES);
    for (size_t i = 0; i < count; i++)
        TT_ISA(deliver)(&product->c, row + i, 0, edge + i * VR_LANES, columns);
}
