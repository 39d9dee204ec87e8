#include "infer/evaluate.h"

#include "base/clock.h"
#include "session/divergence.h"
#include "session/front_cache.h"

#include <math.h>

/* They run in whole batches, of which the last is filled up with copies unless it is packed. */
static void score_unknown_rows(tt_score *score, const tt_runner *runner, const tt_subset *unknown) {
    tt_runner one_batch = *runner;
    size_t size = runner->batch_size, *rows = runner->listed;
    one_batch.subset.count = size;
    one_batch.batch_count = 1;
    for (size_t first = 0; first < unknown->count; first += size) {
        size_t count = TT_MIN(size, unknown->count - first);
        tt_subset_copy(unknown, first, count, rows);
        for (size_t i = count; i < size; i++)
            rows[i] = rows[count - 1];
        one_batch.last_rows = runner->whole->packed ? count : size;
        for (size_t done = 0; done < count;) {
            const tt_program *program = tt_runner_load_part(&one_batch, rows, 0, done);
            tt_score_misses(score, program, TT_MIN(program->rows, count));
            done += program->rows;
        }
    }
}

double tt_evaluate(tt_score *score, const tt_runner *runner, const char *prefix,
                   tt_metrics *metrics) {
    const tt_dataset *dataset = runner->data->dataset;
    tt_score_clear(score);
    for (tt_part part = {0}; tt_runner_skip_part(runner, &part);) {
        part.program = tt_load_part_to_run(runner, NULL, part.batch, part.first);
        tt_score_batch(score, part.program, dataset, runner->listed + part.first);
    }
    score_unknown_rows(score, runner, &dataset->unknown);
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

static bool refuse_nonfinite_loss(const tt_instance *instance, const tt_runner *runner,
                                  tt_error *error) {
    tt_divergence divergence = {instance, runner, .updated = false};
    tt_trace_evaluation(&divergence);
    tt_error_set(error, TTRAIN_ERROR_DIVERGED, "the loss is not finite; ");
    tt_explain_divergence(&divergence, error);
    return false;
}

static bool measure_instance(const tt_instance *instance, const tt_runner *runner,
                             ttrain_report *report, tt_metrics *metrics, tt_arena *arena,
                             tt_error *error) {
    tt_arena_free(arena);
    tt_score score;
    if (!tt_score_create(&score, instance->spec, instance->document, instance->fitted,
                         runner->whole, arena, error) ||
        !tt_score_by_class(&score, arena, error))
        return false;
    double loss = tt_evaluate(&score, runner, "", metrics);
    if (!tt_runner_check_rows(runner, error) ||
        !tt_dataset_check_unchanged(runner->data->dataset, error))
        return false;
    if (!isfinite(loss))
        return refuse_nonfinite_loss(instance, runner, error);
    if (score.target.task == TT_TASK_VALUES && score.target.names)
        return report_targets(&score, report, arena, error);
    return !score.classes || report_classes(&score, report, arena, error);
}

const ttrain_report *tt_evaluate_model(ttrain_model *model, ttrain_data *data, tt_error *error) {
    double start = tt_seconds();
    if (!tt_model_bind_data(model, data, (tt_data_use){.purpose = TT_EVALUATE}, error))
        return NULL;
    tt_instance *instance = model->instance;
    tt_runner runner = {0};
    tt_metrics metrics = {0};
    ttrain_report result = tt_record_position(&instance->record);
    bool measured =
        tt_check_data_scale(instance, data, false, error) &&
        tt_runner_compile(&runner, instance, data, TT_EVALUATE, error) &&
        tt_runners_bind(instance, &runner, NULL, error) &&
        tt_refuse_visible_targets(instance, data, false, error) &&
        measure_instance(instance, &runner, &result, &metrics, &model->report.details, error);
    result.event = TTRAIN_EVENT_EVAL;
    result.rows = (int64_t)(runner.subset.count + data->dataset->unknown.count);
    result.seconds = tt_seconds() - start;
    tt_runner_free(&runner);
    tt_cache_trim(&instance->programs);
    return measured ? tt_report_fill(&model->report, &result, &metrics, NULL) : NULL;
}
