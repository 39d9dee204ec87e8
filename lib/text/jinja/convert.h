/* Values to and from text and JSON, as Python converts them. */
#ifndef TT_TEXT_JINJA_CONVERT_H
#define TT_TEXT_JINJA_CONVERT_H

#include "text/jinja/value.h"

jinja_value tt_jinja_str(jinja_run *run, jinja_value value);

typedef struct {
    bool ensure_ascii;
    jinja_value indent; /* a string, or absent for one line */
    jinja_value comma, colon;
} jinja_json_style;

jinja_value tt_jinja_dump(jinja_run *run, jinja_value value, const jinja_json_style *style);

/* The decimal number, with no sign, that starts at byte `at` of the string. `at` moves past it. It
 * is absent if no digit is there. */
jinja_value tt_jinja_read_number(jinja_run *run, jinja_value string, size_t *at);

/* The context as a dict, which borrows its strings. */
jinja_value tt_jinja_import(jinja_run *run, const tt_jinja_context *context);

/* NULL if the run has failed. */
cJSON *tt_jinja_export(jinja_run *run, jinja_value value);

#endif
