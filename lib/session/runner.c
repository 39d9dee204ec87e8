#include "session/runner.h"

#include "base/size.h"
#include "model/quantization.h"
#include "session/packed_rows.h"

#include <stdlib.h>

static void announce_savings(const tt_runner *runner, const tt_session *session, bool is_split) {
    if (is_split)
        tt_inform(session,
                  "to fit in memory, each batch of %zu runs in parts of %zu %s, which rounds "
                  "differently",
                  runner->batch_size, runner->part_size, runner->whole->packed ? "tokens" : "rows");
    else if (runner->whole->recomputes)
        tt_inform(session,
                  "to fit in memory, some activations are computed twice, which changes no result");
}

static bool compile_whole_batch(tt_runner *runner, tt_instance *instance,
                                tt_program_request *request, tt_error *error) {
    bool has_part_size = runner->part_size != 0, packs = tt_request_packs(request);
    request->rows =
        (int64_t)(has_part_size && !packs ? TT_MIN(runner->part_size, runner->batch_size)
                                          : runner->batch_size);
    request->is_part = (size_t)request->rows < runner->batch_size;
    runner->whole = tt_cache_get(&instance->programs, *request, !has_part_size, error);
    if (!runner->whole)
        return false;
    const tt_program_request *granted = &runner->whole->request;
    request->is_part = granted->is_part;
    runner->part_size = packs ? granted->packed.part_positions : (size_t)granted->rows;
    if (request->purpose != TT_TRAIN)
        runner->batch_size = (size_t)granted->rows;
    announce_savings(runner, instance->session,
                     granted->is_part &&
                         (!packs || runner->part_size < request->packed.part_positions));
    return true;
}

bool tt_runner_plan(tt_runner *runner, tt_instance *instance, tt_program_request request,
                    size_t rows, tt_error *error) {
    runner->batch_size = TT_MIN((size_t)instance->spec->train.batch_size, rows);
    if (!compile_whole_batch(runner, instance, &request, error))
        return false;
    runner->batch_count = tt_divide_up(rows, runner->batch_size);
    runner->last_rows = rows - (runner->batch_count - 1) * runner->batch_size;
    if (runner->whole->packed)
        return true;
    if (request.purpose == TT_TRAIN && runner->last_rows == 1 && runner->batch_size > 1 &&
        runner->whole->joins_rows) {
        request.rows = 1;
        runner->rests[1] = tt_cache_get(&instance->programs, request, false, error);
        if (runner->rests[1] || error->status != TTRAIN_ERROR_SPEC)
            return runner->rests[1] != NULL;
        tt_warn(instance->session,
                "%zu rows in batches of %zu leave one row, which is too few for this model's "
                "batch statistics; it joins the batch before it",
                rows, runner->batch_size);
        runner->batch_count--;
        request.rows = (int64_t)(runner->last_rows += runner->batch_size);
        runner->rests[1] = tt_cache_get(&instance->programs, request, false, error);
        return runner->rests[1] != NULL;
    }
    const size_t rests[] = {runner->batch_size % runner->part_size,
                            runner->last_rows % runner->part_size};
    for (size_t i = 0; i < TT_COUNT(rests); i++) {
        request.rows = (int64_t)rests[i];
        if (rests[i] &&
            !(runner->rests[i] = tt_cache_get(&instance->programs, request, false, error)))
            return false;
    }
    return true;
}

bool tt_runner_compile(tt_runner *runner, tt_instance *instance, const ttrain_data *data,
                       tt_purpose purpose, tt_error *error) {
    runner->data = data;
    runner->pool = instance->session->compute.pool;
    if (!runner->subset.count)
        runner->subset = data->dataset->used;
    tt_program_request request = {
        .purpose = purpose, .inputs = data->signature.inputs, .output = &data->output};
    bool packs = data->dataset->reader->length != NULL;
    size_t usual = purpose == TT_TRAIN && tt_store_quantized_bytes(&instance->network->store) > 0
                       ? TT_QUANTIZED_PART_POSITIONS
                       : TT_USUAL_PART_POSITIONS;
    if (packs)
        request.packed.part_positions = runner->part_size ? runner->part_size : usual;
    if ((packs &&
         !tt_measure_packed_rows(data, &runner->subset, (size_t)instance->spec->train.batch_size,
                                 &request.packed, error)) ||
        !tt_runner_plan(runner, instance, request, runner->subset.count, error))
        return false;
    runner->listed = calloc(2 * runner->batch_size, sizeof *runner->listed);
    return runner->listed || tt_fail_memory(error);
}

void tt_runner_free(tt_runner *runner) {
    free(runner->listed);
}

typedef struct {
    tt_program *items[5]; /* NULL for one that is absent */
} runner_programs;

static runner_programs list_runner_programs(const tt_runner *first, const tt_runner *second) {
    return (runner_programs){{first->whole, first->rests[0], first->rests[1],
                              second ? second->whole : NULL, second ? second->rests[1] : NULL}};
}

size_t tt_runners_arena_bytes(const tt_runner *first, const tt_runner *second) {
    runner_programs programs = list_runner_programs(first, second);
    size_t bytes = 0;
    for (size_t i = 0; i < TT_COUNT(programs.items); i++)
        if (programs.items[i])
            bytes = TT_MAX(bytes, programs.items[i]->plan->arena_bytes);
    return bytes;
}

bool tt_runners_bind(tt_instance *instance, tt_runner *first, tt_runner *second, tt_error *error) {
    runner_programs programs = list_runner_programs(first, second);
    size_t bytes = tt_runners_arena_bytes(first, second);
    first->releases_data = instance->session->memory_limit > 0 &&
                           tt_budget_must_release_data(&instance->programs.budget,
                                                       first->whole->request.purpose, bytes);
    if (second)
        second->releases_data = first->releases_data;
    for (size_t i = 0; i < TT_COUNT(programs.items); i++)
        if (programs.items[i] && !tt_cache_bind(&instance->programs, programs.items[i], error))
            return false;
    return true;
}

size_t tt_runner_batch_rows(const tt_runner *runner, size_t batch) {
    return batch + 1 < runner->batch_count ? runner->batch_size : runner->last_rows;
}

tt_program *tt_runner_program(const tt_runner *runner, size_t batch, size_t first) {
    size_t left = tt_runner_batch_rows(runner, batch) - first;
    for (size_t i = 0; !runner->whole->packed && i < TT_COUNT(runner->rests); i++)
        if (runner->rests[i] && (size_t)runner->rests[i]->request.rows == left)
            return runner->rests[i];
    return runner->whole;
}

static void *program_row(const tt_program *program, tt_value *value, size_t row) {
    char *data = tt_plan_data(program->plan, value);
    if (!data)
        return NULL;
    size_t index = value->packing ? value->packing->starts[row] : row;
    return data + tt_value_bytes(value) / (size_t)value->shape.dims[0] * index;
}

const size_t *tt_runner_rows(const tt_runner *runner, size_t batch) {
    size_t first = batch * runner->batch_size;
    tt_subset_copy(&runner->subset, first,
                   TT_MIN(2 * runner->batch_size, runner->subset.count - first), runner->listed);
    return runner->listed;
}

tt_part tt_runner_find_part(const tt_runner *runner, const size_t *order, size_t batch,
                            size_t first) {
    tt_program *program = tt_runner_program(runner, batch, first);
    size_t start = batch * runner->batch_size, known = runner->subset.count - start;
    const size_t *rows = order ? order + start : tt_runner_rows(runner, batch);
    if (!order)
        known = TT_MIN(known, 2 * runner->batch_size);
    if (program->packed)
        program = tt_pack_part(program, runner->rests[0], runner->data->dataset, rows, first,
                               tt_runner_batch_rows(runner, batch));
    return (tt_part){batch, first, program, rows + first, known - first};
}

void tt_runner_gather(const tt_runner *runner, const tt_part *part, unsigned ports) {
    const ttrain_data *data = runner->data;
    const tt_program *program = part->program;
    size_t count = program->rows;
    tt_batch buffers = {.varies = program->request.purpose == TT_TRAIN,
                        .epoch_key = runner->epoch_key,
                        .upcoming =
                            TT_MIN((size_t)runner->whole->request.rows, part->known_rows - count),
                        .pool = runner->pool};
    program->plan->shortcut = (tt_shortcut){0};
    size_t step = runner->releases_data && data->dataset->mapped.count ? 1 : count;
    /* This costs a system call for each file, unless the file's size or times are new. */
    (void)tt_mapped_check(&data->dataset->mapped, TT_WATCH_TIMES, &data->dataset->fault);
    for (size_t row = 0; row < count; row += step) {
        if (ports & TT_GATHER_TARGET)
            buffers.target = program_row(program, program->target, row);
        for (int i = 0; i < data->signature.input_count; i++)
            if (data->slots[i] >= 0 && ports >> i & 1)
                buffers.inputs[data->slots[i]] = program_row(program, program->inputs[i], row);
        data->dataset->reader->gather(data->dataset, part->rows + row, step, &buffers);
        if (runner->releases_data)
            tt_mapped_release(&data->dataset->mapped);
    }
}

tt_program *tt_runner_load_part(const tt_runner *runner, const size_t *order, size_t batch,
                                size_t first) {
    tt_part part = tt_runner_find_part(runner, order, batch, first);
    tt_runner_gather(runner, &part, TT_GATHER_ALL);
    return part.program;
}

bool tt_runner_skip_part(const tt_runner *runner, tt_part *part) {
    part->first += part->program ? part->program->rows : 0;
    if (part->first == tt_runner_batch_rows(runner, part->batch)) {
        part->first = 0;
        part->batch++;
    }
    return part->batch < runner->batch_count;
}

bool tt_runner_next_part(const tt_runner *runner, tt_part *part) {
    if (!tt_runner_skip_part(runner, part))
        return false;
    *part = tt_runner_find_part(runner, NULL, part->batch, part->first);
    tt_runner_gather(runner, part, TT_GATHER_ALL);
    return true;
}

bool tt_runner_check_rows(const tt_runner *runner, tt_error *error) {
    const tt_error *fault = &runner->data->dataset->fault;
    if (fault->status != TTRAIN_OK)
        *error = *fault;
    return fault->status == TTRAIN_OK;
}
