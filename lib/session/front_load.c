/* Loads a part of a batch from a front cache. If the cache lacks some of its rows, the front first
 * runs on a full batch of those and of the next missing ones. So it runs no more often than the
 * missing rows need, however they are scattered among kept ones. Nothing here allocates. */
#include "session/front_cache.h"

#include "session/packed_rows.h"

#include <string.h>

static size_t cached_row_bytes(const tt_cached_front *cached, const tt_dataset *dataset,
                               size_t row) {
    size_t bytes = cached->row_bytes;
    for (int i = 0; i < TT_MAX_SEQUENCES; i++)
        if (cached->position_bytes[i])
            bytes += cached->position_bytes[i] * dataset->reader->length(dataset, row, i);
    return bytes;
}

/* Between the program's arena and the cursors, which move on. */
static void copy_front_result(const tt_cached_front *cached, tt_value *result, bool stores) {
    const tt_program *program = cached->program;
    const tt_packing *packing = result->packing;
    unsigned char *data = tt_plan_data(program->plan, result);
    size_t all = tt_value_bytes(result);
    for (size_t row = 0; row < program->rows; row++) {
        size_t bytes =
            packing ? all / packing->positions * (packing->starts[row + 1] - packing->starts[row])
                    : all / program->rows;
        unsigned char *kept = cached->cursors[row];
        if (kept) {
            memcpy(stores ? kept : data, stores ? data : kept, bytes);
            cached->cursors[row] += bytes;
        }
        data += bytes;
    }
}

/* Each result is copied at its producer's turn, which is when the plan has its memory free. */
static void run_one_side(const tt_cached_front *cached, bool is_front) {
    const tt_call *calls = cached->program->plan->calls;
    for (size_t i = 0; i < cached->front.count; i++) {
        const tt_front_node *entry = &cached->front.nodes[i];
        if (is_front ? entry->in_front : entry->in_back)
            entry->node->op->run(&calls[i]);
        if (entry->result)
            copy_front_result(cached, entry->result, is_front);
    }
}

static void run_from_kept_results(const void *context) {
    const tt_cached_front *cached = context;
    for (size_t i = 0; i < cached->program->rows; i++)
        cached->cursors[i] = cached->store->places[cached->rows[i]];
    run_one_side(cached, false);
}

static bool holds_all_rows(const tt_cached_front *cached, const size_t *rows, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!cached->store->places[rows[i]])
            return false;
    return true;
}

/* A packed part of very few positions does not. */
static bool rounds_as_kept(const tt_cached_front *cached) {
    const tt_program *program = cached->program;
    return !program->packed ||
           tt_front_signature(&cached->front, program->plan->calls->compute) == cached->signature;
}

/* Lists the missing rows from the part's first on, and shapes the program for the first of them. A
 * program of one size is filled up with copies. Returns how many further rows are listed. */
static size_t list_missing_rows(const tt_cached_front *cached, const tt_dataset *dataset,
                                const tt_part *part) {
    tt_program *program = cached->program;
    size_t most = (size_t)program->request.rows, part_rows = program->rows, count = 0;
    for (size_t i = 0; i < part->known_rows && count < 2 * most; i++)
        if (!cached->store->places[part->rows[i]])
            cached->missing[count++] = part->rows[i];
    if (!program->packed) {
        for (; count < most; count++)
            cached->missing[count] = cached->missing[count - 1];
        return count - most;
    }
    tt_pack_rows(program, dataset, cached->missing, 0, TT_MIN(count, most));
    if (!rounds_as_kept(cached)) {
        memcpy(cached->missing, part->rows, part_rows * sizeof *part->rows);
        tt_pack_rows(program, dataset, cached->missing, 0, part_rows);
    }
    return 0;
}

/* Nothing is kept once a row has been lost. */
static void compute_missing_rows(const tt_runner *runner, const tt_cached_front *cached,
                                 const tt_part *part) {
    const tt_dataset *dataset = runner->data->dataset;
    tt_row_store *store = cached->store;
    tt_row_store_begin_round(store);
    tt_part missing = {.program = cached->program, .rows = cached->missing};
    size_t further = list_missing_rows(cached, dataset, part);
    missing.known_rows = cached->program->rows + further;
    tt_runner_gather(runner, &missing, cached->front.front_inputs);
    if (dataset->fault.status != TTRAIN_OK)
        return;
    for (size_t i = 0; i < cached->program->rows; i++) {
        size_t row = cached->missing[i];
        cached->cursors[i] =
            store->places[row]
                ? NULL
                : tt_row_store_add(store, row, cached_row_bytes(cached, dataset, row));
    }
    run_one_side(cached, true);
}

/* NULL if the program, as it is shaped now, has no use for the cache. */
static tt_cached_front *find_cached_front(tt_front_cache *cache, const tt_program *program) {
    for (size_t i = 0; cache && i < TT_COUNT(cache->fronts); i++)
        if (cache->fronts[i].program == program && cache->fronts[i].store)
            return rounds_as_kept(&cache->fronts[i]) ? &cache->fronts[i] : NULL;
    return NULL;
}

tt_program *tt_load_part_to_run(const tt_runner *runner, const size_t *order, size_t batch,
                                size_t first) {
    tt_part part = tt_runner_find_part(runner, order, batch, first);
    tt_program *program = part.program;
    tt_cached_front *cached = find_cached_front(runner->fronts, program);
    if (cached && !holds_all_rows(cached, part.rows, program->rows)) {
        compute_missing_rows(runner, cached, &part);
        part = tt_runner_find_part(runner, order, batch, first);
    }
    if (!cached || !holds_all_rows(cached, part.rows, program->rows)) {
        tt_runner_gather(runner, &part, TT_GATHER_ALL);
        return program;
    }
    tt_runner_gather(runner, &part, cached->front.back_inputs | TT_GATHER_TARGET);
    cached->rows = part.rows;
    program->plan->shortcut = (tt_shortcut){run_from_kept_results, cached};
    return program;
}
