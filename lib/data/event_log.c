#include "data/event_log.h"

#include "format/csv.h"
#include "format/timestamp.h"

#include <stdlib.h>
#include <string.h>

static const char *const log_flags[TT_LOG_ROLES] = {"--item", "--user", "--time"};

typedef enum { LOG_NO_TIME, LOG_NUMBER, LOG_LOCAL_DATE, LOG_ZONED_DATE } log_time_form;

/* One pass over the file. */
typedef struct {
    const tt_dataset *dataset;
    tt_event_log *log;
    tt_csv csv;
    bool has[TT_LOG_ROLES];
    size_t columns[TT_LOG_ROLES];
    log_time_form form;
    size_t time_length;     /* of the latest time, in characters */
    size_t gaps, first_gap; /* the rows that lack a cell, and the first one's line */
    bool last_row_looks_cut;
} log_pass;

const cJSON *tt_log_column(const tt_data_settings *settings, tt_log_role role) {
    const cJSON *const columns[] = {settings->item, settings->user, settings->time};
    return columns[role];
}

void tt_event_log_free(tt_event_log *log) {
    free(log->events);
    tt_dictionary_free(&log->items);
    tt_dictionary_free(&log->users);
    *log = (tt_event_log){0};
}

static bool find_log_column(log_pass *pass, const cJSON *column, tt_log_role role,
                            tt_error *error) {
    if (!tt_csv_find(&pass->csv, column, log_flags[role], &pass->columns[role], error))
        return false;
    for (tt_log_role other = TT_LOG_ITEM; other < role; other++)
        if (pass->has[other] && pass->columns[other] == pass->columns[role])
            return tt_fail(error, TTRAIN_ERROR_USAGE, "%s: %s and %s both name the column \"%s\"",
                           pass->csv.path, log_flags[other], log_flags[role],
                           pass->csv.names[pass->columns[role]]);
    return true;
}

static bool find_log_columns(log_pass *pass, const tt_data_settings *settings,
                             const bool *inherited, tt_error *error) {
    if (!settings->item) {
        tt_error_set(error, TTRAIN_ERROR_USAGE,
                     "%s: say with --item which column holds what was chosen", pass->csv.path);
        tt_csv_append_columns(&pass->csv, error);
        return false;
    }
    for (tt_log_role role = TT_LOG_ITEM; role < TT_LOG_ROLES; role++) {
        const cJSON *column = tt_log_column(settings, role);
        pass->has[role] = column && find_log_column(pass, column, role, error);
        if (column && !pass->has[role] && (role == TT_LOG_ITEM || !inherited[role]))
            return false;
    }
    pass->log->has_users = pass->has[TT_LOG_USER];
    return true;
}

static const char *log_cell(const log_pass *pass, tt_log_role role) {
    return pass->has[role] ? pass->csv.cells[pass->columns[role]] : "";
}

static bool read_event_time(log_pass *pass, double *time, tt_error *error) {
    static const char *const forms[] = {NULL, "a number", "a date without a zone",
                                        "a date with a zone"};
    const char *cell = log_cell(pass, TT_LOG_TIME);
    bool comma = strchr(cell, ',') != NULL;
    tt_timestamp date;
    log_time_form form = LOG_NUMBER;
    if (!tt_cell_number(cell, comma ? ',' : '.', time) &&
        !tt_cell_number(cell, comma ? '.' : ',', time)) {
        if (!tt_timestamp_parse(cell, &date))
            return tt_csv_fail(&pass->csv, pass->columns[TT_LOG_TIME], error,
                               "expected a number or an ISO date, such as 2024-03-01T18:30:00Z, "
                               "found \"%.60s\"",
                               cell);
        form = date.has_zone ? LOG_ZONED_DATE : LOG_LOCAL_DATE;
        *time = date.seconds;
    }
    if (pass->form && form != pass->form)
        return tt_csv_fail(&pass->csv, pass->columns[TT_LOG_TIME], error,
                           "\"%.60s\" is %s, but each time above is %s, so their order is not "
                           "known; write them all one way",
                           cell, forms[form], forms[pass->form]);
    pass->form = form;
    return true;
}

/* Whether the role's cell is the last of its row that holds anything. */
static bool ends_log_row(const log_pass *pass, tt_log_role role) {
    bool ends = pass->has[role];
    for (size_t i = pass->columns[role] + 1; ends && i < pass->csv.columns; i++)
        ends = pass->csv.cells[i][0] == '\0';
    return ends;
}

/* Whether the word is the start of one that is known, and not known itself. */
static bool is_start_of_word(const tt_dictionary *words, const char *word) {
    if (tt_dictionary_find(words, word) >= 0)
        return false;
    for (int32_t i = 0; i < words->count; i++)
        if (strncmp(words->words[i], word, strlen(word)) == 0)
            return true;
    return false;
}

/* For a last row that has no line break, and so may be a write in progress. */
static bool log_row_looks_cut(const log_pass *pass, double time) {
    const tt_event_log *log = pass->log;
    if (ends_log_row(pass, TT_LOG_TIME)) {
        /* A cut number is far smaller than the others, and a cut date a little earlier. */
        double before = log->count ? log->events[log->count - 1].time : 0;
        return strlen(log_cell(pass, TT_LOG_TIME)) < pass->time_length &&
               (pass->form != LOG_NUMBER || (before >= 1e9 && time < before / 5));
    }
    return (ends_log_row(pass, TT_LOG_ITEM) &&
            is_start_of_word(&log->items, log_cell(pass, TT_LOG_ITEM))) ||
           (ends_log_row(pass, TT_LOG_USER) &&
            is_start_of_word(&log->users, log_cell(pass, TT_LOG_USER)));
}

/* As where logs were joined end to end. */
static bool repeats_log_header(const log_pass *pass) {
    bool repeats = pass->csv.has_header;
    for (tt_log_role role = TT_LOG_ITEM; repeats && role < TT_LOG_ROLES; role++)
        repeats = !pass->has[role] ||
                  strcmp(log_cell(pass, role), pass->csv.names[pass->columns[role]]) == 0;
    return repeats && (pass->has[TT_LOG_USER] || pass->has[TT_LOG_TIME]);
}

static bool read_event(log_pass *pass, size_t open_line, tt_error *error) {
    tt_event_log *log = pass->log;
    for (tt_log_role role = TT_LOG_ITEM; role < TT_LOG_ROLES; role++) {
        if (pass->has[role] && tt_cell_is_missing(log_cell(pass, role))) {
            pass->first_gap = pass->gaps++ ? pass->first_gap : pass->csv.line;
            return true;
        }
    }
    if (repeats_log_header(pass))
        return true;
    tt_log_event event = {.time = (double)log->count, .tie = (int64_t)log->count};
    if (pass->has[TT_LOG_TIME] && !read_event_time(pass, &event.time, error))
        return false;
    pass->last_row_looks_cut = pass->csv.line == open_line && log_row_looks_cut(pass, event.time);
    if (pass->last_row_looks_cut)
        return true;
    pass->time_length = strlen(log_cell(pass, TT_LOG_TIME));
    event.item =
        tt_dataset_add_label(pass->dataset, &log->items, log_cell(pass, TT_LOG_ITEM), error);
    event.user = tt_dictionary_add(&log->users, log_cell(pass, TT_LOG_USER), error);
    log->events[log->count++] = event;
    return event.item >= 0 && event.user >= 0;
}

/* `open_line` is the number of a last line that has no line break, or 0. */
static bool read_events(log_pass *pass, const tt_dataset *dataset, const bool *inherited,
                        tt_bytes bytes, size_t open_line, tt_error *error) {
    tt_event_log *log = pass->log;
    tt_event_log_free(log);
    *pass = (log_pass){.dataset = dataset, .log = log};
    bool read = tt_csv_open(&pass->csv, bytes, &dataset->file, dataset->path, error) &&
                find_log_columns(pass, &dataset->settings, inherited, error) &&
                ((log->events = calloc(pass->csv.most_rows + 1, sizeof *log->events)) ||
                 tt_fail_memory(error));
    while (read && tt_csv_next(&pass->csv, error))
        read = read_event(pass, open_line, error);
    read = read && !pass->csv.failed;
    tt_csv_close(&pass->csv);
    return read;
}

/* The number of the last line, if no line break ends it, or else 0. `whole` gets those before. */
static size_t find_open_line(const tt_file *file, tt_bytes *whole) {
    tt_bytes bytes = file->bytes;
    size_t line = 1;
    *whole = (tt_bytes){bytes.data, 0};
    for (size_t i = 0; i < bytes.size; i++) {
        if (i % TT_FILE_STRIDE == 0)
            tt_file_release(file);
        if (bytes.data[i] != '\n' && bytes.data[i] != '\r')
            continue;
        line += !(bytes.data[i] == '\n' && i > 0 && bytes.data[i - 1] == '\r');
        whole->size = i + 1;
    }
    return whole->size < bytes.size && line > 2 ? line : 0;
}

static bool read_whole_events(log_pass *pass, const tt_dataset *dataset, const bool *inherited,
                              tt_error *error) {
    tt_bytes whole;
    size_t open_line = find_open_line(&dataset->file, &whole);
    bool read = read_events(pass, dataset, inherited, dataset->file.bytes, open_line, error);
    if (!read && (!open_line || error->status != TTRAIN_ERROR_DATA ||
                  !read_events(pass, dataset, inherited, whole, 0, error)))
        return false;
    if (!read || pass->last_row_looks_cut)
        tt_dataset_say(dataset, true,
                       "%s: line %zu has no line break and looks half written, so it is left out",
                       dataset->path, open_line);
    return true;
}

static int compare_log_names(const void *first, const void *second) {
    const char *a = *(const char *const *)first, *b = *(const char *const *)second;
    size_t a_digits = strspn(a, "0123456789"), b_digits = strspn(b, "0123456789");
    a_digits = a[a_digits] ? SIZE_MAX : a_digits;
    b_digits = b[b_digits] ? SIZE_MAX : b_digits;
    return a_digits == b_digits ? strcmp(a, b) : a_digits < b_digits ? -1 : 1;
}

/* Renumbers the items or the users in the order of their names. */
static bool sort_log_names(tt_event_log *log, tt_dictionary *names, tt_error *error) {
    size_t count = (size_t)names->count;
    tt_dictionary sorted = {0};
    const char **words = tt_arena_allocate(&names->arena, count, sizeof *words, error);
    int32_t *numbers = tt_arena_allocate(&names->arena, count, sizeof *numbers, error);
    if (!words || !numbers)
        return false;
    memcpy((void *)words, (const void *)names->words, count * sizeof *words);
    qsort((void *)words, count, sizeof *words, compare_log_names);
    bool added = true;
    for (int32_t i = 0; added && i < names->count; i++) {
        numbers[tt_dictionary_find(names, words[i])] = i;
        added = tt_dictionary_add(&sorted, words[i], error) >= 0;
    }
    for (size_t i = 0; added && i < log->count; i++) {
        int32_t *number = names == &log->items ? &log->events[i].item : &log->events[i].user;
        *number = numbers[*number];
    }
    tt_dictionary_free(names);
    *names = sorted;
    return added;
}

static int compare_log_events(const void *first, const void *second) {
    const tt_log_event *a = first, *b = second;
    if (a->user != b->user)
        return a->user < b->user ? -1 : 1;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    return (a->tie > b->tie) - (a->tie < b->tie);
}

/* A file that has each user's events in order of time, either way round, also knows the order of
 * those at one time. In any other file the rows' order means nothing, and so must not matter. */
static void order_log_events(tt_event_log *log, const tt_dataset *dataset) {
    qsort(log->events, log->count, sizeof *log->events, compare_log_events);
    bool rises = true, falls = true;
    size_t ties = 0;
    /* The first row in the file at this event's time, and at the user's time before. */
    int64_t top = log->events[0].tie, top_before = INT64_MAX;
    for (size_t i = 1; i < log->count; i++) {
        const tt_log_event *before = &log->events[i - 1], *event = &log->events[i];
        if (event->user != before->user || event->time != before->time) {
            top_before = event->user == before->user ? top : INT64_MAX;
            top = event->tie;
        }
        if (event->user != before->user)
            continue;
        ties += event->time == before->time;
        rises &= event->tie > before->tie;
        falls &= event->tie < top_before;
    }
    if (ties)
        tt_dataset_say(dataset, false, "%s: %zu events have the time of the one before; %s",
                       dataset->path, ties,
                       rises || falls ? "the file's order settles that"
                                      : "the file is not in order, so they go by item");
    if (!ties || rises)
        return;
    for (size_t i = 0; i < log->count; i++)
        log->events[i].tie = falls ? -log->events[i].tie : log->events[i].item;
    qsort(log->events, log->count, sizeof *log->events, compare_log_events);
}

static void say_what_log_lacks(const log_pass *pass, const tt_dataset *dataset) {
    if (pass->gaps)
        tt_dataset_say(
            dataset, true,
            "%s: rows that lack their item, user or time are left out: %zu, from line %zu",
            dataset->path, pass->gaps, pass->first_gap);
    for (tt_log_role role = TT_LOG_USER; role < TT_LOG_ROLES; role++) {
        const cJSON *column = tt_log_column(&dataset->settings, role);
        const char *result = role == TT_LOG_USER ? "the log is taken as one person's"
                                                 : "the rows are taken as oldest first";
        if (column && !pass->has[role])
            tt_dataset_say(dataset, false, "%s: it has no column %s, so %s; %s names another",
                           dataset->path, tt_json_describe(column).text, result, log_flags[role]);
        else if (!column)
            tt_dataset_say(dataset, false, "%s: without %s, %s", dataset->path, log_flags[role],
                           result);
    }
}

bool tt_event_log_read(tt_event_log *log, const tt_dataset *dataset,
                       const bool inherited[TT_LOG_ROLES], tt_error *error) {
    log_pass pass = {.log = log};
    if (!read_whole_events(&pass, dataset, inherited, error))
        return false;
    say_what_log_lacks(&pass, dataset);
    if (log->count == 0)
        return tt_fail(error, TTRAIN_ERROR_DATA, "%s: the log has no events", dataset->path);
    if (!sort_log_names(log, &log->items, error) || !sort_log_names(log, &log->users, error))
        return false;
    order_log_events(log, dataset);
    return true;
}
