#include "format/records.h"

#include "base/machine.h"
#include "io/encoding.h"
#include "io/file_limits.h"

#include <string.h>

static bool is_record_space(uint8_t byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

/* Files that were joined keep the byte-order mark that began each, and the Ctrl-Z that ended it. */
static size_t measure_record_gap(tt_bytes bytes, size_t at) {
    if (at == bytes.size)
        return 0;
    if (bytes.size - at >= 3 && memcmp(bytes.data + at, "\xef\xbb\xbf", 3) == 0)
        return 3;
    return is_record_space(bytes.data[at]) || bytes.data[at] == '\x1a';
}

/* Between records, "# " or "//" starts a remark that runs to the end of its line. */
static size_t measure_record_remark(tt_bytes bytes, size_t at) {
    if (bytes.size - at < 2 ||
        (memcmp(bytes.data + at, "# ", 2) != 0 && memcmp(bytes.data + at, "//", 2) != 0))
        return 0;
    size_t end = at;
    while (end < bytes.size && bytes.data[end] != '\n' && bytes.data[end] != '\r')
        end++;
    return end - at;
}

static uint8_t peek_past_gaps(tt_bytes bytes, size_t *at) {
    for (size_t gap; (gap = measure_record_gap(bytes, *at) + measure_record_remark(bytes, *at));)
        *at += gap;
    return *at < bytes.size ? bytes.data[(*at)++] : 0;
}

bool tt_starts_with_record(tt_bytes bytes) {
    size_t at = 0;
    bytes.size = TT_MIN(bytes.size, (size_t)TT_FILE_STRIDE);
    uint8_t first = peek_past_gaps(bytes, &at), second = peek_past_gaps(bytes, &at);
    if (first == '[')
        return second == '"' || (second == '{' && peek_past_gaps(bytes, &at) == '"');
    return first == '{' && (second == '"' || second == '\'');
}

static void pass_record_bytes(tt_records *records, size_t count) {
    tt_bytes bytes = records->file->bytes;
    for (size_t at = records->offset; at < records->offset + count; at++) {
        uint8_t byte = bytes.data[at];
        if (byte == '\n' || (byte == '\r' && (at + 1 == bytes.size || bytes.data[at + 1] != '\n')))
            records->place = (tt_json_place){records->place.line + 1, 1};
        else
            records->place.column += (byte & 0xc0) != 0x80;
    }
    tt_file_scanned(records->file, bytes.data + records->offset, count);
    records->offset += count;
}

/* Passes the space, the commas and the brackets of an array that lie between records. */
static void pass_record_separators(tt_records *records) {
    tt_bytes bytes = records->file->bytes;
    while (records->offset < bytes.size) {
        uint8_t byte = bytes.data[records->offset];
        size_t gap = measure_record_gap(bytes, records->offset);
        size_t remark = measure_record_remark(bytes, records->offset);
        records->ended_arrays += records->array_line && byte == ']';
        if (byte == (records->array_line ? ']' : '['))
            records->array_line = records->array_line ? 0 : records->place.line;
        else if (!gap && !remark && byte != ',')
            return;
        pass_record_bytes(records, TT_MAX(gap + remark, 1));
        records->place.column -= gap > 1; /* a mark takes no column */
    }
}

/* The length of the value at the start of `bytes`. A faulty one ends as soon as that is plain, so
 * that the parser blames its own line. `values` is an upper bound. */
static size_t measure_record(tt_bytes bytes, size_t *values) {
    size_t depth = 0, end = 0; /* the second is past the latest character that is no space */
    bool quoted = false;
    *values = 1;
    for (size_t at = 0; at < bytes.size; at++) {
        uint8_t byte = bytes.data[at];
        bool breaks = byte == '\n' || byte == '\r';
        if (breaks && (quoted || !depth))
            return quoted ? at : end;
        if (quoted) {
            at += byte == '\\' && at + 1 < bytes.size;
            quoted = byte != '"';
        } else if (is_record_space(byte)) {
            continue;
        } else if (byte == '{' && end < at && !strchr("[,:", bytes.data[end - 1])) {
            return end;
        } else {
            quoted = byte == '"';
            *values += byte == ',' || byte == '{' || byte == '[';
            depth += byte == '{' || byte == '[';
            depth -= depth && (byte == '}' || byte == ']');
        }
        end = at + 1;
        if (!depth && !quoted && strchr("\"}]", byte))
            return end;
    }
    return bytes.size;
}

static bool check_record_text(const tt_records *records, size_t values, tt_error *error) {
    enum { BYTES_A_VALUE = 128, BYTES_A_CHECK = 1 << 18 };
    tt_bytes text = records->text;
    if (text.size > TT_MAX_RECORD_BYTES)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "this record is longer than %d MiB; give one record a line, or an array of "
                       "them",
                       TT_MAX_RECORD_BYTES >> 20);
    size_t valid = tt_measure_utf8(text, NULL);
    if (valid < text.size)
        return tt_fail_not_utf8(text.data[valid], error);
    double bytes = 2 * (double)text.size + BYTES_A_VALUE * (double)values;
    return bytes < BYTES_A_CHECK || values > TT_MAX_JSON_VALUES ||
           tt_check_memory_limit(records->memory_limit, bytes, error);
}

static bool require_record_object(tt_records *records, tt_error *error) {
    cJSON *found = records->record;
    if (cJSON_IsObject(found))
        return true;
    if (!cJSON_IsString(found))
        return tt_fail(error, TTRAIN_ERROR_DATA, "expected a record, which is an object, found %s",
                       tt_json_describe(found).text);
    if (records->array_line && records->ended_arrays) /* as in lines of ["question", "answer"] */
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "a second list of strings may be a row or more texts; make each row an "
                       "object with keys, or give one list");
    records->record = cJSON_CreateObject();
    return tt_json_put(records->record, "text", found, error);
}

static bool read_next_record(tt_records *records, tt_error *error) {
    tt_bytes rest = records->file->bytes;
    rest = (tt_bytes){rest.data + records->offset,
                      TT_MIN(rest.size - records->offset, (size_t)TT_MAX_RECORD_BYTES + 1)};
    size_t values;
    records->text = (tt_bytes){rest.data, measure_record(rest, &values)};
    records->line = records->place.line;
    records->number++;
    if (!check_record_text(records, values, error))
        return tt_records_fail_here(records, error);
    records->record = tt_json_parse_at((const char *)rest.data, records->text.size, records->place,
                                       TT_MAX_JSON_VALUES, TTRAIN_ERROR_DATA, error);
    pass_record_bytes(records, records->text.size);
    return records->record &&
           (require_record_object(records, error) || tt_records_fail_here(records, error));
}

bool tt_records_next(tt_records *records, tt_error *error) {
    cJSON_Delete(records->record);
    records->record = NULL;
    if (!records->offset)
        records->place = (tt_json_place){1, 1};
    pass_record_separators(records);
    if (records->offset < records->file->bytes.size) {
        records->failed = !read_next_record(records, error);
        return !records->failed;
    }
    records->failed = records->array_line != 0;
    if (records->failed)
        tt_error_set(error, TTRAIN_ERROR_DATA,
                     "the array that starts on line %zu is never closed; is the file cut short?",
                     records->array_line);
    return false;
}

/* An array may be all on one line. */
bool tt_records_fail_here(const tt_records *records, tt_error *error) {
    if (records->array_line)
        return tt_fail_at(error, "line %zu, record %zu", records->line, records->number);
    return tt_fail_at(error, "line %zu", records->line);
}

void tt_records_close(tt_records *records) {
    cJSON_Delete(records->record);
    *records = (tt_records){records->file, .memory_limit = records->memory_limit};
}
