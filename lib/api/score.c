#include "api/score.h"

#include <math.h>

int32_t tt_best_class(const float *scores, size_t classes) {
    size_t best = 0;
    for (size_t i = 1; i < classes; i++)
        if (scores[i] > scores[best])
            best = i;
    return (int32_t)best;
}

static void score_classes(tt_score *score, const tt_program *program, const tt_port *port) {
    const float *outputs = tt_plan_data(program->plan, program->output);
    const int32_t *targets = tt_plan_data(program->plan, program->target);
    size_t classes = tt_shape_last(&program->output->shape);
    for (size_t i = 0, count = tt_value_elements(program->target); i < count; i++)
        if (!port->ignores || targets[i] != port->ignored)
            tt_mean_add(&score->hits, tt_best_class(outputs + i * classes, classes) == targets[i],
                        1);
}

static void score_values(tt_score *score, const tt_program *program) {
    const float *outputs = tt_plan_data(program->plan, program->output);
    const float *targets = tt_plan_data(program->plan, program->target);
    for (size_t i = 0, count = tt_value_elements(program->target); i < count; i++) {
        double difference = (double)outputs[i] - (double)targets[i];
        tt_mean_add(&score->squared_error, difference * difference, 1);
    }
}

void tt_score_add(tt_score *score, const tt_program *program, const tt_port *target) {
    tt_mean_add(&score->loss, tt_program_scalar(program, program->loss),
                tt_program_scalar(program, program->loss_weight));
    if (!program->target)
        return;
    if (program->target->dtype == TT_INT32)
        score_classes(score, program, target);
    else if (tt_shape_equal(&program->output->shape, &program->target->shape))
        score_values(score, program);
}

void tt_score_finish(const tt_score *score, const char *prefix, tt_metrics *metrics) {
    tt_metrics_set(metrics, prefix, "loss", tt_mean_value(&score->loss));
    if (score->hits.weight > 0)
        tt_metrics_set(metrics, prefix, "accuracy", tt_mean_value(&score->hits));
    if (score->squared_error.weight > 0)
        tt_metrics_set(metrics, prefix, "rmse", sqrt(tt_mean_value(&score->squared_error)));
}
