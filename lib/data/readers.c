#include "data/readers.h"

#include "io/encoding.h"

#include <string.h>

#define READER_ADDRESS(name) &tt_reader_##name,
static const tt_reader *const data_readers[] = {TT_EACH_DATA_KIND(READER_ADDRESS)};

tt_fitted *tt_fitted_from_json(cJSON *json, tt_error *error) {
    tt_fitted *fitted = tt_fitted_parse(json, error);
    const char *type = fitted ? cJSON_GetStringValue(tt_json_get(fitted->own, "type")) : NULL;
    for (size_t i = 0; type && i < TT_COUNT(data_readers); i++)
        if (strcmp(type, data_readers[i]->name) == 0)
            fitted->reader = data_readers[i];
    return fitted;
}

const tt_reader *tt_reader_of_settings(const tt_data_settings *settings) {
    return settings->type == TT_UNSET ? NULL : data_readers[settings->type];
}

static const tt_reader *find_strongest_claim(const tt_dataset *dataset,
                                             const tt_reader *fitted_by) {
    const tt_reader *best = fitted_by ? fitted_by : tt_reader_of_settings(&dataset->settings);
    tt_data_claim strongest = best ? TT_CLAIM_BY_NAME : TT_CLAIM_NONE;
    for (size_t i = 0; i < TT_COUNT(data_readers); i++) {
        tt_data_claim claim = data_readers[i]->claim(dataset);
        if (claim >= strongest) {
            strongest = claim;
            best = data_readers[i];
        }
    }
    return best;
}

static bool lists_setting(const char *const *keys, const char *key) {
    while (keys && *keys && strcmp(*keys, key) != 0)
        keys++;
    return keys && *keys;
}

/* A first run would train on other columns than were asked for. Later, a setting may be left from a
 * file of another kind, and arrays may be validated on a table. */
static bool check_foreign_settings(const tt_dataset *dataset, const tt_data_context *context,
                                   const tt_reader *owner, tt_error *error) {
    const tt_reader *reader = dataset->reader;
    bool is_first_run = context->trains && !context->fitted && !context->trained &&
                        !context->keyless.rows && !context->trained_rows.size &&
                        !(reader->holds_model_inputs && context->validated_elsewhere);
    for (const char *const *key = owner->settings; key && *key; key++) {
        if (!tt_data_setting_is_given(&dataset->settings, *key) ||
            lists_setting(reader->borrowed_settings, *key))
            continue;
        tt_error path = {0}, idle;
        tt_error_append(&path, "data.%s", *key);
        tt_error_set(&idle, TTRAIN_ERROR_USAGE,
                     "%s is read as \"%s\" data, so %s has no effect; it is for \"%s\" data",
                     dataset->path, reader->name, tt_setting_name(path.message), owner->name);
        if (is_first_run && !owner->settings_only_augment)
            return tt_fail(error, idle.status, "%s, so leave it out", idle.message);
        tt_dataset_say(dataset, true, "%s", idle.message);
    }
    return true;
}

static bool choose_reader(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    const tt_reader *fitted_by = context->fitted ? context->fitted->reader : NULL;
    const tt_reader *reader = dataset->reader = find_strongest_claim(dataset, fitted_by);
    if (!dataset->is_folder && !dataset->tensors.count && dataset->file.bytes.size == 0)
        return tt_fail(error, TTRAIN_ERROR_DATA, "%s: this is an empty file", dataset->path);
    if (context->fitted && !fitted_by)
        return tt_fail(
            error, TTRAIN_ERROR_CHECKPOINT,
            "%s: data.json: type: expected a kind of data that this version reads, found %s",
            context->fitted_file, tt_json_describe(tt_json_get(context->fitted->own, "type")).text);
    if (dataset->more_paths.count && !reader->takes_several_paths)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: only images can be given several at a time, and this is not one",
                       dataset->path);
    if (fitted_by && reader != fitted_by &&
        (!reader->holds_model_inputs || fitted_by->encodes_inputs))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: this would be read as \"%s\", but %s was trained on \"%s\" data",
                       dataset->path, reader->name, context->fitted_file, fitted_by->name);
    for (size_t i = 0; i < TT_COUNT(data_readers); i++)
        if (data_readers[i] != reader &&
            !check_foreign_settings(dataset, context, data_readers[i], error))
            return false;
    const tt_reader *delegate = reader->delegate ? reader->delegate(dataset, context) : NULL;
    dataset->reader = delegate ? delegate : reader;
    return true;
}

static bool decode_to_utf8(tt_dataset *dataset, tt_error *error) {
    if (!dataset->file.bytes.size || dataset->reader->reads_binary_files ||
        tt_file_identify(dataset->file.bytes) != TT_FILE_OTHER)
        return true;
    if (!tt_decode(&dataset->stored, dataset->settings.encoding, &dataset->decoded, error))
        return tt_fail_at(error, "%s", dataset->path);
    if (dataset->decoded.bytes.data)
        dataset->file = dataset->decoded;
    return true;
}

bool tt_dataset_load(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    tt_dataset_unload(dataset);
    dataset->needs = tt_spec_needs_retain(context->needs);
    dataset->settings = context->needs->data;
    dataset->seed = (uint64_t)context->needs->train.seed;
    dataset->share = context->share;
    dataset->memory_limit = context->memory_limit;
    dataset->has_base = context->base != NULL;
    dataset->trains = context->trains;
    dataset->keyless = context->keyless;
    dataset->say = context->say;
    dataset->context = context->context;
    if (!tt_row_set_read(&dataset->trained, context->trained_rows, error))
        return tt_fail_at(error, "%s: the list of trained rows", context->fitted_file);
    if (!tt_watch_check(&dataset->stored, TT_WATCH_START, error) ||
        !choose_reader(dataset, context, error) || !decode_to_utf8(dataset, error))
        return false;
    dataset->state = tt_arena_allocate(&dataset->arena, 1, dataset->reader->state_size, error);
    if (!dataset->state)
        return false;
    bool loaded = dataset->reader->load(dataset, context, error);
    /* A file that changes while it is read looks malformed, so that fault comes first. */
    return tt_watch_check(&dataset->stored, TT_WATCH_START, error) && loaded;
}
