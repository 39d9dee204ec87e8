#include "api/evaluate.h"

#include "api/score.h"
#include "base/clock.h"

#include <stdlib.h>

double tt_evaluate(const ttrain_model *model, const tt_runner *runner, const char *prefix,
                   tt_metrics *metrics) {
    tt_score score = {0};
    for (size_t batch = 0; batch < runner->batch_count; batch++) {
        const tt_program *program = tt_runner_load(runner, runner->subset.rows, batch);
        tt_plan_run(program->plan, TT_FORWARD);
        tt_score_add(&score, program, model->network->spec);
    }
    tt_score_finish(&score, prefix, metrics);
    return tt_mean_value(&score.loss);
}

ttrain_status ttrain_evaluate(ttrain_model *model, ttrain_data *data, const ttrain_report **report,
                              ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    double start = tt_seconds();
    if (!tt_require((void *)report, "report", error) ||
        !tt_model_meet(model, data, &(tt_meeting){.purpose = TT_EVALUATE}, error))
        return error->status;
    tt_model_compare_ranges(model, data);
    tt_runner runner = {0};
    void *memory = tt_runner_compile(&runner, model, data, TT_EVALUATE, error)
                       ? tt_runners_bind(model, &runner, NULL, error)
                       : NULL;
    ttrain_status status = tt_status_of(memory != NULL, error);
    if (memory) {
        tt_metrics metrics = {0};
        tt_evaluate(model, &runner, "", &metrics);
        ttrain_report result = tt_record_position(&model->record);
        result.event = TTRAIN_EVENT_EVAL;
        result.rows = (int64_t)runner.subset.count;
        result.seconds = tt_seconds() - start;
        *report = tt_report_fill(&model->report, &result, &metrics, NULL);
    }
    tt_runner_free(&runner);
    free(memory);
    return status;
}
