/* The kernels of kernel/arithmetic.h. */

/* For t of at least 0. From 2^23 on every float is whole, and below, adding that rounds. */
TT_INLINE vf TT_ISA(if_whole)(vf t, vf whole, vf otherwise) {
    vf limit = vf_set(0x1p23F);
    return vf_if_equal(vf_if_less(t, limit, vf_sub(vf_add(t, limit), limit), t), t, whole,
                       otherwise);
}

static __attribute__((noinline)) vf TT_ISA(raise_to)(vf a, vf b) {
    vf one = vf_set(1), size = vf_abs(b), rest = size, product = one;
    for (int bit = 16; bit > 0; bit /= 2) {
        vf weight = vf_set((float)bit);
        product = vf_mul(vf_mul(product, product), vf_if_less(rest, weight, one, a));
        rest = vf_if_less(rest, weight, rest, vf_sub(rest, weight));
    }
    product = vf_if_less(b, vf_zero(), vf_div(one, product), product);

    vf y = vf_if_equal(vf_abs(a), one, one, vf_exp(vf_mul(b, vf_log(vf_abs(a)))));
    vf odd = vf_or(y, vf_and(a, vf_set_bits(0x80000000)));
    y = TT_ISA(if_whole)(size, TT_ISA(if_whole)(vf_mul(size, vf_set(0.5F)), y, odd),
                         vf_if_less(a, vf_zero(), vf_set(NAN), y));
    y = vf_if_equal(b, vf_set(0.5F), vf_sqrt(a), y);
    return vf_if_equal(rest, vf_zero(), product, y);
}

/* The power's derivatives are PyTorch's where the formulas would give 0 times infinity. */
TT_INLINE vf TT_ISA(apply_binary)(tt_binary_function function, vf a, vf b) {
    vf zero = vf_zero(), one = vf_set(1);
    switch (function) {
    case TT_BINARY_ADD:
        return vf_add(a, b);
    case TT_BINARY_SUBTRACT:
        return vf_sub(a, b);
    case TT_BINARY_MULTIPLY:
        return vf_mul(a, b);
    case TT_BINARY_DIVIDE:
        return vf_div(a, b);
    case TT_BINARY_POWER:
        return TT_ISA(raise_to)(a, b);
    case TT_BINARY_MAXIMUM:
        return vf_if_equal(a, a, vf_max(a, b), a);
    case TT_BINARY_MINIMUM:
        return vf_if_equal(a, a, vf_min(a, b), a);
    case TT_BINARY_EQUAL:
        return vf_if_equal(a, b, one, zero);
    case TT_BINARY_UNEQUAL:
        return vf_if_equal(a, b, zero, one);
    case TT_BINARY_LESS:
        return vf_if_less(a, b, one, zero);
    case TT_BINARY_AT_MOST:
        return vf_if_at_most(a, b, one, zero);
    case TT_BINARY_KEEP_IF:
        return vf_if_equal(b, zero, vf_set(-0.0F), a);
    case TT_BINARY_KEEP_UNLESS:
        return vf_if_equal(b, zero, a, vf_set(-0.0F));
    case TT_BINARY_DIFFERING_BITS:
        return vf_int_to_float(vf_xor(a, b));
    case TT_BINARY_MAXIMUM_DERIVATIVE:
        return vf_if_less(a, b, zero, vf_if_equal(a, b, vf_set(0.5F), one));
    case TT_BINARY_BASE_DERIVATIVE:
        return vf_if_equal(b, zero, zero, vf_mul(b, TT_ISA(raise_to)(a, vf_sub(b, one))));
    case TT_BINARY_EXPONENT_DERIVATIVE:
        return vf_mul(TT_ISA(raise_to)(a, b),
                      vf_log(vf_if_equal(a, zero, vf_if_less(b, zero, a, one), a)));
    case TT_BINARY_FIRST:
        break;
    }
    return a;
}

static void TT_ISA(binary_rows)(tt_binary_function function, float *y, const tt_binary_operand *a,
                                const tt_binary_operand *b, size_t rows, size_t columns) {
    const tt_binary_operand left = *a, right = *b;
    for (size_t r = 0; r < rows; r++, y += columns) {
        const float *p = left.data + r * left.row_step, *q = right.data + r * right.row_step;
        size_t i = 0;
        if (function == TT_BINARY_MULTIPLY && !left.repeats && !right.repeats) /* the commonest */
            for (; i + VR_LANES <= columns; i += VR_LANES)
                vr_store(y + i, vr_mul(vr_load(p + i, VR_LANES), vr_load(q + i, VR_LANES)),
                         VR_LANES);
        for (; i < columns; i += VF_LANES) {
            vf u = left.repeats ? vf_set(*p) : vf_load(p + i, columns - i);
            vf v = right.repeats ? vf_set(*q) : vf_load(q + i, columns - i);
            vf_store(y + i, TT_ISA(apply_binary)(function, u, v), columns - i);
        }
    }
}

static void TT_ISA(sum_along)(float *y, const float *x, size_t step, size_t rows, size_t columns,
                              float divisor) {
    if (step == 1) {
        vf total = vf_zero();
        for (size_t r = 0; r < rows; r += VF_LANES)
            total = vf_add(total, vf_load(x + r, rows - r));
        *y = vf_sum(total) / divisor;
        return;
    }
    for (size_t c = 0; c < columns; c += VF_LANES) {
        vf total = vf_zero();
        for (size_t r = 0; r < rows; r++)
            total = vf_add(total, vf_load(x + r * step + c, columns - c));
        vf_store(y + c, vf_div(total, vf_set(divisor)), columns - c);
    }
}

static const tt_arithmetic_kernels TT_ISA(arithmetic_kernels) = {
    .binary = TT_ISA(binary_rows),
    .sum = TT_ISA(sum_along),
};
