/* What was fitted to a table, as a checkpoint's data.json. What is read back is not trusted. */
#include "data/table/steps.h"
#include <math.h>
#include <string.h>

static const char *const column_role_names[] = {"unused", "number",    "category",
                                                "target", "recording", "text"};

/* The revision of the rules that files are read by. A model without one is legacy. */
enum { TABLE_REVISION = 2 };

static bool write_fitted_column(const tt_column *column, cJSON *columns, tt_error *error) {
    cJSON *object = cJSON_CreateObject();
    if (!tt_json_push(columns, object, error) ||
        !tt_json_put(object, "name", cJSON_CreateString(column->name), error) ||
        !tt_json_put(object, "role", cJSON_CreateString(column_role_names[column->role]), error))
        return false;
    if ((column->unit && !tt_json_put(object, "unit", cJSON_CreateString(column->unit), error)) ||
        (column->is_second_text && !tt_json_put(object, "second", cJSON_CreateTrue(), error)) ||
        (column->is_clock && !tt_json_put(object, "clock", cJSON_CreateTrue(), error)) ||
        (column->counts_rows && !tt_json_put(object, "counts_rows", cJSON_CreateTrue(), error)))
        return false;
    if (column->role == TT_COLUMN_CATEGORY)
        return tt_json_put(
            object, "categories",
            cJSON_CreateStringArray(column->categories.words, column->categories.count), error);
    return column->role != TT_COLUMN_NUMBER ||
           (tt_json_put(object, "mean", cJSON_CreateNumber(column->mean), error) &&
            tt_json_put(object, "std", cJSON_CreateNumber(column->std), error) &&
            tt_json_put(object, "flagged", cJSON_CreateBool(column->flagged), error) &&
            tt_json_put(object, "text_is_missing", cJSON_CreateBool(column->has_given_role),
                        error));
}

static bool write_fitted_target(const tt_table *table, tt_fitted *fitted, tt_error *error) {
    tt_fitted_target *target = &fitted->target;
    size_t count = table->target_count;
    tt_arena *arena = tt_fitted_add_target(fitted, error);
    if (!arena || !tt_text_list_copy(&target->names, count, NULL, 0, arena, error))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!(target->names.items[i] = tt_arena_print(arena, error, "%s", table->targets[i]->name)))
            return false;
    if (tt_table_has_labels(table))
        return tt_text_list_copy(&target->labels, 0, table->labels.words,
                                 (size_t)table->labels.count, arena, error);
    if (!tt_number_list_create(&target->mean, count, arena, error) ||
        !tt_number_list_create(&target->std, count, arena, error))
        return false;
    for (size_t i = 0; i < count; i++) {
        target->mean.items[i] = table->targets[i]->mean;
        target->std.items[i] = table->targets[i]->std;
    }
    return true;
}

bool tt_table_write_fitted(const tt_table *table, tt_error *error) {
    tt_dataset *dataset = table->dataset;
    if (!(dataset->fitted = tt_fitted_create(dataset->reader, error)))
        return false;
    cJSON *fitted = dataset->fitted->own;
    if (!tt_json_put(fitted, "header", cJSON_CreateBool(table->had_header), error) ||
        !tt_json_put(fitted, "window", cJSON_CreateNumber((double)table->window), error) ||
        !tt_json_put(fitted, "channels_first", cJSON_CreateBool(table->channels_first), error) ||
        !tt_json_put(fitted, "columns", cJSON_CreateArray(), error))
        return false;
    if (!table->is_legacy &&
        (!tt_json_put(fitted, "revision", cJSON_CreateNumber(TABLE_REVISION), error) ||
         !tt_json_put(fitted, "repeats", cJSON_CreateBool(table->must_repeat), error)))
        return false;
    TT_EACH_COLUMN (column, table)
        if (!write_fitted_column(column, tt_json_get(fitted, "columns"), error))
            return false;
    return !table->target_count || write_fitted_target(table, dataset->fitted, error);
}

static bool refuse_fitted_table(const char *key, const char *expected, const cJSON *found,
                                tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s: expected %s, found %s", key, expected,
                   tt_json_describe(found).text);
}

static bool read_fitted_words(const cJSON *object, const char *key, tt_dictionary *words,
                              tt_error *error) {
    const cJSON *list = tt_json_get(object, key);
    if (!cJSON_IsArray(list) || !list->child)
        return refuse_fitted_table(key, "a list of texts", list, error);
    for (const cJSON *item = list->child; item; item = item->next) {
        if (!cJSON_IsString(item) || tt_dictionary_find(words, item->valuestring) >= 0)
            return refuse_fitted_table(key, "texts that differ", item, error);
        if (tt_dictionary_add(words, item->valuestring, error) < 0)
            return false;
    }
    return true;
}

static bool read_fitted_scale(tt_column *column, const cJSON *mean, const cJSON *std,
                              tt_error *error) {
    column->mean = cJSON_GetNumberValue(mean);
    column->std = cJSON_GetNumberValue(std);
    if (!isfinite(column->mean))
        return refuse_fitted_table("mean", "a number", mean, error);
    return (isfinite(column->std) && column->std > 0) ||
           refuse_fitted_table("std", "a number above 0", std, error);
}

static bool read_fitted_column(tt_table *table, const cJSON *object, tt_column *column,
                               tt_error *error) {
    const cJSON *name = tt_json_get(object, "name"), *role = tt_json_get(object, "role");
    if (!cJSON_IsString(name))
        return refuse_fitted_table("name", "text", name, error);
    if (!(column->name = tt_arena_print(&table->dataset->arena, error, "%s", name->valuestring)))
        return false;
    size_t known = 0;
    while (known < TT_COUNT(column_role_names) &&
           !(cJSON_IsString(role) && strcmp(role->valuestring, column_role_names[known]) == 0))
        known++;
    if (known == TT_COUNT(column_role_names) || (known == TT_COLUMN_TEXT && !table->holds_text))
        return refuse_fitted_table("role", "the role of a column", role, error);
    column->role = (tt_column_role)known;
    const char *unit = cJSON_GetStringValue(tt_json_get(object, "unit"));
    if (unit && !(column->unit = tt_arena_print(&table->dataset->arena, error, "%s", unit)))
        return false;
    column->is_second_text = cJSON_IsTrue(tt_json_get(object, "second"));
    column->is_clock = cJSON_IsTrue(tt_json_get(object, "clock"));
    column->counts_rows = cJSON_IsTrue(tt_json_get(object, "counts_rows"));
    column->flagged = cJSON_IsTrue(tt_json_get(object, "flagged"));
    column->has_given_role = cJSON_IsTrue(tt_json_get(object, "text_is_missing"));
    if (column->role == TT_COLUMN_CATEGORY)
        return read_fitted_words(object, "categories", &column->categories, error);
    return column->role != TT_COLUMN_NUMBER ||
           read_fitted_scale(column, tt_json_get(object, "mean"), tt_json_get(object, "std"),
                             error);
}

bool tt_table_read_fitted_target(tt_table *table, const tt_fitted_target *target, tt_error *error) {
    if (table->task == TT_TABLE_UNLABELLED)
        return true;
    if (!table->target_count || tt_table_has_labels(table) != !!target->labels.items)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it was fitted for another kind of loss");
    if (table->task == TT_TABLE_BINARY && target->labels.count != 2)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "labels: expected 2 for a binary loss, found a list of %zu",
                       target->labels.count);
    if (tt_table_has_labels(table))
        return tt_fitted_index_labels(target, &table->labels, TTRAIN_ERROR_CHECKPOINT, error) &&
               (table->labels.count || tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                                               "labels: expected a list of texts, found none"));
    if (TT_MIN(target->mean.count, target->std.count) < table->target_count)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "expected a mean and a std for each column");
    for (size_t i = 0; i < table->target_count; i++) {
        table->targets[i]->mean = target->mean.items[i];
        table->targets[i]->std = target->std.items[i];
    }
    return true;
}

bool tt_table_read_fitted(tt_table *table, const tt_fitted *fitted, tt_error *error) {
    const cJSON *columns = tt_fitted_get(fitted, "columns"),
                *window = tt_fitted_get(fitted, "window");
    int64_t length;
    if (!tt_json_integer(window, &length) || length < 1 || length > INT32_MAX)
        return refuse_fitted_table("window", "a whole number above 0", window, error);
    if (!cJSON_IsArray(columns))
        return refuse_fitted_table("columns", "a list", columns, error);
    const cJSON *revision = tt_fitted_get(fitted, "revision");
    if (revision && cJSON_GetNumberValue(revision) != TABLE_REVISION)
        return refuse_fitted_table("revision", "one that this version reads", revision, error);
    table->is_legacy = table->csv.legacy_semicolons = !revision;
    table->csv.legacy_rows = table->is_legacy && table->dataset->keyless.resumes;
    table->must_repeat = cJSON_IsTrue(tt_fitted_get(fitted, "repeats"));
    table->window = (size_t)length;
    table->had_header = cJSON_IsTrue(tt_fitted_get(fitted, "header"));
    table->channels_first = cJSON_IsTrue(tt_fitted_get(fitted, "channels_first"));
    table->column_count = (size_t)cJSON_GetArraySize(columns);
    if (!(table->columns = tt_table_allocate(table, table->column_count, sizeof(tt_column), error)))
        return false;
    size_t i = 0;
    for (const cJSON *item = columns->child; item; item = item->next, i++)
        if (!read_fitted_column(table, item, &table->columns[i], error))
            return tt_fail_at(error, "columns[%zu]", i);
    if (!tt_table_list_columns(table, error))
        return false;
    if (!table->input_count)
        return refuse_fitted_table("columns", "an input among them", columns, error);
    return tt_table_read_fitted_target(table, &fitted->target, error) ||
           tt_fail_at(error, "target");
}
