/* Nothing but fused multiply-adds, in enough independent chains to hide their latency. Included
 * once for each instruction set. Returns the FLOPs done. */
static double TT_ISA(multiply_add)(size_t passes) {
    enum { CHAINS = TT_MIN(VR_REGISTERS * 3 / 4, 16) }; /* no more than TT_UNROLL unrolls */
    static volatile float opaque = 0.5F; /* so that the compiler can neither fold nor drop them */
    vr half = vr_set(opaque), chains[CHAINS];
    TT_UNROLL
    for (int i = 0; i < CHAINS; i++)
        chains[i] = vr_set(opaque);
    for (size_t pass = 0; pass < passes; pass++) {
        TT_UNROLL
        for (int i = 0; i < CHAINS; i++)
            chains[i] = vr_fma(chains[i], half, half);
    }
    vr sum = half;
    TT_UNROLL
    for (int i = 0; i < CHAINS; i++)
        sum = vr_add(sum, chains[i]);
    volatile float result = vr_sum(sum);
    (void)result;
    return 2.0 * VR_LANES * CHAINS * (double)passes;
}
