/* The kernel of kernel/dropout.h. Resumed runs depend on these exact random numbers. */

/* Whole numbers below 2^24, from the multiplications of MurmurHash3's finaliser. Half of the key
 * enters between them, so that two streams are not one sequence at two offsets. */
TT_INLINE vf TT_ISA(dropout_draw)(vf state, vf key) {
    state = vf_int_mul(vf_xor(state, vf_shift_right(state, 16)), vf_set_bits(0x85ebca6b));
    state = vf_int_add(state, key);
    state = vf_int_mul(vf_xor(state, vf_shift_right(state, 13)), vf_set_bits(0xc2b2ae35));
    return vf_int_to_float(vf_shift_right(state, 8));
}

static void TT_ISA(dropout_apply)(float *y, const float *x, const tt_dropout_mask *mask,
                                  const tt_epilogue *epilogue, size_t n) {
    /* Adding 2^23 puts a lane's number into the low bits of a float. */
    static const float lanes[VF_LANES] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vf lane = vf_and(vf_add(vf_load(lanes, VF_LANES), vf_set(0x1p23F)), vf_set_bits(VF_LANES - 1));

    const uint32_t stride = 0x9e3779b9;
    vf state = vf_int_add(vf_int_mul(lane, vf_set_bits(stride)),
                          vf_set_bits(mask->counter * stride + (uint32_t)mask->key));
    vf key = vf_set_bits((uint32_t)(mask->key >> 32));
    vf threshold = vf_set(mask->probability * 0x1p24F), scale = vf_set(mask->scale);
    const tt_epilogue stages = *epilogue;
    for (size_t i = 0; i < n; i += VF_LANES) {
        vf factor = vf_if_less(TT_ISA(dropout_draw)(state, key), threshold, vf_zero(), scale);
        vf_store(y + i, vf_finish(vf_mul(vf_load(x + i, n - i), factor), &stages, i, n - i), n - i);
        state = vf_int_add(state, vf_set_bits(VF_LANES * stride));
    }
}

static const tt_dropout_kernels TT_ISA(dropout_kernels) = {
    .apply = TT_ISA(dropout_apply),
};
