/* Dates and times as logs write them. */
#ifndef TT_FORMAT_TIMESTAMP_H
#define TT_FORMAT_TIMESTAMP_H

#include "base/prelude.h"

typedef struct {
    double seconds; /* since 1970; in UTC if it has a zone */
    bool has_zone;
} tt_timestamp;

/* Reads an ISO 8601 date with an optional time and zone: "2024-03-01", "2024-03-01 18:30",
 * "2024-03-01T18:30:05.25+01:00", "20240301T183005Z". Slashes may stand for the date's dashes. */
bool tt_timestamp_parse(const char *text, tt_timestamp *timestamp);

#endif
