/* The kernels of kernel/depthwise.h. Lanes are channels and never mix, so the width of a register
 * changes no bit. A tile has enough separate sums to hide the latency of a multiply-add; one that
 * runs past the last window or tap repeats it. */

#define DEPTHWISE_WINDOWS 8
#define DEPTHWISE_MANY_TAPS 9
#define DEPTHWISE_FEW_TAPS 3

TT_INLINE void TT_ISA(depthwise_tile)(const tt_depthwise *job, const float *const *from,
                                      float *const *to, size_t channel, size_t n) {
    vr sums[DEPTHWISE_WINDOWS], bias = job->bias ? vr_load(job->bias + channel, n) : vr_set(0);
    TT_UNROLL
    for (size_t i = 0; i < DEPTHWISE_WINDOWS; i++)
        sums[i] = bias;
    for (size_t tap = 0; tap < job->tap_count; tap++) {
        vr weight = vr_load(job->weight + tap * job->channels + channel, n);
        size_t at = job->taps[tap] + channel;
        TT_UNROLL
        for (size_t i = 0; i < DEPTHWISE_WINDOWS; i++)
            sums[i] = vr_fma(vr_load(from[i] + at, n), weight, sums[i]);
    }
    TT_UNROLL
    for (size_t i = 0; i < DEPTHWISE_WINDOWS; i++)
        vr_store(to[i] + channel, sums[i], n);
}

/* Applies the epilogue to a pixel that was just stored, which keeps its branches out of the tile.
 */
TT_INLINE void TT_ISA(depthwise_finish)(const tt_depthwise *job, size_t pixel) {
    for (size_t at = pixel, end = pixel + job->channels; at < end; at += VR_LANES) {
        vr y = vr_load(job->y + at, end - at);
        vr_store(job->y + at, vr_finish(y, &job->epilogue, at, end - at), end - at);
    }
}

static void TT_ISA(depthwise_convolve)(const tt_depthwise *shared) {
    const tt_depthwise job = *shared;
    for (size_t first = 0; first < job.window_count; first += DEPTHWISE_WINDOWS) {
        size_t end = TT_MIN(first + DEPTHWISE_WINDOWS, job.window_count), channel = 0;
        const float *from[DEPTHWISE_WINDOWS];
        float *to[DEPTHWISE_WINDOWS];
        TT_UNROLL
        for (size_t i = 0; i < DEPTHWISE_WINDOWS; i++) {
            size_t window = TT_MIN(first + i, end - 1);
            from[i] = job.x + (job.tap_count ? job.windows[window] : 0);
            to[i] = job.y + job.results[window];
        }
        for (; channel + VR_LANES <= job.channels; channel += VR_LANES)
            TT_ISA(depthwise_tile)(&job, from, to, channel, VR_LANES);
        if (channel < job.channels)
            TT_ISA(depthwise_tile)(&job, from, to, channel, job.channels - channel);
        if (!tt_epilogue_is_empty(&job.epilogue))
            for (size_t window = first; window < end; window++)
                TT_ISA(depthwise_finish)(&job, job.results[window]);
    }
}

/* n channels of `count` taps, from tap `first` on. */
TT_INLINE void TT_ISA(depthwise_gradient_tile)(const tt_depthwise_gradient *job, size_t first,
                                               size_t count, size_t channel, size_t n) {
    vr sums[DEPTHWISE_MANY_TAPS];
    const float *from[DEPTHWISE_MANY_TAPS], *dy = job->dy + channel;
    TT_UNROLL
    for (size_t i = 0; i < count; i++) {
        sums[i] = vr_set(0);
        from[i] = job->x + job->taps[TT_MIN(first + i, job->tap_count - 1)] + channel;
    }
    for (size_t line = 0, pixel = 0; line < job->line_count; line++) {
        size_t at = job->lines[line];
        for (size_t w = 0; w < job->line_windows; w++, at += job->step, pixel += job->channels) {
            vr gradient = vr_load(dy + pixel, n);
            TT_UNROLL
            for (size_t i = 0; i < count; i++)
                sums[i] = vr_fma(vr_load(from[i] + at, n), gradient, sums[i]);
        }
    }
    TT_UNROLL
    for (size_t i = 0; i < count; i++) {
        if (first + i >= job->tap_count)
            continue;
        float *to = job->dweight + (first + i) * job->channels + channel;
        vr_store(to, job->accumulate ? vr_add(vr_load(to, n), sums[i]) : sums[i], n);
    }
}

TT_INLINE void TT_ISA(depthwise_gradient_lanes)(const tt_depthwise_gradient *job, size_t channel,
                                                size_t n) {
    size_t tap = 0;
    for (; tap + DEPTHWISE_MANY_TAPS - DEPTHWISE_FEW_TAPS < job->tap_count;
         tap += DEPTHWISE_MANY_TAPS)
        TT_ISA(depthwise_gradient_tile)(job, tap, DEPTHWISE_MANY_TAPS, channel, n);
    for (; tap < job->tap_count; tap += DEPTHWISE_FEW_TAPS)
        TT_ISA(depthwise_gradient_tile)(job, tap, DEPTHWISE_FEW_TAPS, channel, n);
}

static void TT_ISA(depthwise_weight_gradient)(const tt_depthwise_gradient *shared) {
    const tt_depthwise_gradient job = *shared;
    size_t channel = 0;
    for (; channel + VR_LANES <= job.channels; channel += VR_LANES)
        TT_ISA(depthwise_gradient_lanes)(&job, channel, VR_LANES);
    if (channel < job.channels)
        TT_ISA(depthwise_gradient_lanes)(&job, channel, job.channels - channel);
}

#undef DEPTHWISE_WINDOWS
#undef DEPTHWISE_MANY_TAPS
#undef DEPTHWISE_FEW_TAPS

static const tt_depthwise_kernels TT_ISA(depthwise_kernels) = {
    .convolve = TT_ISA(depthwise_convolve),
    .weight_gradient = TT_ISA(depthwise_weight_gradient),
};
