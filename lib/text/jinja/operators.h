/* Python's operators, and Jinja's rules for items and attributes. */
#ifndef TT_TEXT_JINJA_OPERATORS_H
#define TT_TEXT_JINJA_OPERATORS_H

#include "text/jinja/value.h"

/* For + - * / // % ** and ~. */
jinja_value tt_jinja_combine(jinja_run *run, const char *symbol, jinja_value a, jinja_value b);

/* For - and + before a number. */
jinja_value tt_jinja_sign(jinja_run *run, char sign, jinja_value number);

/* For == != < <= > >= in, and "not" for `not in`. */
bool tt_jinja_relate(jinja_run *run, const char *relation, jinja_value a, jinja_value b);

/* `value[key]` and `value.name`. Each falls back on the other, and then is undefined. */
jinja_value tt_jinja_item(jinja_run *run, jinja_value value, jinja_value key);
jinja_value tt_jinja_attribute(jinja_run *run, jinja_value value, jinja_value name);

/* The bounds are the start, the stop and the step; each may be none. */
jinja_value tt_jinja_slice(jinja_run *run, jinja_value value, const jinja_value bounds[3]);

/* The first byte at or after `from` where the string holds `part`, or SIZE_MAX. */
size_t tt_jinja_search(jinja_run *run, jinja_value string, size_t from, jinja_value part);

#endif
