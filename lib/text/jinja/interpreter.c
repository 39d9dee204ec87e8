/* Walks the tree of an expression or a template. */
#include "text/jinja.h"

#include "text/jinja/convert.h"
#include "text/jinja/library.h"
#include "text/jinja/operators.h"
#include "text/jinja/parser.h"

#include <stdlib.h>

struct tt_jinja_template {
    tt_arena arena;
    const jinja_node *body;
};

/* Each turn of a loop, and each call of a macro, has variables of its own. */
typedef struct jinja_scope {
    jinja_run *run;
    jinja_value variables; /* a dict */
    struct jinja_scope *outer;
} jinja_scope;

typedef enum { JINJA_GOES_ON, JINJA_BREAKS, JINJA_CONTINUES } jinja_flow;

static jinja_value evaluate_jinja(jinja_scope *scope, const jinja_node *node);
static jinja_flow render_jinja_block(jinja_scope *scope, const jinja_node *node, jinja_writer *out);

static jinja_scope open_jinja_scope(jinja_scope *outer) {
    return (jinja_scope){outer->run, {.kind = JINJA_DICT}, outer};
}

static void define_jinja_variable(jinja_scope *scope, const char *name, jinja_value value) {
    tt_jinja_put(scope->run, &scope->variables, tt_jinja_string(name), value);
}

/* ---- Expressions ---- */

static jinja_value look_up_jinja_variable(const jinja_scope *scope, jinja_value name) {
    for (; scope; scope = scope->outer) {
        const jinja_value *value = tt_jinja_find(scope->run, scope->variables, name);
        if (value)
            return *value;
    }
    const jinja_builtin *function = tt_jinja_find_builtin(tt_jinja_functions, name);
    return function ? (jinja_value){.kind = JINJA_FUNCTION, .text = function->name}
                    : tt_jinja_undefined(name);
}

static jinja_arguments evaluate_jinja_items(jinja_scope *scope, const jinja_node *item) {
    jinja_arguments all = {{.kind = JINJA_LIST}, {.kind = JINJA_DICT}};
    for (; item && !scope->run->failed; item = item->next) {
        jinja_value value = evaluate_jinja(scope, item);
        if (item->label)
            tt_jinja_put(scope->run, &all.named, tt_jinja_string(item->label), value);
        else
            tt_jinja_push(scope->run, &all.listed, value);
    }
    return all;
}

static jinja_value evaluate_jinja_collection(jinja_scope *scope, const jinja_node *node) {
    jinja_value list = evaluate_jinja_items(scope, node->items).listed, dict = {.kind = JINJA_DICT};
    if (node->kind == JINJA_NODE_TUPLE)
        list.kind = JINJA_TUPLE;
    if (node->kind != JINJA_NODE_DICT)
        return list;
    for (size_t i = 0; i + 1 < list.size; i += 2)
        tt_jinja_put(scope->run, &dict, list.items[i], list.items[i + 1]);
    return dict;
}

static jinja_value capture_jinja_block(jinja_scope *scope, const jinja_node *body) {
    jinja_writer writer = {.run = scope->run};
    jinja_scope inner = open_jinja_scope(scope);
    render_jinja_block(&inner, body, &writer);
    return tt_jinja_written(&writer);
}

static jinja_value call_jinja_macro(jinja_scope *scope, const jinja_node *macro,
                                    jinja_arguments arguments) {
    /* A macro sees the template's own variables, which lie just inside the context. */
    while (scope->outer && scope->outer->outer)
        scope = scope->outer;
    jinja_run *run = scope->run;
    jinja_scope inner = open_jinja_scope(scope);
    size_t index = 0, used = 0;
    for (const jinja_node *item = macro->items; item && !run->failed; item = item->next, index++) {
        jinja_value name = tt_jinja_string(item->name), value = tt_jinja_undefined(name);
        const jinja_value *given = index < arguments.listed.size
                                       ? &arguments.listed.items[index]
                                       : tt_jinja_find(run, arguments.named, name);
        if (given)
            value = *given;
        else if (item->operand)
            value = evaluate_jinja(&inner, item->operand);
        used += given != NULL;
        define_jinja_variable(&inner, item->name, value);
    }
    if (used < arguments.listed.size + arguments.named.size)
        return tt_jinja_fail(run, "the macro \"%s\" does not take these arguments", macro->name);
    return capture_jinja_block(&inner, macro->body);
}

static jinja_value evaluate_jinja_call(jinja_scope *scope, const jinja_node *node) {
    jinja_run *run = scope->run;
    const jinja_node *callee = node->operand;
    bool is_method = callee->kind == JINJA_NODE_ATTRIBUTE;
    jinja_value self = evaluate_jinja(scope, is_method ? callee->operand : callee);
    jinja_arguments arguments = evaluate_jinja_items(scope, node->items);
    if (is_method)
        return tt_jinja_method(run, tt_jinja_string(callee->name), self, arguments);
    if (self.kind == JINJA_MACRO)
        return call_jinja_macro(scope, self.macro, arguments);
    if (self.kind != JINJA_FUNCTION && self.kind != JINJA_UNDEFINED)
        return tt_jinja_mismatch(run, "expected a function", self);
    jinja_value name = tt_jinja_string(self.kind == JINJA_FUNCTION ? self.text : callee->name);
    if (tt_jinja_spells(name, "strftime_now"))
        return tt_jinja_refuse(run, "\"strftime_now\", which would make a run depend on its date,");
    return tt_jinja_call(run, tt_jinja_find_builtin(tt_jinja_functions, name), "function", name,
                         self, arguments);
}

static jinja_value evaluate_jinja_comparisons(jinja_scope *scope, const jinja_node *node,
                                              jinja_value left) {
    for (const jinja_node *item = node->items; item; item = item->next) {
        jinja_value right = evaluate_jinja(scope, item);
        if (scope->run->failed || !tt_jinja_relate(scope->run, item->label, left, right))
            return tt_jinja_boolean(false);
        left = right;
    }
    return tt_jinja_boolean(true);
}

/* For the nodes that start by evaluating their operand. */
static jinja_value apply_jinja_node(jinja_scope *scope, const jinja_node *node,
                                    jinja_value operand) {
    jinja_run *run = scope->run;
    jinja_value name = tt_jinja_string(node->name);
    switch (node->kind) {
    case JINJA_NODE_ATTRIBUTE:
        return tt_jinja_attribute(run, operand, name);
    case JINJA_NODE_ITEM:
        return tt_jinja_item(run, operand, evaluate_jinja(scope, node->other));
    case JINJA_NODE_SLICE: {
        jinja_value bounds = evaluate_jinja_items(scope, node->items).listed;
        return bounds.size == 3 ? tt_jinja_slice(run, operand, bounds.items) : operand;
    }
    case JINJA_NODE_FILTER:
        return tt_jinja_filter(run, name, operand, evaluate_jinja_items(scope, node->items));
    case JINJA_NODE_TEST:
        return tt_jinja_test(run, name, operand, evaluate_jinja_items(scope, node->items));
    case JINJA_NODE_NOT:
        return tt_jinja_boolean(!tt_jinja_is_true(operand));
    case JINJA_NODE_SIGN:
        return tt_jinja_sign(run, *node->name, operand);
    case JINJA_NODE_LOGIC:
        return tt_jinja_is_true(operand) == tt_jinja_spells(name, "or")
                   ? operand
                   : evaluate_jinja(scope, node->other);
    case JINJA_NODE_COMPARE:
        return evaluate_jinja_comparisons(scope, node, operand);
    default:
        return tt_jinja_combine(run, node->name, operand, evaluate_jinja(scope, node->other));
    }
}

static jinja_value evaluate_jinja_node(jinja_scope *scope, const jinja_node *node) {
    switch (node->kind) {
    case JINJA_NODE_CONSTANT:
        return node->value;
    case JINJA_NODE_VARIABLE:
        return look_up_jinja_variable(scope, tt_jinja_string(node->name));
    case JINJA_NODE_LIST:
    case JINJA_NODE_TUPLE:
    case JINJA_NODE_DICT:
        return evaluate_jinja_collection(scope, node);
    case JINJA_NODE_CALL:
        return evaluate_jinja_call(scope, node);
    case JINJA_NODE_CHOICE:
        return evaluate_jinja(scope, tt_jinja_is_true(evaluate_jinja(scope, node->condition))
                                         ? node->operand
                                         : node->other);
    default:
        return apply_jinja_node(scope, node, evaluate_jinja(scope, node->operand));
    }
}

/* No node, as for a missing `else`, is undefined. So is the value of a run that has failed. */
static jinja_value evaluate_jinja(jinja_scope *scope, const jinja_node *node) {
    jinja_run *run = scope->run;
    jinja_value nothing = tt_jinja_undefined(tt_jinja_string(""));
    if (!node || !tt_jinja_descend(run))
        return nothing;
    int line = run->line;
    run->line = node->line;
    jinja_value value = evaluate_jinja_node(scope, node);
    run->line = line;
    run->depth--;
    return run->failed ? nothing : value;
}

/* ---- Statements ---- */

static void assign_jinja_target(jinja_scope *scope, const jinja_node *target, jinja_value value) {
    jinja_run *run = scope->run;
    if (target->kind == JINJA_NODE_VARIABLE) {
        define_jinja_variable(scope, target->name, value);
    } else if (target->kind == JINJA_NODE_ATTRIBUTE) {
        jinja_value owner = evaluate_jinja(scope, target->operand);
        if (owner.kind == JINJA_NAMESPACE)
            tt_jinja_put(run, owner.inner, tt_jinja_string(target->name), value);
        else
            tt_jinja_mismatch(run, "expected a namespace to assign to", owner);
    } else if (target->kind == JINJA_NODE_TUPLE) {
        jinja_value list = tt_jinja_iterate(run, value);
        size_t count = 0;
        for (const jinja_node *item = target->items; item; item = item->next, count++)
            if (count < list.size && !run->failed)
                assign_jinja_target(scope, item, list.items[count]);
        if (count != list.size)
            tt_jinja_fail(run, "cannot unpack %zu values into %zu", list.size, count);
    } else {
        tt_jinja_fail(run, "expected a name to assign to");
    }
}

/* The items that a loop's `if` lets through. */
static jinja_value list_jinja_loop(jinja_scope *scope, const jinja_node *node) {
    jinja_value all = tt_jinja_iterate(scope->run, evaluate_jinja(scope, node->operand));
    if (!node->condition)
        return all;
    jinja_value kept = {.kind = JINJA_LIST};
    jinja_scope inner = open_jinja_scope(scope);
    for (size_t i = 0; i < all.size && !scope->run->failed; i++) {
        assign_jinja_target(&inner, node->target, all.items[i]);
        if (tt_jinja_is_true(evaluate_jinja(&inner, node->condition)))
            tt_jinja_push(scope->run, &kept, all.items[i]);
    }
    return kept;
}

static jinja_flow render_jinja_loop(jinja_scope *scope, const jinja_node *node, jinja_writer *out) {
    jinja_value *list = tt_jinja_allocate(scope->run, 1, sizeof *list);
    if (!list)
        return JINJA_GOES_ON;
    *list = list_jinja_loop(scope, node);
    bool has_finished_a_turn = false; /* Jinja runs `else` unless one has */
    for (size_t i = 0; i < list->size && !scope->run->failed; i++) {
        jinja_scope inner = open_jinja_scope(scope);
        assign_jinja_target(&inner, node->target, list->items[i]);
        define_jinja_variable(&inner, "loop",
                              (jinja_value){.kind = JINJA_LOOP, .size = i, .inner = list});
        jinja_flow flow = render_jinja_block(&inner, node->body, out);
        has_finished_a_turn |= flow == JINJA_GOES_ON;
        if (flow == JINJA_BREAKS)
            break;
    }
    jinja_scope inner = open_jinja_scope(scope);
    return has_finished_a_turn ? JINJA_GOES_ON : render_jinja_block(&inner, node->other, out);
}

static jinja_flow render_jinja_statement(jinja_scope *scope, const jinja_node *node,
                                         jinja_writer *out) {
    switch (node->kind) {
    case JINJA_NODE_PRINT:
        tt_jinja_write(out, tt_jinja_str(scope->run, evaluate_jinja(scope, node->operand)));
        return JINJA_GOES_ON;
    case JINJA_NODE_IF: {
        bool holds = tt_jinja_is_true(evaluate_jinja(scope, node->condition));
        return render_jinja_block(scope, holds ? node->body : node->other, out);
    }
    case JINJA_NODE_FOR:
        return render_jinja_loop(scope, node, out);
    case JINJA_NODE_SET:
        assign_jinja_target(scope, node->target,
                            node->operand ? evaluate_jinja(scope, node->operand)
                                          : capture_jinja_block(scope, node->body));
        return JINJA_GOES_ON;
    case JINJA_NODE_MACRO:
        define_jinja_variable(scope, node->name, (jinja_value){.kind = JINJA_MACRO, .macro = node});
        return JINJA_GOES_ON;
    case JINJA_NODE_GENERATION:
        tt_jinja_write(out, capture_jinja_block(scope, node->body));
        return JINJA_GOES_ON;
    default:
        return node->kind == JINJA_NODE_BREAK ? JINJA_BREAKS : JINJA_CONTINUES;
    }
}

static jinja_flow render_jinja_block(jinja_scope *scope, const jinja_node *node,
                                     jinja_writer *out) {
    jinja_run *run = scope->run;
    jinja_flow flow = JINJA_GOES_ON;
    if (!tt_jinja_descend(run))
        return flow;
    for (; node && flow == JINJA_GOES_ON && tt_jinja_spend(run, 1); node = node->next) {
        run->line = node->line;
        flow = render_jinja_statement(scope, node, out);
    }
    run->depth--;
    return flow;
}

/* ---- The interface ---- */

cJSON *tt_jinja_evaluate(const char *expression, const cJSON *context, tt_error *error) {
    jinja_run run = {.error = error};
    const jinja_node *tree = tt_jinja_parse_expression(&run, expression);
    jinja_scope scope = {&run, tt_jinja_import(&run, &(tt_jinja_context){.variables = context}),
                         NULL};
    cJSON *result = tt_jinja_export(&run, evaluate_jinja(&scope, tree));
    tt_arena_free(&run.arena);
    return result;
}

tt_jinja_template *tt_jinja_parse(const char *source, size_t size, tt_error *error) {
    jinja_run run = {.error = error};
    const jinja_node *body = tt_jinja_parse_template(&run, source, size);
    tt_jinja_template *template = tt_jinja_allocate(&run, 1, sizeof *template);
    if (template)
        *template = (tt_jinja_template){run.arena, body};
    else
        tt_arena_free(&run.arena);
    return template;
}

void tt_jinja_free(tt_jinja_template *template) {
    if (template)
        tt_arena_free(&(tt_arena){template->arena.newest}); /* which holds the template too */
}

static bool copy_jinja_output(const jinja_writer *writer, tt_jinja_output *output,
                              tt_error *error) {
    output->size = writer->size;
    output->text = calloc(writer->size + 1, 1);
    output->origins = calloc(writer->size + 1, sizeof *output->origins);
    if (!output->text || !output->origins) {
        tt_jinja_output_free(output);
        return tt_fail_memory(error);
    }
    if (writer->size > 0) {
        memcpy(output->text, writer->text, writer->size);
        memcpy(output->origins, writer->origins, writer->size * sizeof *output->origins);
    }
    return true;
}

bool tt_jinja_render(const tt_jinja_template *template, const tt_jinja_context *context,
                     tt_jinja_output *output, tt_error *error) {
    *output = (tt_jinja_output){0};
    jinja_run run = {.error = error};
    jinja_scope given = {&run, tt_jinja_import(&run, context), NULL},
                own = open_jinja_scope(&given);
    jinja_writer writer = {.run = &run};
    render_jinja_block(&own, template->body, &writer);
    bool ok = !run.failed && copy_jinja_output(&writer, output, error);
    tt_arena_free(&run.arena);
    return ok;
}

void tt_jinja_output_free(tt_jinja_output *output) {
    free(output->text);
    free(output->origins);
    *output = (tt_jinja_output){0};
}
