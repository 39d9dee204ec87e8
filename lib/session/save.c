#include "session/save.h"

tt_checkpoint_parts tt_instance_checkpoint_parts(tt_instance *instance) {
    const tt_hub_folder *base = instance->session->base;
    return (tt_checkpoint_parts){.document = instance->document,
                                 .fitted = instance->fitted,
                                 .weights = &instance->network->store,
                                 .record = &instance->record,
                                 .trained_rows = tt_row_set_bytes(&instance->trained_rows.keys),
                                 .base = base,
                                 .stands_alone = base && tt_hub_folder_is_carried(base)};
}

static bool write_loop_position(const tt_loop_position *position, cJSON *manifest,
                                tt_error *error) {
    if (!position || (!position->steps && !position->forwards && !position->has_rate))
        return true;
    cJSON *loop = cJSON_CreateObject();
    return tt_json_put(manifest, "loop", loop, error) &&
           tt_json_put(loop, "steps", cJSON_CreateNumber((double)position->steps), error) &&
           tt_json_put(loop, "forwards", cJSON_CreateNumber((double)position->forwards), error) &&
           (!position->has_rate ||
            tt_json_put(loop, "lr", cJSON_CreateNumber(position->rate), error));
}

bool tt_save_checkpoint(const char *path, const tt_checkpoint_parts *parts, tt_error *error) {
    cJSON *manifest = parts->record ? tt_record_write(parts->record, error) : cJSON_CreateObject();
    if (!manifest)
        return !parts->record && tt_fail_memory(error);
    cJSON *history = parts->history ? tt_history_write(parts->history, error) : NULL;
    cJSON *fitted = parts->fitted ? tt_fitted_to_json(parts->fitted, error) : NULL;
    tt_checkpoint_contents contents = {
        manifest,       parts->document,     history,          fitted,
        parts->weights, parts->best_weights, parts->optimizer, parts->trained_rows,
        parts->base,    parts->stands_alone};
    bool saved = (history || !parts->history) && (fitted || !parts->fitted) &&
                 write_loop_position(parts->loop, manifest, error) &&
                 tt_checkpoint_write(path, &contents, error);
    cJSON_Delete(manifest);
    cJSON_Delete(history);
    cJSON_Delete(fitted);
    return saved;
}
