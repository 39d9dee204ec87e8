#include "compute/gemm.h"

#include "base/size.h"

enum {
    /* A packed block of B is no larger than this square, which fits a 512 KiB L2 cache easily. */
    GEMM_BLOCK = 256,
    GEMM_DEEPEST = 2 * GEMM_BLOCK,
    GEMM_SHALLOW = 32, /* values of k */
    GEMM_WIDEST_REGISTER = 16,
    GEMM_WIDEST_PANEL = 64,
    GEMM_STRIP = 48,  /* rows of a copied A: a multiple of every tile's height */
    GEMM_SLAB = 1024, /* rows of A that a large product copies at once */
    GEMM_WIDENED_FLOATS = 12 * GEMM_DEEPEST, /* at once, which stay in the L1 cache */
    GEMM_OWN_ROWS = 128,                     /* enough for a thread to pack all of B for itself */
    /* Multiply-adds that are worth waking a thread for, and that make a task long enough to cut
     * further, for balance between unequal cores. */
    GEMM_SMALL_TASK = 1 << 17,
    GEMM_LARGE_TASK = 1 << 26,
    GEMM_SMALL_PACKING = 1 << 14, /* floats */
    /* A thin product does little with each element that it moves, so it counts as this thick. */
    GEMM_LEAST_THICKNESS = 4,
    SUM_ROWS_SHORTEST_PART = 64,
    SUM_ROWS_MOST_PARTS = 16
};

typedef enum {
    GEMM_TILES,   /* register tiles over packed panels of B */
    GEMM_SLABS,   /* the same for a large transposed A, which is copied once */
    GEMM_SWAPPED, /* tiles of B' A' */
    GEMM_ROWS,    /* a row at a time */
    GEMM_DOTS,    /* dot products */
    GEMM_BACKEND  /* the back end's multiply_plain */
} gemm_method;

/* C is cut into blocks, one for each task. With GEMM_SWAPPED, the blocks are those of the
 * transposed product B' A', which the lengths and operands here then describe. */
typedef struct {
    const tt_compute *compute;
    const tt_product_kernels *kernels;
    gemm_method method;
    size_t m, n, k;
    bool in_short_chains;
    tt_matrix a, b;
    tt_dtype a_dtype, b_dtype;
    const float *packed_b;
    tt_sums c;
    size_t block_rows, block_columns, column_blocks;
    float *scratch;
    size_t area_floats, worker_floats;
} gemm_job;

typedef struct {
    size_t row, rows, column, columns;
} gemm_block;

/* The length of each of the fewest equal pieces, of at most `most`, that make up `length`. */
static size_t gemm_even_part_length(size_t length, size_t most) {
    return length > most ? tt_divide_up(length, tt_divide_up(length, most)) : length;
}

/* Each worker has two areas of this many floats: for B, and for A or a swapped block's sums. */
static size_t gemm_buffer_floats(size_t m, size_t n, size_t k) {
    size_t width = tt_round_up(TT_MIN(TT_MAX(m, n), GEMM_BLOCK), GEMM_WIDEST_PANEL);
    return width * TT_MIN(TT_MAX(k, tt_round_up(TT_MIN(m, n), GEMM_WIDEST_REGISTER)), GEMM_BLOCK);
}

static bool gemm_is_large(size_t m, size_t n, size_t k) {
    return m >= GEMM_SLAB && n >= GEMM_SLAB && k >= GEMM_SLAB;
}

/* In a large product the second area holds a slab. */
static size_t gemm_worker_floats(size_t m, size_t n, size_t k) {
    size_t area = gemm_buffer_floats(m, n, k);
    return area + (gemm_is_large(m, n, k) ? (size_t)GEMM_SLAB * GEMM_DEEPEST : area);
}

size_t tt_gemm_scratch(const tt_compute *compute, size_t m, size_t n, size_t k) {
    return (size_t)compute->threads * gemm_worker_floats(m, n, k) * sizeof(float);
}

/* Of a matrix of 16-bit floats. */
static const uint16_t *gemm_halves_from(tt_matrix matrix, size_t row, size_t column) {
    return (const uint16_t *)matrix.data + row * matrix.row_step + column * matrix.column_step;
}

/* Widens a few of B's runs at a time, be they rows or columns, and packs those. */
static void gemm_pack_halves(const gemm_job *job, const uint16_t *b, size_t depth, size_t columns,
                             float *area) {
    enum { MOST_DEPTH = GEMM_WIDENED_FLOATS / GEMM_WIDEST_REGISTER };
    _Alignas(TT_ALIGNMENT) float piece[GEMM_WIDENED_FLOATS];
    const tt_half_kernels *half = job->compute->kernels->half;
    size_t width = job->kernels->panel_width;
    bool by_rows = job->b.column_step == 1;
    size_t across = by_rows ? columns : GEMM_WIDEST_REGISTER;
    size_t down = by_rows ? GEMM_WIDENED_FLOATS / columns : MOST_DEPTH;
    for (size_t n = 0; n < columns; n += across) {
        for (size_t k = 0; k < depth; k += down) {
            size_t wide = TT_MIN(across, columns - n), deep = TT_MIN(down, depth - k);
            const uint16_t *from = b + k * job->b.row_step + n * job->b.column_step;
            if (by_rows)
                half->widen(piece, from, job->b_dtype, job->b.row_step, deep, wide);
            else
                half->widen(piece, from, job->b_dtype, job->b.column_step, wide, deep);
            job->kernels->pack(
                area + (n - n % width) * depth + k * width + n % width, width, width * depth,
                by_rows ? (tt_matrix){piece, wide, 1} : (tt_matrix){piece, 1, deep}, deep, wide);
        }
    }
}

/* Rows `first` on of the block's columns of B, in a layout that the job's kernel can read. */
static tt_panels gemm_prepare_b_panels(const gemm_job *job, const gemm_block *block, size_t first,
                                       size_t depth, float *area) {
    size_t width = job->kernels->panel_width;
    if (job->packed_b)
        return (tt_panels){job->packed_b + block->column * job->k + first * width, width,
                           width * job->k};
    if (tt_dtype_is_compact(job->b_dtype)) {
        gemm_pack_halves(job, gemm_halves_from(job->b, first, block->column), depth, block->columns,
                         area);
        return (tt_panels){area, width, width * depth};
    }
    /* Packing pays when several tiles read the copy, and the original is spread out. */
    tt_matrix b = tt_matrix_from(job->b, first, block->column);
    bool readable = b.column_step == 1 && block->columns % job->kernels->lanes == 0;
    if (job->method == GEMM_ROWS || (readable && (block->rows <= 8 || b.row_step <= width)))
        return (tt_panels){b.data, b.row_step, width};
    size_t step = TT_MIN(width, tt_round_up(block->columns, job->kernels->lanes));
    job->kernels->pack(area, step, width * depth, b, depth, block->columns);
    return (tt_panels){area, step, width * depth};
}

/* Whether A is transposed, with so long a step that each k lies in another cache line. */
static bool gemm_is_scattered(tt_matrix a) {
    return a.row_step == 1 && a.column_step > GEMM_STRIP;
}

/* Whether the columns fill at most half of the widest register, and k is contiguous in A. The
 * kernel then transposes A as it reads it, which is quicker than a swapped product's copy. */
static bool gemm_is_narrow(const tt_product_kernels *kernels, tt_matrix a, size_t n) {
    return kernels->lanes == GEMM_WIDEST_REGISTER && 2 * n <= kernels->lanes && a.column_step == 1;
}

static bool gemm_packs_a(const gemm_job *job) {
    return job->method == GEMM_TILES && gemm_is_scattered(job->a);
}

/* In a transposed A each k of a tile is in another cache line, and such lines tend to evict one
 * another. So this copies A into rows, a strip at a time. */
static void gemm_multiply_in_strips(const gemm_job *job, const tt_product *whole, float *copy) {
    size_t step = tt_round_up(whole->depth, GEMM_WIDEST_REGISTER);
    tt_product strip = *whole;
    strip.a = (tt_windows){.data = copy, .row.step = step, .step = 1};
    for (size_t row = 0; row < whole->rows; row += GEMM_STRIP) {
        strip.rows = TT_MIN(GEMM_STRIP, whole->rows - row);
        strip.c = tt_sums_from(&whole->c, row * whole->c.row.step, 0);
        job->kernels->pack(copy, step, job->kernels->panel_width,
                           (tt_matrix){whole->a.data + row, 1, whole->a.step}, strip.rows,
                           whole->depth);
        job->kernels->multiply(&strip);
    }
}

/* For a swapped product whose A is of 16-bit floats, in rows: widens a few at a time. */
static void gemm_multiply_half_strips(const gemm_job *job, const tt_product *whole,
                                      const uint16_t *a) {
    enum { ROWS = GEMM_WIDENED_FLOATS / GEMM_DEEPEST };
    _Alignas(TT_ALIGNMENT) float piece[GEMM_WIDENED_FLOATS];
    tt_product strip = *whole;
    strip.a = (tt_windows){.data = piece, .row.step = whole->depth, .step = 1};
    for (size_t row = 0; row < whole->rows; row += ROWS) {
        strip.rows = TT_MIN(ROWS, whole->rows - row);
        strip.c = tt_sums_from(&whole->c, row * whole->c.row.step, 0);
        job->compute->kernels->half->widen(piece, a + row * job->a.row_step, job->a_dtype,
                                           job->a.row_step, strip.rows, whole->depth);
        job->kernels->multiply(&strip);
    }
}

/* Computes a block into `c`, a span of k at a time. */
static void gemm_multiply_block(const gemm_job *job, const gemm_block *block, tt_sums c,
                                float *area) {
    bool is_long = job->in_short_chains;
    bool widens_a = tt_dtype_is_compact(job->a_dtype);
    /* The widest tile does so much with each cache line of A that a copy does not pay. */
    bool in_strips = gemm_packs_a(job) && block->columns >= GEMM_WIDEST_PANEL &&
                     job->kernels->panel_width < GEMM_WIDEST_PANEL;
    size_t first = 0;
    /* A narrow block fits longer spans, and so goes over C less often. */
    size_t fitting = job->area_floats / tt_round_up(block->columns, GEMM_WIDEST_PANEL);
    size_t most = job->method == GEMM_ROWS ? GEMM_BLOCK : TT_MIN(fitting, GEMM_DEEPEST);
    /* A narrow product is quickest in whole rows of A. */
    if (job->method == GEMM_TILES && job->b_dtype == TT_FLOAT32 &&
        gemm_is_narrow(job->kernels, job->a, job->n))
        most = job->area_floats / GEMM_WIDEST_REGISTER;
    size_t span = is_long ? TT_GEMM_SHORT_CHAIN : gemm_even_part_length(job->k, most);
    do {
        size_t depth = TT_MIN(span, job->k - first);
        tt_product product = {
            .rows = block->rows,
            .columns = block->columns,
            .segments = 1,
            .depth = depth,
            .a = {.data = widens_a ? NULL : tt_matrix_from(job->a, block->row, first).data,
                  .row.step = job->a.row_step,
                  .step = job->a.column_step},
            .b = gemm_prepare_b_panels(job, block, first, depth, area),
            .c = tt_sums_for_block(&c, first == 0, first + depth == job->k,
                                   is_long ? TT_SUM_ADDS : TT_SUM_CONTINUES),
        };
        if (job->method == GEMM_ROWS)
            job->kernels->multiply_rows(&product);
        else if (widens_a)
            gemm_multiply_half_strips(job, &product, gemm_halves_from(job->a, block->row, first));
        else if (in_strips)
            gemm_multiply_in_strips(job, &product, area + job->area_floats);
        else
            job->kernels->multiply(&product);
        first += depth;
    } while (first < job->k);
}

/* Where k is cut into spans anyway, a block need not be square. A wide one packs A less often,
 * and a deep one goes over C less often, as long as a row of A is still used with several panels.
 */
static size_t gemm_max_block_columns(const gemm_job *job) {
    /* A shallow product does little but write C, which is quickest in whole rows. */
    if (job->method == GEMM_TILES && job->k <= GEMM_SHALLOW) {
        size_t fitting = TT_MIN(job->area_floats / TT_MAX(job->k, 1), GEMM_WIDENED_FLOATS);
        return TT_MAX(GEMM_BLOCK, fitting / GEMM_BLOCK * GEMM_BLOCK);
    }
    if (job->method != GEMM_TILES || job->k <= GEMM_BLOCK || job->in_short_chains)
        return GEMM_BLOCK;
    if (gemm_packs_a(job))
        return GEMM_BLOCK * 3 / 2;
    return job->kernels->panel_width < GEMM_WIDEST_PANEL ? GEMM_BLOCK / 2 : GEMM_BLOCK;
}

/* Strips would copy a transposed A again for every few panels of B. This copies it once, a span
 * of k at a time, and goes through all the block's columns with that slab. */
static void gemm_multiply_in_slabs(const gemm_job *job, const gemm_block *block, tt_sums c,
                                   float *area) {
    float *slab = area + job->area_floats;
    size_t span = gemm_even_part_length(job->k, GEMM_DEEPEST);
    size_t step = tt_round_up(span, GEMM_WIDEST_REGISTER);
    gemm_job part = *job;
    part.method = GEMM_TILES;
    part.a = (tt_matrix){slab, step, 1};
    size_t most = gemm_max_block_columns(&part);
    for (size_t first = 0; first < job->k; first += span) {
        part.k = TT_MIN(span, job->k - first);
        part.b = tt_matrix_from(job->b, first, block->column);
        job->kernels->pack(slab, step, job->kernels->panel_width,
                           tt_matrix_from(job->a, block->row, first), block->rows, part.k);
        tt_sums sums =
            tt_sums_for_block(&c, first == 0, first + part.k == job->k, TT_SUM_CONTINUES);
        for (size_t n = 0; n < block->columns; n += most)
            gemm_multiply_block(&part,
                                &(gemm_block){0, block->rows, n, TT_MIN(most, block->columns - n)},
                                tt_sums_from(&sums, 0, n), area);
    }
}

static void gemm_multiply_swapped(const gemm_job *job, const gemm_block *block, float *area) {
    const tt_product_kernels *kernels = job->kernels;
    float *sums = area + job->area_floats;
    gemm_multiply_block(job, block, (tt_sums){.data = sums, .row.step = block->columns}, area);

    size_t step = tt_round_up(block->rows, kernels->lanes);
    kernels->pack(area, step, kernels->panel_width, (tt_matrix){sums, 1, block->columns},
                  block->columns, block->rows);
    for (size_t i = 0; i < block->columns; i++)
        kernels->deliver(&job->c, block->column + i, block->row, area + i * step, block->rows);
}

static void gemm_multiply_by_dots(const gemm_job *job, const gemm_block *block, tt_sums c) {
    float sums[16]; /* so few rows of B stay in cache for the next row of A */
    if (c.mode == TT_SUM_CONTINUES)
        c.mode = TT_SUM_ADDS;
    for (size_t n = 0; n < block->columns; n += TT_COUNT(sums)) {
        size_t count = TT_MIN(TT_COUNT(sums), block->columns - n);
        size_t column = block->column + n, step = job->b.column_step;
        for (size_t m = 0; m < block->rows; m++) {
            const float *a = tt_matrix_from(job->a, block->row + m, 0).data;
            if (tt_dtype_is_compact(job->b_dtype))
                job->compute->kernels->half->dot(sums, a, gemm_halves_from(job->b, 0, column),
                                                 job->b_dtype, step, count, job->k);
            else
                job->kernels->dot(sums, a, tt_matrix_from(job->b, 0, column).data, step, count,
                                  job->k);
            job->kernels->deliver(&c, m, n, sums, count);
        }
    }
}

static void gemm_multiply_on_backend(const gemm_job *job, const gemm_block *block, tt_sums c) {
    const tt_backend *backend = job->compute->backend;
    tt_plain_product product = {block->rows,
                                block->columns,
                                job->k,
                                tt_matrix_from(job->a, block->row, 0),
                                tt_matrix_from(job->b, 0, block->column),
                                c};
    backend->multiply_plain(backend, job->kernels, &product);
}

static void gemm_task(const void *context, size_t index, size_t end, int worker) {
    (void)end;
    const gemm_job *job = context;
    gemm_block block = {.row = index / job->column_blocks * job->block_rows,
                        .column = index % job->column_blocks * job->block_columns};
    block.rows = TT_MIN(job->block_rows, job->m - block.row);
    block.columns = TT_MIN(job->block_columns, job->n - block.column);
    float *area = job->scratch + (size_t)worker * job->worker_floats;
    if (job->method == GEMM_SWAPPED) {
        gemm_multiply_swapped(job, &block, area);
        return;
    }
    tt_sums c = tt_sums_from(&job->c, block.row * job->c.row.step, block.column);
    if (job->method == GEMM_DOTS)
        gemm_multiply_by_dots(job, &block, c);
    else if (job->method == GEMM_BACKEND)
        gemm_multiply_on_backend(job, &block, c);
    else if (job->method == GEMM_SLABS)
        gemm_multiply_in_slabs(job, &block, c, area);
    else
        gemm_multiply_block(job, &block, c, area);
}

/* Roughly the cycles for each k of an [m, n] product in tiles, packing B `packings` times. */
static double gemm_estimate_cycles(const tt_product_kernels *kernels, size_t m, size_t n,
                                   tt_matrix b, size_t packings) {
    double registers = (double)tt_divide_up(n, kernels->lanes);
    return registers *
           ((double)tt_round_up(m, 2) / 2 + (double)packings * (b.column_step == 1 ? 1.5 : 4));
}

static bool gemm_sums_in_short_chains(const tt_gemm_problem *p) {
    return p->in_short_chains || p->k > TT_GEMM_LONGEST_CHAIN;
}

/* Only GEMM_DOTS and GEMM_BACKEND round differently, so the rest may depend on the kernels. */
static gemm_method gemm_choose_method(const tt_compute *compute, const tt_gemm_problem *p) {
    bool widens = tt_dtype_is_compact(p->b_dtype);
    const tt_backend *backend = compute->backend;
    if (backend->accepts_plain && !widens &&
        backend->accepts_plain(&(tt_plain_product){
            p->m, p->n, p->k, p->a, p->b, {.data = p->c, .row.step = p->c_step}}))
        return GEMM_BACKEND;
    if (p->packed_b)
        return GEMM_TILES;
    if (p->m <= TT_GEMM_DOT_ROWS && p->a.column_step == 1 && p->b.row_step == 1)
        return GEMM_DOTS;
    if (widens && (p->b.column_step == 1 || gemm_is_scattered(p->a)))
        return GEMM_TILES;
    if (p->b.column_step == 1 && (p->m <= 2 || p->k <= 2))
        return GEMM_ROWS;
    if (gemm_is_scattered(p->a) && gemm_is_large(p->m, p->n, p->k) && !gemm_sums_in_short_chains(p))
        return GEMM_SLABS;
    const tt_product_kernels *kernels = compute->kernels->product;
    if (p->accumulate || p->k == 0 || gemm_is_narrow(kernels, p->a, p->n))
        return GEMM_TILES;
    /* Swapping packs A in place of B, and pays for that by transposing C. */
    double straight = gemm_estimate_cycles(kernels, p->m, p->n, p->b, 1);
    if (p->n < GEMM_WIDEST_PANEL && gemm_is_scattered(p->a)) /* too narrow to pay for strips */
        straight += 4 * (double)tt_divide_up(p->m, kernels->lanes);
    double swapped = gemm_estimate_cycles(kernels, p->n, p->m, tt_matrix_transposed(p->a),
                                          tt_divide_up(p->n, GEMM_BLOCK));
    double transposing = 7 * (double)p->m * (double)tt_divide_up(p->n, kernels->lanes);
    return (straight - swapped) * (double)p->k > transposing ? GEMM_SWAPPED : GEMM_TILES;
}

/* Sets the size of the blocks, and returns their number. */
static size_t gemm_cut_into_blocks(gemm_job *job) {
    size_t threads = (size_t)job->compute->threads, width = job->kernels->panel_width;
    double work = (double)TT_MAX(job->m, GEMM_LEAST_THICKNESS) * (double)job->n *
                  (double)TT_MAX(job->k, GEMM_LEAST_THICKNESS);
    size_t wanted = (size_t)TT_MIN(work / GEMM_SMALL_TASK, (double)threads);
    if (threads > 1 && job->method != GEMM_BACKEND && job->method != GEMM_SLABS)
        wanted *= (size_t)TT_MAX(1, TT_MIN(work / GEMM_LARGE_TASK / (double)threads, 4));

    bool packs = job->method == GEMM_TILES || job->method == GEMM_SWAPPED;
    size_t panels = tt_divide_up(job->n, width);
    size_t across = packs ? tt_divide_up(job->n, gemm_max_block_columns(job)) : 1;
    size_t down = job->method == GEMM_SWAPPED ? tt_divide_up(job->m, GEMM_BLOCK) : 1;
    if (job->method == GEMM_SLABS)
        down = tt_divide_up(job->m, GEMM_SLAB);
    /* Threads that write parts of the same rows take cache lines from one another. */
    if (job->method == GEMM_TILES && wanted > 1 && job->m >= threads * GEMM_OWN_ROWS)
        down = TT_MIN(wanted, threads);
    /* Cuts the longer side, until every thread gets as many blocks or they all get plenty. */
    while (wanted > 1 && (across * down < wanted || (across * down % TT_MIN(wanted, threads) &&
                                                     across * down < 16 * threads))) {
        if (across < panels && job->n / across >= job->m / down)
            across++;
        else if (down < job->m / TT_GEMM_DOT_ROWS)
            down++;
        else
            break;
    }
    job->block_columns = tt_divide_up(panels, across) * width;
    job->block_rows = tt_round_up(tt_divide_up(job->m, down), 2);
    job->column_blocks = tt_divide_up(job->n, job->block_columns);
    return job->column_blocks * tt_divide_up(job->m, job->block_rows);
}

void tt_gemm(const tt_compute *compute, const tt_gemm_problem *problem, void *scratch) {
    const tt_gemm_problem *p = problem;
    if (p->m == 0 || p->n == 0)
        return;
    gemm_method method = gemm_choose_method(compute, p);
    bool swaps = method == GEMM_SWAPPED;
    tt_sum_mode onto_c = p->in_short_chains ? TT_SUM_ADDS : TT_SUM_CONTINUES;
    gemm_job job = {
        .compute = compute,
        .kernels = compute->kernels->product,
        .method = method,
        .m = swaps ? p->n : p->m,
        .n = swaps ? p->m : p->n,
        .k = p->k,
        .in_short_chains = gemm_sums_in_short_chains(p),
        .a = swaps ? tt_matrix_transposed(p->b) : p->a,
        .b = swaps ? tt_matrix_transposed(p->a) : p->b,
        .a_dtype = swaps ? p->b_dtype : TT_FLOAT32,
        .b_dtype = swaps ? TT_FLOAT32 : p->b_dtype,
        .packed_b = p->packed_b,
        .c = {p->c,
              {.step = p->c_step},
              p->accumulate ? onto_c : TT_SUM_REPLACES,
              p->bias,
              p->epilogue},
        .scratch = scratch,
        .area_floats = gemm_buffer_floats(p->m, p->n, p->k),
        .worker_floats = gemm_worker_floats(p->m, p->n, p->k),
    };
    tt_parallel_for(compute->pool, gemm_cut_into_blocks(&job), 1, gemm_task, &job);
}

size_t tt_gemm_packed_size(const tt_compute *compute, size_t k, size_t n) {
    size_t floats = k * tt_round_up(n, compute->kernels->product->panel_width);
    return tt_round_up(floats * sizeof(float), TT_ALIGNMENT);
}

typedef struct {
    const tt_product_kernels *kernels;
    tt_matrix b;
    size_t k;
    float *packed;
} gemm_packing;

static void gemm_pack_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const gemm_packing *job = context;
    size_t width = job->kernels->panel_width;
    job->kernels->pack(job->packed + first * job->k, width, width * job->k,
                       tt_matrix_from(job->b, 0, first), job->k, end - first);
}

void tt_gemm_pack(const tt_compute *compute, tt_matrix b, size_t k, size_t n, float *packed) {
    gemm_packing job = {.kernels = compute->kernels->product, .b = b, .k = k};
    job.packed = packed;
    size_t share =
        TT_MAX(tt_divide_up(n, (size_t)compute->threads), GEMM_SMALL_PACKING / (k + 1) + 1);
    tt_parallel_for(compute->pool, n, tt_round_up(share, job.kernels->panel_width), gemm_pack_task,
                    &job);
}

typedef struct {
    const tt_compute *compute;
    const float *x;
    size_t part_rows, columns;
    float *parts;
} sum_rows_job;

/* A row of ones times x. It packs nothing, and so needs no scratch. */
static void sum_rows_as_product(const tt_compute *compute, float *sums, const float *x, size_t rows,
                                size_t columns) {
    static const float one = 1;
    float unused;
    gemm_job job = {.compute = compute,
                    .kernels = compute->kernels->product,
                    .method = GEMM_ROWS,
                    .m = 1,
                    .n = columns,
                    .k = rows,
                    .in_short_chains = rows > TT_GEMM_LONGEST_CHAIN,
                    .a = {.data = &one},
                    .b = {x, columns, 1},
                    .scratch = &unused};
    job.c.data = sums;
    if (columns > 0)
        tt_parallel_for(compute->pool, gemm_cut_into_blocks(&job), 1, gemm_task, &job);
}

static void sum_rows_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const sum_rows_job *job = context;
    tt_compute serial = tt_compute_serial(job->compute);
    sum_rows_as_product(&serial, job->parts + first / job->part_rows * job->columns,
                        job->x + first * job->columns, end - first, job->columns);
}

/* A tall matrix is summed in parts first, since threads can share its rows but not its columns, and
 * since the roundings of a long chain of like terms all fall the same way. */
static size_t sum_rows_parts(size_t rows) {
    return TT_MIN(rows / SUM_ROWS_SHORTEST_PART, SUM_ROWS_MOST_PARTS);
}

size_t tt_sum_rows_scratch(size_t rows, size_t columns) {
    return tt_round_up(sum_rows_parts(rows) * columns * sizeof(float), TT_ALIGNMENT);
}

void tt_sum_rows(const tt_compute *compute, float *sums, const float *x, size_t rows,
                 size_t columns, void *scratch) {
    size_t parts = sum_rows_parts(rows);
    if (parts > 1) {
        sum_rows_job job = {compute, x, tt_divide_up(rows, parts), columns, scratch};
        tt_parallel_for(compute->pool, rows, job.part_rows, sum_rows_task, &job);
        x = scratch;
        rows = parts;
    }
    sum_rows_as_product(compute, sums, x, rows, columns);
}
