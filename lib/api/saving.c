#include "api/run.h"

#include "base/clock.h"
#include "format/checkpoint.h"

static const double SAVE_INTERVAL_SECONDS = 60;

/* An epoch's end is saved unless the work since the last save is both brief and small beside what
 * a save costs, as it is when epochs take a millisecond. */
static const double SAVE_BRIEF_SECONDS = 2, SAVE_WORK_RATIO = 20;

/* After a slow save, as a large model's is, that ratio holds for any save, up to a longest wait. */
static const double SAVE_SLOW_SECONDS = 0.25, SAVE_LONGEST_WAIT_SECONDS = 300;

bool tt_run_save_is_due(const tt_run *run, bool epoch_ended) {
    if (!run->options.out)
        return false;
    if (run->ending)
        return true;
    if (run->options.save_every)
        return run->record.step % run->options.save_every == 0;
    double work = tt_seconds() - run->save_time;
    double longest =
        run->save_seconds > SAVE_SLOW_SECONDS ? SAVE_LONGEST_WAIT_SECONDS : SAVE_BRIEF_SECONDS;
    return work >= TT_MIN(longest, SAVE_WORK_RATIO * run->save_seconds) &&
           (epoch_ended || work >= SAVE_INTERVAL_SECONDS);
}

bool tt_run_save(tt_run *run, tt_error *error) {
    double start = tt_seconds();
    cJSON *manifest = tt_record_write(&run->record, error);
    cJSON *history = manifest ? tt_history_write(&run->history, error) : NULL;
    const tt_json_member others[] = {{TT_MEMBER_HISTORY, history},
                                     {TT_MEMBER_DATA, run->model->fitted}};
    tt_checkpoint_contents contents = {
        .manifest = manifest,
        .model = run->model->document,
        .others = others,
        .other_count = run->model->fitted ? 2 : 1,
        .store = &run->model->network->store,
        .with_optimizer = true,
        .best = tt_run_best_weights(run),
    };
    bool saved = history && tt_checkpoint_write(run->options.out, &contents, error);
    cJSON_Delete(manifest);
    cJSON_Delete(history);
    run->is_saved = saved;
    if (saved)
        run->saved_step = run->record.step;
    run->save_time = tt_seconds();
    run->save_seconds = run->save_time - start;
    return saved;
}
