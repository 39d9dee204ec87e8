/* Rows from JSON records, and from the columns of a table or the keys that stand for them. */
#include "data/table/steps.h"
#include "data/table/texts.h"
#include "data/tokens/sources.h"
#include "format/ascii.h"
#include "format/csv/keys.h"
#include "text/jinja.h"

/* ---- Finding the columns ---- */

static bool open_text_table(tt_token_load *load, bool is_json, tt_error *error) {
    tt_token_data *data = load->data;
    tt_table *table = &data->table;
    if (!(is_json ? tt_table_open_records : tt_table_open)(table, load->dataset, error))
        return false;
    const tt_data_settings *settings = &load->dataset->settings;
    table->holds_text = true;
    table->reads_targets = data->reads_targets;
    table->given_text = settings->text;
    table->csv.keeps_empty_rows = data->model == TT_MODEL_LANGUAGE
                                      ? load->encoder.predicts
                                      : !tt_dataset_wants_target(load->dataset);
    table->takes_one_text = data->model == TT_MODEL_TWINS && !load->context->preview &&
                            !tt_dataset_wants_target(load->dataset);
    if (data->model == TT_MODEL_LANGUAGE) {
        table->task = TT_TABLE_UNLABELLED;
        table->given_answer = settings->target;
        table->csv.keeps_quoted_spaces = true; /* such as the indentation of code */
    }
    return true;
}

static bool keeps_fitted_columns(const tt_token_load *load) {
    return load->inherits_text && load->inherits_target &&
           tt_fitted_get(load->context->fitted, "columns");
}

bool tt_tokens_file_is_like_training(tt_token_load *load, bool *is_alike, tt_error *error) {
    tt_table *table = &load->data->table;
    tt_error fault = {0}; /* which only shows that it is no such table */
    void (*say)(const char *, bool, void *) = load->dataset->say;
    load->dataset->say = NULL;
    *is_alike = tt_fitted_get(load->context->fitted, "columns") &&
                open_text_table(load, false, &fault) &&
                tt_table_read_fitted_texts(table, load->context, &fault) &&
                tt_table_is_like_training(table, &fault);
    load->dataset->say = say;
    tt_table_close(table);
    *table = (tt_table){0};
    return fault.status != TTRAIN_ERROR_MEMORY || (*error = fault, false);
}

/* Records need not have the column that the model was trained on, if they have a "text". */
static bool assign_text_columns(tt_token_load *load, tt_error *error) {
    tt_table *table = &load->data->table;
    bool is_language = load->data->model == TT_MODEL_LANGUAGE;
    bool with_target = !is_language && (table->reads_targets || !load->inherits_target);
    if (load->context->preview && !is_language) /* so that a target of any kind is shown */
        table->task = TT_TABLE_VALUES;
    if (tt_table_assign_texts(table, with_target, error))
        return true;
    if (!load->inherits_text || !table->csv.keys || table->text_count ||
        tt_csv_column(&table->csv, "text") < 0 || error->status == TTRAIN_ERROR_MEMORY)
        return false;
    table->given_text = NULL;
    return tt_table_assign_texts(table, with_target, error);
}

/* ---- Their rows ---- */

/* A label may be absent, as a table's may be empty. */
static bool check_record_value(const tt_csv *csv, const tt_column *column, tt_error *error) {
    const cJSON *value = column->at < 0 ? NULL : csv->keys->values[column->at];
    if (value ? !cJSON_IsArray(value) && !cJSON_IsObject(value) : column->role != TT_COLUMN_TEXT)
        return true;
    return tt_fail(error, TTRAIN_ERROR_DATA, "%s: expected %s, found %s", column->name,
                   column->role == TT_COLUMN_TEXT ? "text" : "a label or a number",
                   tt_json_describe(value).text);
}

static bool check_record_values(const tt_table *table, tt_error *error) {
    TT_EACH_INPUT (column, table)
        if (!check_record_value(&table->csv, column, error))
            return false;
    for (size_t i = 0; i < tt_table_targets_read(table); i++)
        if (!check_record_value(&table->csv, table->targets[i], error))
            return false;
    return true;
}

/* The key of a language model's records that a column stands for, or NULL. */
static const char *find_record_key(const char *name) {
    static const char *const keys[] = {"prompt",  "completion", "instruction",   "input",
                                       "output",  "system",     "history",       "tools",
                                       "text",    "messages",   "conversations", "conversation",
                                       "context", "response"};
    for (size_t i = 0; i < TT_COUNT(keys); i++)
        if (tt_equal_in_any_case(name, keys[i]))
            return keys[i];
    return NULL;
}

static bool encode_cells_as_record(tt_row_encoder *encoder, const char *const *names,
                                   const char *const *cells, size_t count, size_t line,
                                   tt_error *error) {
    cJSON *record = cJSON_CreateObject();
    bool ok = record || tt_fail_memory(error);
    for (size_t i = 0; ok && i < count; i++) {
        const char *key = find_record_key(names[i]);
        if (!key) {
            ok = !*cells[i] || tt_note_unread_field(encoder, names[i], error);
            continue;
        }
        if (!*cells[i] && tt_is_listed(key, "prompt|instruction"))
            tt_tally_row(encoder, &encoder->blank, line);
        ok = tt_json_put(record, key, cJSON_CreateString(cells[i]), error);
    }
    ok = ok && tt_encode_record(encoder, record, line, error);
    cJSON_Delete(record);
    return ok;
}

static bool encode_language_cells(tt_row_encoder *encoder, const char *const texts[2], size_t line,
                                  tt_error *error) {
    static const char *const names[] = {"prompt", "completion"};
    return texts[1] ? encode_cells_as_record(encoder, names, texts, TT_COUNT(names), line, error)
                    : tt_encode_document(encoder, texts[0], line, error);
}

static bool encode_table_row(tt_token_load *load, tt_error *error) {
    const tt_table *table = &load->data->table;
    const tt_csv *csv = &table->csv;
    if (!table->text_count)
        return encode_cells_as_record(&load->encoder, csv->names, csv->cells, csv->columns,
                                      csv->line, error);
    if (csv->keys && !check_record_values(table, error))
        return false;
    const char *texts[] = {csv->cells[table->texts[0]->at],
                           table->text_count > 1 ? csv->cells[table->texts[1]->at] : NULL};
    if (load->data->model == TT_MODEL_LANGUAGE)
        return encode_language_cells(&load->encoder, texts, csv->line, error);
    bool has_target = table->target_count && table->targets[0]->at >= 0;
    tt_sentences sentences = {csv->line, texts[0], texts[1],
                              has_target ? csv->cells[table->targets[0]->at] : NULL,
                              .joins = load->data->model != TT_MODEL_TWINS || table->target_count};
    return tt_encode_sentences(&load->encoder, &sentences, error);
}

/* Where targets are read, the rows that lack one are passed over. */
static bool encode_table_rows(tt_token_load *load, tt_error *error) {
    tt_table *table = &load->data->table;
    tt_csv *csv = &table->csv;
    size_t example = 0;
    tt_csv_rewind(csv);
    for (size_t row = 0; tt_csv_next(csv, error); row++) {
        if (table->reads_targets &&
            (example == table->examples || table->block.starts[example] != row))
            continue;
        example++;
        load->encoder.record = tt_table_record_number(table, row);
        if (encode_table_row(load, error))
            continue;
        if (csv->keys)
            (void)tt_records_fail_here(&csv->keys->records, error);
        else
            tt_error_locate(error, "line %zu", csv->line);
        return tt_fail_at(error, "%s", csv->path);
    }
    if (csv->failed)
        return false;
    if (table->reads_targets)
        return example == table->examples || tt_table_refuse_change(table, error);
    tt_table_note_skipped_lines(table);
    return true;
}

static bool note_unread_columns(tt_token_load *load, tt_error *error) {
    const tt_table *table = &load->data->table;
    for (size_t at = 0; at < table->csv.columns; at++) {
        bool is_read = false;
        for (size_t i = 0; i < table->text_count; i++)
            is_read |= (size_t)table->texts[i]->at == at;
        if (!is_read && !tt_note_unread_field(&load->encoder, table->csv.names[at], error))
            return false;
    }
    return true;
}

static bool read_text_columns(tt_token_load *load, bool keeps_columns, tt_error *error) {
    tt_token_data *data = load->data;
    data->text_count = TT_MAX(data->table.text_count, 1);
    data->is_divided = data->reads_targets;
    if (data->model == TT_MODEL_LANGUAGE && !note_unread_columns(load, error))
        return false;
    return (!data->reads_targets ||
            tt_table_load_text_targets(&data->table, load->context, keeps_columns, error)) &&
           encode_table_rows(load, error);
}

/* A table may have the keys of a language model's records for its columns. A lone column of chats
 * is then refused, where it would otherwise be learnt as text. */
static bool has_record_columns(tt_token_load *load) {
    tt_table *table = &load->data->table;
    return load->data->model == TT_MODEL_LANGUAGE && !table->given_text && !table->given_answer &&
           (table->csv.columns > 1
                ? tt_csv_column(&table->csv, "prompt") >= 0 ||
                      tt_csv_column(&table->csv, "instruction") >= 0
                : tt_is_listed(table->csv.names[0], "messages|conversations|conversation"));
}

bool tt_tokens_read_table(tt_token_load *load, tt_error *error) {
    tt_table *table = &load->data->table;
    if (!open_text_table(load, false, error))
        return false;
    if (has_record_columns(load))
        return encode_table_rows(load, error);
    if (!keeps_fitted_columns(load))
        return assign_text_columns(load, error) && read_text_columns(load, false, error);
    return tt_table_read_fitted_texts(table, load->context, error) &&
           tt_table_match_texts(table, error) && read_text_columns(load, true, error);
}

/* ---- Records ---- */

static bool encode_whole_records(tt_token_load *load, tt_error *error) {
    const tt_dataset *dataset = load->dataset;
    tt_records records = {&dataset->file, .memory_limit = dataset->memory_limit};
    bool encoded = true;
    while (encoded && tt_records_next(&records, error)) {
        load->encoder.record = records.array_line ? records.number : 0;
        encoded = (tt_jinja_keep_spelling(records.record, (const char *)records.text.data,
                                          records.text.size, error) &&
                   tt_encode_record(&load->encoder, records.record, records.line, error)) ||
                  tt_records_fail_here(&records, error);
    }
    encoded &= !records.failed;
    tt_records_close(&records);
    return encoded || tt_fail_at(error, "%s", dataset->path);
}

bool tt_tokens_read_records(tt_token_load *load, tt_error *error) {
    tt_table *table = &load->data->table;
    const tt_data_settings *settings = &load->dataset->settings;
    bool is_language = load->data->model == TT_MODEL_LANGUAGE;
    if (is_language && !settings->text && !settings->target)
        return encode_whole_records(load, error);
    if (!open_text_table(load, true, error))
        return false;
    if (assign_text_columns(load, error))
        return read_text_columns(load, false, error);
    /* A language model that was trained on columns still reads records of its own. */
    bool lacks_columns = is_language && load->inherits_text && load->inherits_target &&
                         error->status != TTRAIN_ERROR_MEMORY;
    tt_table_close(table);
    *table = (tt_table){0};
    return lacks_columns && encode_whole_records(load, error);
}
