#include "api/runner.h"

#include <inttypes.h>
#include <stdlib.h>

bool tt_runner_compile(tt_runner *runner, ttrain_model *model, const ttrain_data *data,
                       tt_purpose purpose, tt_error *error) {
    runner->data = data;
    runner->pool = model->compute.pool;
    if (!runner->subset.count)
        runner->subset = data->dataset->used;
    int64_t rows = (int64_t)runner->subset.count,
            size = TT_MIN(model->spec->train.batch_size, rows);
    tt_program_request request = {.purpose = purpose,
                                  .rows = size,
                                  .inputs = data->signature.inputs,
                                  .output = &data->output};
    runner->batch_size = (size_t)size;
    runner->batch_count = (size_t)((rows + size - 1) / size);
    runner->whole = tt_program_compile(model->network, &request, &model->compute, error);
    request.rows = rows % size;
    if (!runner->whole || request.rows == 0)
        return runner->whole != NULL;
    runner->rest = tt_program_compile(model->network, &request, &model->compute, error);
    if (runner->rest || request.rows > 1 || error->status != TTRAIN_ERROR_SPEC)
        return runner->rest != NULL;

    tt_model_warn(model,
                  "%" PRId64 " rows in batches of %" PRId64
                  " leave one row, which is too few for this model's batch statistics; it joins "
                  "the batch before it",
                  rows, size);
    runner->batch_count--;
    request.rows += size;
    runner->rest = tt_program_compile(model->network, &request, &model->compute, error);
    return runner->rest != NULL;
}

void tt_runner_free(tt_runner *runner) {
    tt_program_free(runner->whole);
    tt_program_free(runner->rest);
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

tt_program *tt_runner_load(const tt_runner *runner, const size_t *order, size_t batch) {
    const ttrain_data *data = runner->data;
    size_t first = batch * runner->batch_size;
    bool is_rest =
        runner->rest && runner->subset.count - first == (size_t)runner->rest->request.rows;
    tt_program *program = is_rest ? runner->rest : runner->whole;
    tt_batch buffers = {.target = tt_plan_data(program->plan, program->target),
                        .pool = runner->pool};
    for (int i = 0; i < data->signature.input_count; i++)
        if (data->slots[i] >= 0)
            buffers.inputs[data->slots[i]] = tt_plan_data(program->plan, program->inputs[i]);
    size_t count = (size_t)program->request.rows;
    buffers.varies = program->request.purpose == TT_TRAIN;
    buffers.epoch_key = runner->epoch_key;
    buffers.upcoming = TT_MIN(runner->batch_size, runner->subset.count - first - count);
    data->dataset->reader->gather(data->dataset, order + first, count, &buffers);
    return program;
}

bool tt_runner_check_rows(const tt_runner *runner, tt_error *error) {
    const tt_error *fault = &runner->data->dataset->fault;
    if (fault->status != TTRAIN_OK)
        *error = *fault;
    return fault->status == TTRAIN_OK;
}

double tt_peak_bytes(const ttrain_model *model, const tt_program *program) {
    const tt_store *store = &model->network->store;
    double bytes = (double)program->plan->arena_bytes;
    for (size_t i = 0; i < store->count; i++)
        if (program->request.purpose == TT_TRAIN || !tt_state_serves_training(store->states[i]))
            bytes += (double)tt_state_bytes(store->states[i]);
    return bytes;
}
