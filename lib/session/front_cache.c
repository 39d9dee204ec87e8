/* Decides what a runner keeps, and reserves the memory. front_load.c uses it in each step. */
#include "session/front_cache.h"

#include <math.h>

typedef struct {
    tt_front_cache *cache;
    const tt_runner *runner;
    const tt_front_cache_request *request;
} front_setup;

static double count_subset_positions(const tt_runner *runner, int sequence) {
    const tt_dataset *dataset = runner->data->dataset;
    double positions = 0;
    for (size_t place = 0, row; place < runner->subset.count; place++) {
        tt_subset_copy(&runner->subset, place, 1, &row);
        positions += (double)dataset->reader->length(dataset, row, sequence);
    }
    return positions;
}

/* Of the runner's rows, when the program is full. */
static double share_of_one_run(const tt_runner *runner, const tt_program *program) {
    if (program->packed && program->packed->room[0])
        return (double)program->packed->sequences[0].capacity / count_subset_positions(runner, 0);
    return (double)program->rows / (double)runner->subset.count;
}

static void measure_front_results(tt_cached_front *cached) {
    const tt_program *program = cached->program;
    for (size_t i = 0; i < cached->front.count; i++) {
        const tt_value *result = cached->front.nodes[i].result;
        size_t bytes = result ? tt_value_bytes(result) : 0;
        cached->batch_bytes += bytes;
        if (result && result->packing)
            cached->position_bytes[result->packing - program->packed->sequences] +=
                bytes / result->packing->capacity;
        else
            cached->row_bytes += bytes / program->rows;
    }
}

static double bytes_of_all_rows(const tt_runner *runner, const tt_cached_front *cached) {
    double bytes = (double)cached->row_bytes * (double)runner->subset.count;
    for (int i = 0; i < TT_MAX_SEQUENCES; i++)
        if (cached->position_bytes[i])
            bytes += (double)cached->position_bytes[i] * count_subset_positions(runner, i);
    return bytes;
}

/* The bytes that a program's own store should hold. A shuffled run's last batch has other rows in
 * each epoch, which come round again only if there are few batches. */
static double choose_wanted_bytes(const front_setup *setup, const tt_cached_front *cached) {
    const tt_runner *runner = setup->runner;
    if (cached->program == runner->whole || cached->program == runner->rests[0] ||
        cached->program->packed)
        return bytes_of_all_rows(runner, cached);
    if (!setup->request->shuffles)
        return (double)cached->batch_bytes;
    return (double)runner->batch_count < (double)setup->request->passes
               ? bytes_of_all_rows(runner, cached)
               : 0;
}

/* Leaves the front without one if there is no room for a row to last. */
static bool create_front_store(const front_setup *setup, tt_cached_front *cached, tt_error *error) {
    tt_front_cache *cache = setup->cache;
    double wanted = choose_wanted_bytes(setup, cached), room = setup->request->room - cache->bytes;
    tt_row_store_sizes sizes = {.dataset_rows = setup->runner->data->dataset->rows,
                                .round_rows = 2 * setup->runner->batch_size};
    if (tt_row_store_bytes(&sizes) + wanted > room)
        sizes.round_bytes = cached->batch_bytes;
    double lasting = fmin(wanted, room - tt_row_store_bytes(&sizes));
    if (lasting <= 0 || lasting < fmin(wanted, (double)cached->batch_bytes))
        return true;
    sizes.lasting_bytes = (size_t)lasting;
    cache->bytes += tt_row_store_bytes(&sizes);
    if (cached == cache->fronts)
        cache->kept_share = lasting / wanted;
    cached->store = &cache->stores[cached - cache->fronts];
    return tt_row_store_create(cached->store, &sizes, error);
}

static bool find_front_store(const front_setup *setup, tt_cached_front *cached, tt_error *error) {
    for (const tt_cached_front *other = setup->cache->fronts; other < cached; other++)
        if (other->store && other->signature == cached->signature)
            cached->store = other->store;
    return cached->store || create_front_store(setup, cached, error);
}

static bool find_program_front(const front_setup *setup, const tt_program *program,
                               bool ignores_dropout, tt_front *front, tt_error *error) {
    const tt_runner *runner = setup->runner;
    tt_front_request request = {.graph = &program->graph,
                                .rows = program->rows,
                                .inputs = program->inputs,
                                .input_count = runner->data->signature.input_count,
                                .training = &setup->request->training->graph,
                                .room = setup->request->room * share_of_one_run(runner, program),
                                .ignores_dropout = ignores_dropout};
    return tt_find_front(&request, &setup->cache->arena, front, error);
}

static bool cache_program_front(const front_setup *setup, tt_program *program,
                                tt_cached_front *cached, tt_error *error) {
    tt_arena *arena = &setup->cache->arena;
    if (!find_program_front(setup, program, false, &cached->front, error))
        return false;
    if (!cached->front.nodes)
        return true;
    cached->program = program;
    cached->signature = tt_front_signature(&cached->front, &setup->request->session->compute);
    measure_front_results(cached);
    size_t rows = (size_t)program->request.rows;
    cached->missing = tt_arena_allocate(arena, 2 * rows, sizeof *cached->missing, error);
    cached->cursors =
        (unsigned char **)tt_arena_allocate(arena, rows, sizeof *cached->cursors, error);
    return cached->missing && cached->cursors && find_front_store(setup, cached, error);
}

bool tt_front_cache_attach(tt_front_cache *cache, tt_runner *runner,
                           const tt_front_cache_request *request, tt_error *error) {
    const tt_dataset *dataset = runner->data->dataset;
    bool rows_vary = runner->whole->request.purpose == TT_TRAIN && dataset->reader->varies &&
                     dataset->reader->varies(dataset);
    if (rows_vary || request->passes < 2 || request->room <= 0 ||
        request->session->compute.backend != &tt_backend_native)
        return true;
    const front_setup setup = {cache, runner, request};
    tt_program *programs[] = {runner->whole, runner->rests[0],
                              runner->rests[1] == runner->rests[0] ? NULL : runner->rests[1]};
    for (size_t i = 0; i < TT_COUNT(programs); i++) {
        if (programs[i] && !cache_program_front(&setup, programs[i], &cache->fronts[i], error))
            return false;
        if (cache->fronts[i].store)
            runner->fronts = cache;
    }
    tt_front without_dropout = {0};
    if (!cache->fronts[0].front.nodes &&
        !find_program_front(&setup, runner->whole, true, &without_dropout, error))
        return false;
    cache->is_barred_by_dropout = without_dropout.nodes != NULL;
    return true;
}

void tt_front_cache_free(tt_front_cache *cache) {
    for (size_t i = 0; i < TT_COUNT(cache->stores); i++)
        tt_row_store_free(&cache->stores[i]);
    tt_arena_free(&cache->arena);
}
