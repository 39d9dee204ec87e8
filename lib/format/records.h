/* JSON records, one at a time: JSON lines, an array, or objects that each span several lines. Only
 * the latest is ever a tree. A tt_records borrows the bytes, and owns that tree until
 * tt_records_close. Messages give the line, and the caller adds the file.
 *
 *     while (tt_records_next(&records, error))
 *         use(records.record);
 *     return !records.failed;
 */
#ifndef TT_FORMAT_RECORDS_H
#define TT_FORMAT_RECORDS_H

#include "base/json.h"
#include "io/file.h"

typedef struct {
    /* The caller sets these, and zeroes the rest. */
    const tt_file *file;
    double memory_limit; /* in bytes, for the whole process; 0 for none */

    /* The latest record, until the next is read. A bare string stands for {"text": string}. */
    cJSON *record;
    tt_bytes text;
    size_t line, number; /* both from 1 */
    bool failed;

    size_t offset;       /* of the first byte that has not been read */
    tt_json_place place; /* of that byte */
    size_t ended_arrays;
    size_t array_line; /* of the bracket that is open, or 0 */
} tt_records;

/* Whether the bytes start as a list of records does, and no ordinary text. */
bool tt_starts_with_record(tt_bytes bytes);

/* False at the end, or with `failed` and the error set. */
bool tt_records_next(tt_records *records, tt_error *error);

/* Puts the latest record's place in front of the message, and returns false. */
bool tt_records_fail_here(const tt_records *records, tt_error *error);

/* Frees the latest record, and goes back to before the first. */
void tt_records_close(tt_records *records);

#endif
