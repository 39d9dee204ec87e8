/* The kernels of kernel/elementwise.h. */

static void TT_ISA(finish)(float *y, const float *x, const tt_epilogue *epilogue, size_t n) {
    const tt_epilogue stages = *epilogue;
    for (size_t i = 0; i < n; i += VF_LANES)
        vf_store(y + i, vf_finish(vf_load(x + i, n - i), &stages, i, n - i), n - i);
}

static const tt_elementwise_kernels TT_ISA(elementwise_kernels) = {
    .finish = TT_ISA(finish),
};
