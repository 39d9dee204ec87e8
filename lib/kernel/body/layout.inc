/* The kernels of kernel/layout.h. */

/* Of at most a register's width each way. */
TT_INLINE void TT_ISA(transpose_square)(float *y, size_t y_stride, const float *x, size_t x_stride,
                                        size_t rows, size_t columns) {
    vr square[VR_LANES];
    TT_UNROLL
    for (size_t r = 0; r < VR_LANES; r++)
        square[r] = r < rows ? vr_load(x + r * x_stride, columns) : vr_set(0);
    vr_transpose(square);
    TT_UNROLL
    for (size_t c = 0; c < VR_LANES; c++)
        if (c < columns)
            vr_store(y + c * y_stride, square[c], rows);
}

static void TT_ISA(transpose)(float *y, size_t y_stride, const float *x, size_t x_stride,
                              size_t rows, size_t columns) {
    for (size_t r = 0; r < rows; r += VR_LANES) {
        for (size_t c = 0; c < columns; c += VR_LANES) {
            float *to = y + c * y_stride + r;
            const float *from = x + r * x_stride + c;
            if (rows - r >= VR_LANES && columns - c >= VR_LANES)
                TT_ISA(transpose_square)(to, y_stride, from, x_stride, VR_LANES, VR_LANES);
            else
                TT_ISA(transpose_square)(to, y_stride, from, x_stride, rows - r, columns - c);
        }
    }
}

static const tt_layout_kernels TT_ISA(layout_kernels) = {
    .transpose = TT_ISA(transpose),
};
