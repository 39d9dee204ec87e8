/* The kernels of kernel/half.h. */

TT_INLINE void TT_ISA(widen_rows)(float *to, const uint16_t *from, tt_dtype dtype, size_t step,
                                  size_t rows, size_t n) {
    enum { LINE = 64 / sizeof *from };
    for (size_t row = 0; row < rows; row++, to += n) {
        const uint16_t *halves = from + row * step;
        size_t i = 0;
        for (; i + LINE <= n; i += LINE) {
            /* The caller most likely goes on with as many rows again. */
            __builtin_prefetch((const void *)((uintptr_t)(halves + i) + rows * step * sizeof *from),
                               0, 2);
            TT_UNROLL
            for (size_t j = 0; j < LINE; j += VR_LANES)
                vr_store(to + i + j, vr_load_halves(halves + i + j, dtype), VR_LANES);
        }
        for (; i + VR_LANES <= n; i += VR_LANES)
            vr_store(to + i, vr_load_halves(halves + i, dtype), VR_LANES);
        for (; i < n; i++)
            to[i] = tt_widen_half(halves[i], dtype);
    }
}

static void TT_ISA(widen)(float *to, const uint16_t *from, tt_dtype dtype, size_t step, size_t rows,
                          size_t n) {
    if (dtype == TT_FLOAT16)
        TT_ISA(widen_rows)(to, from, TT_FLOAT16, step, rows, n);
    else
        TT_ISA(widen_rows)(to, from, TT_BFLOAT16, step, rows, n);
}

TT_INLINE vf TT_ISA(add_products_of_halves)(vf sums, vf x, const uint16_t *halves, tt_dtype dtype) {
    TT_EACH_PART (p)
        sums.part[p] =
            vr_fma(x.part[p], vr_load_halves(halves + p * VR_LANES, dtype), sums.part[p]);
    return sums;
}

/* Several rows go together, to hide the wait for each sum. A short group repeats its last row. */
static void TT_ISA(dot_halves)(float *sums, const float *x, const uint16_t *rows, tt_dtype dtype,
                               size_t row_step, size_t count, size_t depth) {
    enum { TOGETHER = VF_PARTS > 2 ? 2 : 4 };
    size_t whole = depth - depth % VF_LANES;
    for (size_t n = 0; n < count; n += TOGETHER) {
        const uint16_t *row[TOGETHER];
        vf lanes[TOGETHER];
        TT_UNROLL
        for (size_t i = 0; i < TOGETHER; i++) {
            row[i] = rows + TT_MIN(n + i, count - 1) * row_step;
            lanes[i] = vf_zero();
        }
        for (size_t k = 0; k < whole; k += VF_LANES) {
            TT_UNROLL
            for (size_t i = 0; i < TOGETHER; i++)
                lanes[i] = TT_ISA(add_products_of_halves)(lanes[i], vf_load(x + k, VF_LANES),
                                                          row[i] + k, dtype);
        }
        TT_UNROLL
        for (size_t i = 0; i < TOGETHER; i++) {
            if (whole < depth) {
                uint16_t rest[VF_LANES] = {0};
                memcpy(rest, row[i] + whole, (depth - whole) * sizeof *rest);
                lanes[i] = TT_ISA(add_products_of_halves)(
                    lanes[i], vf_load(x + whole, depth - whole), rest, dtype);
            }
            sums[TT_MIN(n + i, count - 1)] = vf_sum(lanes[i]);
        }
    }
}

static const tt_half_kernels TT_ISA(half_kernels) = {
    .widen = TT_ISA(widen),
    .dot = TT_ISA(dot_halves),
};
