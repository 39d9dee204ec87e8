/* JSON records as the rows of a table, whose columns are the keys of its first records. It lets a
 * tt_csv read them: see tt_csv_open_records. Messages give the line. */
#ifndef TT_FORMAT_CSV_KEYS_H
#define TT_FORMAT_CSV_KEYS_H

#include "base/dictionary.h"
#include "format/records.h"

typedef struct tt_csv_keys {
    tt_records records;
    bool is_array; /* the records lie in one */
    tt_dictionary names;
    const cJSON **values;       /* [names.count] of the latest record; NULL for a key it lacks */
    tt_json_summary *spellings; /* [names.count] of those that are not strings */
    bool *is_trimmed; /* [names.count]: the caller asks for a cell without the spaces around it */
} tt_csv_keys;

/* The caller has set `records`. Close it even if this fails. */
bool tt_csv_keys_open(tt_csv_keys *keys, tt_error *error);
void tt_csv_keys_close(tt_csv_keys *keys);

/* As tt_records_next. In `cells` [names.count], a key that is absent or null is empty. */
bool tt_csv_keys_next(tt_csv_keys *keys, const char **cells, tt_error *error);

#endif
