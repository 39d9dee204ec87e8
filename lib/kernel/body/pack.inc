/* The `pack` kernel of kernel/product.h. */

/* A few rows at a time, so that both the reads and the writes are runs of cache lines. */
static void TT_ISA(pack_rows)(float *to, size_t step, size_t panel_step, tt_matrix from,
                              size_t depth, size_t columns) {
    enum { TOGETHER = 8 };
    for (size_t first = 0; first < depth; first += TOGETHER) {
        size_t end = TT_MIN(first + TOGETHER, depth), n = 0;
        for (; n + TILE_PANEL_WIDTH <= columns; n += TILE_PANEL_WIDTH) {
            float *panel = to + TT_ISA(panel_place)(n, panel_step);
            for (size_t k = first; k < end; k++)
                TILE_EACH (j, TILE_PANEL_REGISTERS)
                    vr_store(panel + k * step + j * VR_LANES,
                             vr_load(from.data + k * from.row_step + n + j * VR_LANES, VR_LANES),
                             VR_LANES);
        }
        for (; n < columns; n += VR_LANES)
            for (size_t k = first; k < end; k++)
                vr_store(to + TT_ISA(panel_place)(n, panel_step) + k * step,
                         vr_load(from.data + k * from.row_step + n, columns - n), VR_LANES);
    }
}

/* Transposes one square of registers, or what there is of it. */
TT_INLINE void TT_ISA(pack_square)(float *to, size_t step, const float *from, size_t column_step,
                                   size_t depth, size_t columns) {
    vr square[VR_LANES];
    TILE_EACH (i, VR_LANES)
        square[i] = i < columns ? vr_load(from + i * column_step, depth) : vr_set(0);
    vr_transpose(square);
    TILE_EACH (i, VR_LANES)
        if (i < depth)
            vr_store(to + i * step, square[i], VR_LANES);
}

static void TT_ISA(pack_columns)(float *to, size_t step, size_t panel_step, tt_matrix from,
                                 size_t depth, size_t columns) {
    for (size_t n = 0; n < columns; n += VR_LANES) {
        float *strip = to + TT_ISA(panel_place)(n, panel_step);
        const float *source = from.data + n * from.column_step;
        size_t k = 0;
        for (; n + VR_LANES <= columns && k + VR_LANES <= depth; k += VR_LANES)
            TT_ISA(pack_square)
        (strip + k * step, step, source + k, from.column_step, VR_LANES, VR_LANES);
        for (; k < depth; k += VR_LANES)
            TT_ISA(pack_square)
        (strip + k * step, step, source + k, from.column_step, depth - k, columns - n);
    }
}

static void TT_ISA(pack)(float *to, size_t step, size_t panel_step, tt_matrix from, size_t depth,
                         size_t columns) {
    if (from.column_step == 1) {
        TT_ISA(pack_rows)(to, step, panel_step, from, depth, columns);
    } else if (from.row_step == 1) {
        TT_ISA(pack_columns)(to, step, panel_step, from, depth, columns);
    } else {
        for (size_t k = 0; k < depth; k++)
            for (size_t n = 0; n < columns || n % VR_LANES != 0; n++)
                to[TT_ISA(panel_place)(n, panel_step) + k * step] =
                    n < columns ? *tt_matrix_from(from, k, n).data : 0;
    }
}
