#include "format/csv/keys.h"

#include "io/file_limits.h"

#include <string.h>

static bool add_record_keys(tt_csv_keys *keys, tt_error *error) {
    for (const cJSON *member = keys->records.record->child; member; member = member->next) {
        if (tt_dictionary_add(&keys->names, member->string, error) < 0)
            return false;
        if (keys->names.count > TT_MAX_RECORD_KEYS)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "line %zu: the records have more than %d different keys",
                           keys->records.line, TT_MAX_RECORD_KEYS);
    }
    return true;
}

bool tt_csv_keys_open(tt_csv_keys *keys, tt_error *error) {
    enum { SAMPLED_RECORDS = 1000 };
    tt_records *records = &keys->records;
    while (records->number < SAMPLED_RECORDS && tt_records_next(records, error)) {
        keys->is_array |= records->array_line != 0;
        if (!add_record_keys(keys, error))
            return false;
    }
    if (records->failed)
        return false;
    tt_records_close(records);
    size_t count = (size_t)keys->names.count;
    tt_arena *arena = &keys->names.arena;
    return (count || tt_fail(error, TTRAIN_ERROR_DATA, "it has no record with a key")) &&
           (keys->values =
                (const cJSON **)tt_arena_allocate(arena, count, sizeof(cJSON *), error)) &&
           (keys->is_trimmed = tt_arena_allocate(arena, count, sizeof(bool), error)) &&
           (keys->spellings = tt_arena_allocate(arena, count, sizeof *keys->spellings, error));
}

void tt_csv_keys_close(tt_csv_keys *keys) {
    tt_records_close(&keys->records);
    tt_dictionary_free(&keys->names);
}

static const char *trim_key_value(char *text) {
    static const char spaces[] = " \t\r\n";
    for (size_t end = strlen(text); end && strchr(spaces, text[end - 1]);)
        text[--end] = '\0';
    return text + strspn(text, spaces);
}

bool tt_csv_keys_next(tt_csv_keys *keys, const char **cells, tt_error *error) {
    if (!tt_records_next(&keys->records, error))
        return false;
    for (int32_t i = 0; i < keys->names.count; i++) {
        keys->values[i] = NULL;
        cells[i] = "";
    }
    for (const cJSON *member = keys->records.record->child; member; member = member->next) {
        int32_t at = tt_dictionary_find(&keys->names, member->string);
        if (at < 0)
            continue;
        keys->values[at] = member;
        if (cJSON_IsString(member)) {
            cells[at] =
                keys->is_trimmed[at] ? trim_key_value(member->valuestring) : member->valuestring;
        } else if (!cJSON_IsNull(member)) {
            keys->spellings[at] = tt_json_describe(member);
            cells[at] = keys->spellings[at].text;
        }
    }
    return true;
}
