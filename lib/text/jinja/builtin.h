/* The filters, tests, methods and functions that a template may call. */
#ifndef TT_TEXT_JINJA_BUILTIN_H
#define TT_TEXT_JINJA_BUILTIN_H

#include "text/jinja/value.h"

typedef struct {
    jinja_value listed; /* a list */
    jinja_value named;  /* a dict */
} jinja_arguments;

enum { JINJA_MOST_PARAMETERS = 4 };

typedef struct {
    jinja_run *run;
    jinja_value self; /* what is filtered or tested, or whose method it is */
    jinja_value given[JINJA_MOST_PARAMETERS];
    jinja_arguments arguments; /* as they were written */
    int variant;
} jinja_call;

/* A table of these ends in a zeroed one. */
typedef struct {
    const char *name;
    jinja_value (*call)(const jinja_call *call);
    int variant;                                   /* for a function that serves several names */
    const char *parameters[JINJA_MOST_PARAMETERS]; /* or "*" for any arguments */
    size_t required;
} jinja_builtin;

const jinja_builtin *tt_jinja_find_builtin(const jinja_builtin *table, jinja_value name);

/* `builtin` may be NULL, and then `name` is refused as a `kind`, such as "filter". */
jinja_value tt_jinja_call(jinja_run *run, const jinja_builtin *builtin, const char *kind,
                          jinja_value name, jinja_value self, jinja_arguments arguments);

#endif
