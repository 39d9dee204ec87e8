/* Tells what kind of file holds token data. A pipe has no name, and a spreadsheet saves a table as
 * .txt, so the start of the file has the last word on whether it is plain text. */
#include "data/table/texts.h"
#include "data/tokens/sources.h"
#include "format/ascii.h"
#include "format/records.h"

#include <stdio.h>
#include <string.h>

enum { LAYOUT_SAMPLE_BYTES = 1 << 18, LAYOUT_SAMPLE_ROWS = 20 };

/* `list` is as for tt_is_listed. A last ".gz" does not count. */
static bool has_text_extension(const char *path, const char *list) {
    char extension[8] = "";
    size_t end = strlen(path);
    if (end > 3 && tt_equal_in_any_case(path + end - 3, ".gz"))
        end -= 3;
    for (size_t length = 0; length < TT_MIN(end, sizeof extension); length++)
        if (path[end - length - 1] == '.')
            return tt_is_listed(memcpy(extension, path + end - length, length), list);
    return false;
}

/* One column that was cut from a table of tabs has commas that separate nothing. */
static bool is_named_as_table(const char *path, tt_bytes sample) {
    return has_text_extension(path, "csv|psv") ||
           (has_text_extension(path, "tsv|tab") && memchr(sample.data, '\t', sample.size));
}

/* It ends with a line, if there is one to end with. */
static tt_bytes take_layout_sample(tt_bytes bytes) {
    if (bytes.size <= LAYOUT_SAMPLE_BYTES)
        return bytes;
    size_t size = LAYOUT_SAMPLE_BYTES;
    while (size && bytes.data[size - 1] != '\n')
        size--;
    return (tt_bytes){bytes.data, size ? size : LAYOUT_SAMPLE_BYTES};
}

/* The line comes without its ending and the spaces before that. */
static tt_bytes take_sample_line(tt_bytes *rest) {
    tt_bytes line = {rest->data, 0};
    while (line.size < rest->size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    size_t passed = TT_MIN(line.size + 1, rest->size);
    passed += passed < rest->size && line.data[line.size] == '\r' && line.data[passed] == '\n';
    *rest = (tt_bytes){rest->data + passed, rest->size - passed};
    while (line.size && line.data[line.size - 1] == ' ')
        line.size--;
    return line;
}

/* The same, past empty lines. */
static tt_bytes take_filled_line(tt_bytes *rest) {
    tt_bytes line = {0};
    while (rest->size && !line.size)
        line = take_sample_line(rest);
    return line;
}

/* Records under a title must not pass for prose. */
static bool has_lines_of_records(tt_bytes sample) {
    size_t lines = 0, records = 0;
    for (tt_bytes line; lines < LAYOUT_SAMPLE_ROWS && (line = take_filled_line(&sample)).size;) {
        lines++;
        line.size -= line.data[line.size - 1] == ',';
        records += tt_starts_with_record(line) && line.data[line.size - 1] == '}';
    }
    return records && 2 * records >= lines;
}

/* ---- Tables ---- */

/* A language model's prose may well start with a word such as "Title". */
static bool starts_with_lone_heading(tt_bytes sample, tt_token_model model) {
    char word[16];
    tt_bytes line = take_filled_line(&sample);
    if (!line.size || line.size >= sizeof word || !take_filled_line(&sample).size)
        return false;
    snprintf(word, sizeof word, "%.*s", (int)line.size, (const char *)line.data);
    if (model == TT_MODEL_LANGUAGE)
        return strcmp(word, "text") == 0;
    return !strchr(word, ' ') && tt_could_name_column(word) && tt_is_usual_heading(word);
}

/* In prose, a comma has a space or a closing quote after it, or lies within a number, and a tab
 * only indents. */
static bool separates_cells(tt_bytes line, char separator) {
    for (size_t at = 1; at + 1 < line.size; at++) {
        const uint8_t *here = line.data + at;
        if (*here != (uint8_t)separator || here[-1] <= ' ' || here[1] == ' ')
            continue;
        size_t digits = 0;
        while (at + digits + 1 < line.size && tt_is_digit((char)here[digits + 1]))
            digits++;
        bool is_in_number = separator == ',' && digits == 3 && tt_is_digit((char)here[-1]);
        bool closes_quote = here[1] == '"' && (at + 2 == line.size || here[2] == ' ');
        if (!is_in_number && !closes_quote)
            return true;
    }
    return false;
}

/* A header of usual names is enough, so that a faulty row is reported as one. Otherwise the first
 * rows must agree on their columns. */
static bool weigh_sampled_table(tt_csv *csv, tt_bytes sample, tt_error *fault) {
    size_t names = 0, usual = 0, rows = 0;
    tt_csv_set_header(csv, true);
    for (size_t i = 0; i < csv->columns; i++) {
        names += tt_could_name_column(csv->names[i]);
        usual += tt_is_usual_heading(csv->names[i]);
    }
    tt_bytes line = {0};
    for (size_t i = 0; i < csv->first_line; i++)
        line = take_sample_line(&sample);
    while (rows < LAYOUT_SAMPLE_ROWS && tt_csv_next(csv, fault))
        rows++;
    bool has_cells = !csv->titles && separates_cells(line, csv->separator);
    bool has_header = usual && names == csv->columns;
    if (rows && !csv->failed)
        return has_header || has_cells;
    return has_header && has_cells && (csv->failed || usual == csv->columns);
}

static bool starts_as_table(const tt_token_load *load, tt_bytes sample, bool *is_table,
                            tt_error *error) {
    if ((*is_table = starts_with_lone_heading(sample, load->data->model)))
        return true;
    tt_csv csv;
    tt_error fault = {0}; /* which only shows that it is no table */
    *is_table = tt_csv_open(&csv, sample, &load->dataset->file, load->dataset->path, &fault) &&
                csv.columns > 1 && csv.separator != ' ' &&
                weigh_sampled_table(&csv, sample, &fault);
    tt_csv_close(&csv);
    return fault.status != TTRAIN_ERROR_MEMORY || (*error = fault, false);
}

/* ---- The choice ---- */

static bool are_columns_asked_for(const tt_token_load *load) {
    const tt_data_settings *settings = &load->dataset->settings;
    return (settings->text && !load->inherits_text) ||
           (settings->target && !load->inherits_target) ||
           (load->data->model != TT_MODEL_LANGUAGE && tt_dataset_wants_target(load->dataset) &&
            (settings->text || settings->target));
}

bool tt_tokens_choose_layout(tt_token_load *load, int64_t *layout, tt_error *error) {
    const tt_dataset *dataset = load->dataset;
    if ((*layout = dataset->settings.layout) != TT_UNSET)
        return true;
    *layout = TT_LAYOUT_JSON;
    if (has_text_extension(dataset->path, "json|jsonl|ndjson"))
        return true;
    tt_bytes sample = take_layout_sample(dataset->file.bytes);
    bool is_table = is_named_as_table(dataset->path, sample);
    load->is_guessed =
        has_lines_of_records(sample) || (!is_table && tt_starts_with_record(dataset->file.bytes));
    if (load->is_guessed)
        return true;
    is_table |= are_columns_asked_for(load);
    if ((!is_table && !tt_tokens_file_is_like_training(load, &is_table, error)) ||
        (!is_table && !starts_as_table(load, sample, &load->is_guessed, error)))
        return false;
    bool has_rows =
        load->data->model != TT_MODEL_LANGUAGE || has_text_extension(dataset->path, "tsv|tab");
    *layout = is_table || load->is_guessed ? TT_LAYOUT_TABLE
              : has_rows                   ? TT_LAYOUT_LINES
                                           : TT_LAYOUT_TEXT;
    return true;
}
