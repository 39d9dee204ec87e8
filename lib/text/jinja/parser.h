/* The tree of a template, by Jinja's grammar. */
#ifndef TT_TEXT_JINJA_PARSER_H
#define TT_TEXT_JINJA_PARSER_H

#include "text/jinja/value.h"

/* Beside each kind are the fields that it uses. */
typedef enum {
    JINJA_NODE_CONSTANT,  /* value */
    JINJA_NODE_VARIABLE,  /* name */
    JINJA_NODE_LIST,      /* items */
    JINJA_NODE_TUPLE,     /* items */
    JINJA_NODE_DICT,      /* items, keys and values in turn */
    JINJA_NODE_ATTRIBUTE, /* operand.name */
    JINJA_NODE_ITEM,      /* operand[other] */
    JINJA_NODE_SLICE,     /* operand[items], of which there are three */
    JINJA_NODE_CALL,      /* operand(items) */
    JINJA_NODE_FILTER,    /* operand | name(items) */
    JINJA_NODE_TEST,      /* operand is name(items) */
    JINJA_NODE_NOT,       /* not operand */
    JINJA_NODE_SIGN,      /* name operand */
    JINJA_NODE_LOGIC,     /* operand name other, for `and` and `or` */
    JINJA_NODE_BINARY,    /* operand name other */
    JINJA_NODE_COMPARE,   /* operand, then each of the items after its label */
    JINJA_NODE_CHOICE,    /* operand if condition else other */

    JINJA_NODE_PRINT,      /* operand */
    JINJA_NODE_IF,         /* if condition: body, else: other */
    JINJA_NODE_FOR,        /* for target in operand if condition: body, else: other */
    JINJA_NODE_SET,        /* target = operand, or with no operand the output of body */
    JINJA_NODE_MACRO,      /* name(items): body; an item's operand is its default */
    JINJA_NODE_GENERATION, /* body */
    JINJA_NODE_BREAK,
    JINJA_NODE_CONTINUE
} jinja_node_kind;

typedef struct jinja_node jinja_node;
struct jinja_node {
    jinja_node_kind kind;
    int line;
    const char *name;
    jinja_value value;
    jinja_node *operand, *other, *condition, *target, *items, *body;

    /* As a member of `items` or of a block. The label is a keyword or a comparison's operator. */
    const char *label;
    jinja_node *next;
};

/* The trees are in the run's arena, and are of use only if it has not failed. */
const jinja_node *tt_jinja_parse_expression(jinja_run *run, const char *source);
const jinja_node *tt_jinja_parse_template(jinja_run *run, const char *source, size_t size);

#endif
