#include "weights/import.h"

#include "base/names.h"
#include "base/suggest.h"
#include "model/trainable.h"

#include <string.h>

/* The arguments of "%.*s" for the layer that a tensor's name starts with. */
#define LAYER_OF(name) tt_layer_name_length(name), (name)

/* ---- Ties ---- */

/* By entry: whether the model's output depends on it. */
static bool *find_output_entries(const tt_spec *spec, tt_arena *arena, tt_error *error) {
    bool *needed = tt_arena_allocate(arena, spec->entry_count, sizeof *needed, error);
    if (!needed)
        return NULL;
    needed[spec->output] = true;
    for (size_t i = spec->output; i > 0; i--)
        for (int j = 0; needed[i] && j < spec->entries[i].input_count; j++)
            needed[spec->entries[i].inputs[j]] = true;
    return needed;
}

/* How many of the layers that make the output use the state. A second tower is not among them. */
static int count_output_users(const tt_spec *spec, const bool *needed, const tt_state *state) {
    int count = 0;
    for (size_t i = 0; i < spec->entry_count; i++) {
        const tt_spec_entry *entry = &spec->entries[i];
        const char *owner = entry->shares ? spec->entries[entry->shares].name : entry->name;
        size_t length = strlen(owner);
        count += needed[i] && entry->layer && strncmp(state->name, owner, length) == 0 &&
                 state->name[length] == '.';
    }
    return count;
}

static int count_state_names(const tt_store *store, const tt_state *state) {
    int count = 1;
    for (size_t i = 0; i < store->alias_count; i++)
        count += store->aliases[i].state == state;
    return count;
}

/* peft adapts or replaces one module of a tied pair and leaves the other, which a tie cannot do. */
static bool check_peft_ties(const tt_weights_match *match, const tt_spec *spec, tt_error *error) {
    const bool *needed = find_output_entries(spec, match->arena, error);
    TT_EACH_PAIR (pair, match) {
        const tt_state *shared = tt_adapted_weight_or_self(pair->state);
        if (needed && pair->tensor && pair->name_count < count_state_names(match->store, shared) &&
            pair->name_count < count_output_users(spec, needed, shared))
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                           "it has %s for only some of the layers that share %s; remove \"share\" "
                           "from the spec's layer, so that each has its own",
                           pair->tensor->name, shared->name);
    }
    return needed != NULL;
}

/* ---- What the file lacks ---- */

/* For a state whose stored values give way to initial ones. */
static bool check_replacement_trains(const tt_state *state, tt_error *error) {
    return !tt_state_is_fixed(state) ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "%s replaces %s, which is frozen and would keep its initial values; let "
                   "it train, with %s %.*s and no %s of it",
                   tt_setting_name("reinit"), state->name, tt_setting_name("train.train_only"),
                   LAYER_OF(state->name), tt_setting_name("train.freeze"));
}

static bool state_is_matched(const tt_weights_match *match, const tt_state *state) {
    TT_EACH_PAIR (pair, match)
        if (pair->state == state)
            return pair->tensor != NULL;
    return false;
}

/* Whether it is a factor that has no values yet, of an adapter that the file has nothing of. */
static bool is_new_factor(const tt_weights_match *match, const tt_state *state) {
    return tt_state_is_factor(state) && !state->data &&
           !state_is_matched(match, state->adapter->down) &&
           !state_is_matched(match, state->adapter->up);
}

/* A trained factor means something only beside its partner, and on the weight that it adapted. */
static bool check_missing_factor(const tt_weights_match *match, const tt_state *state,
                                 tt_error *error) {
    const tt_adapter *adapter = state->adapter;
    if (state_is_matched(match, adapter->down) || state_is_matched(match, adapter->up))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "it lacks %s, but has that adapter's other factor", state->name);
    return !(state_is_matched(match, adapter->weight) || tt_match_has_factors(match)) ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "it lacks %s, so the checkpoint's own adapter would be added to weights that it "
                   "was not trained with; to start that adapter afresh, add %s '%.*s.lora_?'",
                   state->name, tt_setting_name("reinit"), LAYER_OF(adapter->weight->name));
}

static bool check_missing_state(const tt_weights_match *match, const tt_weights_rules *rules,
                                const tt_state *state, size_t missing, tt_error *error) {
    if (tt_state_is_factor(state))
        return check_missing_factor(match, state, error);
    if (state->data || (rules->takes_steps && tt_state_learns(match->store, state)))
        return true;
    tt_error_set(error, TTRAIN_ERROR_CHECKPOINT,
                 "it lacks %zu of the model's tensors, such as %s, which %s; ", missing,
                 state->name,
                 rules->takes_steps ? "does not train" : "only training would give a meaning");
    if (tt_match_has_factors(match))
        tt_error_append(error, "give an adapter to a checkpoint of its base model, or ");
    else if (rules->takes_steps && state->frozen)
        tt_error_append(error, "let it train (%s, %s), or ", tt_setting_name("train.train_only"),
                        tt_setting_name("train.freeze"));
    tt_error_append(error, "to use initial values anyway, add %s %.*s", tt_setting_name("reinit"),
                    LAYER_OF(state->name));
    return false;
}

/* ---- What the model has no place for ---- */

/* BERT's files have a pooler, which a model that ends in the encoder's outputs does not use. */
static bool is_bert_pooler(const char *name) {
    const char *at = strstr(name, "pooler.dense.");
    return at && (at == name || at[-1] == '.');
}

/* Whether a tensor was loaded from the module that the first `length` bytes of this name spell. */
static bool lies_in_loaded_module(const tt_weights_match *match, const char *name, size_t length) {
    /* The file is sorted, so the module's tensors lie together. */
    const tt_named_array *tensors = match->file->tensors;
    size_t at = (size_t)(tt_safetensors_find(match->file, name) - tensors);
    while (at > 0 && strncmp(tensors[at - 1].name, name, length) == 0)
        at--;
    for (; at < match->file->count && strncmp(tensors[at].name, name, length) == 0; at++)
        if (match->uses[at] == TT_TENSOR_MATCHED)
            return true;
    return false;
}

/* The length of the name of the largest module that holds this tensor and none that was loaded. */
static size_t unused_module_length(const tt_weights_match *match, const char *name) {
    size_t length = strcspn(name, ".");
    while (name[length] && lies_in_loaded_module(match, name, length + 1))
        length += 1 + strcspn(name + length + 1, ".");
    return length;
}

static bool has_new_layer(const tt_weights_match *match, const ttrain_init_report *report) {
    for (size_t i = 0; i < report->missing.count; i++)
        if (!tt_store_find(match->store, report->missing.names[i])->data)
            return true;
    return false;
}

static bool fail_at_unused_tensor(const tt_weights_match *match, const char *name, size_t count,
                                  bool is_adapter, tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_CHECKPOINT,
                 "the model has no place for %zu of its tensors, such as %s; ", count, name);
    if (strstr(name, "lora_A.weight") || strstr(name, "lora_B.weight"))
        tt_error_append(error,
                        "name all of the adapter's layers with %s, and none of them "
                        "with %s",
                        tt_setting_name("lora.match"), tt_setting_name("train.train_only"));
    else if (is_adapter)
        tt_error_append(error, "an adapter loads whole, so merge it with peft's merge_and_unload "
                               "and start from those weights");
    else
        tt_error_append(error, "give the spec the file's layers, or to do without one, add %s %.*s",
                        tt_setting_name("reinit"), (int)unused_module_length(match, name), name);
    return false;
}

/* Two kinds may be skipped: what lies outside the module that a prefix selects, and a module that
 * gives way to a new one which is about to train, as a head does. */
static bool check_unused_tensors(const tt_weights_match *match, const tt_weights_rules *rules,
                                 const ttrain_init_report *report, tt_error *error) {
    bool is_adapter = rules->peft_base != NULL, swaps_head = has_new_layer(match, report);
    size_t prefix = strlen(report->file_prefix);
    const char *cleared = "";
    for (size_t i = 0; i < report->skipped.count; i++) {
        const char *name = report->skipped.names[i];
        if (is_adapter || strstr(name, ".lora_"))
            return fail_at_unused_tensor(match, name, report->skipped.count, is_adapter, error);
        if (strncmp(name, report->file_prefix, prefix) != 0 || is_bert_pooler(name))
            continue;
        size_t outermost = prefix + strcspn(name + prefix, ".") + 1;
        if (strncmp(name, cleared, outermost) == 0)
            continue;
        if (!swaps_head || lies_in_loaded_module(match, name, outermost))
            return fail_at_unused_tensor(match, name, report->skipped.count, false, error);
        cleared = name;
    }
    return true;
}

static bool check_any_is_loaded(const ttrain_init_report *report, tt_error *error) {
    if (report->loaded.count || !report->missing.count)
        return true;
    tt_error_set(error, TTRAIN_ERROR_CHECKPOINT, "it has none of the model's tensors, such as %s",
                 report->missing.names[0]);
    if (report->skipped.count)
        tt_error_append(error,
                        "; its names are like %s, so name the spec's layers to match, or give %s",
                        report->skipped.names[0], tt_setting_name("init_prefix"));
    return false;
}

static bool check_coverage(const tt_weights_match *match, const tt_weights_rules *rules,
                           const ttrain_init_report *report, tt_error *error) {
    if (!check_any_is_loaded(report, error))
        return false;
    TT_EACH_PAIR (pair, match)
        if (!tt_check_tie(pair, error))
            return false;
    for (size_t i = 0; i < report->missing.count; i++)
        if (!check_missing_state(match, rules,
                                 tt_store_find(match->store, report->missing.names[i]),
                                 report->missing.count, error))
            return false;
    return check_unused_tensors(match, rules, report, error) &&
           (!rules->peft_base || check_peft_ties(match, rules->peft_base, error));
}

/* ---- Importing ---- */

static bool is_named_by_any(ttrain_names globs, const char *name) {
    for (size_t i = 0; i < globs.count; i++)
        if (tt_glob_matches(globs.names[i], name))
            return true;
    return false;
}

bool tt_is_reinitialized(const tt_weights_rules *rules, const tt_state *state) {
    return (is_named_by_any(rules->reinit, state->name) ||
            is_named_by_any(rules->fresh, state->name)) &&
           tt_selection_has(TT_SELECT_WEIGHTS, state);
}

static bool is_replaced_later(const tt_weights_rules *rules, const tt_weight_pair *pair,
                              const tt_store *store) {
    return rules->replaced_by && tt_safetensors_find(rules->replaced_by, pair->state->name) &&
           !(pair->tensor && tt_pair_shapes_fit(pair, store));
}

/* Marks the file's unused tensors that the glob names, with or without their prefix. */
static bool leave_out_tensors(tt_weights_match *match, const char *glob) {
    const char *prefix = match->prefix.file;
    bool found = false;
    for (size_t i = 0; i < match->file->count; i++) {
        const char *name = match->file->tensors[i].name;
        size_t skip = strncmp(name, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0;
        bool is_unused = match->uses[i] == TT_TENSOR_UNUSED || match->uses[i] == TT_TENSOR_LEFT_OUT;
        if (is_unused && (tt_glob_matches(glob, name) || tt_glob_matches(glob, name + skip))) {
            match->uses[i] = TT_TENSOR_LEFT_OUT;
            found = true;
        }
    }
    return found;
}

static bool check_reinit_glob(const tt_weights_match *match, const char *glob, tt_error *error) {
    tt_suggestion layers = {.typed = glob};
    const char *previous = "";
    TT_EACH_PAIR (pair, match) {
        const char *name = pair->state->name;
        if (tt_glob_matches(glob, name))
            return true;
        const char *layer = tt_arena_print(match->arena, error, "%.*s", LAYER_OF(name));
        if (!layer)
            return false;
        if (strcmp(layer, previous) != 0)
            tt_suggestion_offer(&layers, layer);
        previous = layer;
    }
    tt_error_set(error, TTRAIN_ERROR_USAGE, "%s: \"%s\" matches none of the model's tensors",
                 tt_setting_name("reinit"), glob);
    tt_suggestion_append(&layers, error);
    return false;
}

bool tt_add_name(ttrain_names *list, const char *name, tt_arena *arena, tt_error *error) {
    const char **names = tt_arena_grow(arena, (void *)list->names, list->count, sizeof name, error);
    if (!names)
        return false;
    names[list->count++] = name;
    list->names = names;
    return true;
}

/* Also takes their tensors from the states that start afresh. */
static bool fill_init_report(tt_weights_match *match, const tt_weights_rules *rules,
                             ttrain_init_report *report, tt_error *error) {
    *report = (ttrain_init_report){.file_prefix = match->prefix.file,
                                   .model_prefix = match->prefix.model};
    TT_EACH_PAIR (pair, match) {
        const tt_state *state = pair->state;
        bool is_replaced = is_replaced_later(rules, pair, match->store);
        bool is_asked = is_replaced || tt_is_reinitialized(rules, state);
        if (is_asked && pair->tensor) {
            if (rules->starts_run && !is_replaced && !check_replacement_trains(state, error))
                return false;
            match->uses[pair->tensor - match->file->tensors] = TT_TENSOR_NEEDLESS;
            pair->tensor = NULL;
        }
        bool is_fresh = is_asked || is_new_factor(match, state) ||
                        tt_is_bookkeeping(state->name, &state->shape);
        ttrain_names *list = pair->tensor ? &report->loaded
                             : is_fresh   ? &report->fresh
                                          : &report->missing;
        if (!tt_add_name(list, state->name, match->arena, error))
            return false;
    }
    for (size_t i = 0; i < match->file->count; i++) {
        const tt_named_array *tensor = &match->file->tensors[i];
        bool is_needless = match->uses[i] != TT_TENSOR_UNUSED ||
                           tt_is_bookkeeping(tensor->name, &tensor->array.shape);
        if (match->uses[i] != TT_TENSOR_MATCHED &&
            !tt_add_name(is_needless ? &report->ignored : &report->skipped, tensor->name,
                         match->arena, error))
            return false;
    }
    return true;
}

/* For the first pair whose shapes differ. A head is one layer; more suggest another model. */
static void advise_on_shapes(const tt_weights_match *match, const tt_weight_pair *first,
                             tt_error *error) {
    const tt_state *state = first->state;
    const tt_shape *found = &first->tensor->array.shape;
    int length = tt_layer_name_length(state->name);
    size_t elsewhere = 0;
    TT_EACH_PAIR (pair, match)
        elsewhere += pair->tensor && !tt_pair_shapes_fit(pair, match->store) &&
                     strncmp(pair->state->name, state->name, (size_t)length + 1) != 0;
    if (found->rank == 2 &&
        tt_shape_equal(&TT_SHAPE(found->dims[1], found->dims[0]), &state->shape))
        tt_error_append(error, "; a linear layer's \"transposed\" says which way round it is");
    else if (elsewhere)
        tt_error_append(error,
                        ", and other layers differ too (%zu tensors); give the spec the file's "
                        "sizes, or %s each layer that is to start afresh",
                        elsewhere, tt_setting_name("reinit"));
    else
        tt_error_append(error, "; to start that layer afresh, as a new head, add %s %.*s",
                        tt_setting_name("reinit"), length, state->name);
}

static bool check_starting_tensors(const tt_weights_match *match, tt_error *error) {
    TT_EACH_PAIR (pair, match) {
        if (!pair->tensor || tt_check_tensor_fits(pair, match->store, error))
            continue;
        if (!tt_pair_shapes_fit(pair, match->store))
            advise_on_shapes(match, pair, error);
        return false;
    }
    return true;
}

/* The spec is config.json's, so the advice for a spec of the user's own would mislead. */
static bool check_base_tensors(const tt_weights_match *match, const ttrain_init_report *report,
                               tt_error *error) {
    static const char misfit[] = "its weights are not those that config.json describes";
    TT_EACH_PAIR (pair, match) {
        if (pair->tensor && !tt_check_tensor_fits(pair, match->store, error))
            return tt_fail_at(error, "%s", misfit);
        if (pair->tensor && pair->conflict)
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                           "%s: %s and %s differ, but tie_word_embeddings makes them one", misfit,
                           pair->tensor->name, pair->conflict->name);
    }
    if (report->missing.count)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: they lack %zu of the model's tensors, such as %s", misfit,
                       report->missing.count, report->missing.names[0]);
    return !report->skipped.count ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "%s: the model has no place for %zu of them, such as %s", misfit,
                   report->skipped.count, report->skipped.names[0]);
}

bool tt_weights_import(const tt_safetensors *file, const tt_weights_rules *rules, tt_store *store,
                       tt_arena *arena, ttrain_init_report *report, tt_error *error) {
    tt_weights_match match = {file, store, .arena = arena};
    if (!tt_match_weights(&match, TT_SELECT_WEIGHTS, rules->prefix, error))
        return false;
    for (size_t i = 0; i < rules->reinit.count; i++)
        if (!leave_out_tensors(&match, rules->reinit.names[i]) &&
            !check_reinit_glob(&match, rules->reinit.names[i], error))
            return false;
    for (size_t i = 0; i < rules->unused.count; i++)
        leave_out_tensors(&match, rules->unused.names[i]);
    if (!fill_init_report(&match, rules, report, error))
        return false;
    if (rules->is_base ? !check_base_tensors(&match, report, error)
                       : !check_starting_tensors(&match, error) ||
                             !check_coverage(&match, rules, report, error))
        return false;
    TT_EACH_PAIR (pair, &match)
        if (tt_is_reinitialized(rules, pair->state))
            tt_state_release(pair->state);
    return tt_load_matched_tensors(&match, error);
}

bool tt_weights_measure(const tt_safetensors *file, const tt_weights_rules *rules,
                        const tt_store *store, int64_t *found, tt_error *error) {
    tt_arena arena = {0};
    tt_weights_match match = {file, store, .arena = &arena};
    bool matched = tt_match_weights(&match, TT_SELECT_WEIGHTS, rules->prefix, error);
    *found = 0;
    TT_EACH_PAIR (pair, &match)
        for (int axis = 0; !*found && pair->tensor && axis < pair->tensor->array.shape.rank; axis++)
            if (pair->state->growing_axes >> axis & 1)
                *found = pair->tensor->array.shape.dims[axis];
    tt_arena_free(&arena);
    return matched;
}
