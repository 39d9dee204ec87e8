#include "session/head.h"

#include "base/names.h"
#include "format/words.h"
#include "hub/labels.h"
#include "io/file_limits.h"
#include "session/sizes.h"
#include "spec/document.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define TAGS_LOSS "binary_cross_entropy_with_logits"

struct tt_head {
    int64_t outputs;
    bool has_open_loss, is_brought;
    tt_weights_rules rules_if_kept, rules_if_new;
};

/* ---- The published head ---- */

static bool has_loss_type(const cJSON *document, const char *type) {
    const char *found = cJSON_GetStringValue(tt_json_get(tt_json_get(document, "loss"), "type"));
    return found && strcmp(found, type) == 0;
}

/* What the head's own training data would have left. Outputs that are not classes, such as a score
 * for each of several tags, are columns of those names. */
static bool give_published_labels(tt_instance *instance, const tt_dictionary *labels,
                                  tt_error *error) {
    bool reads_images = tt_json_get(tt_json_get(instance->document, "inputs"), "pixel_values");
    tt_fitted *fitted = instance->fitted = reads_images
                                               ? tt_fitted_for_images(false, error)
                                               : tt_fitted_create(&tt_reader_tokens, error);
    tt_arena *arena = fitted ? tt_fitted_add_target(fitted, error) : NULL;
    if (!arena)
        return false;
    bool has_classes = has_loss_type(instance->document, "cross_entropy");
    return labels->count == 1 ||
           tt_text_list_copy(has_classes ? &fitted->target.labels : &fitted->target.names, 0,
                             labels->words, (size_t)labels->count, arena, error);
}

static bool name_published_outputs(tt_instance *instance, int64_t outputs, bool is_brought,
                                   tt_error *error) {
    tt_dictionary labels = {0};
    bool named =
        tt_hub_labels(is_brought ? NULL : instance->session->base, outputs, &labels, error) &&
        (!labels.count || give_published_labels(instance, &labels, error));
    tt_dictionary_free(&labels);
    return named;
}

bool tt_head_prepare(tt_instance *instance, const cJSON *described, tt_arena *arena,
                     tt_error *error) {
    instance->head = NULL;
    const char *layer = cJSON_GetStringValue(tt_json_get(described, "layer"));
    int64_t outputs;
    if (!layer || !tt_json_integer(tt_json_get(described, "outputs"), &outputs))
        return true;
    if (outputs > TT_MAX_LABELS)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: %s has %" PRId64 " outputs; the most is %d", instance->session->path,
                       layer, outputs, TT_MAX_LABELS);
    bool is_brought = cJSON_IsTrue(tt_json_get(described, "is_brought"));
    if (!cJSON_IsTrue(tt_json_get(described, "is_open")))
        return name_published_outputs(instance, outputs, is_brought, error);

    struct tt_head *head = tt_arena_allocate(arena, 1, sizeof *head, error);
    if (!head || !(layer = tt_arena_print(arena, error, "%s", layer)))
        return false;
    *head = (struct tt_head){outputs, cJSON_IsTrue(tt_json_get(described, "has_open_loss")),
                             is_brought, *instance->base_rules, *instance->base_rules};
    instance->head = head;
    instance->base_rules = &head->rules_if_new;
    return tt_add_name(&head->rules_if_new.fresh, layer, arena, error);
}

/* ---- A head for the data ---- */

/* In any order and case. */
static bool are_same_labels(const tt_dictionary *own, tt_text_list found, bool *same,
                            tt_error *error) {
    *same = own->count && found.count == (size_t)own->count;
    if (!*same)
        return true;
    int32_t *matches = calloc(found.count, sizeof *matches);
    bool *is_found = calloc(found.count, sizeof *is_found);
    bool compared = ((matches && is_found) || tt_fail_memory(error)) &&
                    tt_match_words(own, (ttrain_names){found.items, found.count},
                                   (tt_word_rules){.any_case = true}, matches, error);
    for (size_t i = 0; compared && *same && i < found.count; i++)
        if ((*same = matches[i] >= 0 && !is_found[matches[i]]))
            is_found[matches[i]] = true;
    free(matches);
    free(is_found);
    return compared;
}

static bool has_null_label(tt_text_list labels) {
    for (size_t i = 0; i < labels.count; i++)
        if (!labels.items[i])
            return true;
    return false;
}

/* `fitted` is the data's. Arrays have none, and number the classes as the model does. */
static bool suits_published_head(const tt_instance *instance, const tt_fitted *fitted,
                                 const tt_dataset *dataset, const tt_dictionary *own, bool *suits,
                                 tt_error *error) {
    int64_t outputs = instance->head->outputs, classes = tt_size_var(instance->document, "classes");
    *suits = false;
    if (!outputs || (classes && classes != outputs))
        return true;
    if (fitted && has_loss_type(instance->document, TAGS_LOSS))
        return are_same_labels(own, fitted->target.names, suits, error);
    if (!has_loss_type(instance->document, "cross_entropy"))
        return true;
    if (fitted)
        return has_null_label(fitted->target.labels) ||
               are_same_labels(own, fitted->target.labels, suits, error);
    if (!dataset->reader->measure(dataset, TT_SIZE_CLASSES, &classes, error))
        return false;
    *suits = classes == outputs;
    return true;
}

static bool is_listed_layer(const cJSON *globs, const char *layer) {
    const cJSON *glob;
    cJSON_ArrayForEach (glob, globs)
        if (cJSON_IsString(glob) && tt_glob_matches(glob->valuestring, layer))
            return true;
    return false;
}

/* A layer that starts afresh is of no use unless it trains, whatever else was chosen to. */
static bool train_fresh_layers(const tt_instance *instance, tt_error *error) {
    cJSON *only = tt_json_get(tt_json_get(instance->document, "train"), "train_only");
    ttrain_names fresh = instance->base_rules->fresh;
    for (size_t i = 0; cJSON_IsArray(only) && only->child && i < fresh.count; i++)
        if (!is_listed_layer(only, fresh.names[i]) &&
            !tt_json_push(only, cJSON_CreateString(fresh.names[i]), error))
            return false;
    return true;
}

static bool keep_or_replace_head(tt_instance *instance, const tt_fitted *fitted,
                                 const tt_dataset *dataset, tt_error *error) {
    const struct tt_head *head = instance->head;
    tt_dictionary own = {0};
    bool keeps = false, is_first_run = !instance->fitted;
    bool chosen =
        (!head->outputs || tt_hub_labels(instance->session->base, head->outputs, &own, error)) &&
        suits_published_head(instance, fitted, dataset, &own, &keeps, error) &&
        (!keeps || !is_first_run || !own.count || give_published_labels(instance, &own, error));
    tt_dictionary_free(&own);
    if (!chosen)
        return false;
    instance->base_rules = keeps ? &head->rules_if_kept : &head->rules_if_new;
    if (head->outputs && is_first_run && !head->is_brought)
        tt_inform(instance->session,
                  keeps ? "%s: the data's labels are its head's own, so that trains further"
                        : "%s: its head is for other labels, so a new one takes its place",
                  instance->session->path);
    return train_fresh_layers(instance, error);
}

/* NULL for classes, whose loss the document has. */
static const char *loss_for_target(const tt_fitted_target *target) {
    if (target->mean.items)
        return "mse";
    return target->names.count > 1 ? TAGS_LOSS : NULL;
}

bool tt_head_fit(tt_instance *instance, ttrain_data *data, const tt_data_use *use,
                 tt_error *error) {
    if (!instance->head || !instance->needs_init)
        return true;
    /* A run that goes on has what its first data showed. */
    tt_data_use look = *use;
    look.is_quiet = true;
    if (!instance->fitted && !tt_load_data(instance, data, &look, error))
        return false;
    const tt_fitted *fitted = instance->fitted ? instance->fitted : data->dataset->fitted;
    const char *loss =
        fitted && instance->head->has_open_loss ? loss_for_target(&fitted->target) : NULL;
    return (!loss || tt_document_set(instance->document, "loss.type", loss, error)) &&
           keep_or_replace_head(instance, fitted, data->dataset, error);
}
