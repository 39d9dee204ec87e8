/* Cuts a template into tokens, and trims the white space around its tags as Jinja's trim_blocks and
 * lstrip_blocks do. */
#ifndef TT_TEXT_JINJA_LEXER_H
#define TT_TEXT_JINJA_LEXER_H

#include "text/jinja/value.h"

typedef enum {
    JINJA_TOKEN_END,
    JINJA_TOKEN_TEXT, /* between tags */
    JINJA_TOKEN_LITERAL,
    JINJA_TOKEN_NAME,
    JINJA_TOKEN_SYMBOL /* an operator, a bracket, or one of {{ }} {% %} */
} jinja_token_kind;

typedef struct jinja_token {
    jinja_token_kind kind;
    int line;          /* 0 in a lone expression */
    const char *word;  /* a name or a symbol; otherwise "" */
    jinja_value value; /* of text or a literal */
    struct jinja_token *next;
} jinja_token;

/* The last token is an END, and is its own `next`. NULL if the run has failed. The tokens do not
 * refer to `source`. */
const jinja_token *tt_jinja_lex(jinja_run *run, const char *source, size_t size, bool is_template);

#endif
