/* A product first rounds its rows of x, in groups of a few blocks that each have a scale. Then a
 * task takes some rows and one block of outputs, and adds up the groups' exact sums in order. */
#include "compute/quantized.h"

#include "compute/quantized_layout.h"

#include <string.h>

enum {
    INTEGER_TASK_ROWS = 288,       /* whose inputs and sums stay in the L2 cache */
    INTEGER_LEAST_TASK_ROWS = 48,  /* that repay the packing of a panel */
    INTEGER_TASKS_EACH = 4,        /* for a thread, so that all finish together */
    INTEGER_SMALL_ENTRY = 1 << 13, /* floats of x that are worth a thread */
    INTEGER_SMALL_TASK = 1 << 15   /* and weights */
};

typedef struct {
    const tt_quantized_problem *problem;
    const tt_kernels *floats;
    const tt_integer_kernels *kernels;
    tt_quantized_layout layout;
    size_t k, n, k_blocks, n_blocks, group_blocks, groups;
    size_t tile_rows; /* 1 where rows go through the stored weights one by one */
    size_t tiles, task_tiles;
    int8_t *inputs;         /* [groups][tiles][tile_rows * a group's length] */
    tt_group_scale *scales; /* [groups][tiles][tile_rows] */
    char *workers;
    size_t worker_bytes;
} integer_job;

static const int8_t *quantized_band(const tt_quantized *weight, const tt_quantized_layout *layout,
                                    size_t index) {
    return (const int8_t *)weight->data + layout->head_bytes + index * layout->band_bytes;
}

/* The squares that block `block` of a result sums over: a band's, or one from every band. */
static tt_squares squares_for(const tt_quantized *weight, const tt_quantized_layout *layout,
                              size_t block, bool backward) {
    const int8_t *band = quantized_band(weight, layout, backward ? 0 : block);
    size_t first = backward ? block : 0;
    return (tt_squares){.weights = band + layout->squares_at + first * layout->square_bytes,
                        .levels =
                            weight->bits == 4 ? band + layout->levels_at + first * TT_LEVELS : NULL,
                        .step = backward ? layout->band_bytes : layout->square_bytes,
                        .levels_step = backward ? layout->band_bytes : TT_LEVELS};
}

/* The scales from a block of W's rows on, or else from a block of its inputs. */
static tt_block_scales scales_for(const tt_quantized *weight, const tt_quantized_layout *layout,
                                  size_t block, bool of_rows) {
    if (!of_rows)
        return (tt_block_scales){(const float *)weight->data + block * TT_BLOCK, NULL, TT_BLOCK};
    const float *outer = (const void *)quantized_band(weight, layout, block);
    return (tt_block_scales){outer, outer + TT_BLOCK, layout->band_bytes / sizeof *outer};
}

static size_t blocks_in_group(const integer_job *job, size_t group) {
    return TT_MIN(job->group_blocks, job->k_blocks - group * job->group_blocks);
}

static int8_t *tile_inputs(const integer_job *job, size_t group, size_t tile) {
    size_t blocks = group * job->tiles * job->group_blocks + tile * blocks_in_group(job, group);
    return job->inputs + blocks * job->tile_rows * TT_BLOCK;
}

static tt_group_scale *tile_scales(const integer_job *job, size_t group, size_t tile) {
    return job->scales + (group * job->tiles + tile) * job->tile_rows;
}

static void enter_row(const integer_job *job, size_t row) {
    const tt_quantized_problem *p = job->problem;
    size_t tile = row / job->tile_rows, place = row % job->tile_rows;
    for (size_t group = 0; group < job->groups; group++) {
        size_t block = group * job->group_blocks, at = block * TT_BLOCK;
        tt_block_scales scales = scales_for(&p->weight, &job->layout, block, p->backward);
        tile_scales(job, group, tile)[place] = job->kernels->enter(
            tile_inputs(job, group, tile), job->tile_rows > 1 ? (int)place : -1,
            p->x + row * job->k + at, TT_MIN(job->group_blocks * TT_BLOCK, job->k - at), &scales);
    }
}

/* Rounds tiles of x. The rows that fill up the last are zeros. */
static void enter_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const integer_job *job = context;
    size_t height = job->tile_rows, rows = job->problem->rows;
    for (size_t group = 0; end * height > rows && group < job->groups; group++) {
        memset(tile_inputs(job, group, end - 1), 0,
               height * blocks_in_group(job, group) * TT_BLOCK);
        memset(tile_scales(job, group, end - 1), 0, height * sizeof *job->scales);
    }
    for (size_t row = first * height; row < TT_MIN(end * height, rows); row++)
        enter_row(job, row);
}

/* Takes a tile's finished sums for a block of outputs to y. */
static void leave_tile(const integer_job *job, float *sums, size_t tile, size_t block) {
    const tt_quantized_problem *p = job->problem;
    tt_block_scales scales = scales_for(&p->weight, &job->layout, block, !p->backward);
    tt_sums y = {p->y,
                 {.step = job->n},
                 p->accumulate ? TT_SUM_ADDS : TT_SUM_REPLACES,
                 p->bias,
                 p->epilogue};
    bool is_plain = !p->accumulate && !p->bias && tt_epilogue_is_empty(&p->epilogue);
    size_t column = block * TT_BLOCK, n = TT_MIN(TT_BLOCK, job->n - column);
    size_t end = TT_MIN((tile + 1) * job->tile_rows, p->rows);
    for (size_t row = tile * job->tile_rows; row < end; row++, sums += TT_BLOCK) {
        job->kernels->leave(is_plain ? p->y + row * job->n + column : sums, sums, n, &scales);
        if (!is_plain)
            job->floats->product->deliver(&y, row, column, sums, n);
    }
}

/* For a few rows, a task is some bands, which it reads from memory once and in order. */
static void rows_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const integer_job *job = context;
    _Alignas(TT_ALIGNMENT) float sums[TT_BLOCK];
    for (size_t block = first; block < end; block++) {
        tt_squares all = squares_for(&job->problem->weight, &job->layout, block, false);
        for (size_t row = 0; row < job->tiles; row++) {
            for (size_t group = 0; group < job->groups; group++) {
                tt_squares squares =
                    tt_squares_from(&all, group * job->group_blocks, blocks_in_group(job, group));
                job->kernels->multiply_row(sums, tile_inputs(job, group, row),
                                           *tile_scales(job, group, row), &squares, group == 0);
            }
            leave_tile(job, sums, row, block);
        }
    }
}

/* The squares of a group, or past the last group those that the next block starts with. */
static tt_squares group_squares(const integer_job *job, size_t block, size_t group) {
    if (group == job->groups) {
        block = (block + 1) % job->n_blocks;
        group = 0;
    }
    const tt_quantized_problem *p = job->problem;
    tt_squares all = squares_for(&p->weight, &job->layout, block, p->backward);
    return tt_squares_from(&all, group * job->group_blocks, blocks_in_group(job, group));
}

/* Asks for bytes `at` to `at + length` of each square. */
static void fetch_squares(const tt_squares *squares, size_t at, size_t length) {
    size_t end = TT_MIN(at + length, squares->levels ? TT_SQUARE / 2 : TT_SQUARE);
    for (size_t i = 0; i < squares->count; i++)
        for (size_t line = at; line < end; line += TT_ALIGNMENT)
            tt_fetch_bytes(squares->weights, i * squares->step + line);
}

static void fetch_outputs(const integer_job *job, size_t tile, size_t block) {
    const tt_quantized_problem *p = job->problem;
    for (size_t row = tile * job->tile_rows; row < (tile + 1) * job->tile_rows; row++) {
        for (size_t line = 0; line < TT_BLOCK * sizeof(float); line += TT_ALIGNMENT) {
            size_t at = (row * job->n + block * TT_BLOCK) * sizeof(float) + line;
            tt_fetch_bytes(p->y, at);
            if (p->epilogue.addend)
                tt_fetch_bytes(p->epilogue.addend, at);
        }
    }
}

/* While a panel is in use, the next one's weights and the places of the results come into cache. */
static void tiles_task(const void *context, size_t index, size_t end, int worker) {
    (void)end;
    const integer_job *job = context;
    int8_t *panel = (int8_t *)job->workers + (size_t)worker * job->worker_bytes;
    float *all_sums = (void *)(panel + job->group_blocks * TT_SQUARE);
    size_t block = index % job->n_blocks, first = index / job->n_blocks * job->task_tiles;
    size_t tiles = TT_MIN(job->task_tiles, job->tiles - first);
    size_t share = tt_round_up(tt_divide_up(job->layout.square_bytes, tiles), TT_ALIGNMENT);
    for (size_t group = 0; group < job->groups; group++) {
        tt_squares squares = group_squares(job, block, group);
        tt_squares next = group_squares(job, block, group + 1);
        bool is_last = group + 1 == job->groups;
        job->kernels->pack(panel, &squares, job->problem->backward);
        for (size_t i = 0; i < tiles; i++) {
            float *sums = all_sums + i * job->tile_rows * TT_BLOCK;
            fetch_squares(&next, i * share, share);
            if (is_last)
                fetch_outputs(job, first + i, block);
            job->kernels->multiply_tile(sums, tile_inputs(job, group, first + i),
                                        tile_scales(job, group, first + i), panel, squares.count,
                                        group == 0);
            if (is_last)
                leave_tile(job, sums, first + i, block);
        }
    }
}

/* Only k decides the groups, and so the bits. Returns the bytes of scratch. */
static size_t plan_integer_job(integer_job *job, const tt_compute *compute,
                               const tt_quantized_problem *p, void *scratch) {
    *job = (integer_job){.problem = p,
                         .floats = compute->kernels,
                         .kernels = compute->integer,
                         .layout = tt_quantized_layout_of(p->weight.in, p->weight.bits),
                         .k = p->backward ? p->weight.out : p->weight.in,
                         .n = p->backward ? p->weight.in : p->weight.out};
    job->k_blocks = tt_divide_up(job->k, TT_BLOCK);
    job->n_blocks = tt_divide_up(job->n, TT_BLOCK);
    job->groups = tt_divide_up(job->k_blocks, TT_GROUP_BLOCKS);
    job->group_blocks = tt_divide_up(job->k_blocks, job->groups);

    size_t height = job->kernels->tile_rows, rows = tt_round_up(p->rows, height);
    job->tile_rows = !p->backward && p->rows <= height / 2 ? 1 : height;
    job->tiles = tt_divide_up(p->rows, job->tile_rows);
    size_t sums = TT_MIN(rows, tt_round_up(INTEGER_TASK_ROWS, height)) * TT_BLOCK;
    job->worker_bytes = job->group_blocks * TT_SQUARE + sums * sizeof(float);

    tt_carver carver = {scratch, 0};
    job->inputs = tt_carve(&carver, rows, job->k_blocks * TT_BLOCK);
    job->scales = tt_carve(&carver, rows, job->groups * sizeof *job->scales);
    job->workers = tt_carve(&carver, (size_t)compute->threads, job->worker_bytes);
    return carver.used;
}

/* Into how many runs the rows are cut. Where it is cheap, each thread gets rows of its own, whose
 * inputs and results are then in no other core's cache. */
static size_t count_row_runs(const integer_job *job, size_t threads) {
    size_t rows = job->problem->rows, runs = tt_divide_up(rows, INTEGER_TASK_ROWS);
    if (threads == 1)
        return runs;
    if (rows >= threads * INTEGER_TASK_ROWS / 3)
        runs = tt_round_up(runs, threads);
    size_t for_balance = tt_divide_up(threads * INTEGER_TASKS_EACH, job->n_blocks);
    return TT_MAX(runs, TT_MIN(for_balance, rows / INTEGER_LEAST_TASK_ROWS));
}

size_t tt_quantized_scratch(const tt_compute *compute, const tt_quantized_problem *problem) {
    integer_job job;
    return plan_integer_job(&job, compute, problem, NULL);
}

void tt_quantized_multiply(const tt_compute *compute, const tt_quantized_problem *problem,
                           void *scratch) {
    if (problem->rows == 0)
        return;
    integer_job job;
    plan_integer_job(&job, compute, problem, scratch);
    tt_parallel_for(compute->pool, job.tiles,
                    tt_divide_up(INTEGER_SMALL_ENTRY, job.tile_rows * job.k), enter_task, &job);
    if (job.tile_rows == 1) {
        size_t bands = tt_divide_up(INTEGER_SMALL_TASK, job.k_blocks * TT_SQUARE);
        tt_parallel_for(compute->pool, job.n_blocks, bands, rows_task, &job);
        return;
    }
    job.task_tiles = tt_divide_up(job.tiles, count_row_runs(&job, (size_t)compute->threads));
    tt_parallel_for(compute->pool, tt_divide_up(job.tiles, job.task_tiles) * job.n_blocks, 1,
                    tiles_task, &job);
}

/* This is the backward product of a row with a single 1, which rotates to whole numbers. */
void tt_quantized_row(const tt_compute *compute, float *to, const tt_quantized *weight,
                      size_t row) {
    const tt_integer_kernels *kernels = compute->integer;
    tt_quantized_layout layout = tt_quantized_layout_of(weight->in, weight->bits);
    tt_block_scales scales = scales_for(weight, &layout, row / TT_BLOCK, true);
    tt_squares squares = squares_for(weight, &layout, row / TT_BLOCK, false);
    _Alignas(TT_ALIGNMENT) float sums[TT_BLOCK] = {0};
    _Alignas(TT_ALIGNMENT) int8_t inputs[TT_BLOCK], turned[TT_SQUARE];
    sums[row % TT_BLOCK] = 1;
    tt_group_scale scale = kernels->enter(inputs, -1, sums, TT_BLOCK, &scales);
    for (size_t block = 0; block < layout.blocks; block++) {
        tt_squares square = tt_squares_from(&squares, block, 1);
        kernels->transpose(turned, &square);
        kernels->multiply_row(sums, inputs, scale, &(tt_squares){turned, .count = 1}, true);
        scales = scales_for(weight, &layout, block, false);
        kernels->leave(to + block * TT_BLOCK, sums, TT_MIN(TT_BLOCK, weight->in - block * TT_BLOCK),
                       &scales);
    }
}
