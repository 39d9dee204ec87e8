/* Jinja's values, which are Python's, and the run that owns them.
 *
 * A run keeps its first failure, and what is computed after that is harmless and is thrown away. So
 * functions return their values directly, and only loops and pointers need checking. */
#ifndef TT_TEXT_JINJA_VALUE_H
#define TT_TEXT_JINJA_VALUE_H

#include "base/arena.h"
#include "text/jinja.h"

#include <string.h>

typedef enum {
    JINJA_ABSENT,    /* an argument that was not given */
    JINJA_UNDEFINED, /* `text` names what is missing */
    JINJA_NONE,
    JINJA_BOOLEAN,
    JINJA_INTEGER,
    JINJA_FLOAT,
    JINJA_STRING,
    JINJA_LIST,
    JINJA_TUPLE,
    JINJA_VIEW,      /* what range() and a dict's methods give */
    JINJA_GENERATOR, /* what filters such as map give: it has no length, and is always true */
    JINJA_DICT,
    JINJA_NAMESPACE,
    JINJA_LOOP,
    JINJA_MACRO,
    JINJA_FUNCTION /* `text` is its name */
} jinja_kind;

typedef struct jinja_value jinja_value;
struct jinja_value {
    jinja_kind kind;
    tt_jinja_origin origin;
    bool is_safe; /* Jinja would escape what is added to this string, so it may only be printed */
    size_t size;  /* a string's bytes, a list's items, a dict's pairs, or a loop's position */
    union {
        int64_t integer; /* of a boolean too */
        double real;
        struct {
            const char *text;               /* UTF-8, with no zero after it */
            const tt_jinja_origin *origins; /* of each byte; NULL if all have `origin` */
        };
        jinja_value *items; /* a dict's are keys and values in turn */
        jinja_value *inner; /* a namespace's dict, or a loop's list */
        const struct jinja_node *macro;
    };
};

typedef struct {
    tt_arena arena;
    size_t steps, bytes;
    int depth, line;
    bool failed;
    tt_error *error;
} jinja_run;

/* These return an undefined value. The second appends " is not supported". */
jinja_value tt_jinja_fail(jinja_run *run, const char *format, ...) TT_PRINTF(2, 3);
jinja_value tt_jinja_refuse(jinja_run *run, const char *format, ...) TT_PRINTF(2, 3);

/* Fails with "<wanted>, found <its kind>", or for an undefined value with its name. */
jinja_value tt_jinja_mismatch(jinja_run *run, const char *wanted, jinja_value found);

/* These are false once the run has failed. */
bool tt_jinja_spend(jinja_run *run, size_t steps);
bool tt_jinja_scan(jinja_run *run, size_t bytes); /* spends the steps for reading so many */
bool tt_jinja_descend(jinja_run *run);            /* if true, lower `depth` afterwards */

void *tt_jinja_allocate(jinja_run *run, size_t count, size_t size);

static inline jinja_value tt_jinja_boolean(bool truth) {
    return (jinja_value){.kind = JINJA_BOOLEAN, .integer = truth};
}

static inline jinja_value tt_jinja_integer(int64_t integer) {
    return (jinja_value){.kind = JINJA_INTEGER, .integer = integer};
}

static inline jinja_value tt_jinja_string(const char *text) {
    return (jinja_value){.kind = JINJA_STRING, .text = text, .size = strlen(text)};
}

/* Fails unless the number is finite. */
jinja_value tt_jinja_float(jinja_run *run, double real);

/* `name` may be of any kind, but only a string is shown. */
jinja_value tt_jinja_undefined(jinja_value name);

static inline bool tt_jinja_is_whole(jinja_value value) {
    return value.kind == JINJA_BOOLEAN || value.kind == JINJA_INTEGER;
}

static inline bool tt_jinja_is_number(jinja_value value) {
    return tt_jinja_is_whole(value) || value.kind == JINJA_FLOAT;
}

static inline double tt_jinja_real(jinja_value number) {
    return number.kind == JINJA_FLOAT ? number.real : (double)number.integer;
}

static inline bool tt_jinja_is_given(jinja_value argument) {
    return argument.kind != JINJA_ABSENT && argument.kind != JINJA_NONE;
}

/* Whether it is a string with just this text. */
bool tt_jinja_spells(jinja_value value, const char *text);
bool tt_jinja_is_true(jinja_value value);
bool tt_jinja_equal(jinja_run *run, jinja_value a, jinja_value b);

/* ---- Lists and dicts ---- */

/* With room for `size` items, or pairs, for the caller to fill. It is empty after a failure. */
jinja_value tt_jinja_sequence(jinja_run *run, jinja_kind kind, size_t size);

/* For a list that began empty and has grown only in this way. */
void tt_jinja_push(jinja_run *run, jinja_value *list, jinja_value item);

/* The same for a dict. It replaces the value of a key that is there. */
void tt_jinja_put(jinja_run *run, jinja_value *dict, jinja_value key, jinja_value value);

jinja_value *tt_jinja_find(jinja_run *run, jinja_value dict, jinja_value key); /* or NULL */

/* What a loop over `value` visits, as a list that may share its items. */
jinja_value tt_jinja_iterate(jinja_run *run, jinja_value value);

/* ---- Strings ---- */

/* The character at byte `at`, which moves past it. */
int32_t tt_jinja_next_character(jinja_value string, size_t *at);
size_t tt_jinja_count_characters(jinja_run *run, jinja_value string);
jinja_value tt_jinja_substring(jinja_value string, size_t start, size_t end); /* in bytes */
bool tt_jinja_is_space(int32_t character);                                    /* as in Python */

/* A string that grows. Start with {.run = run}. */
typedef struct {
    jinja_run *run;
    char *text;
    tt_jinja_origin *origins;
    size_t size, capacity;
} jinja_writer;

void tt_jinja_write(jinja_writer *writer, jinja_value string);
void tt_jinja_write_text(jinja_writer *writer, const char *text, tt_jinja_origin origin);
void tt_jinja_write_character(jinja_writer *writer, int32_t character, tt_jinja_origin origin);
jinja_value tt_jinja_written(const jinja_writer *writer);

static inline tt_jinja_origin tt_jinja_origin_at(jinja_value string, size_t at) {
    return string.origins ? string.origins[at] : string.origin;
}

#endif
