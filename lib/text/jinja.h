/* The part of Jinja that chat templates use, set up as transformers sets it up. Whatever else a
 * template asks for is refused by name, as TTRAIN_ERROR_UNSUPPORTED; other faults are
 * TTRAIN_ERROR_SPEC. io/file_limits.h bounds a template's size, depth, steps and memory.
 *
 * A result depends on nothing but the source and the context. There is no clock, so strftime_now is
 * undefined, and a power must have a whole exponent, 0.5 or -0.5. */
#ifndef TT_TEXT_JINJA_H
#define TT_TEXT_JINJA_H

#include "base/json.h"

/* The value of one expression, such as `head_dim | default(hidden_size // heads)`, whose variables
 * are the members of `context`. A whole number in the context is an integer. A result that is
 * undefined is a failure that names what is missing. The caller deletes the result. */
cJSON *tt_jinja_evaluate(const char *expression, const cJSON *context, tt_error *error);

/* A parsed template. Several threads may render it at once. */
typedef struct tt_jinja_template tt_jinja_template;

/* Messages from parsing and rendering start with the line. */
tt_jinja_template *tt_jinja_parse(const char *source, size_t size, tt_error *error);
void tt_jinja_free(tt_jinja_template *template);

/* Where a byte of the output came from, however the template cut and joined it: 0 for the
 * template's own text, and otherwise the caller's number for a part of the context. */
typedef uint16_t tt_jinja_origin;

typedef struct {
    const cJSON *variables; /* an object */

    /* Optional. It is asked about each value in the order of the document, and is told the origin
     * of the list or object that holds the value. Keys have their object's origin. */
    tt_jinja_origin (*origin_of)(void *user, const cJSON *item, tt_jinja_origin parent);
    void *user;
} tt_jinja_context;

typedef struct {
    char *text;               /* [size], and a zero */
    tt_jinja_origin *origins; /* [size] */
    size_t size;
} tt_jinja_output;

/* The template's raise_exception gives TTRAIN_ERROR_DATA. After a success, free the output. */
bool tt_jinja_render(const tt_jinja_template *template, const tt_jinja_context *context,
                     tt_jinja_output *output, tt_error *error);
void tt_jinja_output_free(tt_jinja_output *output);

/* Python prints 1.0 and 1 differently, and keeps every digit of a long integer; cJSON does neither.
 * This turns such numbers of `root`, which was parsed from `text`, into raw items that hold their
 * spelling, so that a template prints them as Python would. */
bool tt_jinja_keep_spelling(cJSON *root, const char *text, size_t size, tt_error *error);

/* Whether the filter `trim` would leave nothing of it. */
bool tt_jinja_is_blank(const char *text);

#endif
