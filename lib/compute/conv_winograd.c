/* Tiles go in chunks whose points stay in the L2 cache: a transform, one small product for each
 * of the 36 points, and a transform back. Many channels go in blocks, which bounds the scratch. */
#include "compute/conv_winograd.h"

#include "base/size.h"
#include "compute/gemm.h"

#include <string.h>

enum {
    WINOGRAD_LEAST_CHANNELS = 12,
    WINOGRAD_LEAST_TILES = 24, /* to repay the transform of the weights */
    WINOGRAD_CHUNK_TILES = 24, /* a multiple of every product tile's height */
    WINOGRAD_CHAIN_TILES = 32, /* in a chunk of the weight gradient */
    WINOGRAD_BLOCK = 64,       /* channels */
    WINOGRAD_LINE = 16,        /* floats in a cache line, and in the widest register */
    WINOGRAD_MOST_PARTS = 8,
    WINOGRAD_PART_TILES = 64,       /* at least */
    WINOGRAD_PARTS_FLOATS = 1 << 17 /* for all parts together */
};

static size_t winograd_tile_count(const tt_conv *conv) {
    return conv->images * tt_divide_up(conv->y.output, TT_WINOGRAD_TILE) *
           tt_divide_up(conv->x.output, TT_WINOGRAD_TILE);
}

static bool winograd_fits_axis(const tt_conv_axis *axis) {
    return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

bool tt_winograd_is_faster(const tt_compute *compute, const tt_conv *conv) {
    size_t tiles = winograd_tile_count(conv);
    size_t pixels = conv->images * conv->y.output * conv->x.output;
    bool half_full = pixels / (TT_WINOGRAD_TILE * TT_WINOGRAD_TILE / 2) >= tiles;
    return compute->backend->wants_winograd && conv->groups == 1 && winograd_fits_axis(&conv->y) &&
           winograd_fits_axis(&conv->x) && tiles >= WINOGRAD_LEAST_TILES && half_full &&
           TT_MIN(conv->in_channels, conv->out_channels) >= WINOGRAD_LEAST_CHANNELS;
}

/* The width of blocks that share out the channels evenly. */
static size_t winograd_channel_block(size_t channels) {
    return tt_round_up(tt_divide_up(channels, tt_divide_up(channels, WINOGRAD_BLOCK)),
                       WINOGRAD_LINE);
}

/* An odd number of cache lines, so that the same place in each plane falls in a different set. */
static size_t winograd_plane_floats(size_t floats) {
    return (tt_divide_up(floats, WINOGRAD_LINE) | 1) * WINOGRAD_LINE;
}

/* The tiles of a convolution's result, and the pixels under them. */
typedef struct {
    tt_winograd_tiles source, result;
    size_t count;
} winograd_tiling;

static void winograd_tile_axis(const tt_conv_axis *axis, bool backward, tt_winograd_axis *source,
                               tt_winograd_axis *result) {
    size_t length = backward ? axis->input : axis->output;
    ptrdiff_t padding = (ptrdiff_t)axis->padding;
    *result = (tt_winograd_axis){length, tt_divide_up(length, TT_WINOGRAD_TILE), 0};
    *source = (tt_winograd_axis){backward ? axis->output : axis->input, result->tiles,
                                 backward ? padding - 2 : -padding};
}

static winograd_tiling winograd_plan_tiles(const tt_conv *conv, bool backward, tt_carver *carver) {
    winograd_tiling tiling = {
        .source.pixel_step = backward ? conv->out_channels : conv->in_channels,
        .result.pixel_step = backward ? conv->in_channels : conv->out_channels};
    winograd_tile_axis(&conv->y, backward, &tiling.source.y, &tiling.result.y);
    winograd_tile_axis(&conv->x, backward, &tiling.source.x, &tiling.result.x);
    tiling.count = conv->images * tiling.result.y.tiles * tiling.result.x.tiles;
    size_t floats = TT_WINOGRAD_SIDE * TT_MAX(conv->in_channels, conv->out_channels);
    float *zeros = tt_carve(carver, floats, sizeof(float));
    if (zeros)
        memset(zeros, 0, floats * sizeof *zeros);
    tiling.source.zeros = tiling.result.zeros = zeros;
    return tiling;
}

/* Gives the tiles that many channels, each tile's in whole registers. */
static void winograd_set_channels(const tt_compute *compute, tt_winograd_tiles *tiles,
                                  size_t channels) {
    tiles->channels = channels;
    tiles->tile_step = tt_round_up(channels, compute->kernels->product->lanes);
}

/* What the first of `products` products should prefetch for the transforms: its share of the memory
 * under these tiles, or with `next` under those that follow. `data` may be NULL. */
static tt_ahead winograd_first_prefetch(const tt_winograd_tiles *tiles, size_t total,
                                        const float *data, bool next, size_t products) {
    size_t first = tiles->first + (next ? tiles->count : 0),
           count = TT_MIN(tiles->count, total - first);
    if (!data || tiles->channels < tiles->pixel_step)
        return (tt_ahead){0};
    size_t tiles_each = tiles->y.tiles * tiles->x.tiles;
    size_t image = tiles->y.length * tiles->x.length * tiles->pixel_step, tile = image / tiles_each;
    size_t share = count * tile / products;
    return (tt_ahead){data + first / tiles_each * image + first % tiles_each * tile, share > 0,
                      share, 0};
}

static tt_ahead winograd_nth_prefetch(tt_ahead first, size_t index) {
    if (first.runs > 0)
        first.data += index * first.length;
    return first;
}

/* For one block of the result's channels. */
typedef struct {
    const tt_compute *compute;
    winograd_tiling tiling;
    bool backward;
    const float *source;
    tt_matrix weight; /* its first tap, from the source's channels to the result's */
    tt_sums result;
    size_t chunk_tiles;
    float *weights, *workers;
    size_t weight_plane, worker_floats;
} winograd_conv_job;

/* Transforms the weights of some of the source's channels. Backward, the taps are reversed. */
static void winograd_transform_weights_task(const void *context, size_t first, size_t end,
                                            int worker) {
    (void)worker;
    const winograd_conv_job *job = context;
    const tt_kernels *kernels = job->compute->kernels;
    const tt_winograd_tiles *result = &job->tiling.result;
    float *planes = job->weights + first * result->tile_step;
    tt_matrix from = tt_matrix_from(job->weight, first, 0);
    for (size_t tap = 0; tap < TT_WINOGRAD_TAPS; tap++) {
        size_t plane = job->backward ? TT_WINOGRAD_TAPS - 1 - tap : tap;
        tt_matrix taps = from;
        taps.data += tap * job->tiling.source.pixel_step * result->pixel_step;
        kernels->product->pack(planes + plane * job->weight_plane, result->tile_step,
                               kernels->product->panel_width, taps, end - first, result->channels);
    }
    kernels->winograd->from_taps(planes, job->weight_plane, (end - first) * result->tile_step);
}

/* Each product's result takes the place of the input of the one before, which is still in cache. */
static void winograd_chunk_task(const void *context, size_t index, size_t end, int worker) {
    (void)end;
    const winograd_conv_job *job = context;
    const tt_kernels *kernels = job->compute->kernels;
    tt_winograd_tiles source = job->tiling.source, result = job->tiling.result;
    source.first = result.first = index * job->chunk_tiles;
    source.count = result.count = TT_MIN(job->chunk_tiles, job->tiling.count - source.first);
    result.points = job->workers + (size_t)worker * job->worker_floats;
    source.points = result.points + result.point_step;

    kernels->winograd->from_input(&source, job->source);
    uint16_t blanks[WINOGRAD_CHUNK_TILES];
    kernels->winograd->find_blanks(&source, &result, job->source, blanks);
    const tt_epilogue *epilogue = &job->result.epilogue;
    size_t total = job->tiling.count, products = TT_WINOGRAD_POINTS / 3;
    const tt_ahead ahead[] = {
        winograd_first_prefetch(&source, total, job->source, true, products),
        winograd_first_prefetch(&result, total, job->result.data, false, products),
        winograd_first_prefetch(&result, total, epilogue->gate ? epilogue->gate : epilogue->addend,
                                false, products)};
    tt_product product = {.rows = source.count,
                          .columns = result.tile_step,
                          .segments = 1,
                          .depth = source.channels,
                          .a = {.row.step = source.tile_step, .step = 1},
                          .b = {NULL, result.tile_step, kernels->product->panel_width},
                          .c.row.step = result.tile_step};
    for (size_t point = 0; point < TT_WINOGRAD_POINTS; point++) {
        product.a.data = source.points + point * source.point_step;
        product.b.data = job->weights + point * job->weight_plane;
        product.ahead = winograd_nth_prefetch(ahead[point / products], point % products);
        product.c.data = result.points + point * result.point_step;
        kernels->winograd->multiply(&product);
    }
    kernels->winograd->to_output(&result, blanks, job->result.data, job->result.bias,
                                 &job->result.epilogue);
}

size_t tt_winograd_convolve(const tt_compute *compute, const tt_conv *conv, bool backward,
                            const tt_sums *result, const float *source, const float *weight,
                            void *scratch) {
    tt_carver carver = {.base = scratch};
    winograd_conv_job job = {compute, winograd_plan_tiles(conv, backward, &carver), backward,
                             .source = source};
    tt_winograd_tiles *from = &job.tiling.source, *to = &job.tiling.result;
    size_t block = winograd_channel_block(to->pixel_step), threads = (size_t)compute->threads;
    winograd_set_channels(compute, from, from->pixel_step);
    job.chunk_tiles = TT_MIN(WINOGRAD_CHUNK_TILES, tt_divide_up(job.tiling.count, threads));
    from->point_step = to->point_step =
        winograd_plane_floats(job.chunk_tiles * TT_MAX(from->tile_step, block));
    job.weight_plane = winograd_plane_floats(from->channels * block);
    job.worker_floats = (TT_WINOGRAD_POINTS + 1) * from->point_step;
    job.weights = tt_carve(&carver, job.weight_plane, TT_WINOGRAD_POINTS * sizeof(float));
    job.workers = tt_carve(&carver, job.worker_floats, threads * sizeof(float));

    tt_matrix taps = {weight, conv->out_channels, 1};
    for (size_t column = 0; scratch && column < to->pixel_step; column += block) {
        winograd_set_channels(compute, to, TT_MIN(block, to->pixel_step - column));
        job.weight = tt_matrix_from(backward ? tt_matrix_transposed(taps) : taps, 0, column);
        job.result = tt_sums_from(result, 0, column);
        tt_parallel_for(compute->pool, from->channels, WINOGRAD_LINE,
                        winograd_transform_weights_task, &job);
        tt_parallel_for(compute->pool, tt_divide_up(job.tiling.count, job.chunk_tiles), 1,
                        winograd_chunk_task, &job);
    }
    return carver.used;
}

/* A task takes one part of the tiles, for one block of the weight's rows and columns. It adds up
 * its chunks in order, and the parts are summed at the end. The shape alone fixes both. */
typedef struct {
    const tt_compute *compute;
    winograd_tiling tiling;
    const float *x, *dy;
    size_t parts, block_rows, block_columns, row_blocks, column_blocks;
    float *sums; /* [parts, taps, in_channels, out_channels] */
    float *workers;
    size_t weight_plane, worker_floats;
} winograd_gradient;

static void winograd_add_chunk(const winograd_gradient *job, const tt_winograd_tiles *x,
                               const tt_winograd_tiles *dy, float *planes, tt_sum_mode mode) {
    const tt_kernels *kernels = job->compute->kernels;
    tt_product product = {.rows = x->channels,
                          .columns = dy->tile_step,
                          .segments = 1,
                          .depth = x->count,
                          .a = {.row.step = 1, .step = x->tile_step},
                          .b = {NULL, dy->tile_step, kernels->product->panel_width},
                          .c = {.row.step = dy->tile_step, .mode = mode}};
    size_t products = TT_WINOGRAD_POINTS / 2;
    const tt_ahead ahead[] = {
        winograd_first_prefetch(x, job->tiling.count, job->x, true, products),
        winograd_first_prefetch(dy, job->tiling.count, job->dy, true, products)};
    for (size_t point = 0; point < TT_WINOGRAD_POINTS; point++) {
        product.ahead = winograd_nth_prefetch(ahead[point / products], point % products);
        product.a.data = x->points + point * x->point_step;
        product.b.data = dy->points + point * dy->point_step;
        product.c.data = planes + point * job->weight_plane;
        kernels->winograd->multiply(&product);
    }
}

static uint32_t winograd_float_bits(const float *at) {
    uint32_t word;
    memcpy(&word, at, sizeof word);
    return word;
}

/* Rounding in the transforms leaves noise where a tap's gradient is exactly 0. These are the taps
 * between two of a block's channels, a bit each, that are small enough to be such noise. */
typedef struct {
    uint16_t taps;
    uint8_t row, column;
} winograd_zero_candidate;

/* Overwrites the points that to_taps has used. The candidates take at most a plane. */
typedef struct {
    tt_winograd_marks x, dy;
    winograd_zero_candidate candidates[];
} winograd_zero_search;

_Static_assert((int)WINOGRAD_BLOCK <= (int)TT_WINOGRAD_MARK_CHANNELS, "a block is marked at once");
_Static_assert(sizeof(winograd_zero_search) <= sizeof(float) * WINOGRAD_LINE * WINOGRAD_LINE *
                                                   (TT_WINOGRAD_POINTS - TT_WINOGRAD_TAPS - 2),
               "a search fits in the smallest block");

/* Keeps the taps for which the marked tiles have no term whose factors are both other than 0. */
static void winograd_drop_nonzero_taps(const winograd_zero_search *search,
                                       winograd_zero_candidate *candidate) {
    const tt_winograd_marks *x = &search->x, *dy = &search->dy;
    if (!(winograd_float_bits(&x->anywhere[candidate->row]) &
          winograd_float_bits(&dy->anywhere[candidate->column])))
        return;
    for (unsigned taps = candidate->taps; taps; taps &= taps - 1) {
        size_t tap = (size_t)__builtin_ctz(taps);
        uint32_t terms = 0;
        TT_UNROLL
        for (size_t pixel = 0; pixel < (size_t)TT_WINOGRAD_TILE * TT_WINOGRAD_TILE; pixel++) {
            size_t i = pixel / TT_WINOGRAD_TILE, j = pixel % TT_WINOGRAD_TILE;
            terms |= winograd_float_bits(&x->pixels[i + tap / 3][j + tap % 3][candidate->row]) &
                     winograd_float_bits(&dy->pixels[i][j][candidate->column]);
        }
        candidate->taps ^= (uint16_t)((terms != 0) << tap);
    }
}

/* After to_taps, sets to 0 the candidate taps that have no term in the tiles from `first` to `end`.
 * The images start at the block's channels. */
static void winograd_restore_exact_zeros(const winograd_gradient *job, tt_winograd_tiles *x,
                                         tt_winograd_tiles *dy, const float *inputs,
                                         const float *gradients, float *planes, size_t first,
                                         size_t end) {
    const tt_kernels *kernels = job->compute->kernels;
    float *words = planes + TT_WINOGRAD_TAPS * job->weight_plane;
    winograd_zero_search *search = (winograd_zero_search *)(words + job->weight_plane);
    winograd_zero_candidate *candidates = search->candidates;
    size_t count = 0;
    for (size_t row = 0; row < x->channels; row++) {
        for (size_t column = 0; column < dy->channels; column++) {
            uint16_t taps = (uint16_t)winograd_float_bits(words + row * dy->tile_step + column);
            candidates[count] = (winograd_zero_candidate){taps, (uint8_t)row, (uint8_t)column};
            count += taps != 0;
        }
    }
    for (; count > 0 && first < end; first += TT_WINOGRAD_MARK_TILES) {
        x->first = dy->first = first;
        x->count = dy->count = TT_MIN(TT_WINOGRAD_MARK_TILES, end - first);
        kernels->winograd_backward->mark(x, inputs, TT_WINOGRAD_SIDE, &search->x);
        kernels->winograd_backward->mark(dy, gradients, TT_WINOGRAD_TILE, &search->dy);
        for (size_t i = count; i-- > 0;) {
            winograd_drop_nonzero_taps(search, &candidates[i]);
            if (!candidates[i].taps)
                candidates[i] = candidates[--count];
        }
    }
    for (const winograd_zero_candidate *at = candidates; at < candidates + count; at++)
        for (size_t tap = 0; tap < TT_WINOGRAD_TAPS; tap++)
            if (at->taps >> tap & 1)
                planes[tap * job->weight_plane + at->row * dy->tile_step + at->column] = 0;
}

static void winograd_gradient_task(const void *context, size_t index, size_t end, int worker) {
    (void)end;
    const winograd_gradient *job = context;
    const tt_kernels *kernels = job->compute->kernels;
    tt_winograd_tiles x = job->tiling.source, dy = job->tiling.result;
    size_t part = index % job->parts, block = index / job->parts;
    size_t row = block / job->column_blocks * job->block_rows;
    size_t column = block % job->column_blocks * job->block_columns;
    winograd_set_channels(job->compute, &x, TT_MIN(job->block_rows, x.pixel_step - row));
    winograd_set_channels(job->compute, &dy, TT_MIN(job->block_columns, dy.pixel_step - column));
    float *planes = job->workers + (size_t)worker * job->worker_floats;
    x.points = planes + TT_WINOGRAD_POINTS * job->weight_plane;
    dy.points = x.points + TT_WINOGRAD_POINTS * x.point_step;

    size_t each = job->tiling.count / job->parts, extra = job->tiling.count % job->parts;
    size_t first = part * each + TT_MIN(part, extra), count = each + (part < extra);
    size_t chunk = tt_divide_up(count, tt_divide_up(count, WINOGRAD_CHAIN_TILES));
    for (size_t done = 0; done < count; done += chunk) {
        x.first = dy.first = first + done;
        x.count = dy.count = TT_MIN(chunk, count - done);
        kernels->winograd->from_input(&x, job->x + row);
        kernels->winograd_backward->from_gradient(&dy, job->dy + column);
        winograd_add_chunk(job, &x, &dy, planes, done ? TT_SUM_ADDS : TT_SUM_REPLACES);
    }

    kernels->winograd_backward->to_taps(planes, job->weight_plane, x.channels * dy.tile_step);
    winograd_restore_exact_zeros(job, &x, &dy, job->x + row, job->dy + column, planes, first,
                                 first + count);
    for (size_t tap = 0; tap < TT_WINOGRAD_TAPS; tap++) {
        size_t top = (part * TT_WINOGRAD_TAPS + tap) * x.pixel_step + row;
        for (size_t i = 0; i < x.channels; i++)
            memcpy(job->sums + (top + i) * dy.pixel_step + column,
                   planes + tap * job->weight_plane + i * dy.tile_step,
                   dy.channels * sizeof(float));
    }
}

size_t tt_winograd_weight_gradient(const tt_compute *compute, const tt_conv *conv, float *dweight,
                                   const float *x, const float *dy, void *scratch) {
    tt_carver carver = {.base = scratch};
    winograd_gradient job = {compute, winograd_plan_tiles(conv, false, &carver), x, dy, .parts = 1};
    job.block_rows = winograd_channel_block(conv->in_channels);
    job.block_columns = winograd_channel_block(conv->out_channels);
    job.row_blocks = tt_divide_up(conv->in_channels, job.block_rows);
    job.column_blocks = tt_divide_up(conv->out_channels, job.block_columns);
    size_t floats = TT_WINOGRAD_TAPS * conv->in_channels * conv->out_channels;
    size_t most = TT_MIN(WINOGRAD_PARTS_FLOATS / floats, job.tiling.count / WINOGRAD_PART_TILES);
    while (2 * job.parts <= TT_MIN(most, WINOGRAD_MOST_PARTS))
        job.parts *= 2;

    size_t x_plane = winograd_plane_floats(WINOGRAD_CHAIN_TILES * job.block_rows);
    size_t dy_plane = winograd_plane_floats(WINOGRAD_CHAIN_TILES * job.block_columns);
    job.tiling.source.point_step = x_plane;
    job.tiling.result.point_step = dy_plane;
    job.weight_plane = winograd_plane_floats(job.block_rows * job.block_columns);
    job.worker_floats = TT_WINOGRAD_POINTS * (job.weight_plane + x_plane + dy_plane);
    job.sums = job.parts > 1 ? tt_carve(&carver, job.parts * floats, sizeof(float)) : dweight;
    job.workers = tt_carve(&carver, job.worker_floats, (size_t)compute->threads * sizeof(float));
    if (!scratch)
        return carver.used;
    tt_parallel_for(compute->pool, job.parts * job.row_blocks * job.column_blocks, 1,
                    winograd_gradient_task, &job);
    if (job.parts > 1) /* so few rows need no scratch */
        tt_sum_rows(compute, dweight, job.sums, job.parts, floats, NULL);
    return carver.used;
}
