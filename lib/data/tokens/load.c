/* Reads a file of token data by its layout, holds rows out, and says what was fitted. */
#include "data/split.h"
#include "data/table/steps.h"
#include "data/tokens/sources.h"

#include <stdlib.h>
#include <string.h>

static bool has_token_input(const tt_spec_needs *needs, const char *name) {
    for (int i = 0; i < needs->input_count; i++)
        if (strcmp(needs->inputs[i].name, name) == 0)
            return true;
    return false;
}

static tt_token_model find_token_model(const tt_spec_needs *needs) {
    if (has_token_input(needs, "pair_input_ids"))
        return TT_MODEL_TWINS;
    return has_token_input(needs, "attention_mask") ? TT_MODEL_ENCODER : TT_MODEL_LANGUAGE;
}

/* ---- The layout ---- */

static bool refuse_lone_texts(const tt_dataset *dataset, tt_error *error) {
    const char *text = tt_setting_name("data.text");
    return tt_fail(error, TTRAIN_ERROR_USAGE,
                   "%s: this model learns from a text and its label, or from two texts that belong "
                   "together; give a table or JSON records, with %s COLUMN %s COLUMN, or %s A,B",
                   dataset->path, text, tt_setting_name("data.target"), text);
}

static bool offer_other_layout(const tt_token_load *load, tt_error *error) {
    if (load->is_guessed && load->encoder.row_count <= 1 &&
        (error->status == TTRAIN_ERROR_DATA || error->status == TTRAIN_ERROR_USAGE))
        tt_error_append(error, "; if this is plain text, give %s data.layout=%s",
                        tt_setting_name("the override"),
                        load->data->model == TT_MODEL_LANGUAGE ? "text" : "lines");
    return false;
}

static bool read_token_layout(tt_token_load *load, int64_t layout, tt_error *error) {
    const tt_dataset *dataset = load->dataset;
    tt_token_model model = load->data->model;
    if (layout == TT_LAYOUT_JSON)
        return tt_tokens_read_records(load, error) || offer_other_layout(load, error);
    if (layout == TT_LAYOUT_TABLE)
        return tt_tokens_read_table(load, error) || offer_other_layout(load, error);
    if (model != TT_MODEL_LANGUAGE && tt_dataset_wants_target(dataset))
        return refuse_lone_texts(dataset, error);
    load->is_running_text = layout == TT_LAYOUT_TEXT && model == TT_MODEL_LANGUAGE;
    if (dataset->settings.layout == TT_UNSET && load->encoder.predicts)
        tt_dataset_note(dataset, "read as plain text, %s",
                        load->is_running_text ? "in passages" : "with a row on each line");
    return load->is_running_text ? tt_tokens_read_passages(load, error)
                                 : tt_tokens_read_lines(load, error);
}

/* ---- What is fitted ---- */

static bool is_fitted_setting(const tt_fitted *fitted, const char *key, const cJSON *setting) {
    const cJSON *stored = tt_json_get(tt_fitted_get(fitted, "settings"), key);
    return stored ? cJSON_Compare(stored, setting, true) : !setting;
}

static bool write_fitted_settings(const tt_data_settings *settings, cJSON *own, tt_error *error) {
    cJSON *stored = cJSON_CreateObject();
    return tt_json_put(own, "settings", stored, error) &&
           (!settings->text ||
            tt_json_put(stored, "text", cJSON_Duplicate(settings->text, true), error)) &&
           (!settings->target ||
            tt_json_put(stored, "target", cJSON_Duplicate(settings->target, true), error));
}

static bool write_fitted_tokens(const tt_token_load *load, tt_error *error) {
    tt_dataset *dataset = load->dataset;
    const tt_token_data *data = load->data;
    const tt_fitted *earlier = load->context->fitted;
    if (data->model != TT_MODEL_LANGUAGE && !tt_dataset_wants_target(dataset))
        return !earlier || (dataset->fitted = tt_fitted_copy(earlier, error));
    if (data->table.text_count ? !tt_table_write_fitted(&data->table, error)
                               : !(dataset->fitted = tt_fitted_create(dataset->reader, error)))
        return false;
    tt_fitted *fitted = dataset->fitted;
    if (!write_fitted_settings(&dataset->settings, fitted->own, error))
        return false;
    if (data->model != TT_MODEL_LANGUAGE)
        return !data->store.has_types ||
               tt_json_put(fitted->own, "pairs", cJSON_CreateTrue(), error);
    if (!tt_fitted_add_target(fitted, error))
        return false;
    fitted->target.tokens = true;
    return !dataset->trains || tt_text_split_write(&data->split, fitted->own, error);
}

/* ---- Holding rows out ---- */

static bool divide_token_rows(tt_dataset *dataset, const tt_token_store *store, tt_error *error) {
    if (!tt_split_check_memory(dataset, dataset->rows, error))
        return false;
    tt_row_key *keys = calloc(dataset->rows, sizeof *keys);
    bool *held = calloc(dataset->rows, sizeof *held);
    bool divided = (keys && held) || tt_fail_memory(error);
    for (size_t row = 0; divided && row < dataset->rows; row++)
        keys[row] = store->rows[row].key;
    divided = divided && tt_split_choose(dataset, keys, dataset->rows, held, error) &&
              tt_split_divide(dataset, keys, held, error);
    free(keys);
    free(held);
    return divided;
}

static void describe_token_rows(const tt_token_load *load) {
    const tt_row_encoder *encoder = &load->encoder;
    tt_error note;
    tt_error_set(&note, TTRAIN_OK, "%zu %s%s of %zu tokens in all", encoder->row_count,
                 load->is_running_text ? "passage" : "row", tt_plural(encoder->row_count),
                 encoder->token_count);
    if (load->data->model == TT_MODEL_LANGUAGE)
        tt_error_append(&note, ", of which %zu are scored", encoder->scored_count);
    tt_dataset_note(load->dataset, "%s; the longest has %zu", note.message, encoder->longest);
}

static bool finish_token_rows(tt_token_load *load, tt_error *error) {
    tt_dataset *dataset = load->dataset;
    tt_token_data *data = load->data;
    const tt_row_encoder *encoder = &load->encoder;
    if (!encoder->row_count && !encoder->unscored.count)
        return tt_fail_data(dataset, error, "it has no rows");
    tt_row_encoder_report(encoder);
    if (load->context->preview)
        return true;
    if (!encoder->row_count || (dataset->held_out.count && !dataset->used.count))
        return tt_fail_data(dataset, error, "no row has a token to score%s",
                            encoder->cut.count ? " once it is cut" : "");
    if (data->model == TT_MODEL_TWINS && tt_dataset_wants_target(dataset) && !data->reads_targets &&
        data->text_count < 2)
        return refuse_lone_texts(dataset, error);
    if (data->text_count < 2 && load->inherits_text &&
        cJSON_IsTrue(tt_fitted_get(load->context->fitted, "pairs")))
        return tt_fail_data(dataset, error,
                            "it has one text a row, but %s was trained on pairs; give a table or "
                            "JSON records with both",
                            load->context->fitted_file);
    if (!tt_token_store_finish(&data->store, error))
        return tt_fail_at(error, "%s", dataset->path);
    dataset->rows = data->store.row_count;
    if (dataset->purpose == TTRAIN_FOR_TRAINING)
        describe_token_rows(load);
    bool divides = !data->is_divided && (dataset->trains || dataset->share > 0);
    return (!divides || divide_token_rows(dataset, &data->store, error)) &&
           write_fitted_tokens(load, error);
}

bool tt_tokens_load(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    tt_token_data *data = dataset->state;
    const tt_data_settings *settings = &dataset->settings;
    if (!context->base)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s has no tokenizer to read %s with; give a published model's folder, or a "
                       "run that was trained from one",
                       context->spec_file, dataset->path);
    if (dataset->labels && tt_dataset_wants_target(dataset))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s is read as text, which holds its own target; leave out %s",
                       dataset->path, tt_setting_name("labels"));
    if (!tt_text_split_read(&data->split, context->fitted, &dataset->arena, error))
        return tt_fail_at(error, "%s", context->fitted_file);
    data->model = find_token_model(dataset->needs);
    data->text_count = 1;
    data->reads_targets = data->model != TT_MODEL_LANGUAGE && dataset->needs->has_target &&
                          tt_dataset_wants_target(dataset);
    tt_token_load load = {
        dataset, context, data,
        .inherits_text = is_fitted_setting(context->fitted, "text", settings->text),
        .inherits_target = is_fitted_setting(context->fitted, "target", settings->target)};
    int64_t layout;
    bool loaded = tt_row_encoder_open(&load.encoder, dataset, context, &data->store, error) &&
                  tt_tokens_choose_layout(&load, &layout, error) &&
                  read_token_layout(&load, layout, error) && finish_token_rows(&load, error);
    tt_row_encoder_close(&load.encoder);
    return loaded;
}
