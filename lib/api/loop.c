#include "api/run.h"

#include "api/battery.h"
#include "api/call.h"
#include "base/clock.h"

#include <math.h>

static ttrain_ending find_ending(const tt_run *run) {
    bool cancelled = atomic_exchange(&run->model->cancelled, false);
    double limit = run->options.time_limit;
    if (run->record.step == run->record.total_steps)
        return run->model->spec->train.steps == TT_UNSET && !run->model->takes_no_steps
                   ? TTRAIN_FINISHED_EPOCHS
                   : TTRAIN_FINISHED_STEPS;
    if (tt_run_lost_patience(run))
        return TTRAIN_FINISHED_EARLY;
    if (cancelled)
        return TTRAIN_STOPPED_CANCELLED;
    return limit > 0 && tt_seconds() - run->start_time >= limit ? TTRAIN_STOPPED_TIME_LIMIT
                                                                : TTRAIN_RUNNING;
}

/* Sets the record's last metrics. Only whole epochs enter the history, so that it does not show
 * where a run was stopped. */
static bool measure_run(tt_run *run, bool epoch_ended, tt_error *error) {
    tt_record *record = &run->record;
    record->last.count = 0;
    tt_metrics_set(&record->last, "", "loss", tt_mean_value(&record->epoch_loss));
    if (!epoch_ended && record->step < record->total_steps)
        return true;
    if (run->validation.whole &&
        !isfinite(tt_evaluate(&run->score, &run->validation, "val_", &record->last)))
        return tt_run_fail_at_validation(run, error);
    tt_run_note_best(run);
    if (epoch_ended) {
        tt_metrics_keep_best(&record->best, &record->last);
        tt_history_add(&run->history, record->epoch, record->step, &record->last);
    }
    return true;
}

/* Weights on their way to infinity must not replace good ones, so their save is put off. Whoever
 * cancels after the warning keeps the good ones. Any other ending is saved, or a run that was
 * misjudged could never get past it. */
static bool save_if_sound(tt_run *run, tt_error *error) {
    bool explodes = false;
    if (!tt_run_try_weights(run, &explodes, error))
        return false;
    const char *out = run->options.out;
    if (explodes && !run->ending && (run->is_exploding || !run->pause)) {
        run->save_waits = true;
        run->save_time = tt_seconds();
        return true;
    }
    if (explodes && run->is_exploding && run->ending == TTRAIN_STOPPED_CANCELLED &&
        tt_is_regular_file(out))
        return tt_run_fail_at_explosion(run, error);
    if (explodes)
        tt_run_warn_of_explosion(run, "");
    run->save_waits = run->is_exploding = false;
    return !out || tt_run_save(run, error);
}

/* Whether a save that was put off can now be made. One high loss may be that of unusual rows, so
 * the warning waits for a second. */
static bool explosion_has_passed(tt_run *run, double loss) {
    if (!run->save_waits)
        return false;
    if (!tt_run_loss_explodes(run, loss))
        return true;
    if (!run->is_exploding)
        tt_run_warn_of_explosion(run, "; saving waits until it falls or settles");
    run->is_exploding = true;
    return false;
}

/* Reports come after the save, since whoever receives one may block or be killed. */
static bool advance_run(tt_run *run, tt_error *error) {
    float loss = 0;
    run->is_saved = false;
    if (!tt_run_step(run, &loss, error))
        return false;
    tt_history_add_step(&run->history, loss);
    if (run->record.step == run->record.stretch.step + 1)
        run->first_loss = loss;
    bool epoch_ended = tt_run_steps_into_epoch(run) == 0;
    if (!measure_run(run, epoch_ended, error))
        return false;
    run->ending = find_ending(run);
    bool saves =
        run->ending || explosion_has_passed(run, loss) || tt_run_save_is_due(run, epoch_ended);
    if (saves && !save_if_sound(run, error))
        return false;

    tt_metrics of_step = {.items = {{"loss", loss}}, .count = 1};
    tt_run_report(run, TTRAIN_EVENT_STEP, &of_step);
    if (epoch_ended)
        tt_run_report(run, TTRAIN_EVENT_EPOCH, &run->record.last);
    return true;
}

static bool save_if_unsaved(tt_run *run, tt_error *error) {
    return !run->options.out || run->is_saved || save_if_sound(run, error);
}

/* Waits while the battery forbids training, or until the run has an ending. It saves first, since a
 * pause can be long and a flat battery gives no warning. */
static bool wait_for_battery(tt_run *run, tt_error *error) {
    static const double look_seconds = 1;
    static const struct timespec nap = {.tv_nsec = 100000000};
    do {
        if (tt_seconds() >= run->battery_time) {
            run->battery_time = tt_seconds() + look_seconds;
            ttrain_pause before = run->pause;
            run->pause = tt_battery_pause(&run->options, before);
            if (run->pause && !before && !save_if_unsaved(run, error))
                return false;
            if (run->pause != before)
                tt_run_report(run, TTRAIN_EVENT_PAUSE, NULL);
        }
        if (run->pause && !(run->ending = find_ending(run)))
            nanosleep(&nap, NULL);
    } while (run->pause && !run->ending);
    return !run->ending || save_if_unsaved(run, error);
}

bool tt_run_loop(tt_run *run, tt_error *error) {
    if (run->record.step == run->record.total_steps || tt_run_lost_patience(run))
        run->ending = find_ending(run);
    else if (tt_run_steps_into_epoch(run) != 0)
        tt_run_order_rows(run);
    /* A run of no steps has its starting weights as its result. */
    if (run->record.total_steps == run->record.stretch.step && !save_if_unsaved(run, error))
        return false;
    run->save_time = tt_seconds();
    tt_run_report(run, TTRAIN_EVENT_START, NULL);
    while (!run->ending)
        if (!wait_for_battery(run, error) || (!run->ending && !advance_run(run, error)))
            return false;
    tt_run_adopt_best(run);
    tt_run_report(run, TTRAIN_EVENT_DONE, &run->record.last);
    return true;
}
