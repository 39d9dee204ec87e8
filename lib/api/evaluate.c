#include "api/evaluate.h"

#include "api/divergence.h"
#include "base/clock.h"

#include <math.h>
#include <stdlib.h>

bool tt_evaluate_prepare(tt_score *score, const ttrain_model *model, const tt_runner *runner,
                         tt_arena *arena, tt_error *error) {
    return tt_score_create(score, model->spec, model->document, model->fitted, runner->whole, arena,
                           error);
}

double tt_evaluate(tt_score *score, const tt_runner *runner, const char *prefix,
                   tt_metrics *metrics) {
    const size_t *rows = runner->subset.rows;
    tt_score_clear(score);
    for (size_t batch = 0; batch < runner->batch_count; batch++) {
        const tt_program *program = tt_runner_load(runner, rows, batch);
        tt_score_batch(score, program, runner->data->dataset, rows + batch * runner->batch_size);
    }
    tt_score_finish(score, prefix, metrics);
    return tt_mean_value(&score->sums.loss);
}

/* One that is never an answer is left out, unless the data holds it. */
static bool is_reported_class(const tt_score *score, size_t class) {
    return score->target.columns > 1 || !score->target.barred[class] ||
           score->classes[class].actual > 0;
}

/* Closes the gaps that those leave. */
static void compact_confusion(tt_score *score) {
    size_t count = score->class_count, kept = 0;
    for (size_t i = 0; i < count * count; i++)
        if (is_reported_class(score, i / count) && is_reported_class(score, i % count))
            score->confusion[kept++] = score->confusion[i];
}

static double share_of(int64_t part, int64_t whole) {
    return whole ? (double)part / (double)whole : NAN;
}

static bool report_classes(tt_score *score, ttrain_report *report, tt_arena *arena,
                           tt_error *error) {
    const char **labels = score->target.columns > 1 ? score->target.names : score->target.labels;
    ttrain_class_score *classes =
        tt_arena_allocate(arena, score->class_count, sizeof *classes, error);
    for (size_t i = 0; classes && i < score->class_count; i++) {
        if (!is_reported_class(score, i))
            continue;
        const tt_class_sums *sums = &score->classes[i];
        const char *label =
            labels && labels[i] ? labels[i] : tt_arena_print(arena, error, "%zu", i);
        if (!label)
            return false;
        classes[report->class_count++] =
            (ttrain_class_score){label, share_of(sums->correct, sums->predicted),
                                 share_of(sums->correct, sums->actual), sums->actual};
    }
    if (score->confusion)
        compact_confusion(score);
    report->classes = classes;
    report->confusion = score->confusion;
    return classes != NULL;
}

static bool report_targets(const tt_score *score, ttrain_report *report, tt_arena *arena,
                           tt_error *error) {
    size_t count = score->target.columns;
    ttrain_target_score *targets = tt_arena_allocate(arena, count, sizeof *targets, error);
    for (size_t i = 0; targets && i < count; i++)
        targets[report->target_count++] = tt_score_column(score, i);
    report->targets = targets;
    return targets != NULL;
}

static void warn_of_spoilt_loss(const ttrain_model *model, const tt_runner *runner) {
    tt_evidence evidence = {model, runner, .updated = false};
    tt_error cause = {0};
    tt_trace_evaluation(&evidence);
    tt_explain_divergence(&evidence, &cause);
    tt_model_warn(model, "the loss is not finite; %s", cause.message);
}

static bool measure_model(ttrain_model *model, const tt_runner *runner, ttrain_report *report,
                          tt_metrics *metrics, tt_error *error) {
    tt_arena *arena = &model->report.details;
    tt_arena_free(arena);
    tt_score score;
    if (!tt_evaluate_prepare(&score, model, runner, arena, error) ||
        !tt_score_by_class(&score, arena, error))
        return false;
    double loss = tt_evaluate(&score, runner, "", metrics);
    if (!tt_runner_check_rows(runner, error))
        return false;
    if (!isfinite(loss))
        warn_of_spoilt_loss(model, runner);
    if (score.target.task == TT_TASK_VALUES && score.target.names)
        return report_targets(&score, report, arena, error);
    return !score.classes || report_classes(&score, report, arena, error);
}

ttrain_status ttrain_evaluate(ttrain_model *model, ttrain_data *data, const ttrain_report **report,
                              ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    if (!tt_require_full_build("ttrain_evaluate", error))
        return error->status;
    double start = tt_seconds();
    if (!tt_require((void *)report, "report", error) ||
        !tt_model_meet(model, data, &(tt_meeting){.purpose = TT_EVALUATE}, error))
        return error->status;
    tt_model_compare_ranges(model, data);
    tt_runner runner = {0};
    void *memory = tt_runner_compile(&runner, model, data, TT_EVALUATE, error)
                       ? tt_runners_bind(model, &runner, NULL, error)
                       : NULL;
    tt_metrics metrics = {0};
    ttrain_report result = tt_record_position(&model->record);
    bool measured = memory && measure_model(model, &runner, &result, &metrics, error);
    if (measured) {
        result.event = TTRAIN_EVENT_EVAL;
        result.rows = (int64_t)runner.subset.count;
        result.seconds = tt_seconds() - start;
        *report = tt_report_fill(&model->report, &result, &metrics, NULL);
    }
    tt_runner_free(&runner);
    free(memory);
    return tt_status_of(measured, error);
}
