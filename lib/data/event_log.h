/* A log of who chose what and when, read from delimited text and put in order. A log owns all that
 * it points to; zeroed, it is empty. */
#ifndef TT_DATA_EVENT_LOG_H
#define TT_DATA_EVENT_LOG_H

#include "base/dictionary.h"
#include "data/dataset.h"

typedef enum { TT_LOG_ITEM, TT_LOG_USER, TT_LOG_TIME, TT_LOG_ROLES } tt_log_role;

typedef struct {
    double time; /* its place in the file, if the log has no times */
    int64_t tie; /* orders a user's events at one time */
    int32_t item, user;
} tt_log_event;

typedef struct {
    tt_log_event *events; /* by user, then by time */
    size_t count;
    /* Sorted, whole numbers first and by value, so that the order of the rows does not show. A log
     * without users has one, whose name is empty. */
    tt_dictionary items, users;
    bool has_users;
} tt_event_log;

/* Reads the columns that the dataset's settings name. `inherited` tells which of them were named
 * for an earlier log, and may be absent from this one. Free the log even if this fails. */
bool tt_event_log_read(tt_event_log *log, const tt_dataset *dataset,
                       const bool inherited[TT_LOG_ROLES], tt_error *error);
void tt_event_log_free(tt_event_log *log);

/* The column that the settings give for a role, or NULL. */
const cJSON *tt_log_column(const tt_data_settings *settings, tt_log_role role);

#endif
