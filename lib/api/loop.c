#include "api/run.h"

#include "base/clock.h"
#include "base/random.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* `updated` tells whether any update can be to blame. */
static bool fail_diverged(const tt_run *run, const char *what, bool updated, tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_DIVERGED, "diverged at step %" PRId64 ": %s is not finite; ",
                 run->record.step, what);
    if (updated)
        tt_error_append(error,
                        "the learning rate (%g) is likely too high, or the data needs scaling",
                        run->model->spec->optimizer.lr);
    else
        tt_error_append(error, "the data or the starting weights are likely too large; "
                               "\"data\": {\"divide_by\": N} scales the inputs");
    if (run->saved_step)
        tt_error_append(error, "; %s still holds step %" PRId64, run->options.out, run->saved_step);
    return false;
}

static void order_rows(tt_run *run, int64_t epoch) {
    const tt_train_settings *settings = &run->model->spec->train;
    const tt_subset *subset = &run->training.subset;
    if (settings->shuffle)
        tt_subset_shuffle(subset, (uint64_t)settings->seed, epoch, run->order);
    else
        memcpy(run->order, subset->rows, subset->count * sizeof *run->order);
}

/* The forward phase of the record's step, which changes no state. Batches count from 0. */
static tt_program *run_forward(const tt_run *run) {
    int64_t batch = run->record.step - 1;
    size_t first = (size_t)(batch % run->steps_per_epoch) * run->training.batch_size;
    tt_program *program = tt_runner_load(&run->training, run->order, first);
    program->plan->step = (tt_step){
        .random_key = tt_random_bits((uint64_t)run->model->spec->train.seed, (uint64_t)batch),
        .rate_scale = 1,
    };
    tt_plan_run(program->plan, TT_FORWARD);
    return program;
}

static bool take_step(tt_run *run, float *loss, tt_error *error) {
    tt_record *record = &run->record;
    if (record->step % run->steps_per_epoch == 0) {
        record->epoch++;
        record->row = 0;
        record->epoch_loss = (tt_mean){0};
        order_rows(run, record->epoch);
    }
    record->step++;
    tt_program *program = run_forward(run);
    *loss = tt_program_scalar(program, program->loss);
    float weight = tt_program_scalar(program, program->loss_weight);
    if (!isfinite(*loss))
        return fail_diverged(run, "the loss", record->step > 1, error);
    if (weight != 0) {
        tt_plan_run(program->plan, TT_BACKWARD);
        tt_plan_run(program->plan, TT_UPDATE);
        if (!isfinite(tt_program_scalar(program, program->gradient_check)))
            return fail_diverged(run, "a gradient", record->step > 1, error);
    }
    tt_mean_add(&record->epoch_loss, *loss, weight);
    record->row += program->request.rows;
    run->rows += program->request.rows;
    return true;
}

static bool is_finite_parameter(const tt_state *state) {
    if (state->kind != TT_STATE_PARAMETER || state->dtype != TT_FLOAT32)
        return true;
    const float *values = state->data;
    bool finite = true;
    for (size_t i = 0, count = tt_shape_elements(&state->shape); i < count; i++)
        finite &= isfinite(values[i]) != 0;
    return finite;
}

/* A finite gradient can still make an update that ruins the weights, which only the next step
 * would show. So they are tried before they are saved or handed over. */
static bool try_weights(const tt_run *run, tt_error *error) {
    const tt_store *store = &run->model->network->store;
    for (size_t i = 0; i < store->count; i++)
        if (!is_finite_parameter(store->states[i]))
            return fail_diverged(run, store->states[i]->name, true, error);
    if (run->record.step == 0)
        return true;
    const tt_program *program = run_forward(run);
    return isfinite(tt_program_scalar(program, program->loss)) ||
           fail_diverged(run, "the loss after the update", true, error);
}

static ttrain_ending find_ending(const tt_run *run) {
    bool cancelled = atomic_exchange(&run->model->cancelled, false);
    double limit = run->options.time_limit;
    if (run->record.step == run->record.total_steps)
        return run->model->spec->train.steps == TT_UNSET ? TTRAIN_FINISHED_EPOCHS
                                                         : TTRAIN_FINISHED_STEPS;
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
    bool validates = run->validation.whole && (epoch_ended || record->step == record->total_steps);
    if (validates && !isfinite(tt_evaluate(run->model, &run->validation, "val_", &record->last)))
        return fail_diverged(run, "the validation loss", true, error);
    if (epoch_ended) {
        tt_metrics_keep_best(&record->best, &record->last);
        tt_history_add(&run->history, record->epoch, record->step, &record->last);
    }
    return true;
}

/* Reports come after the save, since whoever receives one may block or be killed. */
static bool advance_run(tt_run *run, tt_error *error) {
    float loss;
    if (!take_step(run, &loss, error))
        return false;
    tt_history_add_step(&run->history, loss);
    bool epoch_ended = run->record.step % run->steps_per_epoch == 0;
    run->ending = find_ending(run);
    if ((epoch_ended || run->ending) && !measure_run(run, epoch_ended, error))
        return false;
    bool saves = tt_run_save_is_due(run, epoch_ended);
    if (((saves || run->ending) && !try_weights(run, error)) || (saves && !tt_run_save(run, error)))
        return false;

    tt_metrics of_step = {.items = {{"loss", loss}}, .count = 1};
    tt_run_report(run, TTRAIN_EVENT_STEP, &of_step);
    if (epoch_ended)
        tt_run_report(run, TTRAIN_EVENT_EPOCH, &run->record.last);
    return true;
}

bool tt_run_loop(tt_run *run, tt_error *error) {
    if (run->record.step == run->record.total_steps)
        run->ending = find_ending(run);
    else if (run->record.step % run->steps_per_epoch != 0)
        order_rows(run, run->record.epoch);
    /* A run of no steps has its starting weights as its result. */
    if (run->record.total_steps == 0 && run->options.out &&
        !(try_weights(run, error) && tt_run_save(run, error)))
        return false;
    run->save_time = tt_seconds();
    tt_run_report(run, TTRAIN_EVENT_START, NULL);
    while (!run->ending)
        if (!advance_run(run, error))
            return false;
    tt_run_report(run, TTRAIN_EVENT_DONE, &run->record.last);
    return true;
}
