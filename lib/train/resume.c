/* Goes on from the checkpoint in `out`, or says how the run that is asked for differs from it. */
#include "train/run.h"

#include "checkpoint/base.h"
#include "checkpoint/difference.h"
#include "spec/vars.h"
#include "weights/import.h"

#include <inttypes.h>
#include <string.h>

typedef const char *const spec_key[2];

/* What decides nothing of the result, or only through the data's fingerprint. */
static spec_key resumes_despite[] = {
    {NULL, "name"},         {"train", "epochs"},    {"train", "steps"},
    {"train", "min_steps"}, {"train", "keep_best"}, {"data", "exclude_seen"},
    {"data", "encoding"},   {"data", "date_order"}, {"train", "front_cache"}};

/* How to train, and the columns of a log, may change with the data. */
static spec_key continues_despite[] = {{NULL, "optimizer"},     {NULL, "schedule"},
                                       {NULL, "train"},         {"data", "item"},
                                       {"data", "user"},        {"data", "time"},
                                       {"data", "random_crop"}, {"data", "crop_padding"},
                                       {"data", "random_flip"}, {"loss", "negatives"}};

/* The sizes that follow the data. The last may not grow. */
static spec_key data_sizes[] = {{"vars", "classes"}, {"vars", "vocab"}, {"vars", "features"}};

/* Which of an embedding's rows a step updates is part of how to train. `owner` is a spec or a
 * block. */
static void remove_sparse_options(const cJSON *owner) {
    cJSON *layers = tt_json_get(owner, "layers"), *blocks = tt_json_get(owner, "blocks"), *item;
    cJSON_ArrayForEach (item, layers)
        cJSON_DeleteItemFromObjectCaseSensitive(item, "sparse");
    cJSON_ArrayForEach (item, blocks)
        remove_sparse_options(item);
}

/* The order of the inputs is not compared as such, but the first layer reads the first. */
static bool keep_deciding_settings(cJSON *document, bool continues, size_t free_sizes,
                                   tt_error *error) {
    static const char *const overridden[] = {"train",
                                             "optimizer"}; /* an override may replace a var */
    tt_bindings bindings = {.vars = tt_json_get(document, "vars")};
    for (size_t i = 0; i < TT_COUNT(overridden); i++) {
        const cJSON *section = tt_json_get(document, overridden[i]);
        cJSON *plain = section ? tt_substitute(section, &bindings, overridden[i], error) : NULL;
        if (section && (!plain || !tt_json_put(document, overridden[i], plain, error)))
            return false;
    }
    if (!tt_add_spec_defaults(document, error))
        return false;
    const cJSON *inputs = tt_json_get(document, "inputs");
    if (cJSON_IsObject(inputs) && inputs->child &&
        !tt_json_put(document, "the first input", cJSON_CreateString(inputs->child->string), error))
        return false;
    tt_remove_spec_keys(document, resumes_despite, TT_COUNT(resumes_despite));
    tt_remove_spec_keys(document, continues_despite, continues ? TT_COUNT(continues_despite) : 0);
    tt_remove_spec_keys(document, data_sizes, free_sizes);
    if (continues)
        remove_sparse_options(document);
    return true;
}

/* Adds to `found` how the model's spec differs from that of `out`. The first `free_sizes` of
 * data_sizes may. */
static bool compare_specs(const tt_run *run, bool continues, size_t free_sizes, tt_error *found,
                          tt_error *error) {
    if (!cJSON_IsObject(run->stored_document))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s: " TT_MEMBER_MODEL " is damaged",
                       run->options.out);
    cJSON *asked = cJSON_Duplicate(run->instance->document, true);
    cJSON *stored = cJSON_Duplicate(run->stored_document, true);
    bool compared = ((asked && stored) || tt_fail_memory(error)) &&
                    keep_deciding_settings(stored, continues, free_sizes, error) &&
                    keep_deciding_settings(asked, continues, free_sizes, error);
    if (compared)
        tt_append_differences(stored, asked, found);
    cJSON_Delete(stored);
    cJSON_Delete(asked);
    return compared;
}

/* Starts the next item of a list of differences. */
static tt_error *next_finding(tt_error *found) {
    if (found->message[0])
        tt_error_append(found, "; ");
    return found;
}

static bool same_inputs(const tt_data_identity *a, const tt_data_identity *b) {
    return strcmp(a->fingerprint.inputs, b->fingerprint.inputs) == 0;
}

static bool same_targets(const tt_data_identity *a, const tt_data_identity *b) {
    return strcmp(a->fingerprint.targets, b->fingerprint.targets) == 0;
}

static void compare_data(const char *what, const char *setting, const tt_data_identity *stored,
                         const tt_data_identity *asked, tt_error *found) {
    bool inputs = !same_inputs(stored, asked), targets = !same_targets(stored, asked);
    if (stored->rows != asked->rows)
        tt_error_append(next_finding(found), "the %s%s had %" PRId64 " rows and now has %" PRId64,
                        what, tt_setting_aside(setting), stored->rows, asked->rows);
    else if (inputs || targets)
        tt_error_append(next_finding(found), "the %s%s has other values than it had, in its %s",
                        what, tt_setting_aside(setting),
                        !targets ? "inputs"
                        : inputs ? "inputs and its targets"
                                 : "targets");
}

static void compare_records(const tt_record *stored, const tt_record *asked, tt_error *found) {
    compare_data("training data", "data", &stored->data, &asked->data, found);
    compare_data("validation data", "validation", &stored->validation, &asked->validation, found);
    if (stored->validation_share != asked->validation_share)
        tt_error_append(
            next_finding(found), "the share held out for validation%s was %g and is now %g",
            tt_setting_aside("validation"), stored->validation_share, asked->validation_share);
    if (strcmp(stored->arithmetic, asked->arithmetic) != 0)
        tt_error_append(next_finding(found),
                        "the arithmetic (%s, %s) was %s and is now %s, which rounds differently",
                        tt_setting_name("gemm"), tt_setting_name("isa"), stored->arithmetic,
                        asked->arithmetic);
}

static bool refuse_resuming(const tt_run *run, const char *cause, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_MISMATCH,
                   "cannot resume %s: %s; to start a new run on its weights, give it as the model, "
                   "or to resume, repeat the options that it began with",
                   run->options.out, cause);
}

static bool refuse_new_data(const tt_run *run, const char *cause, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_MISMATCH,
                   "cannot resume %s: %s; to train it further on the new data, use %s, or to "
                   "resume, repeat the options that it began with",
                   run->options.out, cause, tt_setting_name("extend"));
}

bool tt_run_match_base(tt_run *run, tt_error *error) {
    tt_hub_folder *base = run->model->session.base;
    run->stands_alone = base && !run->resumed->needs_base;
    if (base && run->resumed->needs_base && tt_hub_folder_is_carried(base))
        return refuse_resuming(run, "it needs its base, and the model stands alone", error);
    if (tt_checkpoint_share_base(run->resumed, base, error))
        return true;
    tt_error cause = *error;
    return cause.status == TTRAIN_ERROR_MISMATCH && refuse_resuming(run, cause.message, error);
}

static bool match_length(const tt_run *run, tt_error *error) {
    int64_t before = run->stored.segment.step;
    if (run->stored.step <= run->record.total_steps)
        return true;
    tt_error found = {0};
    tt_error_append(&found,
                    "it has taken %" PRId64 " steps, and its length (%s, %s) now comes "
                    "to only %" PRId64,
                    run->stored.step - before, tt_setting_name("train.epochs"),
                    tt_setting_name("train.steps"), run->record.total_steps - before);
    return refuse_resuming(run, found.message, error);
}

static bool holds_a_run(const tt_run *run) {
    return run->stored.data.rows && tt_checkpoint_has(run->resumed, TT_MEMBER_OPTIMIZER) &&
           tt_checkpoint_has(run->resumed, TT_MEMBER_HISTORY);
}

bool tt_run_explain_refused_data(const tt_run *run, tt_error *error) {
    if (error->status != TTRAIN_ERROR_DATA && error->status != TTRAIN_ERROR_CHECKPOINT &&
        error->status != TTRAIN_ERROR_USAGE)
        return false;
    tt_error found = {0}, cause = *error;
    if (!compare_specs(run, run->options.extend, TT_COUNT(data_sizes), &found, error))
        return false;
    if (found.message[0])
        return refuse_resuming(run, found.message, error);
    if (run->options.extend || cause.status != TTRAIN_ERROR_DATA ||
        !tt_checkpoint_has(run->resumed, TT_MEMBER_DATA))
        return false;
    tt_error_locate(&cause, "the data is not as it was");
    return refuse_new_data(run, cause.message, error);
}

static bool has_new_data(const tt_run *run) {
    const tt_data_identity *was = &run->stored.data, *is = &run->record.data;
    return was->rows != is->rows || !same_inputs(was, is) || !same_targets(was, is);
}

static bool match_run(const tt_run *run, tt_error *error) {
    if (!holds_a_run(run))
        return refuse_resuming(run, "it holds weights but no run", error);
    tt_error found = {0};
    if (!compare_specs(run, false, 0, &found, error))
        return false;
    compare_records(&run->stored, &run->record, &found);
    return !found.message[0] ||
           (has_new_data(run) ? refuse_new_data : refuse_resuming)(run, found.message, error);
}

static bool match_model(const tt_run *run, tt_error *error) {
    tt_error found = {0};
    return compare_specs(run, true, TT_COUNT(data_sizes) - 1, &found, error) &&
           (!found.message[0] ||
            tt_fail(error, TTRAIN_ERROR_MISMATCH,
                    "%s; to keep its spec, give the checkpoint as the model", found.message));
}

static bool restore_progress(tt_run *run, tt_error *error) {
    cJSON *history = tt_checkpoint_json(run->resumed, TT_MEMBER_HISTORY, error);
    bool restored = history && (tt_history_read(&run->history, history, error) ||
                                tt_fail_at(error, "%s", run->options.out));
    cJSON_Delete(history);
    return restored && tt_weights_restore(run->resumed, TT_MEMBER_OPTIMIZER,
                                          &run->instance->network->store, error);
}

/* The totals, which were counted from 0, become those of a segment. */
static void enter_segment(tt_record *record, tt_segment segment) {
    record->segment = segment;
    record->total_steps += segment.step;
    record->total_epochs += segment.epoch;
}

static bool asks_to_exclude_seen(const cJSON *document) {
    return cJSON_IsTrue(tt_json_get(tt_json_get(document, "data"), "exclude_seen"));
}

/* A segment keeps what was fitted when it began. */
static bool restore_fitted(tt_run *run, tt_error *error) {
    tt_fitted *fresh = run->instance->fitted;
    if (!fresh || !(run->extends || fresh->reader->resume_fitted))
        return true;
    tt_fitted *stored = run->instance->fitted = tt_load_fitted(run->resumed, error);
    /* Whether seen items are ranked decides no weight, so even a finished run takes a new choice.
     */
    run->has_new_setting =
        asks_to_exclude_seen(run->instance->document) != asks_to_exclude_seen(run->stored_document);
    bool restored =
        stored && (!fresh->reader->resume_fitted ||
                   fresh->reader->resume_fitted(stored, fresh, &run->has_new_setting, error));
    tt_fitted_free(fresh);
    return restored;
}

static bool resume_segment(tt_run *run, tt_error *error) {
    tt_record stored = run->stored;
    enter_segment(&run->record, stored.segment);
    if (!match_length(run, error) || !restore_progress(run, error))
        return false;
    stored.total_steps = run->record.total_steps;
    stored.total_epochs = run->record.total_epochs;
    run->record = stored;
    run->is_saved = true;
    run->has_best = run->best.count && tt_checkpoint_has(run->resumed, TT_MEMBER_BEST);
    return restore_fitted(run, error) &&
           (!run->has_best || tt_weights_restore(run->resumed, TT_MEMBER_BEST, &run->best, error));
}

static bool begin_segment(tt_run *run, tt_error *error) {
    const tt_record *stored = &run->stored;
    tt_record *record = &run->record;
    if (!restore_progress(run, error))
        return tt_fail_at(error, "cannot continue %s", run->options.out);
    tt_inform(&run->model->session,
              "the data has changed since step %" PRId64 ", so %" PRId64 " more %s", stored->step,
              record->total_steps, record->total_steps == 1 ? "step follows" : "steps follow");
    record->step = stored->step;
    record->epoch = stored->epoch;
    enter_segment(record, (tt_segment){stored->segment.number + 1, stored->step, stored->epoch});
    run->instance->record = *stored;
    return tt_check_data_scale(run->instance, run->data, true, error);
}

static bool begins_segment(const tt_run *run) {
    return run->options.extend && has_new_data(run) && holds_a_run(run);
}

bool tt_run_resume_weights(tt_run *run, tt_error *error) {
    tt_store *store = &run->instance->network->store;
    if (!begins_segment(run))
        return match_run(run, error) &&
               tt_weights_restore(run->resumed, TT_MEMBER_WEIGHTS, store, error);
    return (match_model(run, error) &&
            tt_weights_restore(run->resumed, TT_MEMBER_WEIGHTS, store, error)) ||
           tt_fail_at(error, "cannot continue %s", run->options.out);
}

bool tt_run_resume(tt_run *run, tt_error *error) {
    run->saved_step = run->stored.step;
    return begins_segment(run) ? begin_segment(run, error) : resume_segment(run, error);
}
