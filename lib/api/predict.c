#include "api/runner.h"

#include "api/answers.h"
#include "format/npy.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    ttrain_predict_options options;
    const tt_signature *signature;
    tt_runner runner;
    void *memory;
    tt_arena arena;
    tt_answers answers;   /* only with `receive` */
    tt_replacement *file; /* NULL without `out` */
} prediction_job;

static bool begin_output_file(prediction_job *job, tt_error *error) {
    tt_shape shape =
        tt_shape_insert(&job->signature->output.shape, 0, (int64_t)job->runner.subset.count);
    job->file = tt_replacement_begin(job->options.out, error);
    uint64_t size = (uint64_t)job->runner.subset.count *
                    tt_shape_elements(&job->signature->output.shape) * sizeof(float);
    return job->file && tt_replacement_check_room(job->file, size, false, error) &&
           tt_npy_write_header(tt_replacement_sink(job->file), TT_FLOAT32, &shape, error);
}

static bool prepare_prediction(prediction_job *job, ttrain_model *model, ttrain_data *data,
                               tt_error *error) {
    const char *out = job->options.out;
    if (out && !tt_require_full_build("the option out", error))
        return false;
    if (out && !tt_has_extension(out, ".npy"))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: the raw output goes in an .npy file; CSV goes to standard output", out);
    if ((out && !tt_check_destination(out, job->options.replace, error)) ||
        !tt_model_meet(model, data, &(tt_meeting){TT_PREDICT, .layer = job->options.layer},
                       error) ||
        !tt_runner_compile(&job->runner, model, data, TT_PREDICT, error))
        return false;
    tt_model_compare_ranges(model, data);
    job->signature = &data->signature;
    if (data->signature.output.dtype != TT_FLOAT32)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: \"%s\" gives ids that are already in the data, not a result",
                       model->path, data->signature.output.name);
    size_t rows = job->runner.batch_size;
    if (job->options.receive &&
        !tt_answers_create(&job->answers, model, data, &job->options, rows, &job->arena, error))
        return false;
    job->memory = tt_runners_bind(model, &job->runner, NULL, error);
    return job->memory && (!out || begin_output_file(job, error));
}

/* Copies, so that a reader may write each name in the same place. */
static bool name_predicted_rows(const tt_dataset *dataset, const size_t *rows,
                                ttrain_predictions *batch, tt_arena *arena, tt_error *error) {
    if (!dataset->reader->row_name || !dataset->row_title)
        return true;
    const char **names = (const char **)tt_arena_allocate(arena, batch->rows, sizeof *names, error);
    for (size_t i = 0; names && i < batch->rows; i++)
        if (!(names[i] =
                  tt_arena_print(arena, error, "%s", dataset->reader->row_name(dataset, rows[i]))))
            return false;
    batch->row_names = names;
    batch->row_title = dataset->row_title;
    return names != NULL;
}

static bool deliver_predictions(const prediction_job *job, const float *outputs, size_t first,
                                size_t count, tt_error *error) {
    const size_t *rows = job->runner.subset.rows + first;
    ttrain_predictions batch = {
        .first_row = first,
        .rows = count,
        .outputs = outputs,
        .outputs_per_row = job->answers.outputs_per_row,
    };
    tt_answers_fill(&job->answers, rows, &batch);
    tt_arena names = {0};
    bool named = name_predicted_rows(job->answers.dataset, rows, &batch, &names, error);
    if (named)
        job->options.receive(&batch, job->options.context);
    tt_arena_free(&names);
    return named;
}

/* False if the batch has no such row. A class would still be given for it, and look like any other.
 */
static bool warn_of_spoilt_row(const ttrain_model *model, const tt_runner *runner,
                               const tt_program *program, size_t first) {
    const float *outputs = tt_plan_data(program->plan, program->output);
    size_t count = tt_value_elements(program->output), at = 0;
    while (at < count && outputs[at] < INFINITY) /* a mask or a logarithm may mean -infinity */
        at++;
    if (at < count)
        tt_model_warn(model,
                      "%s: prediction %zu (counted from 0) is not finite, and later ones may not "
                      "be; the data or the weights are likely too large",
                      runner->data->dataset->path,
                      first + at / (count / (size_t)program->request.rows));
    return at < count;
}

static bool run_prediction(prediction_job *job, const ttrain_model *model, tt_error *error) {
    const tt_runner *runner = &job->runner;
    bool has_warned = false;
    for (size_t batch = 0; batch < runner->batch_count; batch++) {
        tt_program *program = tt_runner_load(runner, runner->subset.rows, batch);
        if (!tt_runner_check_rows(runner, error))
            return false;
        tt_plan_run(program->plan, TT_FORWARD);
        has_warned =
            has_warned || warn_of_spoilt_row(model, runner, program, batch * runner->batch_size);
        const float *outputs = tt_plan_data(program->plan, program->output);
        if (TT_TRAINING(job->file) &&
            !tt_replacement_write(job->file, outputs, tt_value_bytes(program->output), error))
            return false;
        if (job->options.receive && !deliver_predictions(job, outputs, batch * runner->batch_size,
                                                         (size_t)program->request.rows, error))
            return false;
    }
    tt_replacement *file = TT_TRAINING(job->file);
    job->file = NULL;
    return !file || tt_replacement_commit(file, error);
}

ttrain_status ttrain_predict(ttrain_model *model, ttrain_data *data,
                             const ttrain_predict_options *options, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    prediction_job job = {0};
    bool done = tt_copy_options(&job.options, sizeof job.options, options, error) &&
                prepare_prediction(&job, model, data, error) && run_prediction(&job, model, error);
    tt_replacement_abandon(TT_TRAINING(job.file));
    tt_runner_free(&job.runner);
    free(job.memory);
    tt_arena_free(&job.arena);
    return tt_status_of(done, error);
}
