/* A run's loop: steps, validation, saves, pauses and reports, until it has an ending. */
#include "train/run.h"

#include "base/clock.h"
#include "base/random.h"
#include "session/call.h"

#include <inttypes.h>
#include <math.h>

/* For the record's epoch. */
static void order_epoch_rows(tt_run *run) {
    const tt_train_settings *settings = &run->instance->spec->train;
    const tt_subset *subset = &run->training.subset;
    run->training.epoch_key =
        tt_random_bits(tt_random_bits(tt_random_name_key("rows"), (uint64_t)settings->seed),
                       (uint64_t)run->record.epoch);
    if (settings->shuffle)
        tt_subset_shuffle(subset, (uint64_t)settings->seed, run->record.epoch, run->order);
    else
        tt_subset_copy(subset, 0, subset->count, run->order);
}

/* Within its epoch. A step never spans two epochs, so an epoch's last may have fewer batches. */
static size_t first_batch_of_step(const tt_run *run) {
    return (size_t)((run->record.step - run->record.segment.step - 1) % run->steps_per_epoch *
                    run->instance->spec->train.accumulate);
}

/* They change with each batch, and not only with the step's update. */
static bool has_running_statistics(const tt_store *store) {
    for (size_t i = 0; i < store->count; i++)
        if (store->states[i]->kind == TT_STATE_BUFFER && !tt_state_is_fixed(store->states[i]))
            return true;
    return false;
}

/* Takes the step after the record's, and moves the record on. It clears `states_changed` if it
 * fails for a row that was lost while the states were still as before the step. */
static bool take_step(tt_run *run, float *step_loss, bool *states_changed, tt_error *error) {
    const tt_spec *spec = run->instance->spec;
    tt_record *record = &run->record;
    bool starts_epoch = tt_run_steps_into_epoch(run) == 0;
    record->step++;
    if (starts_epoch) {
        record->epoch++;
        record->row = 0;
        record->epoch_loss = (tt_mean){0};
        order_epoch_rows(run);
    }
    size_t batch = first_batch_of_step(run);
    size_t end = batch + TT_MIN((size_t)spec->train.accumulate, run->training.batch_count - batch);
    tt_mean losses = {0};
    tt_trainer *trainer = &run->trainer;
    tt_trainer_zero_gradients(trainer);
    for (size_t first = 0; batch < end;) {
        tt_program *program = tt_load_part_to_run(&run->training, run->order, batch, first);
        if (!tt_runner_check_rows(&run->training, error)) {
            *states_changed =
                trainer->has_gradients && has_running_statistics(&run->instance->network->store);
            return false;
        }
        int64_t number = (record->epoch - 1) * (int64_t)run->training.batch_count + (int64_t)batch;
        tt_trainer_forward(trainer, program, number, (int64_t)first);
        float loss = tt_program_scalar(program, program->loss);
        float weight = tt_program_scalar(program, program->loss_weight);
        if (!isfinite(loss))
            return tt_run_fail_at_loss(
                run, tt_runner_load_part(&run->training, run->order, batch, first), false, error);
        tt_trainer_backward(trainer, program);
        tt_mean_add(&losses, loss, weight);
        tt_mean_add(&record->epoch_loss, loss, weight);
        record->row += (int64_t)program->rows;
        run->rows += (int64_t)program->rows;
        first = (first + program->rows) % tt_runner_batch_rows(&run->training, batch);
        batch += first == 0;
    }
    *step_loss = (float)(spec->loss_is_summed ? losses.sum : tt_mean_value(&losses));
    if (!isfinite(*step_loss))
        return tt_run_fail_at_loss(run, NULL, false, error);
    return tt_trainer_update(trainer) || tt_run_fail_at_gradient(run, *step_loss, error);
}

/* Fills the model's report and gives it to the caller's callback. `metrics` may be NULL. */
static void report_run_event(const tt_run *run, ttrain_event event, const tt_metrics *metrics) {
    ttrain_report report = tt_record_position(&run->record);
    report.event = event;
    report.ending = run->ending;
    report.pause = run->pause;
    report.rows = run->rows;
    report.seconds = tt_seconds() - run->start_time;
    tt_step rates = tt_trainer_rates(&run->trainer, TT_MAX(run->trainer.position.steps - 1, 0));
    report.lr = tt_step_rate(&rates, run->instance->spec->optimizer.lr);

    tt_metrics best;
    if (event == TTRAIN_EVENT_DONE) { /* a last, partial epoch counts here but not in the record */
        best = run->record.best;
        tt_metrics_keep_best(&best, &run->record.last);
    }
    const ttrain_report *shown = tt_report_fill(&run->model->report, &report, metrics,
                                                event == TTRAIN_EVENT_DONE ? &best : NULL);
    tt_record_report_kept(&run->record, &run->model->report);
    if (run->options.progress)
        run->options.progress(shown, run->options.context);
}

static ttrain_ending find_ending(const tt_run *run) {
    bool cancelled = atomic_exchange(&run->model->cancelled, false);
    double limit = run->options.time_limit;
    if (run->record.step == run->record.total_steps)
        return run->instance->spec->train.steps == TT_UNSET && !run->model->session.takes_no_steps
                   ? TTRAIN_FINISHED_EPOCHS
                   : TTRAIN_FINISHED_STEPS;
    if (tt_run_lost_patience(run))
        return TTRAIN_FINISHED_EARLY;
    if (cancelled)
        return TTRAIN_STOPPED_CANCELLED;
    return limit > 0 && tt_seconds() - run->start_time >= limit ? TTRAIN_STOPPED_TIME_LIMIT
                                                                : TTRAIN_RUNNING;
}

static bool fail_for_data(const tt_run *run, tt_error *error) {
    if (run->saved_step)
        tt_error_append(
            error, "; %s holds step %" PRId64 ", and can be resumed once the data is as it was",
            run->options.out, run->saved_step);
    return false;
}

static bool validate_run(tt_run *run, tt_error *error) {
    if (!run->validation.whole)
        return true;
    double loss = tt_evaluate(&run->score, &run->validation, "val_", &run->record.last);
    if (!tt_runner_check_rows(&run->validation, error))
        return fail_for_data(run, error);
    return isfinite(loss) || tt_run_fail_at_validation(run, error);
}

/* Sets the record's last metrics. Only whole epochs enter the history, so that it does not show
 * where a run was stopped. */
static bool measure_run(tt_run *run, bool epoch_ended, tt_error *error) {
    tt_record *record = &run->record;
    record->last.count = 0;
    tt_metrics_set(&record->last, "", "loss", tt_mean_value(&record->epoch_loss));
    if (!epoch_ended && record->step < record->total_steps)
        return true;
    if (!validate_run(run, error))
        return false;
    tt_run_update_best(run);
    if (epoch_ended) {
        tt_metrics_keep_best(&record->best, &record->last);
        tt_history_add(&run->history, record->epoch, record->step, &record->last);
    }
    return true;
}

/* No checkpoint may hold a step on data that has changed since the run began. */
static bool check_run_data(const tt_run *run, tt_error *error) {
    const ttrain_data *validation = run->options.validation;
    return (tt_dataset_check_unchanged(run->data->dataset, error) &&
            (!validation || tt_dataset_check_unchanged(validation->dataset, error))) ||
           fail_for_data(run, error);
}

/* The steps so far were on whole rows. The probe cannot be read either, so they are judged by the
 * epoch's loss. `error` says which row was lost. */
static bool save_after_lost_row(tt_run *run, tt_error *error) {
    tt_error other;
    double loss = tt_mean_value(&run->record.epoch_loss);
    if (run->options.out && run->record.step > run->saved_step && check_run_data(run, &other) &&
        tt_run_check_states(run, true, &other) && !tt_run_has_blown_up(run, loss) &&
        !tt_run_save(run, &other))
        tt_error_append(error, "; %s", other.message);
    return fail_for_data(run, error);
}

/* A run that has not ended may yet recover, so its save is only put off. */
static bool save_if_sound(tt_run *run, tt_error *error) {
    double start = tt_seconds(), loss;
    if (!check_run_data(run, error))
        return false;
    if (!tt_run_check_weights(run, &loss, error))
        return run->data->dataset->fault.status != TTRAIN_OK && save_after_lost_row(run, error);
    bool has_blown_up = tt_run_has_blown_up(run, loss);
    if (has_blown_up && run->ending)
        return tt_run_fail_at_blow_up(run, loss, error);
    bool waits = has_blown_up || (!run->ending && !run->pause &&
                                  tt_run_save_should_wait(run, loss, start - run->unsaved_since));
    if (run->options.out && !waits) {
        if (!tt_run_save(run, error))
            return false;
        tt_run_note_saved_loss(run, loss);
        run->unsaved_since = tt_seconds();
    }
    run->save_time = tt_seconds();
    run->save_seconds = run->save_time - start;
    return true;
}

/* A step on a base that was being overwritten may fail in any way, or not at all. */
static bool check_run_base(const tt_run *run, tt_error *error) {
    if (tt_hub_folder_check(run->model->session.base, error))
        return true;
    if (run->saved_step)
        tt_error_append(error,
                        "; %s holds step %" PRId64 ", and can be resumed on the base as it was",
                        run->options.out, run->saved_step);
    return false;
}

/* Reports come after the save, since whoever receives one may block or be killed. */
static bool advance_run(tt_run *run, tt_error *error) {
    float loss = 0;
    run->is_saved = false;
    tt_record before = run->record;
    bool states_changed = true;
    bool stepped = take_step(run, &loss, &states_changed, error);
    if (!check_run_base(run, error))
        return false;
    if (!stepped) {
        if (states_changed)
            return run->data->dataset->fault.status != TTRAIN_OK && fail_for_data(run, error);
        run->record = before;
        return save_after_lost_row(run, error);
    }
    tt_history_add_step(&run->history, loss);
    bool epoch_ended = tt_run_steps_into_epoch(run) == 0;
    if (!measure_run(run, epoch_ended, error))
        return false;
    run->ending = find_ending(run);
    if ((run->ending || tt_run_save_is_due(run, epoch_ended)) && !save_if_sound(run, error))
        return false;

    tt_metrics of_step = {.items = {{"loss", loss}}, .count = 1};
    report_run_event(run, TTRAIN_EVENT_STEP, &of_step);
    if (epoch_ended)
        report_run_event(run, TTRAIN_EVENT_EPOCH, &run->record.last);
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
                report_run_event(run, TTRAIN_EVENT_PAUSE, NULL);
        }
        if (run->pause && !(run->ending = find_ending(run)))
            nanosleep(&nap, NULL);
    } while (run->pause && !run->ending);
    return !run->ending || save_if_unsaved(run, error);
}

bool tt_run_loop(tt_run *run, tt_error *error) {
    int64_t before = run->record.segment.step;
    run->trainer = (tt_trainer){run->instance, .position.steps = run->record.step - before,
                                .total_steps = run->record.total_steps - before};
    if (run->record.step == run->record.total_steps || tt_run_lost_patience(run))
        run->ending = find_ending(run);
    else if (tt_run_steps_into_epoch(run) != 0)
        order_epoch_rows(run);
    /* A run of no steps has its starting weights as its result. */
    if (run->record.total_steps == run->record.segment.step &&
        !(validate_run(run, error) && save_if_unsaved(run, error)))
        return false;
    if (run->has_new_setting && !tt_run_save(run, error))
        return false;
    run->save_time = run->unsaved_since = tt_seconds();
    report_run_event(run, TTRAIN_EVENT_START, NULL);
    while (!run->ending)
        if (!wait_for_battery(run, error) || (!run->ending && !advance_run(run, error)))
            return false;
    tt_run_restore_best_weights(run);
    report_run_event(run, TTRAIN_EVENT_DONE, &run->record.last);
    return true;
}
