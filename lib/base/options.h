/* Option tables. One table describes the keys of a JSON object and the C struct that they fill; it
 * drives parsing, the messages, the JSON Schema and the reference page.
 *
 *     typedef struct { int64_t out_features; bool bias; } linear_options;
 *     static const tt_option linear_table[] = {
 *         {TT_INT(linear_options, out_features), .range = TT_POSITIVE, .help = "..."},
 *         {TT_FLAG(linear_options, bias), .fallback = "true", .help = "..."},
 *         {0},
 *     };
 */
#ifndef TT_BASE_OPTIONS_H
#define TT_BASE_OPTIONS_H

#include "base/arena.h"
#include "base/json.h"
#include "base/suggest.h"

/* An integer or a choice that is null. A null number is NaN, a list is empty, a pointer NULL. */
#define TT_UNSET INT64_MIN

typedef struct {
    int count;
    const int64_t *items;
} tt_ints;

typedef struct {
    int count;
    const double *items;
} tt_numbers;

typedef struct {
    int count;
    const char *const *items;
} tt_strings;

typedef enum {
    TT_OPTION_FLAG,    /* bool */
    TT_OPTION_INT,     /* int64_t within 32 bits, so that the product of two is safe */
    TT_OPTION_LONG,    /* int64_t within 53 bits */
    TT_OPTION_NUMBER,  /* double */
    TT_OPTION_STRING,  /* const char * */
    TT_OPTION_CHOICE,  /* int64_t: an index into `choices` */
    TT_OPTION_INTS,    /* tt_ints; here and below one bare item stands for a list */
    TT_OPTION_NUMBERS, /* tt_numbers */
    TT_OPTION_STRINGS, /* tt_strings */
    TT_OPTION_OBJECT,  /* const cJSON *, borrowed, for the caller to read */
    TT_OPTION_LIST,    /* the same for an array */
    TT_OPTION_ANY      /* the same for any value */
} tt_option_type;

typedef enum {
    TT_ANY_VALUE,
    TT_POSITIVE,
    TT_NOT_NEGATIVE,
    TT_ZERO_TO_ONE, /* [0, 1] */
    TT_BELOW_ONE    /* [0, 1) */
} tt_option_range;

typedef struct {
    const char *name; /* NULL ends a table */
    uint16_t offset;
    uint8_t type;   /* a tt_option_type; these are narrow since there are hundreds of options */
    uint8_t range;  /* the tt_option_range of a number, or of each in a list */
    uint8_t length; /* that a list must have, if not 0; a bare item is repeated to fill it */
    bool nullable;  /* lets users write null although the default is something else */
    /* The default, as JSON. "null" also lets users write null. Without one the key is required. */
    const char *fallback;
    /* NULL-terminated. TT_INTS may have some too, as padding has "same": such a word gives a list
     * with no items and count = -1 - its index. */
    const char *const *choices;
    const char *help;
} tt_option;

#define TT_OPTION(kind, holder, field) \
    .name = #field, .type = (kind), .offset = offsetof(holder, field)
#define TT_FLAG(holder, field) TT_OPTION(TT_OPTION_FLAG, holder, field)
#define TT_INT(holder, field) TT_OPTION(TT_OPTION_INT, holder, field)
#define TT_LONG(holder, field) TT_OPTION(TT_OPTION_LONG, holder, field)
#define TT_NUMBER(holder, field) TT_OPTION(TT_OPTION_NUMBER, holder, field)
#define TT_STRING(holder, field) TT_OPTION(TT_OPTION_STRING, holder, field)
#define TT_CHOICE(holder, field) TT_OPTION(TT_OPTION_CHOICE, holder, field)
#define TT_INTS(holder, field) TT_OPTION(TT_OPTION_INTS, holder, field)
#define TT_NUMBERS(holder, field) TT_OPTION(TT_OPTION_NUMBERS, holder, field)
#define TT_STRINGS(holder, field) TT_OPTION(TT_OPTION_STRINGS, holder, field)
#define TT_OBJECT(holder, field) TT_OPTION(TT_OPTION_OBJECT, holder, field)
#define TT_LIST(holder, field) TT_OPTION(TT_OPTION_LIST, holder, field)
#define TT_ANY(holder, field) TT_OPTION(TT_OPTION_ANY, holder, field)

/* A table, which may be NULL, and the struct that it fills. */
typedef struct {
    const tt_option *table;
    void *values;
} tt_option_target;

/* Reads `object`, found at `place` ("layers[3]"; "" for the top), into the targets. NULL stands for
 * an empty object. A key that no table has is refused, except those of tt_is_remark. Lists and
 * strings are copied into `arena`. Faults are TTRAIN_ERROR_SPEC. */
bool tt_options_read(const cJSON *object, const char *place, const tt_option_target *targets,
                     size_t target_count, tt_arena *arena, tt_error *error);

/* For an object whose "type" picks its table. Reads that word into a fresh suggestion, to which the
 * caller offers the types it knows; if none matches, tt_fail_type says so and returns false. */
bool tt_read_type(const cJSON *object, const char *place, tt_suggestion *types, tt_error *error);
bool tt_fail_type(const char *place, const char *what, const tt_suggestion *types, tt_error *error);

/* "comment" and "$schema", which are ignored wherever they stand. */
bool tt_is_remark(const char *key);

/* What the option takes, in words: "a whole number above 0, or a list of 2". */
typedef struct {
    char text[256];
} tt_option_summary;

tt_option_summary tt_option_describe(const tt_option *option);

#endif
