/* Python's methods of strings, and the filters that treat any value as its string. */
#ifndef TT_TEXT_JINJA_STRING_METHODS_H
#define TT_TEXT_JINJA_STRING_METHODS_H

#include "text/jinja/builtin.h"

extern const jinja_builtin tt_jinja_string_methods[], tt_jinja_string_filters[];

jinja_value tt_jinja_lower(jinja_run *run, jinja_value string);
jinja_value tt_jinja_trim(jinja_run *run, jinja_value string);

#endif
