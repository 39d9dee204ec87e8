/* Rounds float weights into the form of quantized_layout.h. */
#include "base/random.h"
#include "compute/quantized.h"
#include "compute/quantized_layout.h"

#include <math.h>
#include <string.h>

_Static_assert((int)TT_QUANTIZED_BAND == (int)TT_BLOCK, "a band is one block of rows");

/* The signs are a bent function's, so a constant block stays flat when it is rotated. */
static const int8_t rotation_signs[TT_BLOCK] = {
    1,  -1, -1, 1,  1, -1, -1, 1, -1, -1, 1,  1,  1,  1,  -1, -1, 1,  1,  1,  1, 1,  1,
    1,  1,  1,  -1, 1, -1, -1, 1, -1, 1,  -1, 1,  1,  -1, 1,  -1, -1, 1,  -1, 1, -1, 1,
    -1, 1,  -1, 1,  1, 1,  1,  1, -1, -1, -1, -1, -1, -1, 1,  1,  -1, -1, 1,  1};

/* The upper half of the 16 levels with the least squared error on a standard normal, which rotated
 * weights follow. Rounding to them shrinks the weights by GAUSSIAN_GAIN. */
static const float gaussian_levels[TT_LEVELS / 2] = {0.1284F, 0.3881F, 0.6568F, 0.9424F,
                                                     1.2562F, 1.6181F, 2.0690F, 2.7326F};
static const float GAUSSIAN_GAIN = 0.9905F;

typedef struct {
    const tt_integer_kernels *kernels;
    tt_quantized_layout layout;
    char *to;
    const float *head, *rows;
    size_t in;
    int bits;
} store_job;

typedef struct {
    const store_job *job;
    const float *rows;
    float factors[TT_BLOCK]; /* that bring each row to a mean square of 1; 0 if none does */
    float square[TT_BLOCK][TT_BLOCK]; /* the latest that was rotated, as [input][output] */
} store_band;

static float nearest_integer(float x) {
    return (x + 0x1.8p23F) - 0x1.8p23F;
}

/* Of a row over the head's scales. NaN if a weight is not finite. */
static float weights_rms(const float *row, const float *head, size_t n) {
    double sum = 0;
    for (size_t i = 0; i < n; i++) {
        double scaled = row[i] / head[i];
        sum += scaled * scaled;
    }
    return isfinite(sum) ? (float)sqrt(sum / (double)n) : NAN;
}

/* A row of padding or of zeros has an outer scale of 0, so it may hold anything. With zeros, the
 * rotated rows would repeat one another, and their rounding errors would add up. */
static void fill_absent_row(float *row, size_t n, uint64_t signs) {
    for (size_t i = 0; i < n; i++)
        row[i] = signs >> i & 1 ? 1 : -1;
}

static void rotate_square(store_band *band, size_t block) {
    const store_job *job = band->job;
    size_t n = TT_MIN(TT_BLOCK, job->in - block * TT_BLOCK);
    float inverses[TT_BLOCK];
    for (size_t i = 0; i < TT_BLOCK; i++)
        inverses[i] = 1 / job->head[block * TT_BLOCK + i];
    for (size_t o = 0; o < TT_BLOCK; o++) {
        float row[TT_BLOCK] = {0}, factor = band->factors[o] != 0 ? band->factors[o] : 1;
        if (band->factors[o] != 0)
            memcpy(row, band->rows + o * job->in + block * TT_BLOCK, n * sizeof *row);
        else
            fill_absent_row(row, n, tt_random_bits(o, block));
        for (size_t i = 0; i < TT_BLOCK; i++)
            row[i] = row[i] * inverses[i] * factor;
        job->kernels->hadamard(row, 1);
        for (size_t i = 0; i < TT_BLOCK; i++)
            band->square[i][o] = row[i];
    }
    job->kernels->hadamard(&band->square[0][0], TT_BLOCK);
}

static float square_spread(const store_band *band) {
    float sums[TT_BLOCK] = {0}, sum = 0;
    for (size_t i = 0; i < TT_BLOCK; i++)
        for (size_t o = 0; o < TT_BLOCK; o++)
            sums[o] += band->square[i][o] * band->square[i][o];
    for (size_t o = 0; o < TT_BLOCK; o++)
        sum += sums[o];
    return sqrtf(sum / TT_SQUARE);
}

/* What 127 stands for in each rotated row: its largest weight, or with 4 bits the top level of the
 * band's widest square. */
static void measure_ranges(store_band *band, float ranges[restrict TT_BLOCK]) {
    for (size_t o = 0; o < TT_BLOCK; o++)
        ranges[o] = 1; /* far below the usual range, and safe to divide by */
    for (size_t block = 0; block < band->job->layout.blocks; block++) {
        rotate_square(band, block);
        if (band->job->bits == 4) {
            float top = square_spread(band) * gaussian_levels[TT_LEVELS / 2 - 1];
            for (size_t o = 0; o < TT_BLOCK; o++)
                ranges[o] = TT_MAX(ranges[o], top);
            continue;
        }
        for (size_t i = 0; i < TT_BLOCK; i++)
            for (size_t o = 0; o < TT_BLOCK; o++)
                ranges[o] = TT_MAX(ranges[o], fabsf(band->square[i][o]));
    }
}

static void store_bytes(int8_t *restrict to, const store_band *band, const float *factors) {
    for (size_t i = 0; i < TT_BLOCK; i++) {
        int32_t rounded[TT_BLOCK];
        for (size_t o = 0; o < TT_BLOCK; o++)
            rounded[o] = (int32_t)nearest_integer(band->square[i][o] * factors[o]);
        for (size_t o = 0; o < TT_BLOCK; o++)
            to[(i / 4 * TT_BLOCK + o) * 4 + i % 4] = (int8_t)rounded[o];
    }
}

static void store_halves(uint8_t *restrict to, int8_t *levels, const store_band *band,
                         float factor) {
    enum { HALF = TT_LEVELS / 2 };
    float spread = square_spread(band) * factor, borders[HALF] = {0};
    for (int j = 0; j < HALF; j++) {
        levels[j] = (int8_t)nearest_integer(gaussian_levels[j] * spread);
        levels[HALF + j] = (int8_t)-levels[j];
        borders[j] = j ? (float)(levels[j - 1] + levels[j]) / 2 / factor : 0;
    }
    memset(to, 0, TT_SQUARE / 2);
    for (size_t i = 0; i < TT_BLOCK; i++) {
        int32_t picks[TT_BLOCK];
        for (size_t o = 0; o < TT_BLOCK; o++)
            picks[o] = band->square[i][o] < 0 ? HALF : 0;
        for (int j = 1; j < HALF; j++)
            for (size_t o = 0; o < TT_BLOCK; o++)
                picks[o] += fabsf(band->square[i][o]) > borders[j];
        for (size_t o = 0; o < TT_BLOCK; o++)
            to[(i / 8 * TT_BLOCK + o) * 4 + i % 4] |= (uint8_t)(picks[o] << (i & 4));
    }
}

/* The inner scales are whole numbers up to 127, which lets tt_quantized_row work in integers.
 * Returns their unit. */
static float choose_inner_scales(store_band *band, float *inner, float *factors) {
    float ranges[TT_BLOCK], widest = 0;
    measure_ranges(band, ranges);
    for (size_t o = 0; o < TT_BLOCK; o++)
        widest = TT_MAX(widest, ranges[o]);
    float unit = widest / (127 * 127);
    for (size_t o = 0; o < TT_BLOCK; o++) {
        inner[o] = ceilf(ranges[o] / widest * 127);
        factors[o] = 1 / (inner[o] * unit);
    }
    return unit;
}

static void store_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const store_job *job = context;
    const tt_quantized_layout *layout = &job->layout;
    char *to = job->to + first / TT_BLOCK * layout->band_bytes;
    float *outer = memset(to, 0, layout->squares_at), *inner = outer + TT_BLOCK;
    store_band band = {.job = job, .rows = job->rows + first * job->in};
    for (size_t o = 0; o < end - first; o++) {
        float size = weights_rms(band.rows + o * job->in, job->head, job->in);
        outer[o] = size * (float)rotation_signs[o];
        band.factors[o] = size > 0x1p-100F ? 1 / outer[o] : 0;
    }

    float factors[TT_BLOCK], unit = choose_inner_scales(&band, inner, factors);
    float gain = TT_SQUARE * (job->bits == 4 ? GAUSSIAN_GAIN : 1);
    for (size_t o = 0; o < TT_BLOCK; o++)
        outer[o] = isnan(outer[o]) ? NAN : outer[o] * (unit / gain);
    for (size_t block = 0; block < layout->blocks; block++) {
        void *square = to + layout->squares_at + block * layout->square_bytes;
        rotate_square(&band, block);
        if (job->bits == 4)
            store_halves(square, (int8_t *)to + layout->levels_at + block * TT_LEVELS, &band,
                         factors[0]);
        else
            store_bytes(square, &band, factors);
    }
}

uint64_t tt_quantized_size(size_t out, size_t in, int bits) {
    /* In 64 bits, since one band may be more than a size_t holds. */
    tt_quantized_layout layout = tt_quantized_layout_of(in, bits);
    uint64_t band = layout.squares_at + (uint64_t)layout.blocks * layout.square_bytes;
    return (uint64_t)layout.blocks * TT_BLOCK * sizeof(float) + tt_divide_up(out, TT_BLOCK) * band;
}

void tt_quantize_measure(double *sums, const float *rows, size_t count, size_t in) {
    for (size_t row = 0; row < count; row++, rows += in)
        for (size_t i = 0; i < in; i++)
            sums[i] += (double)rows[i] * rows[i];
}

/* A size against the mean of its kind, with a floor so that no input's scale is extreme. */
static double relative_size(double size, double mean) {
    return mean > 0 && isfinite(mean) ? size / mean + 0.1 : 1;
}

/* Rounding errors go by the length of the scaled inputs times that of the scaled weights, which is
 * least where each input and its weights are of one size. With 4 bits, decoders lose less if their
 * columns are evened out in full. */
void tt_quantize_head(void *head, const double *sums, const float *gains, size_t in, int bits) {
    double mean_weight = 0, mean_gain = 0;
    for (size_t i = 0; i < in; i++) {
        mean_weight += sqrt(sums[i]) / (double)in;
        mean_gain += gains ? fabsf(gains[i]) / (double)in : 0;
    }
    float *scales = head;
    for (size_t i = 0; i < tt_round_up(in, TT_BLOCK); i++) {
        double weight = i < in ? relative_size(sqrt(sums[i]), mean_weight) : 1;
        double gain = i < in && gains ? relative_size(fabsf(gains[i]), mean_gain) : 1;
        scales[i] = (float)((bits == 4 ? weight : sqrt(weight)) / sqrt(gain) *
                            rotation_signs[i % TT_BLOCK]);
    }
}

void tt_quantize_bands(const tt_compute *compute, void *bands, const void *head, const float *rows,
                       size_t count, size_t in, int bits) {
    store_job job = {
        compute->integer, tt_quantized_layout_of(in, bits), bands, head, rows, in, bits};
    tt_parallel_for(compute->pool, count, TT_BLOCK, store_task, &job);
}
