#include "api/run.h"

#include "api/difference.h"
#include "format/weights.h"

#include <inttypes.h>
#include <string.h>

static bool match_settings(const cJSON *stored, const cJSON *asked, tt_error *error) {
    tt_difference found;
    return !tt_find_difference(stored, asked, &found) ||
           tt_fail(error, TTRAIN_ERROR_MISMATCH, "%s was %s and is now %s", found.path,
                   tt_json_describe(found.first).text, tt_json_describe(found.second).text);
}

/* Leaves in a spec's tree what decides the result. The settings that have flags of their own are
 * spelt out, so that giving a default is no change. */
static bool keep_deciding_settings(cJSON *document, const tt_spec *spec, tt_error *error) {
    if (!cJSON_IsObject(tt_json_get(document, "train")) &&
        !tt_json_put(document, "train", cJSON_CreateObject(), error))
        return false;
    cJSON *train = tt_json_get(document, "train"), *optimizer = tt_json_get(document, "optimizer");
    cJSON_DeleteItemFromObjectCaseSensitive(document, "name");
    cJSON_DeleteItemFromObjectCaseSensitive(train, "epochs");
    cJSON_DeleteItemFromObjectCaseSensitive(train, "steps");
    const tt_train_settings *settings = &spec->train;
    return tt_json_put(train, "batch_size", cJSON_CreateNumber((double)settings->batch_size),
                       error) &&
           tt_json_put(train, "seed", cJSON_CreateNumber((double)settings->seed), error) &&
           tt_json_put(train, "shuffle", cJSON_CreateBool(settings->shuffle), error) &&
           tt_json_put(document, "the first input", cJSON_CreateString(spec->inputs[0].name),
                       error) &&
           (!cJSON_IsObject(optimizer) ||
            tt_json_put(optimizer, "lr", cJSON_CreateNumber(spec->optimizer.lr), error));
}

/* Leaves what gives the weights their meaning. How to train, and the sizes and columns that follow
 * the data, may change with it. */
static bool keep_model_settings(cJSON *document, const tt_spec *spec, tt_error *error) {
    static const char *const free_keys[][2] = {
        {NULL, "optimizer"}, {NULL, "schedule"}, {NULL, "train"},
        {"vars", "classes"}, {"vars", "vocab"},  {"data", "item"},
        {"data", "user"},    {"data", "time"},   {"data", "exclude_seen"}};
    if (!keep_deciding_settings(document, spec, error))
        return false;
    tt_drop_free_keys(document, free_keys, TT_COUNT(free_keys));
    return true;
}

static bool match_spec(const tt_run *run, tt_checkpoint *checkpoint,
                       bool (*keep)(cJSON *, const tt_spec *, tt_error *), tt_error *error) {
    cJSON *asked = cJSON_Duplicate(run->model->document, true);
    if (!asked)
        return tt_fail_memory(error);
    cJSON *stored = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error);
    tt_spec *spec = stored ? tt_spec_read(stored, run->options.out, error) : NULL;
    bool matches = spec && keep(stored, spec, error) && keep(asked, run->model->spec, error) &&
                   match_settings(stored, asked, error);
    tt_spec_free(spec);
    cJSON_Delete(stored);
    cJSON_Delete(asked);
    return matches;
}

static bool match_data(const char *what, const tt_data_identity *stored,
                       const tt_data_identity *asked, tt_error *error) {
    if (stored->rows != asked->rows)
        return tt_fail(error, TTRAIN_ERROR_MISMATCH,
                       "the %s had %" PRId64 " rows and now has %" PRId64, what, stored->rows,
                       asked->rows);
    return strcmp(stored->fingerprint.inputs, asked->fingerprint.inputs) == 0 ||
           tt_fail(error, TTRAIN_ERROR_MISMATCH, "the %s has other values than it had", what);
}

static bool match_record(const tt_record *stored, const tt_record *asked, tt_error *error) {
    if (stored->validation_share != asked->validation_share)
        return tt_fail(error, TTRAIN_ERROR_MISMATCH,
                       "the share held out for validation (--val) was %g and is now %g",
                       stored->validation_share, asked->validation_share);
    if (!match_data("training data (--data)", &stored->data, &asked->data, error) ||
        !match_data("validation data (--val)", &stored->validation, &asked->validation, error))
        return false;
    if (strcmp(stored->arithmetic, asked->arithmetic) != 0)
        return tt_fail(error, TTRAIN_ERROR_MISMATCH,
                       "the arithmetic (--gemm, --isa) was %s and is now %s, which rounds "
                       "differently",
                       stored->arithmetic, asked->arithmetic);
    return true;
}

static bool match_length(const tt_record *stored, const tt_record *asked, tt_error *error) {
    if (stored->step > asked->total_steps)
        return tt_fail(error, TTRAIN_ERROR_MISMATCH,
                       "it has taken %" PRId64 " steps, and --epochs or --steps now come to only "
                       "%" PRId64,
                       stored->step - stored->stretch.step,
                       asked->total_steps - stored->stretch.step);
    return true;
}

static bool refuse_resuming(const tt_run *run, tt_error *error) {
    if (error->status == TTRAIN_ERROR_MISMATCH) {
        tt_error_locate(error, "cannot resume %s", run->options.out);
        tt_error_append(error, "; to start a new run on its weights, give it as the model");
    }
    return false;
}

static bool holds_a_run(const tt_checkpoint *checkpoint, const tt_record *stored) {
    return stored->data.rows && tt_checkpoint_has(checkpoint, TT_MEMBER_OPTIMIZER) &&
           tt_checkpoint_has(checkpoint, TT_MEMBER_HISTORY);
}

static bool match_run(const tt_run *run, tt_checkpoint *checkpoint, const tt_record *stored,
                      tt_error *error) {
    bool matches = holds_a_run(checkpoint, stored);
    if (!matches)
        tt_error_set(error, TTRAIN_ERROR_MISMATCH, "it holds weights but no run");
    /* Other data can change a spec's vars, and another spec what is read of the data. So the size
     * of the data comes first, and its content last. */
    else if (stored->data.rows != run->record.data.rows)
        matches = match_record(stored, &run->record, error);
    else
        matches = match_spec(run, checkpoint, keep_deciding_settings, error) &&
                  match_record(stored, &run->record, error);
    return matches || refuse_resuming(run, error);
}

static bool restore_history(tt_run *run, tt_checkpoint *checkpoint, tt_error *error) {
    cJSON *json = tt_checkpoint_json(checkpoint, TT_MEMBER_HISTORY, error);
    bool restored = json && (tt_history_read(&run->history, json, error) ||
                             tt_fail_at(error, "%s", run->options.out));
    cJSON_Delete(json);
    return restored;
}

static bool restore_progress(tt_run *run, tt_error *error) {
    tt_store *store = &run->model->network->store;
    return restore_history(run, run->resumed, error) &&
           tt_weights_restore(run->resumed, TT_MEMBER_OPTIMIZER, store, error);
}

/* The totals, which were counted from 0, become those of a stretch. */
static void enter_stretch(tt_record *record, tt_stretch stretch) {
    record->stretch = stretch;
    record->total_steps += stretch.step;
    record->total_epochs += stretch.epoch;
}

static bool resume_stretch(tt_run *run, tt_error *error) {
    tt_record stored = run->stored;
    enter_stretch(&run->record, stored.stretch);
    if (!match_length(&stored, &run->record, error))
        return refuse_resuming(run, error);
    if (!restore_progress(run, error))
        return false;
    stored.total_steps = run->record.total_steps;
    stored.total_epochs = run->record.total_epochs;
    run->record = stored;
    run->is_saved = true;
    if (run->extends && run->model->fitted) { /* as it was when the stretch began */
        cJSON_Delete(run->model->fitted);
        run->model->fitted = tt_checkpoint_json(run->resumed, TT_MEMBER_DATA, error);
        if (!run->model->fitted)
            return false;
    }
    return !tt_run_best_weights(run) ||
           tt_weights_restore(run->resumed, TT_MEMBER_BEST, &run->best, error);
}

static bool begin_stretch(tt_run *run, tt_error *error) {
    const tt_record *stored = &run->stored;
    tt_record *record = &run->record;
    if (!restore_progress(run, error))
        return tt_fail_at(error, "cannot continue %s", run->options.out);
    tt_model_inform(run->model,
                    "the data has changed since step %" PRId64 ", so %" PRId64 " more steps follow",
                    stored->step, record->total_steps);
    record->step = stored->step;
    record->epoch = stored->epoch;
    enter_stretch(record, (tt_stretch){stored->stretch.number + 1, stored->step, stored->epoch});
    run->model->record = *stored;
    tt_model_compare_ranges(run->model, run->data);
    return true;
}

static bool begins_stretch(const tt_run *run) {
    const tt_data_identity *was = &run->stored.data, *is = &run->record.data;
    bool changed =
        was->rows != is->rows || strcmp(was->fingerprint.inputs, is->fingerprint.inputs) != 0;
    return run->options.extend && changed && holds_a_run(run->resumed, &run->stored);
}

bool tt_run_resume_weights(tt_run *run, tt_error *error) {
    tt_store *store = &run->model->network->store;
    if (!begins_stretch(run))
        return match_run(run, run->resumed, &run->stored, error) &&
               tt_weights_restore(run->resumed, TT_MEMBER_WEIGHTS, store, error);
    return (match_spec(run, run->resumed, keep_model_settings, error) &&
            tt_weights_restore(run->resumed, TT_MEMBER_WEIGHTS, store, error)) ||
           tt_fail_at(error, "cannot continue %s", run->options.out);
}

bool tt_run_resume(tt_run *run, tt_error *error) {
    run->saved_step = run->stored.step;
    return begins_stretch(run) ? begin_stretch(run, error) : resume_stretch(run, error);
}
