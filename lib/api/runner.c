#include "api/runner.h"

#include <stdlib.h>

bool tt_runner_compile(tt_runner *runner, ttrain_model *model, const ttrain_data *data,
                       tt_purpose purpose, tt_error *error) {
    runner->dataset = data->dataset;
    if (!runner->subset.count && !tt_subset_all(tt_dataset_rows(data->dataset), &runner->subset, error))
        return false;
    int64_t rows = (int64_t)runner->subset.count;
    tt_program_request request = {.purpose = purpose, .rows = TT_MIN(model->spec->train.batch_size, rows)};
    runner->batch_size = (size_t)request.rows;
    runner->whole = tt_program_compile(model->network, &request, &model->compute, error);
    request.rows = rows % request.rows;
    if (!runner->whole || request.rows == 0)
        return runner->whole != NULL;
    runner->rest = tt_program_compile(model->network, &request, &model->compute, error);
    return runner->rest != NULL;
}

void tt_runner_free(tt_runner *runner) {
    tt_program_free(runner->whole);
    tt_program_free(runner->rest);
    tt_subset_free(&runner->subset);
}

void *tt_runners_bind(ttrain_model *model, tt_runner *first, tt_runner *second, tt_error *error) {
    tt_program *programs[] = {first->whole, first->rest, second ? second->whole : NULL,
                              second ? second->rest : NULL};
    size_t bytes = 0;
    for (size_t i = 0; i < TT_COUNT(programs); i++)
        if (programs[i])
            bytes = TT_MAX(bytes, programs[i]->plan->arena_bytes);
    if (!tt_network_initialize(model->network, error))
        return NULL;
    void *memory = tt_allocate_aligned(bytes, error);
    for (size_t i = 0; memory && i < TT_COUNT(programs); i++)
        if (programs[i])
            tt_plan_bind(programs[i]->plan, memory);
    return memory;
}

tt_program *tt_runner_load(const tt_runner *runner, const size_t *order, size_t first) {
    size_t count = TT_MIN(runner->batch_size, runner->subset.count - first);
    tt_program *program = count == runner->batch_size ? runner->whole : runner->rest;
    tt_batch batch = {.target = tt_plan_data(program->plan, program->target)};
    for (int i = 0; i < TT_MAX_INPUTS; i++)
        batch.inputs[i] = tt_plan_data(program->plan, program->inputs[i]);
    tt_dataset_gather(runner->dataset, order + first, count, &batch);
    return program;
}

double tt_peak_bytes(const ttrain_model *model, const tt_program *program) {
    const tt_store *store = &model->network->store;
    double bytes = (double)program->plan->arena_bytes;
    for (size_t i = 0; i < store->count; i++)
        if (program->request.purpose == TT_TRAIN || store->states[i]->kind != TT_STATE_OPTIMIZER)
            bytes += (double)tt_state_bytes(store->states[i]);
    return bytes;
}
