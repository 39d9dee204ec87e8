/* A run's saves: the checks before it trains, when one is due, and the save itself. */
#include "train/run.h"

#include "base/clock.h"
#include "checkpoint/base_record.h"
#include "format/safetensors.h"
#include "io/file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* ---- Before the run ---- */

/* Writing an archive seeks, which a pipe or a terminal cannot. A device is also given a byte. */
static bool try_run_out(const tt_destination *out, tt_error *error) {
    if (S_ISFIFO(out->mode))
        return tt_fail(error, TTRAIN_ERROR_IO, "cannot write %s: a checkpoint cannot go to a pipe",
                       out->path);
    tt_replacement *file = tt_replacement_begin(out->path, error);
    bool writable = file && (out->target || (tt_replacement_seek(file, 0, error) &&
                                             tt_replacement_write(file, "", 1, error) &&
                                             tt_replacement_seek(file, 0, error)));
    tt_replacement_abandon(file);
    return writable;
}

bool tt_run_claim_out(tt_run *run, tt_error *error) {
    const ttrain_train_options *options = &run->options;
    if (!options->out)
        return true;
    tt_arena arena = {0};
    tt_destination out;
    bool claimed = tt_destination_find(&out, options->out, &arena, error) &&
                   tt_claim_take(&run->claim, &out, error) &&
                   (options->resume || options->replace || !tt_is_regular_file(options->out) ||
                    tt_fail(error, TTRAIN_ERROR_EXISTS, "%s exists already", options->out)) &&
                   try_run_out(&out, error);
    tt_arena_free(&arena);
    return claimed;
}

/* Generous sizes, in bytes, of what a checkpoint holds beside its tensors' elements and its spec.
 */
enum {
    SAVED_FRAME_BYTES = 4096, /* the manifest, and the archive's headers */
    SAVED_TENSOR_BYTES = 128, /* an entry in a safetensors header, without its name */
    SAVED_LOSS_BYTES = 26,
    SAVED_EPOCH_BYTES = 128,
    SAVED_VALIDATION_BYTES = 48 * TT_MAX_METRICS,
};

static uint64_t saved_tensor_bytes(const tt_store *store, tt_selection weights) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < store->count; i++) {
        const tt_state *state = store->states[i];
        if (tt_selection_has(weights, state) || tt_selection_has(TT_SELECT_OPTIMIZER, state))
            bytes += tt_state_bytes(state) + strlen(state->name) + SAVED_TENSOR_BYTES;
    }
    return bytes;
}

/* Takes `text`, which is NULL if printing failed. */
static bool add_saved_text_bytes(char *text, uint64_t *bytes) {
    if (!text)
        return false;
    *bytes += strlen(text);
    free(text);
    return true;
}

/* This is where the base is hashed, so that no save has to read it. */
static bool add_saved_base_bytes(const tt_checkpoint_parts *parts, uint64_t *bytes,
                                 tt_error *error) {
    for (size_t i = 0; parts->stands_alone && i < tt_hub_entry_count(parts->base); i++) {
        const tt_hub_entry *entry = tt_hub_entry_at(parts->base, i);
        if (!entry->is_weights)
            *bytes += entry->file.bytes.size + 2 * (strlen(entry->name) + SAVED_TENSOR_BYTES);
    }
    cJSON *record =
        tt_describe_base(parts->base, parts->stands_alone ? NULL : parts->weights, error);
    bool added = record && add_saved_text_bytes(tt_json_print(record, true, error), bytes);
    cJSON_Delete(record);
    return added;
}

static tt_checkpoint_parts gather_run_parts(const tt_run *run) {
    tt_checkpoint_parts parts = tt_instance_checkpoint_parts(run->instance);
    parts.record = &run->record;
    parts.history = &run->history;
    parts.optimizer = parts.weights;
    parts.best_weights = run->has_best ? &run->best : NULL;
    parts.stands_alone |= run->stands_alone;
    return parts;
}

/* A little over the size of the run's last checkpoint. */
static bool foresee_saved_bytes(const tt_run *run, uint64_t *bytes, tt_error *error) {
    uint64_t steps = (uint64_t)TT_MIN(run->record.total_steps, TT_STEP_LOSSES);
    uint64_t epochs = (uint64_t)TT_MIN(run->record.total_epochs, TT_HISTORY_CAPACITY);
    tt_checkpoint_parts parts = gather_run_parts(run);
    tt_selection weights = tt_saved_weights(parts.base, parts.stands_alone);
    *bytes = SAVED_FRAME_BYTES + steps * SAVED_LOSS_BYTES +
             epochs * (SAVED_EPOCH_BYTES + (run->validation.whole ? SAVED_VALIDATION_BYTES : 0)) +
             saved_tensor_bytes(parts.weights, weights) + saved_tensor_bytes(&run->best, weights) +
             tt_row_set_bytes(&run->data->dataset->trained).size;
    const tt_fitted *fitted = run->instance->fitted;
    return add_saved_text_bytes(tt_json_print(run->instance->document, true, error), bytes) &&
           (!fitted || add_saved_text_bytes(tt_fitted_print(fitted, true, error), bytes)) &&
           (!parts.base || add_saved_base_bytes(&parts, bytes, error));
}

bool tt_run_check_disk_space(const tt_run *run, tt_error *error) {
    const tt_record *record = &run->record;
    bool is_finished = record->step == record->total_steps || tt_run_lost_patience(run);
    if (!run->options.out || (run->is_saved && is_finished))
        return true;
    int64_t every = TT_MAX(run->options.save_every, 1);
    bool saves_again = record->step / every < (record->total_steps - 1) / every;
    uint64_t size;
    tt_replacement *file = foresee_saved_bytes(run, &size, error)
                               ? tt_replacement_begin(run->options.out, error)
                               : NULL;
    bool fits = file && tt_replacement_check_space(file, size, saves_again, error);
    tt_replacement_abandon(file);
    return fits;
}

/* ---- When to save ---- */

static const double SAVE_INTERVAL_SECONDS = 60;

/* An epoch's end is saved unless the work since the last save is both brief and small beside what
 * a save costs, as it is when epochs take a millisecond. */
static const double SAVE_BRIEF_SECONDS = 2, SAVE_WORK_RATIO = 20;

/* After a slow save, as a large model's is, that ratio holds for any save, up to a longest wait. */
static const double SAVE_SLOW_SECONDS = 0.25, SAVE_LONGEST_WAIT_SECONDS = 300;

bool tt_save_is_timely(double work, double cost, bool epoch_ended) {
    double longest = cost > SAVE_SLOW_SECONDS ? SAVE_LONGEST_WAIT_SECONDS : SAVE_BRIEF_SECONDS;
    return work >= TT_MIN(longest, SAVE_WORK_RATIO * cost) &&
           (epoch_ended || work >= SAVE_INTERVAL_SECONDS);
}

bool tt_run_save_is_due(const tt_run *run, bool epoch_ended) {
    if (!run->options.out)
        return false;
    if (run->options.save_every)
        return run->record.step % run->options.save_every == 0;
    return tt_save_is_timely(tt_seconds() - run->save_time, run->save_seconds, epoch_ended);
}

/* ---- Saving ---- */

/* A failure ends the run. To train on in the hope of space would put hours at stake, not the
 * minutes since the last save, which resuming repeats to the bit. */
bool tt_run_save(tt_run *run, tt_error *error) {
    tt_checkpoint_parts parts = gather_run_parts(run);
    bool saved = tt_save_checkpoint(run->options.out, &parts, error);
    run->is_saved = saved;
    if (saved)
        run->saved_step = run->record.step;
    else if (run->saved_step)
        tt_error_append(error, "; the run can be resumed, and was last saved at step %" PRId64,
                        run->saved_step);
    return saved;
}
