#include "text/jinja/parser.h"

#include "text/jinja/lexer.h"

typedef struct {
    jinja_run *run;
    const jinja_token *token;
    bool in_loop, in_scope;
    jinja_node spare; /* stands in for each node after a failure */
} jinja_parser;

static jinja_node *new_jinja_node(jinja_parser *parser, jinja_node_kind kind, jinja_node *operand) {
    jinja_node *node = tt_jinja_allocate(parser->run, 1, sizeof *node);
    if (!node)
        node = &parser->spare;
    *node = (jinja_node){.kind = kind, .line = parser->run->line, .name = "", .operand = operand};
    return node;
}

static jinja_node *new_jinja_constant(jinja_parser *parser, jinja_value value) {
    jinja_node *node = new_jinja_node(parser, JINJA_NODE_CONSTANT, NULL);
    node->value = value;
    return node;
}

/* `end` points at the link that ends a list. Returns the new end. */
static jinja_node **append_jinja_node(jinja_node **end, jinja_node *node) {
    *end = node;
    return &node->next;
}

static const jinja_token *take_jinja_token(jinja_parser *parser) {
    const jinja_token *token = parser->token;
    parser->run->line = token->line;
    parser->token = token->next;
    return token;
}

/* Nothing is seen after a failure, which ends the parser's loops. */
static bool sees_jinja(const jinja_parser *parser, const char *word) {
    return !parser->run->failed && strcmp(parser->token->word, word) == 0;
}

static bool accept_jinja(jinja_parser *parser, const char *word) {
    return sees_jinja(parser, word) && take_jinja_token(parser);
}

/* `words` ends in NULL. */
static bool sees_any_jinja(const jinja_parser *parser, const char *const *words) {
    while (*words && !sees_jinja(parser, *words))
        words++;
    return *words != NULL;
}

static void fail_jinja_syntax(jinja_parser *parser, const char *quote, const char *wanted) {
    const jinja_token *found = take_jinja_token(parser);
    if (*found->word)
        tt_jinja_fail(parser->run, "expected %s%s%s, found \"%s\"", quote, wanted, quote,
                      found->word);
    else
        tt_jinja_fail(parser->run, "expected %s%s%s, found %s", quote, wanted, quote,
                      found->kind == JINJA_TOKEN_END ? "the end" : "a value");
}

static void expect_jinja(jinja_parser *parser, const char *word) {
    if (!accept_jinja(parser, word))
        fail_jinja_syntax(parser, "\"", word);
}

static const char *expect_jinja_name(jinja_parser *parser) {
    if (parser->token->kind == JINJA_TOKEN_NAME)
        return take_jinja_token(parser)->word;
    fail_jinja_syntax(parser, "", "a name");
    return "";
}

/* Passes the comma before an item of a list, or else the bracket that ends the list. */
static bool has_jinja_item(jinja_parser *parser, const jinja_node *list, const char *closing) {
    if (list->items && !accept_jinja(parser, ",")) {
        expect_jinja(parser, closing);
        return false;
    }
    return !accept_jinja(parser, closing) && !parser->run->failed;
}

/* ---- Expressions ---- */

/* The operators, from the loosest to the tightest. */
enum { JINJA_OR, JINJA_AND, JINJA_NOT, JINJA_COMPARISON, JINJA_UNARY = 8 };
static const char *const jinja_operators[JINJA_UNARY][9] = {
    {"or"},
    {"and"},
    {"not"},
    {"==", "!=", "<", "<=", ">", ">=", "in", "not"},
    {"+", "-"},
    {"~"},
    {"*", "/", "//", "%"},
    {"**"}};

typedef jinja_node *jinja_rule(jinja_parser *parser);
static jinja_rule parse_jinja_expression;

/* One item, or a tuple of several with no brackets. */
static jinja_node *parse_jinja_tuple(jinja_parser *parser, jinja_rule *parse_item) {
    static const char *const ends[] = {")", "}}", "%}", NULL};
    jinja_node *first = parse_item(parser);
    if (!sees_jinja(parser, ","))
        return first;
    jinja_node *tuple = new_jinja_node(parser, JINJA_NODE_TUPLE, NULL);
    jinja_node **end = append_jinja_node(&tuple->items, first);
    while (accept_jinja(parser, ",") && !sees_any_jinja(parser, ends))
        end = append_jinja_node(end, parse_item(parser));
    return tuple;
}

static jinja_node *parse_jinja_collection(jinja_parser *parser, bool is_dict) {
    jinja_node *node = new_jinja_node(parser, is_dict ? JINJA_NODE_DICT : JINJA_NODE_LIST, NULL);
    for (jinja_node **end = &node->items; has_jinja_item(parser, node, is_dict ? "}" : "]");) {
        end = append_jinja_node(end, parse_jinja_expression(parser));
        if (is_dict) {
            expect_jinja(parser, ":");
            end = append_jinja_node(end, parse_jinja_expression(parser));
        }
    }
    return node;
}

/* Strings that follow each other are one. */
static jinja_node *parse_jinja_literal(jinja_parser *parser) {
    if (parser->token->value.kind != JINJA_STRING)
        return new_jinja_constant(parser, take_jinja_token(parser)->value);
    jinja_writer writer = {.run = parser->run};
    while (parser->token->kind == JINJA_TOKEN_LITERAL && parser->token->value.kind == JINJA_STRING)
        tt_jinja_write(&writer, take_jinja_token(parser)->value);
    return new_jinja_constant(parser, tt_jinja_written(&writer));
}

static jinja_node *parse_jinja_variable(jinja_parser *parser) {
    const char *name = expect_jinja_name(parser);
    jinja_node *node = new_jinja_node(parser, JINJA_NODE_VARIABLE, NULL);
    node->name = name;
    return node;
}

static jinja_node *parse_jinja_primary(jinja_parser *parser) {
    if (parser->token->kind == JINJA_TOKEN_LITERAL)
        return parse_jinja_literal(parser);
    if (accept_jinja(parser, "true") || accept_jinja(parser, "True"))
        return new_jinja_constant(parser, tt_jinja_boolean(true));
    if (accept_jinja(parser, "false") || accept_jinja(parser, "False"))
        return new_jinja_constant(parser, tt_jinja_boolean(false));
    if (accept_jinja(parser, "none") || accept_jinja(parser, "None"))
        return new_jinja_constant(parser, (jinja_value){.kind = JINJA_NONE});
    if (sees_jinja(parser, "[") || sees_jinja(parser, "{"))
        return parse_jinja_collection(parser, *take_jinja_token(parser)->word == '{');
    if (accept_jinja(parser, "(")) {
        jinja_node *node = sees_jinja(parser, ")")
                               ? new_jinja_node(parser, JINJA_NODE_TUPLE, NULL)
                               : parse_jinja_tuple(parser, parse_jinja_expression);
        expect_jinja(parser, ")");
        return node;
    }
    if (parser->token->kind != JINJA_TOKEN_NAME)
        fail_jinja_syntax(parser, "", "an expression");
    return parse_jinja_variable(parser);
}

/* What follows an opening parenthesis. */
static jinja_node *parse_jinja_arguments(jinja_parser *parser, jinja_node *call) {
    const char *keyword = NULL;
    for (jinja_node **end = &call->items; has_jinja_item(parser, call, ")");) {
        if (sees_jinja(parser, "*") || sees_jinja(parser, "**"))
            tt_jinja_refuse(parser->run, "unpacking arguments with *");
        if (strcmp(parser->token->next->word, "=") == 0) {
            keyword = expect_jinja_name(parser);
            take_jinja_token(parser);
        } else if (keyword) {
            fail_jinja_syntax(parser, "", "a named argument");
        }
        jinja_node *argument = parse_jinja_expression(parser);
        argument->label = keyword;
        end = append_jinja_node(end, argument);
    }
    return call;
}

static jinja_node *parse_jinja_bound(jinja_parser *parser, bool may_be_there) {
    if (may_be_there && !sees_jinja(parser, ":") && !sees_jinja(parser, "]"))
        return parse_jinja_expression(parser);
    return new_jinja_constant(parser, (jinja_value){.kind = JINJA_NONE});
}

/* What follows an opening square bracket. */
static jinja_node *parse_jinja_subscript(jinja_parser *parser, jinja_node *operand) {
    jinja_node *node = new_jinja_node(parser, JINJA_NODE_ITEM, operand);
    node->other = parse_jinja_bound(parser, true);
    if (accept_jinja(parser, ":")) {
        node->kind = JINJA_NODE_SLICE;
        jinja_node **end = append_jinja_node(&node->items, node->other);
        end = append_jinja_node(end, parse_jinja_bound(parser, true));
        append_jinja_node(end, parse_jinja_bound(parser, accept_jinja(parser, ":")));
    }
    expect_jinja(parser, "]");
    return node;
}

static jinja_node *parse_jinja_postfix(jinja_parser *parser, jinja_node *node) {
    for (;;) {
        if (accept_jinja(parser, "(")) {
            node = parse_jinja_arguments(parser, new_jinja_node(parser, JINJA_NODE_CALL, node));
        } else if (accept_jinja(parser, "[")) {
            node = parse_jinja_subscript(parser, node);
        } else if (!accept_jinja(parser, ".")) {
            return node;
        } else if (parser->token->value.kind == JINJA_INTEGER) {
            node = new_jinja_node(parser, JINJA_NODE_ITEM, node);
            node->other = parse_jinja_literal(parser);
        } else {
            node = new_jinja_node(parser, JINJA_NODE_ATTRIBUTE, node);
            node->name = expect_jinja_name(parser);
        }
    }
}

/* A test may take one argument with no parentheses, as in `n is divisibleby 3`. */
static bool sees_bare_jinja_argument(const jinja_parser *parser) {
    static const char *const brackets[] = {"[", "{", NULL}, *const ends[] = {"else", "or", "and",
                                                                             NULL};
    return parser->token->kind == JINJA_TOKEN_LITERAL || sees_any_jinja(parser, brackets) ||
           (parser->token->kind == JINJA_TOKEN_NAME && !sees_any_jinja(parser, ends));
}

static jinja_node *parse_jinja_filters(jinja_parser *parser, jinja_node *node) {
    while (sees_jinja(parser, "|") || sees_jinja(parser, "is")) {
        bool is_test = *take_jinja_token(parser)->word != '|';
        bool is_negated = is_test && accept_jinja(parser, "not");
        node = new_jinja_node(parser, is_test ? JINJA_NODE_TEST : JINJA_NODE_FILTER, node);
        node->name = expect_jinja_name(parser);
        if (accept_jinja(parser, "("))
            parse_jinja_arguments(parser, node);
        else if (is_test && sees_bare_jinja_argument(parser))
            node->items = parse_jinja_postfix(parser, parse_jinja_primary(parser));
        if (is_negated)
            node = new_jinja_node(parser, JINJA_NODE_NOT, node);
    }
    return node;
}

static jinja_node *parse_jinja_signed(jinja_parser *parser) {
    if ((!sees_jinja(parser, "-") && !sees_jinja(parser, "+")) || !tt_jinja_descend(parser->run))
        return parse_jinja_postfix(parser, parse_jinja_primary(parser));
    const char *sign = take_jinja_token(parser)->word;
    jinja_node *node = new_jinja_node(parser, JINJA_NODE_SIGN, parse_jinja_signed(parser));
    node->name = sign;
    parser->run->depth--;
    return node;
}

static jinja_node *parse_jinja_level(jinja_parser *parser, int level);

static jinja_node *parse_jinja_comparisons(jinja_parser *parser, jinja_node *first) {
    jinja_node *node = new_jinja_node(parser, JINJA_NODE_COMPARE, first), **end = &node->items;
    while (sees_any_jinja(parser, jinja_operators[JINJA_COMPARISON])) {
        const char *relation = take_jinja_token(parser)->word;
        if (strcmp(relation, "not") == 0)
            expect_jinja(parser, "in");
        jinja_node *next = parse_jinja_level(parser, JINJA_COMPARISON + 1);
        next->label = relation;
        end = append_jinja_node(end, next);
    }
    return node;
}

static jinja_node *parse_jinja_level(jinja_parser *parser, int level) {
    if (level == JINJA_UNARY)
        return parse_jinja_filters(parser, parse_jinja_signed(parser));
    if (level == JINJA_NOT) {
        if (!accept_jinja(parser, "not") || !tt_jinja_descend(parser->run))
            return parse_jinja_level(parser, level + 1);
        jinja_node *node = new_jinja_node(parser, JINJA_NODE_NOT, parse_jinja_level(parser, level));
        parser->run->depth--;
        return node;
    }
    jinja_node *node = parse_jinja_level(parser, level + 1);
    while (sees_any_jinja(parser, jinja_operators[level])) {
        if (level == JINJA_COMPARISON)
            return parse_jinja_comparisons(parser, node);
        const char *name = take_jinja_token(parser)->word;
        node =
            new_jinja_node(parser, level < JINJA_NOT ? JINJA_NODE_LOGIC : JINJA_NODE_BINARY, node);
        node->name = name;
        node->other = parse_jinja_level(parser, level + 1);
    }
    return node;
}

/* An expression that leaves a following `if` to its statement. */
static jinja_node *parse_jinja_unconditional(jinja_parser *parser) {
    return parse_jinja_level(parser, JINJA_OR);
}

static jinja_node *parse_jinja_expression(jinja_parser *parser) {
    if (!tt_jinja_descend(parser->run))
        return &parser->spare;
    jinja_node *node = parse_jinja_unconditional(parser);
    while (accept_jinja(parser, "if")) {
        node = new_jinja_node(parser, JINJA_NODE_CHOICE, node);
        node->condition = parse_jinja_unconditional(parser);
        if (accept_jinja(parser, "else"))
            node->other = parse_jinja_expression(parser);
    }
    parser->run->depth--;
    return node;
}

/* ---- Statements ---- */

static jinja_node *parse_jinja_block(jinja_parser *parser);

/* A block with variables of its own, after the end of its opening tag. */
static jinja_node *parse_jinja_scope(jinja_parser *parser, bool in_loop) {
    bool was_in_loop = parser->in_loop, was_in_scope = parser->in_scope;
    parser->in_loop = in_loop;
    parser->in_scope = true;
    expect_jinja(parser, "%}");
    jinja_node *body = parse_jinja_block(parser);
    parser->in_loop = was_in_loop;
    parser->in_scope = was_in_scope;
    return body;
}

static void parse_jinja_if(jinja_parser *parser, jinja_node *node) {
    for (;; node = node->other) {
        node->condition = parse_jinja_tuple(parser, parse_jinja_unconditional);
        expect_jinja(parser, "%}");
        node->body = parse_jinja_block(parser);
        if (!accept_jinja(parser, "elif"))
            break;
        node->other = new_jinja_node(parser, JINJA_NODE_IF, NULL);
    }
    if (accept_jinja(parser, "else")) {
        expect_jinja(parser, "%}");
        node->other = parse_jinja_block(parser);
    }
    expect_jinja(parser, "endif");
}

static void parse_jinja_for(jinja_parser *parser, jinja_node *node) {
    node->target = parse_jinja_tuple(parser, parse_jinja_primary);
    expect_jinja(parser, "in");
    node->operand = parse_jinja_tuple(parser, parse_jinja_unconditional);
    if (accept_jinja(parser, "if"))
        node->condition = parse_jinja_expression(parser);
    if (accept_jinja(parser, "recursive"))
        tt_jinja_refuse(parser->run, "a recursive loop");
    node->body = parse_jinja_scope(parser, true);
    if (accept_jinja(parser, "else"))
        node->other = parse_jinja_scope(parser, parser->in_loop);
    expect_jinja(parser, "endfor");
}

static void parse_jinja_set(jinja_parser *parser, jinja_node *node) {
    node->target = parse_jinja_tuple(parser, parse_jinja_signed);
    if (accept_jinja(parser, "=")) {
        node->operand = parse_jinja_tuple(parser, parse_jinja_expression);
        return;
    }
    if (sees_jinja(parser, "|"))
        tt_jinja_refuse(parser->run, "a filter on a \"set\" block");
    node->body = parse_jinja_scope(parser, false);
    expect_jinja(parser, "endset");
}

static void parse_jinja_macro(jinja_parser *parser, jinja_node *node) {
    if (parser->in_scope)
        tt_jinja_refuse(parser->run, "a macro inside a loop or another macro");
    node->name = expect_jinja_name(parser);
    expect_jinja(parser, "(");
    for (jinja_node **end = &node->items; has_jinja_item(parser, node, ")");) {
        jinja_node *parameter = parse_jinja_variable(parser);
        if (accept_jinja(parser, "="))
            parameter->operand = parse_jinja_expression(parser);
        end = append_jinja_node(end, parameter);
    }
    node->body = parse_jinja_scope(parser, false);
    expect_jinja(parser, "endmacro");
}

static void parse_jinja_generation(jinja_parser *parser, jinja_node *node) {
    node->body = parse_jinja_scope(parser, false);
    expect_jinja(parser, "endgeneration");
}

static void parse_jinja_jump(jinja_parser *parser, jinja_node *node) {
    if (!parser->in_loop)
        tt_jinja_fail(parser->run, "\"%s\" is outside a loop",
                      node->kind == JINJA_NODE_BREAK ? "break" : "continue");
}

/* What follows {%. */
static jinja_node *parse_jinja_statement(jinja_parser *parser) {
    static const struct {
        const char *name;
        jinja_node_kind kind;
        void (*parse)(jinja_parser *parser, jinja_node *node);
    } tags[] = {{"if", JINJA_NODE_IF, parse_jinja_if},
                {"for", JINJA_NODE_FOR, parse_jinja_for},
                {"set", JINJA_NODE_SET, parse_jinja_set},
                {"macro", JINJA_NODE_MACRO, parse_jinja_macro},
                {"generation", JINJA_NODE_GENERATION, parse_jinja_generation},
                {"break", JINJA_NODE_BREAK, parse_jinja_jump},
                {"continue", JINJA_NODE_CONTINUE, parse_jinja_jump}};
    for (size_t i = 0; i < TT_COUNT(tags); i++) {
        if (accept_jinja(parser, tags[i].name)) {
            jinja_node *node = new_jinja_node(parser, tags[i].kind, NULL);
            tags[i].parse(parser, node);
            expect_jinja(parser, "%}");
            return node;
        }
    }
    tt_jinja_refuse(parser->run, "the tag \"%s\"", expect_jinja_name(parser));
    return &parser->spare;
}

/* Stops at the end of the template, or at the name of a tag that ends a block. */
static jinja_node *parse_jinja_block(jinja_parser *parser) {
    static const char *const ends[] = {"elif",   "else",     "endif",         "endfor",
                                       "endset", "endmacro", "endgeneration", NULL};
    jinja_node *first = NULL, **end = &first;
    if (!tt_jinja_descend(parser->run))
        return NULL;
    while (!parser->run->failed && parser->token->kind != JINJA_TOKEN_END) {
        jinja_node *node;
        if (parser->token->kind == JINJA_TOKEN_TEXT) {
            node = new_jinja_constant(parser, take_jinja_token(parser)->value);
            node = new_jinja_node(parser, JINJA_NODE_PRINT, node);
        } else if (accept_jinja(parser, "{{")) {
            node = parse_jinja_tuple(parser, parse_jinja_expression);
            node = new_jinja_node(parser, JINJA_NODE_PRINT, node);
            expect_jinja(parser, "}}");
        } else {
            expect_jinja(parser, "{%");
            if (sees_any_jinja(parser, ends))
                break;
            node = parse_jinja_statement(parser);
        }
        end = append_jinja_node(end, node);
    }
    parser->run->depth--;
    return first;
}

static const jinja_node *parse_jinja_source(jinja_run *run, const jinja_token *tokens,
                                            jinja_rule *rule) {
    jinja_parser *parser = tt_jinja_allocate(run, 1, sizeof *parser);
    if (!parser)
        return NULL;
    *parser = (jinja_parser){.run = run, .token = tokens};
    const jinja_node *tree = rule(parser);
    if (parser->token->kind != JINJA_TOKEN_END)
        fail_jinja_syntax(parser, "", "the end");
    return run->failed ? NULL : tree;
}

const jinja_node *tt_jinja_parse_expression(jinja_run *run, const char *source) {
    const jinja_token *tokens = tt_jinja_lex(run, source, strlen(source), false);
    return parse_jinja_source(run, tokens, parse_jinja_expression);
}

const jinja_node *tt_jinja_parse_template(jinja_run *run, const char *source, size_t size) {
    return parse_jinja_source(run, tt_jinja_lex(run, source, size, true), parse_jinja_block);
}
