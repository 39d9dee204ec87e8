/* Expanding an architecture's JSON, in which Jinja's expressions stand for values and decide the
 * structure:
 *
 *   "{{ EXPR }}"              the value, of any type; in an object, none drops the key
 *   "layer{{ EXPR }}.bn"      text
 *   "for": "NAME in EXPR"     in a list, a copy of the object for each item
 *   "let": {"NAME": "EXPR"}   names for the object and what it holds
 *   "if": "EXPR"              drops the object when false
 *   {"then": [...]}           in a list, these items
 *   {"include": "PART"}       in a list, the items of that part
 *   {"first": [...]}          the first of them that is not dropped */
#ifndef TT_HUB_ARCHITECTURE_TEMPLATE_H
#define TT_HUB_ARCHITECTURE_TEMPLATE_H

#include "base/json.h"

typedef struct {
    cJSON *names;       /* the caller's object. A name may be there twice, and the first counts */
    const cJSON *parts; /* may be NULL */
    size_t work;        /* so far, in values, which TT_MAX_SPEC_VALUES bounds */
    size_t reads;       /* likewise, for TT_MAX_CONFIG_READS */
    tt_error *error;
} tt_template_scope;

/* Hides any earlier meaning of the name. It takes `value` whatever happens, and reports a NULL one
 * as out of memory. */
bool tt_template_bind(tt_template_scope *scope, const char *name, cJSON *value);

/* The caller deletes the result. */
cJSON *tt_template_evaluate(tt_template_scope *scope, const char *expression);

/* Binds each of an object's names, in order, to the value of its expression. */
bool tt_template_let(tt_template_scope *scope, const cJSON *expressions);

/* Whether the expression's value is true, as Python has it. */
bool tt_template_test(tt_template_scope *scope, const char *expression, bool *holds);

/* The caller deletes the result, which is NULL if the item is dropped or NULL itself. */
bool tt_template_expand(tt_template_scope *scope, const cJSON *item, cJSON **result);

#endif
