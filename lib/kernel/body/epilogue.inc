/* Applies a tt_epilogue to the n lanes of a result that start at its element `offset`. In a loop,
 * pass a local copy of the epilogue: stores could otherwise change it, as the compiler sees it. */

#define vr_finish TT_ISA(vr_finish)
#define vf_finish TT_ISA(vf_finish)

TT_INLINE vr vr_finish(vr y, const tt_epilogue *epilogue, size_t offset, size_t n) {
    vr low = vr_set(epilogue->low), high = vr_set(epilogue->high);
    if (epilogue->addend)
        y = vr_add(y, vr_load(epilogue->addend + offset, n));
    if (epilogue->clamps)
        y = vr_min(high, vr_max(low, y));
    if (epilogue->gate) {
        vr gate = vr_load(epilogue->gate + offset, n), zero = vr_set(0);
        y = vr_if_less(low, gate, vr_if_less(gate, high, y, zero), zero);
    }
    return y;
}

TT_INLINE vf vf_finish(vf y, const tt_epilogue *epilogue, size_t offset, size_t n) {
    TT_EACH_PART (p)
        if (n > p * VR_LANES)
            y.part[p] = vr_finish(y.part[p], epilogue, offset + p * VR_LANES, n - p * VR_LANES);
    return y;
}
