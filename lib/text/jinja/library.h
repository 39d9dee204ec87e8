/* Jinja's filters and tests, the methods of values, and the functions that transformers offers. */
#ifndef TT_TEXT_JINJA_LIBRARY_H
#define TT_TEXT_JINJA_LIBRARY_H

#include "text/jinja/builtin.h"

typedef jinja_value jinja_dispatch(jinja_run *run, jinja_value name, jinja_value self,
                                   jinja_arguments arguments);
jinja_dispatch tt_jinja_filter, tt_jinja_test, tt_jinja_method;

extern const jinja_builtin tt_jinja_functions[];

#endif
