/* Jinja's filters and tests, the methods of values, and the functions that transformers offers. */
#ifndef TT_TEXT_JINJA_LIBRARY_H
#define TT_TEXT_JINJA_LIBRARY_H

#include "text/jinja/builtin.h"

jinja_value tt_jinja_filter(jinja_run *run, jinja_value name, jinja_value self,
                            jinja_arguments arguments);
jinja_value tt_jinja_test(jinja_run *run, jinja_value name, jinja_value self,
                          jinja_arguments arguments);
jinja_value tt_jinja_method(jinja_run *run, jinja_value name, jinja_value self,
                            jinja_arguments arguments);

extern const jinja_builtin tt_jinja_functions[];

#endif
