#include "data/table/texts.h"

#include "data/table/profile.h"
#include "data/table/rows.h"
#include "data/table/steps.h"
#include "format/ascii.h"
#include "format/csv/keys.h"

#include <string.h>

static bool ask_for_text_column(const tt_table *table, tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_USAGE, "%s: say where the text is, with %s %s",
                 table->csv.path, tt_setting_name("data.text"), table->csv.keys ? "KEY" : "COLUMN");
    if (!table->given_answer && table->dataset->needs->input_count == 1)
        tt_error_append(error, ", and any answer to it with %s", tt_setting_name("data.target"));
    tt_csv_append_columns(&table->csv, error);
    return false;
}

static bool take_lone_text_column(tt_table *table, tt_error *error) {
    if (table->input_count == 1 && table->inputs[0]->role == TT_COLUMN_UNDECIDED) {
        table->inputs[0]->role = TT_COLUMN_TEXT;
        return true;
    }
    return ask_for_text_column(table, error);
}

/* ---- The first row ---- */

bool tt_could_name_column(const char *cell) {
    enum { LONGEST_NAME = 32, MOST_NAME_SPACES = 2 };
    size_t length = strlen(cell), spaces = 0;
    for (size_t i = 0; i < length; i++)
        spaces += cell[i] == ' ';
    return length <= LONGEST_NAME && spaces <= MOST_NAME_SPACES &&
           !(length && strchr(".!?", cell[length - 1]));
}

bool tt_is_usual_heading(const char *cell) {
    static const char words[] =
        "id|text|body|content|message|sentence|title|review|comment|question|query|prompt|input|"
        "instruction|anchor|answer|response|completion|output|source|target|label|labels|class|"
        "category";
    return tt_match_name(cell, words).all;
}

static bool is_figure_cell(const char *cell) {
    return tt_cell_is_number(cell) || tt_cell_is_date(cell);
}

/* What the rows show about the one above them, while that is taken for a header. */
typedef struct {
    size_t rows;
    size_t figures;   /* cells that are no text, and a number or a date */
    size_t sentences; /* texts that could not be a column's name */
    bool label_recurs;
} first_row_evidence;

static void weigh_row_against_first(const tt_table *table, first_row_evidence *evidence) {
    const tt_csv *csv = &table->csv;
    evidence->rows++;
    for (size_t i = 0; i < csv->columns; i++) {
        tt_column_role role = table->columns[i].role;
        if (role == TT_COLUMN_TEXT)
            evidence->sentences += !tt_could_name_column(csv->cells[i]);
        else if (is_figure_cell(csv->cells[i]))
            evidence->figures +=
                !is_figure_cell(csv->names[i]) && !tt_cell_is_missing(csv->names[i]);
        evidence->label_recurs |=
            role == TT_COLUMN_TARGET && tt_equal_in_any_case(csv->cells[i], csv->names[i]);
    }
}

static bool starts_with_sentence(const tt_table *table) {
    TT_EACH_INPUT (column, table)
        if (!tt_could_name_column(table->csv.names[column->at]))
            return true;
    return false;
}

/* Any word above other words passes for a heading, so where columns go by number the guess needs
 * proof. Without it a row of data would be lost. */
static bool confirm_text_header(tt_table *table, tt_error *error) {
    tt_csv *csv = &table->csv;
    first_row_evidence below = {0};
    while (tt_csv_next(csv, error))
        weigh_row_against_first(table, &below);
    if (csv->failed)
        return false;
    bool is_over_figures = 2 * below.figures > below.rows;
    bool is_data = below.label_recurs || (!is_over_figures && starts_with_sentence(table));
    bool is_header = is_over_figures || 2 * below.sentences > below.rows;
    for (size_t i = 0; i < csv->columns; i++)
        is_header |= tt_is_usual_heading(csv->names[i]);
    if (!is_data && !is_header)
        return tt_fail_data(table->dataset, error,
                            "line %zu, with \"%.60s\", may be a header or a row; give the columns "
                            "by name, or %s data.header=present or data.header=absent",
                            csv->first_line, table->texts[0]->name,
                            tt_setting_name("the override"));
    tt_csv_set_header(csv, !is_data);
    table->had_header = csv->has_header;
    for (size_t i = 0; i < csv->columns; i++)
        table->columns[i].name = csv->names[i];
    return true;
}

static void note_guessed_header(const tt_table *table) {
    const tt_csv *csv = &table->csv;
    if (csv->has_header)
        tt_dataset_note(table->dataset,
                        "line %zu is taken for a header, and \"%.60s\" for the text",
                        csv->first_line, csv->names[table->texts[0]->at]);
}

/* ---- The columns ---- */

bool tt_table_assign_texts(tt_table *table, bool with_target, tt_error *error) {
    static const cJSON usual_name = {.type = cJSON_String, .valuestring = "text"};
    if (!table->given_text && tt_csv_column(&table->csv, usual_name.valuestring) >= 0)
        table->given_text = &usual_name;
    if (table->given_answer && !table->given_text)
        return ask_for_text_column(table, error);
    table->text_count = 0;
    if (!tt_table_assign_columns(table, with_target, error) ||
        (!table->text_count && !take_lone_text_column(table, error)))
        return false;
    TT_EACH_COLUMN (column, table) {
        if (column->role == TT_COLUMN_TARGET && table->csv.keys)
            table->csv.keys->is_trimmed[column->at] = true;
        if (column->role == TT_COLUMN_TEXT || column->role == TT_COLUMN_TARGET)
            continue;
        tt_column_leave_out(column, TT_UNUSED_OTHER, "not the text");
        column->is_clock = false;
        column->at = -1;
    }
    if (!tt_table_list_columns(table, error))
        return false;
    if (!table->had_header || table->csv.keys || table->csv.is_named ||
        table->dataset->settings.header != TT_UNSET)
        return true;
    if (!confirm_text_header(table, error))
        return false;
    note_guessed_header(table);
    return true;
}

bool tt_table_read_fitted_texts(tt_table *table, const tt_data_context *context, tt_error *error) {
    bool read = tt_table_read_fitted(table, context->fitted, error);
    if (read && (!table->texts[0] || table->text_count != 1U + (table->texts[1] != NULL) ||
                 table->text_count != table->input_count || table->window > 1 || table->is_legacy ||
                 table->recording))
        read = tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "columns: expected texts and targets");
    if (!read)
        return tt_fail_at(error, "%s: data.json", context->fitted_file);
    if (table->takes_one_text && table->text_count > 1)
        table->texts[1]->role = TT_COLUMN_UNUSED;
    return tt_table_list_columns(table, error);
}

/* Lines of prose with a comma in each look like a table, and would lose what is on one side of it.
 */
static bool check_labels_known(tt_table *table, tt_error *error) {
    tt_csv *csv = &table->csv;
    size_t at = (size_t)(table->targets[0] - table->columns);
    bool is_known = false;
    while (!is_known && tt_csv_next(csv, error))
        is_known =
            tt_cell_is_missing(csv->cells[at]) || tt_table_could_be_target(table, csv->cells[at]);
    if (csv->failed)
        return false;
    tt_csv_rewind(csv);
    return is_known ||
           tt_fail_data(table->dataset, error,
                        "column %zu holds none of the model's labels; leave it empty or, if each "
                        "line is one text, give %s data.layout=lines",
                        at + 1, tt_setting_name("the override"));
}

bool tt_table_match_texts(tt_table *table, tt_error *error) {
    tt_csv *csv = &table->csv;
    if (!tt_table_match_columns(table, error))
        return false;
    if (table->had_header)
        return true;
    if (csv->has_header && starts_with_sentence(table))
        tt_csv_set_header(csv, false);
    note_guessed_header(table);
    return table->reads_targets || !table->target_count || csv->columns != table->column_count ||
           check_labels_known(table, error);
}

/* ---- The targets ---- */

/* What a model knows of its target when the columns are not those that it was fitted to. A
 * published one may have labels, or give numbers as they are. */
static bool take_fitted_text_target(tt_table *table, const tt_data_context *context,
                                    tt_error *error) {
    const tt_fitted_target *target = &context->fitted->target;
    table->has_numbered_classes = !tt_fitted_get(context->fitted, "columns");
    table->must_repeat = cJSON_IsTrue(tt_fitted_get(context->fitted, "repeats"));
    if (tt_table_has_labels(table) || target->std.items)
        return tt_table_read_fitted_target(table, target, error) ||
               tt_fail_at(error, "%s: data.json: target", context->fitted_file);
    for (size_t i = 0; i < table->target_count; i++)
        table->targets[i]->std = 1;
    return true;
}

/* Several targets that were not matched to fitted columns meet the outputs in the file's order. */
static bool check_text_target_order(const tt_table *table, tt_text_list names, tt_error *error) {
    for (size_t i = 0; names.count > 1 && i < TT_MIN(names.count, table->target_count); i++)
        if (!tt_equal_in_any_case(names.items[i], table->targets[i]->name))
            return tt_fail_data(table->dataset, error,
                                "its target %zu is \"%.60s\", but the model's is \"%.60s\"; give "
                                "the file the model's targets, in their order",
                                i + 1, table->targets[i]->name, names.items[i]);
    return true;
}

/* The model's head is then chosen by what was fitted. */
static bool profile_as_quantity(tt_table *table, tt_error *error) {
    table->task = TT_TABLE_VALUES;
    table->rows = table->csv.notes = 0;
    return tt_table_profile_columns(table, error);
}

/* As when the two columns are swapped, or the target is an answer. */
static bool check_labels_repeat(const tt_table *table, tt_error *error) {
    enum { FEW_TEXT_LABELS = 20 };
    size_t count = (size_t)table->file_labels.words.count;
    if (table->task != TT_TABLE_CLASSES || count <= FEW_TEXT_LABELS ||
        4 * count <= 3 * table->rows || table->targets[0]->is_declared_labels)
        return true;
    return tt_fail_data(
        table->dataset, error,
        "the target \"%s\" has %zu different values in %zu rows, which do not seem "
        "to be classes; if they are, name it in data.categorical, or for texts that "
        "belong together, give %s A,B and no target",
        table->targets[0]->name, count, table->rows, tt_setting_name("data.text"));
}

static bool fit_text_targets(tt_table *table, tt_error *error) {
    bool may_be_quantity = table->task == TT_TABLE_CLASSES ||
                           (table->task == TT_TABLE_BINARY && table->target_count > 1);
    return tt_table_profile_columns(table, error) &&
           (!may_be_quantity || !tt_table_labels_are_quantity(table) ||
            profile_as_quantity(table, error)) &&
           check_labels_repeat(table, error) && tt_table_load_rows(table, true, error) &&
           tt_table_split(table, error) && tt_table_fit(table, 0, error) &&
           tt_table_encode_rows(table, error);
}

static bool match_text_targets(tt_table *table, const tt_data_context *context, tt_error *error) {
    bool trains = context->trains || context->share != 0 || context->extends;
    table->is_fitted = true;
    return tt_table_profile_columns(table, error) && tt_table_load_rows(table, trains, error) &&
           (!trains || tt_table_split(table, error));
}

bool tt_table_load_text_targets(tt_table *table, const tt_data_context *context, bool keeps_columns,
                                tt_error *error) {
    const tt_fitted *fitted = context->fitted;
    bool fits = !fitted || (tt_table_has_labels(table) && !fitted->target.labels.items);
    if (fitted && !keeps_columns && !check_text_target_order(table, fitted->target.names, error))
        return false;
    if (!fits && !keeps_columns && !take_fitted_text_target(table, context, error))
        return false;
    return (fits ? fit_text_targets(table, error) : match_text_targets(table, context, error)) &&
           (!tt_table_reads_labels(table) || tt_table_match_labels(table, context->extends, error));
}
