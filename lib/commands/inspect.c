/* Lists a model's layers, with their shapes, parameters and cost. */
#include "session/model.h"
#include "session/runner.h"

static bool list_layers(ttrain_model *model, ttrain_inspection *inspection, tt_error *error) {
    const tt_spec *spec = model->instance->spec;
    ttrain_layer_row *rows =
        tt_arena_allocate(&model->arena, spec->entry_count, sizeof *rows, error);
    if (!rows)
        return false;
    for (size_t i = 0; i < spec->entry_count; i++) {
        const tt_spec_entry *entry = &spec->entries[i];
        const tt_layer_summary *summary = &model->instance->network->summaries[i];
        rows[i] = (ttrain_layer_row){
            .name = entry->name,
            .type = entry->layer ? entry->layer->type : "input",
            .shape = summary->shape.dims,
            .rank = summary->shape.rank,
            .parameters = summary->parameters,
            .flops = summary->flops,
        };
    }
    inspection->layers = rows;
    inspection->layer_count = spec->entry_count;
    return true;
}

/* A published model's text runs packed. Every row is taken to be as long as the longest input. */
static tt_packed_request describe_packed_text(const ttrain_model *model) {
    const tt_spec *spec = model->instance->spec;
    size_t longest = 0;
    for (int i = 0; i < spec->input_count; i++) {
        if (!model->session.base || spec->inputs[i].shape.rank != 1 || !spec->open_axes[i])
            return (tt_packed_request){0};
        longest = TT_MAX(longest, (size_t)spec->inputs[i].shape.dims[0]);
    }
    uint64_t largest = (uint64_t)longest * (uint64_t)spec->train.batch_size;
    return (tt_packed_request){.longest = {longest},
                               .largest = {(size_t)TT_MIN(largest, SIZE_MAX)},
                               .part_positions = TT_USUAL_PART_POSITIONS};
}

ttrain_status ttrain_inspect(ttrain_model *model, ttrain_inspection *inspection,
                             ttrain_error *error) {
    if (!tt_model_resolve(model, error))
        return error->status;
    const tt_spec *spec = model->instance->spec;
    const tt_hub_folder *base = model->session.base;
    *inspection = (ttrain_inspection){
        .parameters = tt_network_parameter_count(model->instance->network),
        .trainable_parameters = tt_network_trainable_count(model->instance->network),
        .batch_size = spec->train.batch_size,
        .base = base ? tt_hub_folder_place(base) : NULL,
        .stands_alone = base && tt_hub_folder_is_carried(base),
    };
    inspection->trains =
        spec->loss && spec->optimizer.optimizer && inspection->trainable_parameters;
    tt_runner runner = {0};
    size_t rows = (size_t)spec->train.batch_size;
    bool planned =
        tt_runner_plan(&runner, model->instance,
                       (tt_program_request){.purpose = inspection->trains ? TT_TRAIN : TT_PREDICT,
                                            .packed = describe_packed_text(model)},
                       rows, error);
    if (planned) {
        inspection->flops_per_step = tt_flops_for_rows(runner.whole, rows);
        inspection->peak_bytes = tt_peak_bytes(model->instance->network, runner.whole);
    }
    tt_runner_free(&runner);
    tt_cache_trim(&model->instance->programs);
    if (!planned)
        return error->status;
    const tt_record *record = &model->instance->record;
    if (record->data.rows) {
        ttrain_report position = tt_record_position(record);
        inspection->progress =
            tt_report_fill(&model->report, &position, &record->last, &record->best);
        tt_record_report_kept(record, &model->report);
    }
    return tt_status_of(list_layers(model, inspection, error), error);
}
