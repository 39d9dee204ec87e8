#include "model/trainable.h"

#include "base/names.h"
#include "ops/linear.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

static bool any_glob_matches(tt_strings globs, const char *name) {
    for (int i = 0; i < globs.count; i++)
        if (tt_glob_matches(globs.items[i], name))
            return true;
    return false;
}

/* ---- Frozen and trained ---- */

/* Buffers can be frozen too, for a batch norm that has no weight. */
static bool may_be_frozen(const tt_state *state) {
    return state->kind == TT_STATE_PARAMETER || state->kind == TT_STATE_BUFFER;
}

static bool is_parameter_state(const tt_state *state) {
    return state->kind == TT_STATE_PARAMETER;
}

static bool is_left_to_train(const tt_state *state) {
    return may_be_frozen(state) && !state->frozen;
}

static bool glob_finds(const tt_store *store, const char *glob, bool (*counts)(const tt_state *)) {
    for (size_t i = 0; i < store->count; i++)
        if (counts(store->states[i]) && tt_glob_matches(glob, store->states[i]->name))
            return true;
    return false;
}

static bool fail_unmatched_glob(const tt_network *network, const char *glob, tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_SPEC, "\"%s\" matches no parameter", glob);
    for (size_t i = 0; i < network->store.alias_count; i++) {
        const tt_state_alias *alias = &network->store.aliases[i];
        if (tt_glob_matches(glob, alias->name)) {
            tt_error_append(error, "; %s is shared, and goes by the name %s", alias->name,
                            alias->state->name);
            return false;
        }
    }
    tt_suggestion layers = {.typed = glob};
    for (size_t i = 0; i < network->spec->entry_count; i++)
        if (network->summaries[i].parameters)
            tt_suggestion_offer(&layers, network->spec->entries[i].name);
    tt_suggestion_append(&layers, error);
    return false;
}

static bool check_globs(const tt_network *network, tt_strings globs,
                        bool (*counts)(const tt_state *), tt_error *error) {
    for (int i = 0; i < globs.count; i++)
        if (!glob_finds(&network->store, globs.items[i], counts))
            return fail_unmatched_glob(network, globs.items[i], error);
    return true;
}

static bool freeze_states(tt_network *network, tt_error *error) {
    const tt_spec *spec = network->spec;
    tt_strings only = spec->train.train_only, freeze = spec->train.freeze;
    if (!check_globs(network, freeze, may_be_frozen, error))
        return tt_fail_at(error, "%s: train.freeze", spec->file);
    if (!check_globs(network, only, may_be_frozen, error))
        return tt_fail_at(error, "%s: train.train_only", spec->file);
    bool selective = only.count || spec->lora.match.count;
    for (size_t i = 0; i < network->store.count; i++) {
        tt_state *state = network->store.states[i];
        if (may_be_frozen(state))
            state->frozen |= any_glob_matches(freeze, state->name) ||
                             (selective && !any_glob_matches(only, state->name));
    }
    for (int i = 0; i < only.count; i++)
        if (!glob_finds(&network->store, only.items[i], is_left_to_train))
            return tt_fail(error, TTRAIN_ERROR_SPEC,
                           "%s: train.train_only: all that \"%s\" matches is also in train.freeze; "
                           "%s train.freeze=null clears that",
                           spec->file, only.items[i], tt_setting_name("the override"));
    return true;
}

/* A batch norm follows its batches unless its weight, or without one its mean, is frozen. */
bool tt_state_learns(const tt_store *store, const tt_state *state) {
    if (state->kind != TT_STATE_BUFFER)
        return is_parameter_state(state) && !state->frozen;
    const char *local = strrchr(state->name, '.');
    if (!local || (strcmp(local, ".running_mean") != 0 && strcmp(local, ".running_var") != 0))
        return false;
    static const char *const deciders[] = {"weight", "running_mean"};
    for (size_t i = 0; i < TT_COUNT(deciders); i++) {
        char name[1024];
        snprintf(name, sizeof name, "%.*s.%s", (int)(local - state->name), state->name,
                 deciders[i]);
        const tt_state *decider = tt_store_find(store, name);
        if (decider)
            return !decider->frozen;
    }
    return false;
}

/* ---- Adapters ---- */

void tt_mark_tuned(tt_store *store, const tt_spec *earlier, bool had_base) {
    bool had_adapters = earlier->lora.match.count;
    bool trained_all = !had_adapters && !earlier->train.train_only.count;
    for (size_t i = 0; (had_adapters || had_base) && i < store->count; i++) {
        tt_state *state = store->states[i];
        state->tuned |= may_be_frozen(state) && !tt_state_is_factor(state) &&
                        (trained_all || any_glob_matches(earlier->train.train_only, state->name)) &&
                        !any_glob_matches(earlier->train.freeze, state->name);
    }
}

/* How the graph reads a state. */
enum { READ_AS_LINEAR_WEIGHT = 1, READ_OTHERWISE = 2 };

/* A recurrent layer has linear maps too, but their weights are not named like these. */
static bool has_projection_name(const tt_state *state) {
    const char *local = strrchr(state->name, '.');
    return local && (strcmp(local, ".weight") == 0 || strcmp(local, ".in_proj_weight") == 0);
}

/* By value id. The table is the graph's, and NULL on failure. */
static int *find_state_readings(tt_graph *graph) {
    int *readings = tt_graph_table(graph, sizeof *readings);
    if (!readings)
        return NULL;
    TT_EACH_NODE (node, graph) {
        for (int i = 0; i < node->input_count; i++) {
            const tt_value *value = node->inputs[i];
            if (!value || !value->state)
                continue;
            bool is_weight =
                node->op == &tt_op_linear && i == 1 && has_projection_name(value->state);
            readings[value->id] |= is_weight ? READ_AS_LINEAR_WEIGHT : READ_OTHERWISE;
        }
    }
    return readings;
}

/* Marks in `named`, by value id, the states that the glob matches by any of their names. */
static void mark_named_states(const tt_store *store, tt_graph *graph, const char *glob,
                              bool *named) {
    for (size_t id = 0; id < graph->value_count; id++) {
        const tt_state *state = graph->values[id]->state;
        named[id] = state && tt_glob_matches(glob, state->name);
    }
    for (size_t i = 0; i < store->alias_count; i++)
        if (tt_glob_matches(glob, store->aliases[i].name))
            named[tt_graph_state(graph, tt_store_find(store, store->aliases[i].state->name))->id] =
                true;
}

/* A glob for the weight's layer and its namesakes in other blocks: "*.query", or "fc". */
static const char *glob_for_namesakes(tt_graph *graph, const tt_state *weight) {
    const char *end = strrchr(weight->name, '.'), *start = end;
    while (start > weight->name && start[-1] != '.')
        start--;
    return tt_arena_print(&graph->arena, &graph->error, "%s%.*s", start > weight->name ? "*." : "",
                          (int)(end - start), start);
}

static bool fail_without_linear_layer(tt_graph *graph, const int *readings, const char *glob,
                                      tt_error *error) {
    const char *listed[TT_SUGGESTION_LISTED];
    size_t count = 0;
    tt_error_set(error, TTRAIN_ERROR_SPEC, "\"%s\" matches no linear layer", glob);
    for (size_t id = 0; id < graph->value_count && count < TT_COUNT(listed); id++) {
        if (readings[id] != READ_AS_LINEAR_WEIGHT)
            continue;
        if (!(listed[count] = glob_for_namesakes(graph, graph->values[id]->state)))
            return tt_graph_check(graph, error);
        size_t first = 0;
        while (strcmp(listed[first], listed[count]) != 0)
            first++;
        if (first < count)
            continue;
        tt_error_append(error, "%s\"%s\"", count ? ", " : "; these would: ", listed[count]);
        count++;
    }
    if (!count)
        tt_error_append(error, "; the model has none that could take an adapter");
    return false;
}

/* A weight that trains needs no adapter. One that is tied to an embedding could not be merged with
 * its adapter, since that would change the embedding too. */
static bool attach_adapters(tt_network *network, tt_graph *graph, const int *readings,
                            const bool *named, const char *glob, tt_error *error) {
    const tt_lora_settings *lora = &network->spec->lora;
    const tt_state *passed_over = NULL;
    bool adapted = false;
    for (size_t id = 0; id < graph->value_count; id++) {
        tt_state *weight = graph->values[id]->state;
        if (!(readings[id] & READ_AS_LINEAR_WEIGHT) || !named[id])
            continue;
        if (!weight->frozen || readings[id] & READ_OTHERWISE) {
            passed_over = weight;
            continue;
        }
        adapted = true;
        if (!weight->adapter && !tt_adapter_attach(&network->store, weight, lora->rank, lora->alpha,
                                                   lora->dropout, error))
            return false;
    }
    if (adapted || !passed_over)
        return adapted || fail_without_linear_layer(graph, readings, glob, error);
    return tt_fail(error, TTRAIN_ERROR_SPEC, "\"%s\" finds no layer to adapt: %s %s", glob,
                   passed_over->name,
                   passed_over->frozen ? "is shared with another kind of layer"
                                       : "trains in full, by train.train_only");
}

/* An adapter's parameters count where its weight is first used, and its work at each use. */
static bool summarize_adapters(tt_network *network, tt_graph *graph, tt_error *error) {
    bool *counted = tt_graph_table(graph, sizeof *counted);
    if (!counted)
        return tt_graph_check(graph, error);
    TT_EACH_NODE (node, graph) {
        const tt_value *weight = node->op == &tt_op_linear ? node->inputs[1] : NULL;
        if (!weight || !weight->state || !weight->state->adapter)
            continue;
        size_t entry;
        if (!tt_spec_find(network->spec, node->label, &entry, error))
            return false;
        const tt_adapter *adapter = weight->state->adapter;
        size_t parameters =
            tt_shape_elements(&adapter->down->shape) + tt_shape_elements(&adapter->up->shape);
        network->summaries[entry].parameters += counted[weight->id] ? 0 : parameters;
        network->summaries[entry].flops +=
            node->op->flops(node) / (double)tt_value_elements(weight) * (double)parameters;
        counted[weight->id] = true;
    }
    return true;
}

static bool add_adapters(tt_network *network, tt_graph *graph, tt_error *error) {
    const tt_spec *spec = network->spec;
    if (spec->lora.alpha > FLT_MAX)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s: lora.alpha: %g is too large for a float",
                       spec->file, spec->lora.alpha);
    const int *readings = find_state_readings(graph);
    bool *named = tt_graph_table(graph, sizeof *named);
    if (!readings || !named)
        return tt_graph_check(graph, error);
    for (int i = 0; i < spec->lora.match.count; i++) {
        const char *glob = spec->lora.match.items[i];
        mark_named_states(&network->store, graph, glob, named);
        if (!attach_adapters(network, graph, readings, named, glob, error))
            return tt_fail_at(error, "%s: lora.match", spec->file);
    }
    return summarize_adapters(network, graph, error);
}

/* ---- All the globs ---- */

typedef struct {
    int count;
    double bytes;
} glob_total;

static void add_up_globs(glob_total *total, tt_strings globs) {
    total->count += globs.count;
    for (int i = 0; i < globs.count; i++)
        total->bytes += (double)strlen(globs.items[i]);
}

/* Each glob is tried on each name, which can take the product of their lengths. */
static bool limit_globs(const tt_network *network, tt_error *error) {
    const tt_spec *spec = network->spec;
    const tt_store *store = &network->store;
    glob_total globs = {0};
    add_up_globs(&globs, spec->train.freeze);
    add_up_globs(&globs, spec->train.train_only);
    add_up_globs(&globs, spec->lora.match);
    for (size_t i = 0; i < spec->optimizer.group_count; i++)
        add_up_globs(&globs, spec->optimizer.groups[i].match);
    double name_bytes = 0;
    for (size_t i = 0; i < store->count; i++)
        name_bytes += (double)strlen(store->states[i]->name);
    for (size_t i = 0; i < store->alias_count; i++)
        name_bytes += (double)strlen(store->aliases[i].name);
    return (globs.count <= TT_MAX_GLOBS && globs.bytes * name_bytes <= TT_MAX_GLOB_WORK) ||
           tt_fail(error, TTRAIN_ERROR_SPEC,
                   "%s: %d globs of %.0f bytes in all are too many for this model; let a * stand "
                   "for several",
                   spec->file, globs.count, globs.bytes);
}

bool tt_choose_trainable(tt_network *network, tt_graph *graph, tt_error *error) {
    const tt_spec *spec = network->spec;
    if (!limit_globs(network, error) || !freeze_states(network, error) ||
        (spec->lora.match.count && !add_adapters(network, graph, error)))
        return false;
    for (size_t i = 0; i < spec->optimizer.group_count; i++)
        if (!check_globs(network, spec->optimizer.groups[i].match, is_parameter_state, error))
            return tt_fail_at(error, "%s: optimizer.groups[%zu].match", spec->file, i);
    return true;
}

/* ---- The merged model ---- */

static bool is_base_parameter(const tt_state *state) {
    return is_parameter_state(state) && !tt_state_is_factor(state);
}

/* Leaves an optimizer's group the globs that match more than adapters, and drops it with none. */
static bool narrow_group(const tt_store *store, tt_strings globs, cJSON *groups, int index,
                         tt_error *error) {
    cJSON *match = cJSON_CreateArray();
    if (!tt_json_put(cJSON_GetArrayItem(groups, index), "match", match, error))
        return false;
    for (int i = 0; i < globs.count; i++)
        if (glob_finds(store, globs.items[i], is_base_parameter) &&
            !tt_json_push(match, cJSON_CreateString(globs.items[i]), error))
            return false;
    if (!match->child)
        cJSON_DeleteItemFromArray(groups, index);
    return true;
}

bool tt_remove_adapters(const tt_network *network, cJSON *document, tt_error *error) {
    const tt_spec *spec = network->spec;
    if (!spec->lora.match.count)
        return true;
    cJSON_DeleteItemFromObjectCaseSensitive(document, "lora");
    cJSON *groups = tt_json_get(tt_json_get(document, "optimizer"), "groups");
    for (int i = cJSON_GetArraySize(groups); i-- > 0;)
        if (cJSON_IsObject(cJSON_GetArrayItem(groups, i)) &&
            !narrow_group(&network->store, spec->optimizer.groups[i].match, groups, i, error))
            return false;
    return true;
}
