/* Matches a log's items to a model's, and adds new ones. */
#include "data/events/steps.h"

#include "data/events/names.h"
#include "format/words.h"
#include "io/file_limits.h"
#include "layers/losses.h"

#include <stdlib.h>

void tt_event_items_free(tt_event_items *items) {
    tt_dictionary_free(&items->vocabulary);
    free(items->ids);
    items->ids = NULL;
}

bool tt_event_items_read(tt_event_items *items, const tt_dataset *dataset,
                         const tt_data_context *context, tt_error *error) {
    tt_text_list labels = context->fitted->target.labels;
    bool is_valid = labels.count && !labels.items[0]; /* id 0 is padding */
    for (size_t id = 1; is_valid && id < labels.count; id++) {
        const char *label = labels.items[id];
        if (label && tt_log_name_add(dataset, &items->vocabulary, label, 0, error) < 0)
            return false;
        is_valid = (size_t)items->vocabulary.count == id;
    }
    return is_valid || tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                               "%s: data.json is damaged: expected a list of distinct items",
                               context->fitted_file);
}

/* A little over what another dictionary of these words would take. */
static double bytes_to_copy_words(const tt_dictionary *words) {
    return (double)tt_arena_bytes(&words->arena) + 24 * (double)words->capacity;
}

/* Ids such as aB3 and Ab3 show that case matters among a model's items. */
static bool match_other_spellings(tt_event_items *items, const tt_event_log *log,
                                  const tt_dataset *dataset, tt_error *error) {
    bool has_twins;
    if (!tt_dataset_check_memory(dataset, bytes_to_copy_words(&items->vocabulary), error) ||
        !tt_find_case_twins(tt_words_of(&items->vocabulary), &has_twins, error))
        return false;
    tt_word_rules rules = {log->decimal_comma, .any_case = !has_twins, .equal_value = true};
    return tt_match_words(&items->vocabulary, tt_words_of(&log->items), rules, items->ids, error);
}

bool tt_event_items_match(tt_event_items *items, const tt_event_log *log, const tt_dataset *dataset,
                          bool exactly, tt_error *error) {
    size_t count = (size_t)log->items.count;
    free(items->ids);
    items->ids = NULL;
    if (!tt_dataset_check_memory(dataset, (double)count * sizeof *items->ids, error))
        return false;
    if (!(items->ids = calloc(count + 1, sizeof *items->ids)))
        return tt_fail_memory(error);
    bool has_unknown = false;
    for (size_t i = 0; i < count; i++) {
        items->ids[i] = tt_dictionary_find(&items->vocabulary, log->items.words[i]);
        has_unknown |= items->ids[i] < 0;
    }
    if (has_unknown && !exactly && !match_other_spellings(items, log, dataset, error))
        return false;
    for (size_t i = 0; i < count; i++)
        items->ids[i]++;
    return true;
}

typedef struct {
    int32_t item;
    uint32_t events; /* that will be learned */
} new_log_item;

static int compare_new_log_items(const void *a, const void *b) {
    const new_log_item *first = a, *second = b;
    if (first->events != second->events)
        return first->events > second->events ? -1 : 1;
    return (first->item > second->item) - (first->item < second->item);
}

/* Lists the items that will be learned and have no id, and returns their number. They go by name,
 * or for a sampled softmax the commonest first. `list` is zeroed, and has room for the log's. */
static size_t list_new_items(const tt_event_items *items, const tt_event_log *log,
                             const tt_spec_needs *needs, new_log_item *list) {
    for (size_t i = 0; i < log->count; i++)
        if (log->uses[i] == TT_EVENT_LEARNED && !items->ids[log->events[i].item])
            list[log->events[i].item].events++;
    size_t count = 0;
    for (int32_t item = 0; item < log->items.count; item++)
        if (list[item].events)
            list[count++] = (new_log_item){item, list[item].events};
    if (tt_loss_samples(needs->loss, needs->loss_options,
                        (size_t)items->vocabulary.count + count + 1))
        qsort(list, count, sizeof *list, compare_new_log_items);
    return count;
}

static bool append_learned_items(tt_event_items *items, const tt_event_log *log,
                                 const tt_dataset *dataset, tt_error *error) {
    size_t room = (size_t)log->items.count + 1;
    /* Twice, since sorting may take a copy. */
    if (!tt_dataset_check_memory(dataset, 2 * (double)room * sizeof(new_log_item), error))
        return false;
    new_log_item *list = calloc(room, sizeof *list);
    if (!list)
        return tt_fail_memory(error);
    size_t count = list_new_items(items, log, dataset->needs, list), added = 0;
    while (added < count && tt_log_name_add(dataset, &items->vocabulary,
                                            log->items.words[list[added].item], 0, error) >= 0)
        added++;
    free(list);
    if (added < count)
        return false;
    return items->vocabulary.count <= TT_MAX_LABELS ||
           tt_fail_data(dataset, error,
                        "with the model's own, there are more than %d different labels or items",
                        TT_MAX_LABELS);
}

/* New items may change what the others match. It ends on the ids that a resumed run will find. */
bool tt_event_items_extend(tt_event_items *items, const tt_event_log *log,
                           const tt_dataset *dataset, tt_error *error) {
    for (;;) {
        int32_t before = items->vocabulary.count;
        if (!append_learned_items(items, log, dataset, error))
            return false;
        if (items->vocabulary.count == before)
            return true;
        if (!tt_event_items_match(items, log, dataset, false, error))
            return false;
    }
}

bool tt_event_items_write(const tt_event_items *items, const tt_event_log *log,
                          const tt_dataset *dataset, tt_error *error) {
    const tt_dictionary *vocabulary = &items->vocabulary;
    size_t ids = (size_t)vocabulary->count + 1;
    if (!tt_dataset_check_memory(dataset, bytes_to_copy_words(vocabulary), error))
        return false;
    tt_fitted_target *target = &dataset->fitted->target;
    tt_arena *arena = tt_fitted_add_target(dataset->fitted, error);
    if (!arena ||
        !tt_text_list_copy(&target->labels, 1, vocabulary->words, ids - 1, arena, error) ||
        !tt_number_list_create(&target->counts, ids, arena, error))
        return false;
    for (size_t i = 0; i < log->count; i++)
        target->counts.items[items->ids[log->events[i].item]] += log->uses[i] == TT_EVENT_LEARNED;
    return true;
}
