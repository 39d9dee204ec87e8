#include "api/score.h"

#include <math.h>

int32_t tt_best_class(const float *scores, size_t classes) {
    size_t best = 0;
    for (size_t i = 1; i < classes; i++)
        if (scores[i] > scores[best])
            best = i;
    return (int32_t)best;
}

static void score_classes(tt_score *score, const tt_program *program, const tt_spec *spec) {
    const float *scores = tt_plan_data(program->plan, program->scores);
    const int32_t *truth = tt_plan_data(program->plan, program->truth);
    tt_shape row = tt_shape_remove(&program->output->shape, 0);
    tt_port port = spec->loss->target(spec->loss_options, &row);
    size_t classes = tt_shape_last(&program->scores->shape);
    for (size_t i = 0, count = tt_value_elements(program->truth); i < count; i++)
        if (!port.ignores || truth[i] != port.ignored)
            tt_mean_add(&score->hits, tt_best_class(scores + i * classes, classes) == truth[i], 1);
}

static void score_elements(tt_score *score, const tt_program *program, tt_metric_kind metric) {
    const float *scores = tt_plan_data(program->plan, program->scores);
    const float *truth = tt_plan_data(program->plan, program->truth);
    for (size_t i = 0, count = tt_value_elements(program->truth); i < count; i++) {
        double difference = (double)scores[i] - (double)truth[i];
        if (metric == TT_METRIC_SIGNS)
            tt_mean_add(&score->hits, (scores[i] > 0) == (truth[i] > 0.5F), 1);
        else
            tt_mean_add(&score->squared_error, difference * difference, 1);
    }
}

void tt_score_add(tt_score *score, const tt_program *program, const tt_spec *spec) {
    tt_mean_add(&score->loss, tt_program_scalar(program, program->loss),
                tt_program_scalar(program, program->loss_weight));
    if (spec->loss->metric == TT_METRIC_CLASSES)
        score_classes(score, program, spec);
    else
        score_elements(score, program, spec->loss->metric);
}

void tt_score_finish(const tt_score *score, const char *prefix, tt_metrics *metrics) {
    tt_metrics_set(metrics, prefix, "loss", tt_mean_value(&score->loss));
    if (score->hits.weight > 0)
        tt_metrics_set(metrics, prefix, "accuracy", tt_mean_value(&score->hits));
    if (score->squared_error.weight > 0)
        tt_metrics_set(metrics, prefix, "rmse", sqrt(tt_mean_value(&score->squared_error)));
}
