/* Keeps a run that diverges from saving, and says what went wrong and how to go on. */
#include "api/divergence.h"
#include "api/run.h"

#include <inttypes.h>
#include <math.h>

/* A loss explodes if it is this many times the run's first, or 1 if that is more, and has grown by
 * so much in so many steps. One that stays high is the data's, and must not keep a run unsaved. */
enum { EXPLODING_RATIO = 1000, EXPLODING_GROWTH = 10, EXPLODING_STEPS = 100 };

static tt_evidence gather_run_evidence(const tt_run *run, bool updated) {
    return (tt_evidence){run->model, &run->training, .updated = updated};
}

static bool advise_on_checkpoint(const tt_run *run, tt_error *error) {
    const char *out = run->options.out;
    if (run->saved_step)
        tt_error_append(error,
                        ". %s still holds step %" PRId64 ": to go on from there with other "
                        "settings, give it as the model of a new run, with another --out",
                        out, run->saved_step);
    else if (out && tt_is_regular_file(out))
        tt_error_append(error, ". %s is as it was", out);
    return false;
}

static void begin_divergence(const tt_run *run, const char *when, const char *what,
                             const char *name, tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_DIVERGED, "diverged %s step %" PRId64 ": %s%s is not finite; ",
                 when, run->record.step, what, name);
}

static bool end_divergence(const tt_run *run, const tt_evidence *evidence, tt_error *error) {
    run->model->has_diverged |= run->rows > 0;
    tt_explain_divergence(evidence, error);
    return advise_on_checkpoint(run, error);
}

/* A running statistic or a moment may have been spoilt at any step since the last save: training
 * does not read the one, and the other only stalls its weight. */
static bool check_run_states(const tt_run *run, bool updated, tt_error *error) {
    const tt_store *store = &run->model->network->store;
    const tt_state *spoilt = tt_first_spoilt_state(store, TT_SELECT_WEIGHTS);
    if (!spoilt && !(spoilt = tt_first_spoilt_state(store, TT_SELECT_OPTIMIZER)))
        return true;
    if (!run->rows)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: %s is not finite, so no run can start from it",
                       run->saved_step ? run->options.out : run->model->path, spoilt->name);
    tt_evidence evidence = gather_run_evidence(run, updated);
    begin_divergence(run, spoilt->kind == TT_STATE_PARAMETER ? "at" : "by", "", spoilt->name,
                     error);
    return end_divergence(run, &evidence, error);
}

bool tt_run_fail_at_loss(const tt_run *run, const tt_program *loaded, bool is_trial,
                         tt_error *error) {
    tt_evidence evidence = gather_run_evidence(run, is_trial || run->record.step > 1);
    if (!run->rows && !check_run_states(run, false, error))
        return false;
    if (loaded)
        tt_trace_loss(&evidence, loaded);
    begin_divergence(run, "at", "the loss", is_trial ? " after the update" : "", error);
    return end_divergence(run, &evidence, error);
}

bool tt_run_loss_explodes(const tt_run *run, double loss) {
    const tt_update_common *options = run->model->spec->optimizer.options;
    const tt_step_losses *steps = &run->history.steps;
    if (options->maximize || !steps->count ||
        loss <= EXPLODING_RATIO * fmax(fmax(fabs(steps->means[0]), fabs(run->first_loss)), 1))
        return false;
    for (int64_t i = 0; i < (steps->count - EXPLODING_STEPS) / steps->every; i++)
        if (loss <= EXPLODING_GROWTH * steps->means[i])
            return false;
    return true;
}

void tt_run_warn_of_explosion(const tt_run *run, const char *consequence) {
    tt_model_warn(run->model,
                  "the loss at step %" PRId64 " is far above the run's first, so the learning rate "
                  "is likely too high%s",
                  run->record.step, consequence);
}

bool tt_run_fail_at_explosion(const tt_run *run, tt_error *error) {
    tt_error_set(error, TTRAIN_ERROR_DIVERGED,
                 "stopped at step %" PRId64 " without saving, since the loss is exploding",
                 run->record.step);
    return advise_on_checkpoint(run, error);
}

bool tt_run_fail_at_gradient(const tt_run *run, double loss, tt_error *error) {
    tt_evidence evidence = gather_run_evidence(run, run->record.step > 1);
    const tt_state *parameter = tt_trace_gradient(&evidence);
    if (tt_run_loss_explodes(run, loss))
        evidence = gather_run_evidence(run, true);
    begin_divergence(run, "at", parameter ? "the gradient of " : "the gradients' norm",
                     parameter ? parameter->name : "", error);
    return end_divergence(run, &evidence, error);
}

bool tt_run_fail_at_validation(const tt_run *run, tt_error *error) {
    if (!tt_run_try_weights(run, &(bool){false}, error))
        return false;
    tt_evidence evidence = {run->model, &run->validation, .updated = true};
    tt_trace_evaluation(&evidence);
    begin_divergence(run, "at", "the validation loss", "", error);
    tt_explain_divergence(&evidence, error);
    return advise_on_checkpoint(run, error);
}

bool tt_run_try_weights(const tt_run *run, bool *explodes, tt_error *error) {
    if (!check_run_states(run, true, error))
        return false;
    if (run->record.step == run->record.stretch.step)
        return true;
    const tt_program *program = tt_run_load_step(run);
    tt_plan_run(program->plan, TT_FORWARD);
    float loss = tt_program_scalar(program, program->loss);
    *explodes = tt_run_loss_explodes(run, loss);
    return isfinite(loss) || tt_run_fail_at_loss(run, tt_run_load_step(run), true, error);
}
