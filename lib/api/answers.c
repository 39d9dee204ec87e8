#include "api/answers.h"

#include "base/scalar_math.h"

#include <string.h>

/* Only what the loss compared with the data's target has a meaning that we know. */
static bool has_known_meaning(const ttrain_model *model, const ttrain_data *data,
                              const ttrain_predict_options *options) {
    return !options->layer && data->signature.has_target && model->spec->loss_input == data->output;
}

static bool count_choices(tt_answers *answers, size_t top, const char *path, tt_error *error) {
    const tt_target *target = &answers->target;
    size_t candidates = 0;
    for (size_t i = 0; i < target->classes; i++)
        candidates += !target->barred[i];
    answers->top = TT_MIN(TT_MAX(top, 1), candidates);
    if (target->task == TT_TASK_RANKING)
        answers->choices = 1;
    else if (target->task == TT_TASK_BINARY)
        answers->choices = answers->outputs_per_row;
    else if (target->classes)
        answers->choices = answers->outputs_per_row / target->classes;
    if (top && answers->choices != 1)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: --top ranks the classes of one answer for each row, but this output %s",
                       path, answers->choices ? "holds several answers" : "has no classes");
    return true;
}

bool tt_answers_create(tt_answers *answers, const ttrain_model *model, const ttrain_data *data,
                       const ttrain_predict_options *options, size_t rows, tt_arena *arena,
                       tt_error *error) {
    const tt_shape *row = &data->signature.output.shape;
    tt_shape shape = tt_shape_insert(row, 0, (int64_t)rows);
    *answers = (tt_answers){.dataset = data->dataset, .outputs_per_row = tt_shape_elements(row)};
    if ((has_known_meaning(model, data, options) &&
         !tt_target_read(&answers->target, model->spec, model->fitted, &shape, arena, error)) ||
        !count_choices(answers, options->top, model->path, error))
        return false;
    size_t count =
        rows * (answers->choices ? answers->choices * answers->top : answers->outputs_per_row);
    double *numbers = tt_arena_allocate(arena, count, sizeof *numbers, error);
    if (!answers->choices) {
        answers->values = numbers;
        return numbers != NULL;
    }
    answers->probabilities = numbers;
    answers->classes = tt_arena_allocate(arena, count, sizeof *answers->classes, error);
    return numbers && answers->classes;
}

/* Best first, and the lower class first among equals; -1 once none is left. */
static void list_best_classes(const float *scores, size_t classes, const bool *barred, size_t top,
                              int32_t *best) {
    size_t count = 0;
    for (size_t i = 0; i < classes; i++) {
        if (barred[i] || (count == top && !(scores[i] > scores[best[top - 1]])))
            continue;
        size_t place = 0;
        for (size_t end = count; place < end;) {
            size_t middle = (place + end) / 2;
            if (scores[i] > scores[best[middle]])
                end = middle;
            else
                place = middle + 1;
        }
        count += count < top;
        memmove(best + place + 1, best + place, (count - place - 1) * sizeof *best);
        best[place] = (int32_t)i;
    }
    for (; count < top; count++)
        best[count] = -1;
}

static void answer_choice(const tt_answers *answers, const float *scores, size_t classes,
                          size_t choice) {
    int32_t *best = answers->classes + choice * answers->top;
    double *probabilities = answers->probabilities + choice * answers->top;
    double total = tt_log_sum_exp(scores, classes);
    list_best_classes(scores, classes, answers->target.barred, answers->top, best);
    for (size_t i = 0; i < answers->top; i++)
        probabilities[i] = best[i] < 0 ? 0 : tt_exp(scores[best[i]] - total);
}

/* A sigmoid is the softmax of 0 and its logit. Ranking goes by a row's last position. */
static void answer_row(const tt_answers *answers, const float *outputs, size_t row) {
    const tt_target *target = &answers->target;
    for (size_t i = 0; i < answers->choices; i++) {
        size_t choice = row * answers->choices + i, from_end = answers->choices - i;
        if (target->task == TT_TASK_BINARY)
            answer_choice(answers, (float[]){0, outputs[i]}, 2, choice);
        else
            answer_choice(answers, outputs + answers->outputs_per_row - from_end * target->classes,
                          target->classes, choice);
    }
}

static void answer_values(const tt_answers *answers, const float *outputs, size_t count) {
    const tt_target *target = &answers->target;
    for (size_t i = 0; i < count; i++)
        answers->values[i] = target->std ? outputs[i] * target->std[i % target->columns] +
                                               target->mean[i % target->columns]
                                         : outputs[i];
}

void tt_answers_fill(const tt_answers *answers, const size_t *rows, ttrain_predictions *batch) {
    const tt_target *target = &answers->target;
    batch->values = answers->values;
    batch->classes = answers->classes;
    batch->probabilities = answers->probabilities;
    batch->classes_per_row = answers->choices * answers->top;
    batch->labels = target->labels;
    if (target->columns > 1 && target->columns == answers->outputs_per_row)
        batch->target_names = target->names;
    if (answers->values) {
        answer_values(answers, batch->outputs, batch->rows * answers->outputs_per_row);
        return;
    }
    for (size_t i = 0; i < batch->rows; i++) {
        tt_target_exclude(target, answers->dataset, rows[i], true);
        answer_row(answers, batch->outputs + i * answers->outputs_per_row, i);
        tt_target_exclude(target, answers->dataset, rows[i], false);
    }
}
