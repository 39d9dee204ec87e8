#include "weights/match.h"

#include "base/dictionary.h"

#include <string.h>

/* The length of what `name` has before `ending`, which must follow a dot or be all of it; else -1.
 */
static int length_before_ending(const char *name, const char *ending) {
    size_t whole = strlen(name), length = strlen(ending);
    bool ends = whole >= length && strcmp(name + whole - length, ending) == 0 &&
                (whole == length || name[whole - length - 1] == '.');
    return ends ? (int)(whole - length) : -1;
}

int tt_layer_name_length(const char *name) {
    const char *dot = strrchr(name, '.');
    return (int)(dot ? (size_t)(dot - name) : strlen(name));
}

bool tt_is_bookkeeping(const char *name, const tt_shape *shape) {
    static const char *const endings[] = {"num_batches_tracked", "position_ids", "token_type_ids",
                                          "masked_bias", "rotary_emb.inv_freq"};
    for (size_t i = 0; i < TT_COUNT(endings); i++)
        if (length_before_ending(name, endings[i]) >= 0)
            return true;
    /* GPT-2 calls its causal mask, of [1, 1, T, T], a bias. */
    return length_before_ending(name, "bias") >= 0 && shape->rank == 4 && shape->dims[0] == 1 &&
           shape->dims[1] == 1 && shape->dims[2] == shape->dims[3];
}

/* ---- Prefixes ---- */

static const char *end_with_dot(const char *text, size_t length, tt_arena *arena, tt_error *error) {
    return tt_arena_print(arena, error, "%.*s%s", (int)length, text,
                          length && text[length - 1] != '.' ? "." : "");
}

static bool parse_name_prefix(tt_weights_match *match, const char *text, tt_error *error) {
    size_t length = strcspn(text, "=");
    const char *model = text + length + (text[length] == '=');
    return (match->prefix.file = end_with_dot(text, length, match->arena, error)) &&
           (match->prefix.model = end_with_dot(model, strlen(model), match->arena, error));
}

/* Each pair of names that differ only by a prefix is a vote for it. */
typedef struct {
    tt_dictionary prefixes; /* as parse_name_prefix reads them */
    size_t *votes;
    size_t exact;          /* pairs of equal names */
    tt_dictionary weights; /* the model's names */
    tt_arena arena;
} prefix_votes;

/* Takes `text` from tt_arena_print, which may have failed. */
static bool vote_for_prefix(prefix_votes *tally, const char *text, tt_error *error) {
    int32_t known = tally->prefixes.count;
    int32_t index = text ? tt_dictionary_add(&tally->prefixes, text, error) : -1;
    if (index == known) {
        tally->votes =
            tt_arena_grow(&tally->arena, tally->votes, (size_t)known, sizeof(size_t), error);
        if (tally->votes)
            tally->votes[index] = 0;
    }
    if (index < 0 || !tally->votes)
        return false;
    tally->votes[index]++;
    return true;
}

/* Looks for each ending of a name among the other side's: `file`'s, or with NULL the model's. */
static bool vote_by_name_endings(prefix_votes *tally, const char *name, const tt_safetensors *file,
                                 tt_error *error) {
    for (const char *rest = name; (rest = strchr(rest, '.'));) {
        rest++;
        bool found = file ? tt_safetensors_find(file, rest) != NULL
                          : tt_dictionary_find(&tally->weights, rest) >= 0;
        if (found && !vote_for_prefix(tally,
                                      tt_arena_print(&tally->arena, error, "%s%.*s",
                                                     file ? "=" : "", (int)(rest - name), name),
                                      error))
            return false;
    }
    return true;
}

static bool choose_prefix(const prefix_votes *tally, tt_weights_match *match, tt_error *error) {
    const char **words = tally->prefixes.words;
    int32_t best = 0;
    for (int32_t i = 1; i < tally->prefixes.count; i++)
        best = tally->votes[i] > tally->votes[best] ? i : best;
    if (!tally->votes || tally->votes[best] <= tally->exact)
        return parse_name_prefix(match, "", error);
    for (int32_t i = 0; i < tally->prefixes.count; i++)
        if (i != best && 2 * tally->votes[i] > tally->votes[best])
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                           "its names fit the model's in more than one way; choose one, such as "
                           "%s %s or %s %s",
                           tt_setting_name("init_prefix"), words[best],
                           tt_setting_name("init_prefix"), words[i]);
    return parse_name_prefix(match, words[best], error);
}

static bool detect_name_prefix(tt_weights_match *match, tt_error *error) {
    const tt_safetensors *file = match->file;
    prefix_votes tally = {0};
    size_t weights = 0;
    TT_EACH_PAIR (pair, match) {
        weights += !tt_state_is_factor(pair->state);
        tally.exact += tt_safetensors_find(file, pair->state->name) != NULL;
    }
    if (2 * tally.exact > weights)
        return parse_name_prefix(match, "", error);
    bool done = true;
    TT_EACH_PAIR (pair, match)
        done = done && tt_dictionary_add(&tally.weights, pair->state->name, error) >= 0 &&
               vote_by_name_endings(&tally, pair->state->name, file, error);
    for (size_t i = 0; done && i < file->count; i++)
        done = vote_by_name_endings(&tally, file->tensors[i].name, NULL, error);
    done = done && choose_prefix(&tally, match, error);
    tt_dictionary_free(&tally.weights);
    tt_dictionary_free(&tally.prefixes);
    tt_arena_free(&tally.arena);
    return done;
}

/* ---- Matching ---- */

/* BERT's published files still have TensorFlow's names for these. */
static const char *const legacy_tensor_names[][2] = {{"LayerNorm.weight", "LayerNorm.gamma"},
                                                     {"LayerNorm.bias", "LayerNorm.beta"}};

/* Gives NULL if the file has no tensor that goes by this name of the model's. */
static bool find_tensor_for(const tt_weights_match *match, const char *name, tt_name_prefix prefix,
                            const tt_named_array **tensor, tt_error *error) {
    *tensor = NULL;
    if (strncmp(name, prefix.model, strlen(prefix.model)) != 0)
        return true;
    name = tt_arena_print(match->arena, error, "%s%s", prefix.file, name + strlen(prefix.model));
    for (size_t i = 0; name && i < TT_COUNT(legacy_tensor_names); i++) {
        int stem = length_before_ending(name, legacy_tensor_names[i][0]);
        if (stem >= 0 && !tt_safetensors_find(match->file, name))
            name = tt_arena_print(match->arena, error, "%.*s%s", stem, name,
                                  legacy_tensor_names[i][1]);
    }
    *tensor = name ? tt_safetensors_find(match->file, name) : NULL;
    return name != NULL;
}

/* By value, since one copy may have been saved in a wider type. */
static bool tensors_are_equal(const tt_array *first, const tt_array *second) {
    enum { PIECE = 512 };
    bool equal = tt_shape_equal(&first->shape, &second->shape);
    size_t total = tt_shape_elements(&first->shape);
    for (size_t done = 0; equal && done < total; done += PIECE) {
        double values[2][PIECE];
        size_t count = TT_MIN(total - done, (size_t)PIECE);
        tt_array_read(first, done, count, TT_FLOAT64, values[0]);
        tt_array_read(second, done, count, TT_FLOAT64, values[1]);
        equal =
            memcmp((const void *)values[0], (const void *)values[1], count * sizeof(double)) == 0;
        tt_array_scanned(first, done, count);
        tt_array_scanned(second, done, count);
    }
    tt_file_release(first->file);
    tt_file_release(second->file);
    return equal;
}

/* A state_dict repeats a shared tensor under each name. A pass that `drops_prefix` is for the names
 * that the file does not have under the prefix. */
static bool match_state_by_name(tt_weights_match *match, tt_weight_pair *pair, const char *name,
                                bool drops_prefix, tt_error *error) {
    const tt_named_array *tensor;
    if (!name || !find_tensor_for(match, name, match->prefix, &tensor, error))
        return false;
    if (drops_prefix && tensor && match->uses[tensor - match->file->tensors] && pair->tensor)
        return true;
    if (drops_prefix && !find_tensor_for(match, name, (tt_name_prefix){"", ""}, &tensor, error))
        return false;
    tt_tensor_use *use = tensor ? &match->uses[tensor - match->file->tensors] : NULL;
    if (!use || *use != TT_TENSOR_UNUSED)
        return true;
    pair->name_count++;
    *use = pair->tensor ? TT_TENSOR_NEEDLESS : TT_TENSOR_MATCHED;
    if (!pair->tensor)
        pair->tensor = tensor;
    else if (tensor->quantized_bits || pair->tensor->quantized_bits ||
             !tensors_are_equal(&tensor->array, &pair->tensor->array))
        pair->conflict = tensor;
    return true;
}

/* The factors of a shared weight have a name in each layer that uses it, as the weight has. */
static bool run_match_pass(tt_weights_match *match, bool drops_prefix, tt_error *error) {
    TT_EACH_PAIR (pair, match) {
        const tt_state *state = pair->state, *shared = tt_adapted_weight_or_self(state);
        if (!match_state_by_name(match, pair, state->name, drops_prefix, error))
            return false;
        for (size_t i = 0; i < match->store->alias_count; i++) {
            if (match->store->aliases[i].state != shared)
                continue;
            const char *name = match->store->aliases[i].name;
            if (shared != state)
                name = tt_arena_print(match->arena, error, "%.*s%s", tt_layer_name_length(name),
                                      name, state->name + tt_layer_name_length(shared->name));
            if (!match_state_by_name(match, pair, name, drops_prefix, error))
                return false;
        }
    }
    return true;
}

bool tt_match_weights(tt_weights_match *match, tt_selection selection, const char *prefix,
                      tt_error *error) {
    const tt_store *store = match->store;
    match->pairs = match->end =
        tt_arena_allocate(match->arena, store->count + 1, sizeof *match->pairs, error);
    match->uses =
        tt_arena_allocate(match->arena, match->file->count + 1, sizeof *match->uses, error);
    if (!match->pairs || !match->uses)
        return false;
    for (size_t i = 0; i < store->count; i++)
        if (tt_selection_has(selection, store->states[i]))
            match->end++->state = store->states[i];
    return (prefix ? parse_name_prefix(match, prefix, error) : detect_name_prefix(match, error)) &&
           run_match_pass(match, false, error) &&
           (!(*match->prefix.file || *match->prefix.model) || run_match_pass(match, true, error));
}

bool tt_match_has_factors(const tt_weights_match *match) {
    TT_EACH_PAIR (pair, match)
        if (pair->tensor && tt_state_is_factor(pair->state))
            return true;
    return false;
}
