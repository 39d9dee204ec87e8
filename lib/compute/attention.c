#include "compute/attention.h"

#include "base/random.h"
#include "base/size.h"

#include <string.h>

enum {
    ATTENTION_ROW_MULTIPLE = 16, /* the widest register, which a product may read to its end */
    ATTENTION_HALF_TILE = TT_ATTENTION_TILE / 2,
    ATTENTION_TASKS_EACH = 4,       /* for a thread, which is enough for balance */
    ATTENTION_SMALL_TASK = 1 << 16, /* multiply-adds that are worth a task */
};

typedef struct {
    const tt_compute *compute;
    const tt_attention_problem *problem;
    const tt_attention_operands *gradients; /* NULL in the forward pass */
    char *scratch;
    size_t worker_bytes;
} attention_job;

/* One thread at work on one key head, with its share of the scratch area. */
typedef struct {
    const tt_compute *compute;
    const tt_attention_problem *problem;
    float *keys, *values;       /* dense copies, which every tile reads */
    float *operand;             /* a tile's queries or output gradients, either way round */
    float *weights, *gradients; /* tiles */
    bool *hidden;
    tt_matrix k, v;                           /* the copies, once loaded */
    size_t row, head, first_query, first_key; /* the last two are the tile's */
    tt_attention_tile tile;
} attention_worker;

static size_t attention_carve(attention_worker *worker, void *base, bool backward) {
    const tt_attention_problem *p = worker->problem;
    size_t width = tt_round_up(p->width, ATTENTION_ROW_MULTIPLE);
    size_t value_width = tt_round_up(p->value_width, ATTENTION_ROW_MULTIPLE);
    size_t tile_row = TT_ATTENTION_TILE * sizeof(float);
    tt_carver carver = {base, 0};
    worker->keys = tt_carve(&carver, p->keys, width * sizeof(float));
    worker->values = tt_carve(&carver, p->keys, value_width * sizeof(float));
    worker->operand = tt_carve(&carver, TT_MAX(width, value_width), tile_row);
    worker->weights = tt_carve(&carver, p->keys + 1, tile_row); /* loops point past the last row */
    worker->gradients = tt_carve(&carver, backward ? p->keys : 0, tile_row);
    worker->hidden = tt_carve(&carver, p->keys, sizeof(bool));
    return carver.used;
}

static size_t attention_worker_bytes(const tt_attention_problem *problem, bool backward) {
    return attention_carve(&(attention_worker){.problem = problem}, NULL, backward);
}

size_t tt_attention_scratch(const tt_compute *compute, const tt_attention_problem *problem,
                            bool backward) {
    tt_carver all = {0};
    tt_carve(&all, (size_t)compute->threads, attention_worker_bytes(problem, backward));
    return all.used;
}

static float *attention_at(const tt_heads *tensor, size_t row, size_t head, size_t position) {
    return tensor->data + row * tensor->row_step + head * tensor->head_step +
           position * tensor->step;
}

/* The tile's part of a tensor that has a vector for each query. */
static float *attention_at_tile(const attention_worker *worker, const tt_heads *tensor) {
    return attention_at(tensor, worker->row, worker->head, worker->first_query);
}

/* The first key that a query, and so any later one, can see. */
static size_t attention_first_key(const tt_attention_problem *p, size_t query) {
    size_t end = p->first_position + query + 1;
    return p->window && end > p->window ? TT_MIN(end - p->window, p->keys - 1) : 0;
}

static tt_matrix attention_tile_keys(const attention_worker *worker, tt_matrix all) {
    return tt_matrix_from(all, worker->first_key - attention_first_key(worker->problem, 0), 0);
}

static float *attention_log_sums(const attention_worker *worker) {
    const tt_attention_problem *p = worker->problem;
    return p->log_sums + (worker->row * p->heads + worker->head) * p->queries + worker->first_query;
}

/* The next tile's part of a tensor that has a vector for each query. Those lie too far apart for
 * the CPU to foresee. */
static tt_ahead attention_next_queries(const attention_worker *worker, const tt_heads *tensor,
                                       size_t width) {
    const tt_attention_problem *p = worker->problem;
    size_t head = worker->row * p->heads + worker->head + (worker->first_query == 0);
    size_t end = worker->first_query ? worker->first_query : p->queries;
    size_t first = (end - 1) / TT_ATTENTION_TILE * TT_ATTENTION_TILE;
    if (head == p->rows * p->heads)
        return (tt_ahead){0};
    return (tt_ahead){attention_at(tensor, head / p->heads, head % p->heads, first), end - first,
                      width, tensor->step};
}

/* Likewise the tile's positions in the next key head, if that is the next head's. */
static tt_ahead attention_next_keys(const attention_worker *worker, const tt_heads *tensor,
                                    size_t width) {
    const tt_attention_problem *p = worker->problem;
    size_t next = worker->row * p->heads + worker->head + 1, group = p->heads / p->key_heads;
    if (next == p->rows * p->heads || next % group || p->keys != p->queries || !tensor->data)
        return (tt_ahead){0};
    float *first =
        attention_at(tensor, next / p->heads, next % p->heads / group, worker->first_query);
    return (tt_ahead){first, worker->tile.queries, width, tensor->step};
}

/* A row-major copy of from[rows, columns], padded as the right side of a product must be. */
static tt_matrix attention_copy(const attention_worker *worker, float *to, tt_matrix from,
                                size_t rows, size_t columns) {
    const tt_product_kernels *kernels = worker->compute->kernels->product;
    size_t step = tt_round_up(columns, ATTENTION_ROW_MULTIPLE);
    kernels->pack(to, step, kernels->panel_width, from, rows, columns);
    return (tt_matrix){to, step, 1};
}

/* c[m, n] = a[m, k] b[k, n], plus c if `accumulate`. B comes from attention_copy. */
static void attention_multiply(const attention_worker *worker, size_t m, size_t n, size_t k,
                               tt_matrix a, tt_matrix b,
                               float *c, // NOLINT(readability-non-const-parameter)
                               size_t c_step, bool accumulate, tt_ahead ahead) {
    const tt_product_kernels *kernels = worker->compute->kernels->product;
    tt_product product = {
        .rows = m,
        .columns = n,
        .segments = 1,
        .depth = k,
        .a = {.data = a.data, .row.step = a.row_step, .step = a.column_step},
        .b = {b.data, b.row_step, kernels->panel_width},
        .c = {.data = c,
              .row.step = c_step,
              .mode = accumulate ? TT_SUM_CONTINUES : TT_SUM_REPLACES},
        .ahead = ahead,
    };
    tt_compute_multiply(worker->compute, &product, NULL);
}

/* How many keys the first half of the tile's queries can see. The rest are a corner of the tile
 * whose weights are 0, and the products leave it out. */
static size_t attention_early_keys(const attention_worker *worker) {
    const tt_attention_tile *tile = &worker->tile;
    bool has_corner = tile->causal && tile->queries > ATTENTION_HALF_TILE;
    return has_corner ? TT_MIN(tile->keys, tile->first_query + ATTENTION_HALF_TILE) : tile->keys;
}

/* tile[key, query] = of_keys[key] . of_queries[query] */
static void attention_compare(const attention_worker *worker, float *tile, tt_matrix of_keys,
                              const tt_heads *of_queries, size_t width, tt_ahead ahead) {
    size_t queries = worker->tile.queries, early = attention_early_keys(worker);
    size_t columns = tt_round_up(queries, worker->compute->kernels->product->lanes);
    tt_matrix across = {attention_at_tile(worker, of_queries), 1, of_queries->step};
    tt_matrix a = attention_tile_keys(worker, of_keys);
    tt_matrix b = attention_copy(worker, worker->operand, across, width, queries);
    attention_multiply(worker, early, columns, width, a, b, tile, TT_ATTENTION_TILE, false, ahead);
    if (early < worker->tile.keys)
        attention_multiply(worker, worker->tile.keys - early, columns - ATTENTION_HALF_TILE, width,
                           tt_matrix_from(a, early, 0), tt_matrix_from(b, 0, ATTENTION_HALF_TILE),
                           tile + early * TT_ATTENTION_TILE + ATTENTION_HALF_TILE,
                           TT_ATTENTION_TILE, false, (tt_ahead){0});
}

/* to[query] = the sum of tile[key, query] * of_keys[key] */
static void attention_mix_keys(const attention_worker *worker, const tt_heads *to,
                               const float *tile, tt_matrix of_keys, size_t width) {
    const tt_attention_problem *p = worker->problem;
    size_t queries = worker->tile.queries, early = attention_early_keys(worker);
    size_t late = early < worker->tile.keys ? ATTENTION_HALF_TILE : 0;
    tt_matrix b = attention_tile_keys(worker, of_keys);
    float *c = attention_at_tile(worker, to);
    if (late)
        attention_multiply(worker, late, width, early, (tt_matrix){tile, 1, TT_ATTENTION_TILE}, b,
                           c, to->step, false, attention_next_keys(worker, &p->in.k, p->width));
    attention_multiply(worker, queries - late, width, worker->tile.keys,
                       (tt_matrix){tile + late, 1, TT_ATTENTION_TILE}, b, c + late * to->step,
                       to->step, false, attention_next_keys(worker, &p->in.v, p->value_width));
}

/* to[key] += the sum of tile[key, query] * of_queries[query]. The key head's `first` tile starts
 * from zero, and must be one that reaches furthest. */
static void attention_mix_queries(const attention_worker *worker, const tt_heads *to,
                                  const float *tile, const tt_heads *of_queries, size_t width,
                                  bool first) {
    if (!to->data)
        return;
    const tt_attention_problem *p = worker->problem;
    size_t queries = worker->tile.queries, early = attention_early_keys(worker);
    float *sums = attention_at(to, worker->row, worker->head / (p->heads / p->key_heads), 0);
    float *c = sums + worker->first_key * to->step;
    tt_matrix down = {attention_at_tile(worker, of_queries), of_queries->step, 1};
    tt_matrix a = {tile, TT_ATTENTION_TILE, 1};
    tt_matrix b = attention_copy(worker, worker->operand, down, queries, width);
    attention_multiply(worker, early, width, queries, a, b, c, to->step, !first,
                       attention_next_keys(worker, to, width));
    if (early < worker->tile.keys)
        attention_multiply(worker, worker->tile.keys - early, width, queries - ATTENTION_HALF_TILE,
                           tt_matrix_from(a, early, ATTENTION_HALF_TILE),
                           tt_matrix_from(b, ATTENTION_HALF_TILE, 0), c + early * to->step,
                           to->step, !first, (tt_ahead){0});
    for (size_t key = 0; first && key < p->keys; key++)
        if (key < worker->first_key || key >= worker->first_key + worker->tile.keys)
            memset(sums + key * to->step, 0, width * sizeof(float));
}

/* Each tile of the whole batch has a random key of its own, and counts through its elements. */
static void attention_drop(const attention_worker *worker, float *tile) {
    const tt_attention_problem *p = worker->problem;
    if (p->dropout == 0)
        return;
    uint64_t head =
        p->earlier_queries * p->heads + (worker->row * p->heads + worker->head) * p->queries;
    tt_dropout_mask mask = {
        .key = tt_random_bits(p->random_key, head + worker->first_query),
        .probability = (float)p->dropout,
        .scale = p->dropout < 1 ? (float)(1 / (1 - p->dropout)) : 0,
    };
    worker->compute->kernels->dropout->apply(tile, tile, &mask, &(tt_epilogue){0},
                                             worker->tile.keys * TT_ATTENTION_TILE);
}

static void attention_tile_forward(const attention_worker *worker) {
    const tt_attention_problem *p = worker->problem;
    attention_compare(worker, worker->weights, worker->k, &p->in.q, p->width,
                      attention_next_queries(worker, &p->in.q, p->width));
    worker->compute->kernels->attention->softmax(&worker->tile, worker->weights,
                                                 attention_log_sums(worker));
    attention_drop(worker, worker->weights);
    attention_mix_keys(worker, &p->y, worker->weights, worker->v, p->value_width);
}

static void attention_tile_backward(const attention_worker *worker, const tt_attention_operands *to,
                                    bool first) {
    const tt_attention_problem *p = worker->problem;
    attention_compare(worker, worker->weights, worker->k, &p->in.q, p->width,
                      attention_next_queries(worker, &p->in.q, p->width));
    attention_compare(worker, worker->gradients, worker->v, &p->y, p->value_width,
                      attention_next_queries(worker, &p->y, p->value_width));
    attention_drop(worker, worker->gradients);
    worker->compute->kernels->attention_backward->softmax(
        &worker->tile, worker->weights, worker->gradients, attention_log_sums(worker));
    attention_drop(worker, worker->weights);
    attention_mix_queries(worker, &to->v, worker->weights, &p->y, p->value_width, first);
    attention_mix_queries(worker, &to->k, worker->gradients, &p->in.q, p->width, first);
    attention_mix_keys(worker, &to->q, worker->gradients, worker->k, p->width);
}

static void attention_load_keys(attention_worker *worker, size_t key_head) {
    const tt_attention_problem *p = worker->problem;
    size_t first = attention_first_key(p, 0);
    tt_matrix k = {attention_at(&p->in.k, worker->row, key_head, first), p->in.k.step, 1};
    tt_matrix v = {attention_at(&p->in.v, worker->row, key_head, first), p->in.v.step, 1};
    size_t seen = (p->causal ? TT_MIN(p->keys, p->first_position + p->queries) : p->keys) - first;
    worker->k = attention_copy(worker, worker->keys, k, seen, p->width);
    worker->v = attention_copy(worker, worker->values, v, seen, p->value_width);
    for (size_t key = 0, at = worker->row * p->keys; p->mask && key < p->keys; key++, at++)
        worker->hidden[key] = p->mask_is_float ? ((const float *)p->mask)[at] == 0
                                               : ((const int32_t *)p->mask)[at] == 0;
}

/* Heads that share keys add to the same gradients, so the backward pass takes them together. The
 * forward pass then copies the keys only once, and does so if that leaves enough tasks. */
static size_t attention_heads_together(const attention_job *job) {
    const tt_attention_problem *p = job->problem;
    size_t threads = (size_t)job->compute->threads;
    bool are_many = threads == 1 || p->rows * p->key_heads >= ATTENTION_TASKS_EACH * threads;
    return job->gradients || are_many ? p->heads / p->key_heads : 1;
}

/* A tile's keys count from the first that any of its queries sees. */
static void attention_choose_tile(attention_worker *worker, size_t index) {
    const tt_attention_problem *p = worker->problem;
    worker->first_query = index * TT_ATTENTION_TILE;
    worker->first_key = attention_first_key(p, worker->first_query);
    size_t position = p->first_position + worker->first_query;
    size_t queries = TT_MIN(TT_ATTENTION_TILE, p->queries - worker->first_query);
    worker->tile = (tt_attention_tile){
        .keys = (p->causal ? TT_MIN(p->keys, position + queries) : p->keys) - worker->first_key,
        .first_query = position - worker->first_key,
        .queries = queries,
        .hidden = p->mask ? worker->hidden + worker->first_key : NULL,
        .causal = p->causal,
        .scale = p->scale,
        .window = p->window};
}

static void attention_skip_positions(tt_attention_operands *operands, size_t count) {
    tt_heads *each[] = {&operands->q, &operands->k, &operands->v};
    for (size_t i = 0; i < TT_COUNT(each); i++)
        if (each[i]->data)
            each[i]->data += count * each[i]->step;
}

/* Makes a problem whose rows lie end to end that of one row alone. */
static void attention_narrow_to_row(tt_attention_problem *p, tt_attention_operands *gradients,
                                    size_t row) {
    size_t start = p->starts[row];
    p->rows = 1;
    p->queries = p->keys = p->starts[row + 1] - start;
    p->earlier_queries += start;
    p->mask = p->mask ? (const int32_t *)p->mask + start : NULL; /* a float is as wide */
    p->log_sums += start * p->heads;
    p->y.data += start * p->y.step;
    attention_skip_positions(&p->in, start);
    attention_skip_positions(gradients, start);
}

static void attention_task(const void *context, size_t first, size_t end, int thread) {
    const attention_job *job = context;
    attention_worker worker = {.compute = job->compute, .problem = job->problem};
    attention_carve(&worker, job->scratch + (size_t)thread * job->worker_bytes,
                    job->gradients != NULL);
    tt_attention_problem p;
    worker.problem = &p;
    for (size_t item = first; item < end; item++) {
        p = *job->problem;
        tt_attention_operands gradients = job->gradients ? *job->gradients : p.in;
        worker.row = p.starts ? 0 : item / p.heads;
        worker.head = item % p.heads;
        if (p.starts)
            attention_narrow_to_row(&p, &gradients, item / p.heads);
        size_t group = p.heads / p.key_heads, tiles = tt_divide_up(p.queries, TT_ATTENTION_TILE);
        bool new_keys = item == first || worker.head % group == 0;
        if (new_keys)
            attention_load_keys(&worker, worker.head / group);
        for (size_t i = tiles; i-- > 0;) {
            attention_choose_tile(&worker, i);
            if (job->gradients)
                attention_tile_backward(&worker, &gradients, new_keys && i == tiles - 1);
            else
                attention_tile_forward(&worker);
        }
    }
}

static void attention_run_heads(const tt_compute *compute, const tt_attention_problem *p,
                                const tt_attention_operands *gradients, void *scratch) {
    attention_job job = {compute, p, gradients, scratch,
                         attention_worker_bytes(p, gradients != NULL)};
    double work = (double)p->queries * (double)p->keys * (double)(p->width + p->value_width);
    size_t block =
        tt_round_up((size_t)(ATTENTION_SMALL_TASK / work) + 1, attention_heads_together(&job));
    tt_parallel_for(compute->pool, p->rows * p->heads, block, attention_task, &job);
}

void tt_attention_forward(const tt_compute *compute, const tt_attention_problem *problem,
                          void *scratch) {
    attention_run_heads(compute, problem, NULL, scratch);
}

void tt_attention_backward(const tt_compute *compute, const tt_attention_problem *problem,
                           const tt_attention_operands *gradients, void *scratch) {
    attention_run_heads(compute, problem, gradients, scratch);
}
