#include "hub/architecture_template.h"

#include "base/arena.h"
#include "base/options.h"
#include "format/ascii.h"
#include "io/file_limits.h"
#include "layers/limits.h"
#include "spec/vars.h"
#include "text/jinja.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* ---- Names and expressions ---- */

bool tt_template_bind(tt_template_scope *scope, const char *name, cJSON *value) {
    if (!value || !cJSON_AddItemToObject(scope->names, name, value)) {
        cJSON_Delete(value);
        return tt_fail_memory(scope->error);
    }
    return cJSON_InsertItemInArray(scope->names, 0,
                                   cJSON_DetachItemViaPointer(scope->names, value));
}

/* Forgets the names that were bound since `newest` was. */
static void unbind_template_names(tt_template_scope *scope, const cJSON *newest) {
    while (scope->names->child != newest)
        cJSON_DeleteItemFromArray(scope->names, 0);
}

static size_t measure_named_value(const cJSON *value) {
    size_t size = 1 + (value->string ? strlen(value->string) / 64 : 0) +
                  (value->valuestring ? strlen(value->valuestring) / 64 : 0);
    for (const cJSON *child = value->child; child; child = child->next)
        size += measure_named_value(child);
    return size;
}

/* cJSON_AddItemReferenceToObject would copy the name, and leaks its reference if that fails. */
static bool lend_with_its_name(cJSON *member, cJSON *object) {
    if (!cJSON_AddItemReferenceToArray(object, member))
        return false;
    cJSON *reference = object->child->prev;
    reference->string = member->string;
    reference->type |= cJSON_StringIsConst;
    return true;
}

/* An evaluation costs as much as its whole context, so that gets only the names that it spells. */
static bool lend_spelled_names(tt_template_scope *scope, const char *expression, cJSON *context) {
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    for (const char *word = expression; *(word += strcspn(word, letters));) {
        char name[64];
        size_t length = strspn(word, letters);
        snprintf(name, sizeof name, "%.*s", (int)length, word);
        word += length;
        cJSON *value = tt_json_get(context, name) ? NULL : tt_json_get(scope->names, name);
        scope->reads += 1 + (value ? measure_named_value(value) : 0);
        if (scope->reads > TT_MAX_CONFIG_READS)
            return tt_fail(scope->error, TTRAIN_ERROR_SPEC,
                           "making its spec reads more than %d values", TT_MAX_CONFIG_READS);
        if (value && !lend_with_its_name(value, context))
            return tt_fail_memory(scope->error);
    }
    return true;
}

cJSON *tt_template_evaluate(tt_template_scope *scope, const char *expression) {
    expression = expression ? expression : "";
    cJSON context = {.type = cJSON_Object};
    cJSON *value = lend_spelled_names(scope, expression, &context)
                       ? tt_jinja_evaluate(expression, &context, scope->error)
                       : NULL;
    cJSON_Delete(context.child);
    if (!value && scope->error->status != TTRAIN_ERROR_MEMORY) {
        scope->error->status = TTRAIN_ERROR_SPEC;
        tt_error_locate(scope->error, "cannot work out `%s`", expression);
    }
    if (!value || tt_count_values(value, &scope->work, scope->error))
        return value;
    cJSON_Delete(value);
    return NULL;
}

bool tt_template_let(tt_template_scope *scope, const cJSON *expressions) {
    const cJSON *expression;
    cJSON_ArrayForEach (expression, expressions) {
        if (tt_is_remark(expression->string))
            continue;
        cJSON *value = tt_template_evaluate(scope, expression->valuestring);
        if (!value || !tt_template_bind(scope, expression->string, value))
            return false;
    }
    return true;
}

bool tt_template_test(tt_template_scope *scope, const char *expression, bool *holds) {
    /* The condition is Jinja's to judge, and may be undefined there. */
    tt_arena arena = {0};
    const char *test =
        tt_arena_print(&arena, scope->error, "not (%s)", expression ? expression : "");
    cJSON *fails = test ? tt_template_evaluate(scope, test) : NULL;
    bool tested = fails != NULL;
    *holds = cJSON_IsFalse(fails);
    cJSON_Delete(fails);
    tt_arena_free(&arena);
    return tested;
}

/* The expression that a string with {{ }} in it stands for: 'layer' ~ (i + 1) ~ '.bn'. */
static const char *template_string_expression(const char *text, tt_arena *arena, tt_error *error) {
    const char *joined = "", *open, *close;
    for (const char *rest = text; joined; rest = close + 2) {
        open = strstr(rest, "{{ ");
        close = open ? strstr(open, " }}") : NULL;
        if (!close)
            return tt_arena_print(arena, error, "%s'%s'", joined, rest);
        int length = (int)(close++ - open) - 3;
        if (open == text && !close[2])
            return tt_arena_print(arena, error, "%.*s", length, open + 3);
        joined = tt_arena_print(arena, error, "%s'%.*s' ~ (%.*s) ~ ", joined, (int)(open - rest),
                                rest, length, open + 3);
    }
    return NULL;
}

static cJSON *expand_template_string(tt_template_scope *scope, const char *text) {
    tt_arena arena = {0};
    const char *expression = template_string_expression(text, &arena, scope->error);
    cJSON *value = expression ? tt_template_evaluate(scope, expression) : NULL;
    tt_arena_free(&arena);
    return value;
}

/* ---- Structure ---- */

static bool expand_template_item(tt_template_scope *scope, const cJSON *item, cJSON *list);

static bool expand_template_items(tt_template_scope *scope, const cJSON *items, cJSON *list) {
    const cJSON *item;
    cJSON_ArrayForEach (item, items)
        if (!expand_template_item(scope, item, list))
            return false;
    return true;
}

static bool expand_template_members(tt_template_scope *scope, const cJSON *object, cJSON *copy) {
    for (const cJSON *member = object->child; member; member = member->next) {
        if (tt_is_remark(member->string) || tt_is_listed(member->string, "for|let|if"))
            continue;
        cJSON *value;
        if (!tt_template_expand(scope, member, &value))
            return false;
        if (cJSON_IsNull(value) && !cJSON_IsNull(member))
            cJSON_Delete(value);
        else if (value && !tt_json_put(copy, member->string, value, scope->error))
            return false;
    }
    return true;
}

/* For an object whose "for", "let" and "if" have been dealt with. */
static bool expand_template_body(tt_template_scope *scope, const cJSON *object, cJSON *list) {
    const char *part = cJSON_GetStringValue(tt_json_get(object, "include"));
    const cJSON *items = part ? tt_json_get(scope->parts, part) : tt_json_get(object, "then");
    if (part && !items)
        return tt_fail(scope->error, TTRAIN_ERROR_SPEC, "the architecture has no part \"%s\"",
                       part);
    if (items)
        return expand_template_items(scope, items, list);
    const cJSON *alternatives = tt_json_get(object, "first"), *alternative;
    cJSON_ArrayForEach (alternative, alternatives) {
        const cJSON *last = list->child ? list->child->prev : NULL;
        if (!expand_template_item(scope, alternative, list))
            return false;
        if (list->child && list->child->prev != last)
            break;
    }
    if (alternatives)
        return true;
    cJSON *copy = cJSON_CreateObject();
    return tt_json_push(list, copy, scope->error) && expand_template_members(scope, object, copy);
}

static bool expand_template_object(tt_template_scope *scope, const cJSON *object, cJSON *list) {
    const cJSON *newest = scope->names->child, *condition = tt_json_get(object, "if");
    bool holds = true;
    bool expanded = tt_template_let(scope, tt_json_get(object, "let")) &&
                    (!condition || tt_template_test(scope, condition->valuestring, &holds)) &&
                    (!holds || expand_template_body(scope, object, list));
    unbind_template_names(scope, newest);
    return expanded;
}

static bool expand_template_loop(tt_template_scope *scope, const cJSON *object, const char *loop,
                                 cJSON *list) {
    const char *in = strstr(loop, " in ");
    cJSON *items = tt_template_evaluate(scope, in ? in + 4 : NULL);
    if (!items)
        return false;
    char *name = strndup(loop, (size_t)(in - loop));
    bool expanded = (name || tt_fail_memory(scope->error)) &&
                    (cJSON_IsArray(items) ||
                     tt_fail(scope->error, TTRAIN_ERROR_SPEC, "expected a list as `%s`, found %s",
                             in + 4, tt_json_describe(items).text)) &&
                    (cJSON_GetArraySize(items) <= TT_MAX_NAMES ||
                     tt_fail(scope->error, TTRAIN_ERROR_SPEC, "`%s` makes more than %d layers",
                             in + 4, TT_MAX_NAMES));
    const cJSON *newest = scope->names->child;
    while (expanded && items->child) {
        expanded = tt_template_bind(scope, name, cJSON_DetachItemFromArray(items, 0)) &&
                   expand_template_object(scope, object, list);
        unbind_template_names(scope, newest);
    }
    free(name);
    cJSON_Delete(items);
    return expanded;
}

/* Appends what the item becomes, which may be nothing or several values. */
static bool expand_template_item(tt_template_scope *scope, const cJSON *item, cJSON *list) {
    if (!tt_count_values(&(cJSON){0}, &scope->work, scope->error))
        return false;
    if (cJSON_IsObject(item)) {
        const char *loop = cJSON_GetStringValue(tt_json_get(item, "for"));
        return loop ? expand_template_loop(scope, item, loop, list)
                    : expand_template_object(scope, item, list);
    }
    if (cJSON_IsString(item) && strstr(item->valuestring, "{{ ")) {
        cJSON *value = expand_template_string(scope, item->valuestring);
        return value && tt_json_push(list, value, scope->error);
    }
    cJSON *copy = cJSON_Duplicate(item, false);
    return tt_json_push(list, copy, scope->error) && expand_template_items(scope, item, copy);
}

bool tt_template_expand(tt_template_scope *scope, const cJSON *item, cJSON **result) {
    cJSON list = {.type = cJSON_Array};
    bool expanded = !item || expand_template_item(scope, item, &list);
    *result = expanded ? cJSON_DetachItemFromArray(&list, 0) : NULL;
    cJSON_Delete(list.child);
    return expanded;
}
