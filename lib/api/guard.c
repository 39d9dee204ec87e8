/* Keeps a run that diverges from saving, and says what went wrong and how to go on. */
#include "api/divergence.h"
#include "api/run.h"

#include <inttypes.h>
#include <math.h>

/* A loss of this many times its usual size, or 1 if that is more, is on its way to infinity. */
static const double EXPLODING_RATIO = 1000;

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

/* The level that the loss has lately kept to, or 0. One that stays high is the data's, and must not
 * keep a run unsaved. One that explodes may creep, pause and fall, but is not steady for half of
 * the time that it has been `high`. Geometric means make little of unusual rows. */
static double find_steady_loss(const tt_step_losses *steps, int64_t first, double high) {
    enum { SPANS = 4, FEWEST_SPAN_STEPS = 50 };
    int64_t end = steps->count / steps->every, highs = 0;
    for (int64_t i = first; i < end; i++)
        highs += steps->means[i] > high;
    int64_t length = TT_MAX((FEWEST_SPAN_STEPS - 1) / steps->every + 1, highs / 2 / SPANS);
    int64_t at = end - SPANS * length;
    if (at < 0)
        return 0;
    double least = INFINITY, most = 0;
    for (int span = 0; span < SPANS; span++) {
        double decades = 0;
        for (int64_t i = 0; i < length; i++)
            decades += log10(fmax(steps->means[at++], 1)) / (double)length;
        least = fmin(least, decades);
        most = fmax(most, decades);
    }
    return most - least <= 1 ? pow(10, most) : 0;
}

bool tt_run_loss_explodes(const tt_run *run, double loss) {
    const tt_update_common *options = run->model->spec->optimizer.options;
    const tt_step_losses *steps = &run->history.steps;
    if (options->maximize || !steps->count)
        return false;
    /* New data may be of another scale. A run that was resumed has only the history to tell. */
    int64_t first = (run->record.stretch.step + steps->every - 1) / steps->every;
    double usual = run->first_loss;
    if (usual == 0 && first < steps->count / steps->every)
        usual = steps->means[first];
    double high = EXPLODING_RATIO * fmax(fmax(fabs(steps->means[0]), fabs(usual)), 1);
    return loss > high && loss > EXPLODING_RATIO * find_steady_loss(steps, first, high);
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
