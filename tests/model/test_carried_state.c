/* A sequence that is run a piece at a time, with its keys and values carried in caches. */
#include "base/random.h"
#include "graph/graph.h"
#include "ops/attention.h"
#include "passes/passes.h"
#include "plan/plan.h"
#include "support/expect.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 2, LENGTH = 75, HEADS = 4, KEY_HEADS = 2, WIDTH = 8 };
enum { Q, K, V };

static tt_error error;
static tt_store store;

static void free_store(void) {
    tt_store_free(&store);
}

TestSuite(carried_state, .fini = free_store);

/* With `merged`, the heads lie side by side in the last axis. */
static tt_shape heads_shape(bool merged, int64_t heads, int64_t positions) {
    return merged ? TT_SHAPE(ROWS, positions, heads * WIDTH)
                  : TT_SHAPE(ROWS, heads, positions, WIDTH);
}

/* Full of NaN, so that reading a position before it is written would show. */
static tt_state *add_cache(tt_state_kind kind, tt_shape shape) {
    tt_state *cache = tt_store_add(
        &store, &(tt_state){.name = "cache", .kind = kind, .shape = shape, .fill.scale = NAN},
        &error);
    assert_succeeds(cache && tt_state_allocate(cache, &error));
    tt_state_initialize(cache, 0);
    return cache;
}

/* Where element `i` of a piece that starts at position `first` is in the whole sequence. */
static size_t index_in_sequence(const tt_value *piece, size_t first, size_t i) {
    size_t width = tt_shape_last(&piece->shape);
    size_t span = tt_shape_span(&piece->shape, piece->shape.rank - 2, piece->shape.rank);
    return (i / span * LENGTH + first) * width + i % span;
}

/* Runs positions `first` to `end` - 1 through one plan, `count` at a time. `caches` may be NULL. */
static void run_positions(bool merged, size_t window, tt_state *const *caches, size_t first,
                          size_t end, size_t count, float *outputs) {
    tt_graph graph = {0};
    tt_value *inputs[3], *x[3];
    for (int i = Q; i <= V; i++) {
        int64_t heads = i == Q ? HEADS : KEY_HEADS;
        tt_shape shape = heads_shape(merged, heads, (int64_t)count);
        x[i] = inputs[i] = tt_graph_input(&graph, &shape, TT_FLOAT32);
        tt_rotary rotary = {.heads = merged ? heads : 0,
                            .pairs = WIDTH / 2,
                            .theta = 100,
                            .capacity = caches ? LENGTH : 0};
        if (i != V)
            x[i] = tt_rotate(&graph, x[i], rotary);
        if (i != Q && caches)
            x[i] = tt_append_to_cache(&graph, caches[i], x[i]);
    }
    tt_attention attention = {.heads = merged ? HEADS : 0,
                              .scale = NAN,
                              .causal = true,
                              .cached = caches != NULL,
                              .window = window};
    tt_value *y = TT_APPLY(&graph, &tt_op_attention, &attention, x[Q], x[K], x[V], NULL);
    y->kept = true;
    tt_prune(&graph);
    tt_fuse(&graph);
    tt_graph_verify(&graph);

    tt_compute compute;
    assert_succeeds(tt_compute_open(&compute, 2, NULL, "native", &error));
    tt_plan *plan = tt_plan_create(&graph, &compute, &error);
    void *memory = plan ? tt_allocate_aligned(plan->arena_bytes, &error) : NULL;
    assert_succeeds(memory != NULL);
    tt_plan_bind(plan, memory);
    for (; first < end; first += count) {
        for (int i = Q; i <= V; i++)
            for (size_t at = 0; at < tt_value_elements(inputs[i]); at++)
                ((float *)tt_plan_data(plan, inputs[i]))[at] =
                    (float)tt_random_normal((uint64_t)i, index_in_sequence(inputs[i], first, at));
        plan->step.first_position = first;
        tt_plan_run(plan, TT_FORWARD);
        for (size_t at = 0; at < tt_value_elements(y); at++)
            outputs[index_in_sequence(y, first, at)] = ((float *)tt_plan_data(plan, y))[at];
    }
    free(memory);
    tt_plan_free(plan);
    tt_compute_close(&compute);
    tt_graph_free(&graph);
}

Test(carried_state, pieces_give_the_bits_of_the_whole_sequence) {
    for (size_t variant = 0; variant < 4; variant++) {
        bool merged = variant % 2;
        size_t window = variant / 2 * 9;
        float whole[ROWS * HEADS * LENGTH * WIDTH] = {0}, pieces[TT_COUNT(whole)] = {0};
        run_positions(merged, window, NULL, 0, LENGTH, LENGTH, whole);
        tt_shape shape = heads_shape(merged, KEY_HEADS, LENGTH);
        tt_state *caches[] = {
            [K] = add_cache(TT_STATE_CARRIED, shape), [V] = add_cache(TT_STATE_CARRIED, shape)};
        run_positions(merged, window, caches, 0, 14, 7, pieces);
        run_positions(merged, window, caches, 14, 55, 41, pieces);
        run_positions(merged, window, caches, 55, LENGTH, 1, pieces);
        cr_assert(isnormal(whole[TT_COUNT(whole) - 1]));
        cr_expect_arr_eq(whole, pieces, sizeof whole);
        cr_expect(!tt_selection_has(TT_SELECT_WEIGHTS, caches[K]) &&
                  !tt_selection_has(TT_SELECT_OPTIMIZER, caches[K]));
    }
}

static bool can_append(tt_state_kind kind, tt_shape piece) {
    tt_graph graph = {0};
    tt_append_to_cache(&graph, add_cache(kind, TT_SHAPE(2, 5, 4)),
                       tt_graph_input(&graph, &piece, TT_FLOAT32));
    tt_graph_verify(&graph);
    bool is_valid = tt_graph_check(&graph, &error);
    tt_graph_free(&graph);
    return is_valid;
}

Test(carried_state, only_a_carried_state_that_fits_takes_a_piece) {
    assert_succeeds(can_append(TT_STATE_CARRIED, TT_SHAPE(2, 5, 4)));
    assert_refused(can_append(TT_STATE_BUFFER, TT_SHAPE(2, 1, 4)), TTRAIN_ERROR_INTERNAL,
                   "forward phase");
    assert_refused(can_append(TT_STATE_CARRIED, TT_SHAPE(2, 6, 4)), TTRAIN_ERROR_SPEC,
                   "cannot take");
    assert_refused(can_append(TT_STATE_CARRIED, TT_SHAPE(2, 1, 3)), TTRAIN_ERROR_SPEC,
                   "cannot take");
}
