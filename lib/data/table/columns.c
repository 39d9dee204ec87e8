/* Says which of a file's columns is what: by the settings in training, and later by what was
 * fitted. */
#include "data/table/steps.h"
#include <string.h>

/* An input with two axes takes windows, unless one row fills it. */
bool tt_table_choose_window(tt_table *table, tt_error *error) {
    const tt_spec_needs *needs = table->dataset->needs;
    tt_shape shape = needs->inputs[0].shape;
    int channel_axis = needs->inputs[0].features_axis;
    int64_t columns = (int64_t)table->input_count, *dims = shape.dims;
    if (shape.rank != 2 || (channel_axis < 0 && tt_needed_row_size(needs) == table->input_count))
        return true;
    if (channel_axis < 0 && (dims[0] <= columns) != (dims[1] <= columns))
        channel_axis = dims[1] <= columns;
    else if (channel_axis < 0)
        channel_axis = dims[0] > 0 && (dims[1] < 0 || !needs->channels_first);
    if (dims[1 - channel_axis] < 0 || dims[1 - channel_axis] > INT32_MAX)
        return tt_fail(
            error, TTRAIN_ERROR_SPEC,
            "%s: the input's shape must give the length of a window, as in "
            "[\"$features\", 64] for conv1d or [64, \"$features\"] for a recurrent layer",
            table->csv.path);
    table->window = (size_t)dims[1 - channel_axis];
    table->channels_first = channel_axis == 0;
    for (size_t i = 0; table->window > 1 && i < table->column_count; i++)
        table->columns[i].at = (ptrdiff_t)i; /* a clock orders the rows even if it is ignored */
    return true;
}

/* A setting that names columns. */
typedef struct {
    const cJSON *given;
    const char *option;
    tt_column_role role;
    bool is_clock;
} column_choice;

static bool assign_text_role(tt_table *table, size_t at, const char *option, tt_error *error) {
    tt_column *column = &table->columns[at];
    if (column->role != TT_COLUMN_UNDECIDED || table->text_count == TT_COUNT(table->texts))
        return tt_fail(error, TTRAIN_ERROR_USAGE, "%s: %s: \"%s\" %s", table->csv.path,
                       tt_setting_name(option), table->csv.names[at],
                       column->role == TT_COLUMN_TARGET ? "is the target"
                       : column->role == TT_COLUMN_TEXT ? "is given twice"
                                                        : "is a third text; a row has one or two");
    column->role = TT_COLUMN_TEXT;
    column->is_second_text = table->text_count++;
    return true;
}

static bool assign_column_role(tt_table *table, const cJSON *given, const column_choice *choice,
                               tt_error *error) {
    size_t at;
    if (choice->role == TT_COLUMN_TEXT && table->takes_one_text && table->text_count)
        return true;
    if (!tt_csv_find(&table->csv, given, choice->option, &at, error))
        return false;
    if (choice->role == TT_COLUMN_TEXT)
        return assign_text_role(table, at, choice->option, error);
    tt_column *column = &table->columns[at];
    if (column->role == TT_COLUMN_TARGET && choice->role == TT_COLUMN_UNUSED)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: \"%s\" is the target, so it cannot be ignored", table->csv.path,
                       table->csv.names[at]);
    column->is_clock |= choice->is_clock;
    column->is_declared_labels |=
        column->role == TT_COLUMN_TARGET && choice->role == TT_COLUMN_CATEGORY;
    if (column->role == TT_COLUMN_UNDECIDED) {
        column->role = choice->role;
        column->has_given_role = true;
    }
    return true;
}

/* The length of as many parts between commas as a name within a list may have. */
static size_t longest_name_in_list(const char *list) {
    enum { MOST_NAME_PARTS = 16 };
    size_t length = strcspn(list, ",");
    for (int parts = 1; parts < MOST_NAME_PARTS && list[length]; parts++)
        length += 1 + strcspn(list + length + 1, ",");
    return length;
}

/* "a,b" is two columns, unless one has that name: the longest run of parts that is a name wins. */
static bool assign_listed_roles(tt_table *table, const cJSON *given, const column_choice *choice,
                                tt_error *error) {
    if (!cJSON_IsString(given) || tt_csv_column(&table->csv, given->valuestring) >= 0)
        return assign_column_role(table, given, choice, error);
    for (const char *rest = given->valuestring; *(rest += strspn(rest, ", "));) {
        char *name = tt_arena_print(&table->dataset->arena, error, "%.*s",
                                    (int)longest_name_in_list(rest), rest);
        if (!name)
            return false;
        for (char *comma; tt_csv_column(&table->csv, name) < 0 && (comma = strrchr(name, ','));)
            *comma = '\0';
        rest += strlen(name);
        if (!assign_column_role(table, &(cJSON){.type = cJSON_String, .valuestring = name}, choice,
                                error))
            return false;
    }
    return true;
}

static const cJSON *first_given_column(const cJSON *given) {
    return given && cJSON_IsArray(given) ? given->child : given;
}

static const cJSON *next_given_column(const cJSON *given, const cJSON *item) {
    return item == given ? NULL : item->next;
}

static bool assign_roles_from_settings(tt_table *table, bool with_target, tt_error *error) {
    const tt_data_settings *settings = &table->dataset->settings;
    const column_choice choices[] = {
        {with_target ? settings->target : NULL, "data.target", TT_COLUMN_TARGET, false},
        {table->given_text, "data.text", TT_COLUMN_TEXT, false},
        {table->given_answer, "data.target", TT_COLUMN_TEXT, false},
        {settings->recording, "data.recording", TT_COLUMN_RECORDING, false},
        {settings->ignore, "data.ignore", TT_COLUMN_UNUSED, false},
        {settings->numeric, "data.numeric", TT_COLUMN_NUMBER, false},
        {settings->categorical, "data.categorical", TT_COLUMN_CATEGORY, false},
    };
    for (const column_choice *choice = choices; choice < choices + TT_COUNT(choices); choice++)
        for (const cJSON *item = first_given_column(choice->given); item;
             item = next_given_column(choice->given, item))
            if (!assign_listed_roles(table, item, choice, error))
                return false;
    const column_choice clock = {settings->time, "data.time", TT_COLUMN_UNUSED, true};
    return !clock.given || assign_column_role(table, clock.given, &clock, error);
}

bool tt_table_assign_columns(tt_table *table, bool with_target, tt_error *error) {
    tt_csv *csv = &table->csv;
    if (table->dataset->settings.header != TT_UNSET)
        tt_csv_set_header(csv, table->dataset->settings.header == TT_HEADER_PRESENT);
    table->column_count = csv->columns;
    if (!(table->columns = tt_table_allocate(table, csv->columns, sizeof(tt_column), error)))
        return false;
    for (size_t i = 0; i < csv->columns; i++)
        table->columns[i].role = TT_COLUMN_UNDECIDED;
    if (!assign_roles_from_settings(table, with_target, error))
        return false;
    table->had_header = csv->has_header;
    for (size_t i = 0; i < csv->columns; i++) {
        tt_column *column = &table->columns[i];
        column->name = csv->names[i];
        if (column->role == TT_COLUMN_TARGET && table->task == TT_TABLE_UNLABELLED)
            tt_column_leave_out(column, TT_UNUSED_OTHER, "this model takes no target");
        else if (column->role == TT_COLUMN_UNUSED && column->is_clock)
            tt_column_leave_out(column, TT_UNUSED_TIME, "the clock, as asked");
        else if (column->role == TT_COLUMN_UNUSED)
            tt_column_leave_out(column, TT_UNUSED_OTHER, "ignored, as asked");
        column->at = column->reason ? -1 : (ptrdiff_t)i;
    }
    if (!tt_table_list_columns(table, error))
        return false;
    if (table->target_count || !table->reads_targets)
        return true;
    tt_error_set(error, TTRAIN_ERROR_USAGE, "%s: say which column to predict, with %s COLUMN",
                 csv->path, tt_setting_name("data.target"));
    tt_csv_append_columns(csv, error);
    return false;
}

/* What was fitted fixes the inputs, so a setting that would take one away cannot be obeyed. */
static bool check_no_input_removed(const tt_table *table, const cJSON *given, const char *option,
                                   tt_error *error) {
    tt_dictionary names = {0};
    bool stay = true;
    for (const cJSON *item = first_given_column(given); stay && item;
         item = next_given_column(given, item))
        stay = !cJSON_IsString(item) || tt_dictionary_add(&names, item->valuestring, error) >= 0;
    for (size_t i = 0; stay && i < table->input_count; i++)
        stay = tt_dictionary_find(&names, table->inputs[i]->name) < 0 ||
               tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: the model was trained with \"%s\" as an input; to change that, train "
                       "again from the spec",
                       tt_setting_name(option), table->inputs[i]->name);
    tt_dictionary_free(&names);
    return stay;
}

static bool column_is_read(const tt_column *column) {
    return column->role != TT_COLUMN_UNUSED || column->is_clock;
}

/* Takes the first row for a header, and returns how many of the inputs it names. */
static size_t match_by_name(tt_table *table) {
    size_t matched = 0;
    tt_csv_set_header(&table->csv, true);
    TT_EACH_COLUMN (column, table) {
        column->at = column_is_read(column) ? tt_csv_column(&table->csv, column->name) : -1;
        matched += tt_column_is_input(column) && column->at >= 0;
    }
    return matched;
}

static bool refuse_absent_column(const tt_table *table, const tt_column *column, tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_DATA, "%s: there is no column \"%s\", which is %s",
                 table->csv.path, column->name,
                 tt_column_is_input(column) ? "one of the model's inputs" : "the model's target");
    if (table->csv.has_header)
        tt_csv_append_columns(&table->csv, error);
    return false;
}

/* A lone target may go by another name in this file, if data.target says so. */
static bool check_columns_found(tt_table *table, tt_error *error) {
    TT_EACH_INPUT (column, table)
        if (column->at < 0)
            return refuse_absent_column(table, column, error);
    const char *given = cJSON_GetStringValue(first_given_column(table->dataset->settings.target));
    for (size_t i = 0; i < table->target_count; i++) {
        tt_column *target = table->targets[i];
        if (target->at < 0 && table->target_count == 1 && given && table->csv.has_header)
            target->at = tt_csv_column(&table->csv, given);
        if (!table->reads_targets)
            target->at = -1;
        else if (target->at < 0)
            return refuse_absent_column(table, target, error);
    }
    return true;
}

/* Returns whether the file has the training file's columns, or those without the targets, or its
 * texts alone. */
static bool match_by_position(tt_table *table) {
    bool has_only_texts = table->holds_text && table->csv.columns == table->text_count;
    bool has_targets = table->csv.columns == table->column_count;
    ptrdiff_t at = 0;
    TT_EACH_COLUMN (column, table) {
        bool is_there = has_only_texts ? column->role == TT_COLUMN_TEXT
                                       : has_targets || column->role != TT_COLUMN_TARGET;
        column->at = is_there ? at++ : -1;
        if (!column_is_read(column))
            column->at = -1;
    }
    return (size_t)at == table->csv.columns;
}

bool tt_table_could_be_target(const tt_table *table, const char *cell) {
    for (int32_t i = 0; i < table->labels.count; i++)
        if (tt_equal_in_any_case(table->labels.words[i], cell))
            return true;
    return tt_cell_is_number(cell);
}

/* Any cell could be a text, so it is a target that tells, or else how training's file began. */
static bool first_row_holds_texts(const tt_table *table) {
    if (!table->target_count || table->targets[0]->at < 0)
        return !table->had_header &&
               !tt_equal_in_any_case(table->csv.cells[table->texts[0]->at], "text");
    return tt_table_could_be_target(table, table->csv.cells[table->targets[0]->at]);
}

/* Whether any cell of the first row is what its column held in training. */
static bool first_row_holds_values(tt_table *table, tt_error *error) {
    tt_csv_set_header(&table->csv, false);
    if (!tt_csv_next(&table->csv, error))
        return false;
    if (table->holds_text)
        return first_row_holds_texts(table);
    TT_EACH_INPUT (column, table) {
        const char *cell = table->csv.cells[column->at];
        tt_amount amount;
        for (int32_t j = 0; j < column->categories.count; j++)
            if (tt_equal_in_any_case(column->categories.words[j], cell))
                return true;
        if (column->role == TT_COLUMN_NUMBER && tt_cell_amount_with_either_mark(cell, &amount) &&
            (!*amount.unit || column->unit))
            return true;
    }
    return false;
}

bool tt_table_is_like_training(tt_table *table, tt_error *error) {
    if (table->had_header)
        return match_by_name(table) > 0;
    return table->csv.columns == table->column_count && match_by_position(table) &&
           first_row_holds_values(table, error);
}

bool tt_table_match_columns(tt_table *table, tt_error *error) {
    tt_csv *csv = &table->csv;
    const tt_data_settings *settings = &table->dataset->settings;
    if ((!table->given_answer &&
         !check_no_input_removed(table, settings->target, "data.target", error)) ||
        !check_no_input_removed(table, settings->ignore, "data.ignore", error))
        return false;
    bool seems_named = csv->has_header;
    size_t matched = table->had_header ? match_by_name(table) : 0;
    if (matched == table->input_count || (matched && seems_named))
        return check_columns_found(table, error);

    bool fits = match_by_position(table);
    bool has_header = seems_named && !(fits && first_row_holds_values(table, error));
    if (has_header && table->had_header) {
        match_by_name(table);
        return check_columns_found(table, error);
    }
    tt_csv_set_header(csv, has_header);
    if (!fits)
        return tt_fail_data(
            table->dataset, error,
            "line %zu: it has %zu column%s, and no names to match them by; expected the training "
            "file's %zu in the same order, or %zu without the target",
            csv->first_line, csv->columns, tt_plural(csv->columns), table->column_count,
            table->column_count - table->target_count);
    if (table->had_header || has_header)
        tt_dataset_note(table->dataset, "columns are matched by position, since %s had no header",
                        has_header ? "the training file" : "this file");
    return check_columns_found(table, error);
}
