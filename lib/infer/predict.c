#include "infer/predict.h"

#include "infer/likeliest.h"
#include "session/runner.h"
#include "session/target.h"

#include <math.h>

typedef struct {
    ttrain_predict_options options;
    tt_runner runner;
    tt_arena arena;
    tt_replacement *file; /* NULL without `out` */
    size_t outputs_per_row, scores_per_row;

    /* The rest is only for `receive`, which gets answers in the user's terms. */
    tt_target target;
    size_t choices, top; /* a classifier makes `choices` for a row, each of its `top` best */
    tt_likeliest likeliest;
    double *values, *probabilities; /* of a batch: `values`, or else the other and `classes` */
    int32_t *classes;
} prediction_job;

static bool count_choices(prediction_job *job, size_t top, const char *path, tt_error *error) {
    const tt_target *target = &job->target;
    size_t candidates = 0;
    for (size_t i = 0; i < target->classes; i++)
        candidates += !target->barred[i];
    job->top = TT_MIN(TT_MAX(top, 1), candidates);
    if (target->task == TT_TASK_RANKING)
        job->choices = 1;
    else if (target->task == TT_TASK_BINARY)
        job->choices = job->scores_per_row;
    else if (target->classes)
        job->choices = job->scores_per_row / target->classes;
    if (top && job->choices != 1)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: %s ranks the classes of one answer for each row, but this output %s",
                       path, tt_setting_name("top"),
                       job->choices ? "holds several answers" : "has no classes");
    return true;
}

static bool prepare_answers(prediction_job *job, const tt_instance *instance, tt_error *error) {
    const ttrain_data *data = job->runner.data;
    size_t rows = job->runner.whole->output->packing ? 1 : job->runner.batch_size;
    tt_shape shape = tt_shape_insert(&data->signature.scores, 0, (int64_t)rows);
    /* Only what the loss compared with the data's target has a meaning that we know. */
    bool has_meaning = !job->options.layer && data->signature.has_target &&
                       instance->spec->loss_input == data->output;
    if ((has_meaning && !tt_target_read(&job->target, instance->spec, instance->fitted, &shape,
                                        &job->arena, error)) ||
        !count_choices(job, job->options.top, instance->session->path, error))
        return false;
    size_t count = rows * (job->choices ? job->choices * job->top : job->outputs_per_row);
    double *numbers = tt_arena_allocate(&job->arena, count, sizeof *numbers, error);
    if (!job->choices) {
        job->values = numbers;
        return numbers != NULL;
    }
    job->probabilities = numbers;
    job->classes = tt_arena_allocate(&job->arena, count, sizeof *job->classes, error);
    return numbers && job->classes &&
           tt_likeliest_create(&job->likeliest, job->target.classes, job->top, job->target.barred,
                               &job->arena, error);
}

static bool prepare_prediction(prediction_job *job, tt_instance *instance, const ttrain_data *data,
                               tt_error *error) {
    if (!tt_runner_compile(&job->runner, instance, data, TT_PREDICT, error) ||
        !tt_check_data_scale(instance, data, false, error))
        return false;
    if (data->signature.output.dtype != TT_FLOAT32)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: \"%s\" gives ids that are already in the data, not a result",
                       instance->session->path, data->signature.output.name);
    job->outputs_per_row = tt_shape_elements(&data->signature.output.shape);
    job->scores_per_row = tt_shape_elements(&data->signature.scores);
    if (job->options.receive && !prepare_answers(job, instance, error))
        return false;
    const char *out = job->options.out;
    tt_shape shape =
        tt_shape_insert(&data->signature.output.shape, 0, (int64_t)job->runner.subset.count);
    return tt_runners_bind(instance, &job->runner, NULL, error) &&
           (!out || (job->file = tt_output_file_begin(out, &shape, error)));
}

static void answer_choice(const prediction_job *job, const float *scores, size_t choice) {
    tt_likeliest_find(&job->likeliest, scores, job->classes + choice * job->top,
                      job->probabilities + choice * job->top);
}

/* A sigmoid is the softmax of 0 and its logit. Ranking goes by a row's last position. */
static void answer_row(const prediction_job *job, const float *scores, size_t row) {
    const tt_target *target = &job->target;
    for (size_t i = 0; i < job->choices; i++) {
        size_t choice = row * job->choices + i, from_end = job->choices - i;
        if (target->task == TT_TASK_BINARY)
            answer_choice(job, (float[]){0, scores[i]}, choice);
        else
            answer_choice(job, scores + job->scores_per_row - from_end * target->classes, choice);
    }
}

static void answer_values(const prediction_job *job, const float *outputs, size_t count) {
    const tt_target *target = &job->target;
    for (size_t i = 0; i < count; i++)
        job->values[i] = target->std ? outputs[i] * target->std[i % target->columns] +
                                           target->mean[i % target->columns]
                                     : outputs[i];
}

/* Completes a batch that has its outputs. Classes are chosen by the program's `scores`. */
static void fill_answers(const prediction_job *job, const size_t *rows, const float *scores,
                         ttrain_predictions *batch) {
    const tt_target *target = &job->target;
    batch->values = job->values;
    batch->classes = job->classes;
    batch->probabilities = job->probabilities;
    batch->classes_per_row = job->choices * job->top;
    batch->labels = target->labels;
    if (target->columns > 1 && target->columns == job->outputs_per_row)
        batch->target_names = target->names;
    if (job->values) {
        answer_values(job, batch->outputs, batch->rows * job->outputs_per_row);
        return;
    }
    for (size_t i = 0; i < batch->rows; i++) {
        tt_target_exclude(target, job->runner.data->dataset, rows[i], true);
        answer_row(job, scores + i * job->scores_per_row, i);
        tt_target_exclude(target, job->runner.data->dataset, rows[i], false);
    }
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

/* Such a row would still get a class, which would look like any other. */
static bool refuse_nonfinite_row(const prediction_job *job, size_t row, tt_error *error) {
    const tt_dataset *dataset = job->runner.data->dataset;
    tt_error_set(error, TTRAIN_ERROR_DATA, "%s: prediction %zu (counted from 0) is not finite",
                 dataset->path, row);
    if (dataset->reader->row_name && dataset->row_title) {
        tt_subset_copy(&job->runner.subset, row, 1, &row);
        tt_error_append(error, ", for %s %s", dataset->row_title,
                        dataset->reader->row_name(dataset, row));
    }
    tt_error_append(error, "; its input or the weights are likely too large, so check that row");
    return false;
}

/* A mask or a logarithm may mean -infinity. */
static bool check_raw_outputs(const prediction_job *job, const ttrain_predictions *batch,
                              tt_error *error) {
    for (size_t at = 0; at < batch->rows * batch->outputs_per_row; at++)
        if (!(batch->outputs[at] < INFINITY))
            return refuse_nonfinite_row(job, batch->first_row + at / batch->outputs_per_row, error);
    return true;
}

static bool check_answers(const prediction_job *job, const ttrain_predictions *batch,
                          tt_error *error) {
    if (!batch->classes && !job->target.std)
        return check_raw_outputs(job, batch, error);
    const double *numbers = batch->classes ? batch->probabilities : batch->values;
    size_t per_row = batch->classes ? batch->classes_per_row : batch->outputs_per_row;
    for (size_t at = 0; at < batch->rows * per_row; at++)
        if (!isfinite(numbers[at]))
            return refuse_nonfinite_row(job, batch->first_row + at / per_row, error);
    return true;
}

static bool deliver_predictions(const prediction_job *job, const size_t *rows, const float *scores,
                                ttrain_predictions *batch, tt_error *error) {
    fill_answers(job, rows, scores, batch);
    tt_arena names = {0};
    bool ready = check_answers(job, batch, error) &&
                 name_predicted_rows(job->runner.data->dataset, rows, batch, &names, error);
    if (ready)
        job->options.receive(batch, job->options.context);
    tt_arena_free(&names);
    return ready;
}

/* Writes and delivers `batch`. In the file, zeros follow it up to `file_floats`. */
static bool give_predictions(const prediction_job *job, const size_t *rows, const float *scores,
                             ttrain_predictions batch, size_t file_floats, tt_error *error) {
    static const float zeros[256];
    size_t done = batch.rows * batch.outputs_per_row;
    bool given =
        !job->file || (check_raw_outputs(job, &batch, error) &&
                       tt_replacement_write(job->file, batch.outputs, done * sizeof(float), error));
    for (; given && job->file && done < file_floats; done += TT_COUNT(zeros))
        given = tt_replacement_write(
            job->file, zeros, TT_MIN(file_floats - done, TT_COUNT(zeros)) * sizeof(float), error);
    return given &&
           (!job->options.receive || deliver_predictions(job, rows, scores, &batch, error));
}

/* An output for each position of packed rows goes out a row at a time, at that row's own length. */
static bool give_part(const prediction_job *job, const tt_part *part, tt_error *error) {
    const tt_program *program = part->program;
    const tt_packing *packing = program->output->packing;
    const float *outputs = tt_plan_data(program->plan, program->output);
    const float *scores = tt_plan_data(program->plan, program->scores);
    size_t longest = packing ? (size_t)job->runner.data->signature.output.shape.dims[0] : 1;
    size_t rows = packing ? 1 : program->rows;
    for (size_t row = 0; row < program->rows; row += rows) {
        size_t length = packing ? packing->starts[row + 1] - packing->starts[row] : 1;
        prediction_job own = *job;
        own.outputs_per_row = job->outputs_per_row / longest * length;
        own.scores_per_row = job->scores_per_row / longest * length;
        own.choices = job->choices / longest * length;
        ttrain_predictions batch = {.first_row =
                                        part->batch * job->runner.batch_size + part->first + row,
                                    .rows = rows,
                                    .outputs = outputs,
                                    .outputs_per_row = own.outputs_per_row,
                                    .positions = packing ? length : 0};
        if (!give_predictions(&own, part->rows + row, scores, batch, rows * job->outputs_per_row,
                              error))
            return false;
        outputs += own.outputs_per_row;
        scores += own.scores_per_row;
    }
    return true;
}

static bool run_prediction(const prediction_job *job, tt_error *error) {
    const tt_runner *runner = &job->runner;
    for (tt_part part = {0}; tt_runner_next_part(runner, &part);) {
        if (!tt_runner_check_rows(runner, error))
            return false;
        tt_plan_run(part.program->plan, TT_FORWARD);
        if (!give_part(job, &part, error))
            return false;
    }
    return tt_dataset_check_unchanged(runner->data->dataset, error);
}

bool tt_predict(ttrain_model *model, ttrain_data *data, const ttrain_predict_options *options,
                tt_error *error) {
    if ((options->out && !tt_output_file_check(options->out, options->replace, error)) ||
        !tt_model_bind_data(model, data, (tt_data_use){TT_PREDICT, .layer = options->layer}, error))
        return false;
    prediction_job job = {.options = *options};
    bool done =
        prepare_prediction(&job, model->instance, data, error) && run_prediction(&job, error);
    if (job.file)
        done = tt_replacement_finish(job.file, done, error);
    tt_runner_free(&job.runner);
    tt_arena_free(&job.arena);
    tt_cache_trim(&model->instance->programs);
    return done;
}
