#include "infer/score.h"

#include "base/scalar_math.h"

#include <math.h>
#include <string.h>

enum { RANKING_CUTOFF = 10, MOST_CONFUSED_CLASSES = 1024 };

bool tt_score_create(tt_score *score, const tt_spec *spec, const cJSON *document,
                     const tt_fitted *fitted, const tt_program *program, tt_arena *arena,
                     tt_error *error) {
    const cJSON *loss = tt_json_get(document, "loss");
    *score = (tt_score){.spec = spec};
    score->loss_is_surprise = loss && !tt_json_get(loss, "weight") &&
                              !tt_json_get(loss, "label_smoothing") &&
                              !tt_json_get(loss, "reduction");
    if (!tt_target_read(&score->target, spec, fitted, &program->scores->shape, arena, error))
        return false;
    score->columns = tt_arena_allocate(arena, score->target.columns, sizeof *score->columns, error);
    return score->columns != NULL;
}

bool tt_score_by_class(tt_score *score, tt_arena *arena, tt_error *error) {
    const tt_target *target = &score->target;
    if (!target->classes || (target->task != TT_TASK_CLASSES && target->task != TT_TASK_BINARY))
        return true;
    size_t count = target->columns > 1 ? target->columns : target->classes;
    score->class_count = count;
    score->classes = tt_arena_allocate(arena, count, sizeof *score->classes, error);
    if (!score->classes || target->columns > 1 || count > MOST_CONFUSED_CLASSES)
        return score->classes != NULL;
    score->confusion = tt_arena_allocate(arena, count * count, sizeof *score->confusion, error);
    return score->confusion != NULL;
}

void tt_score_clear(tt_score *score) {
    memset(&score->sums, 0, sizeof score->sums);
    memset(score->columns, 0, score->target.columns * sizeof *score->columns);
}

static void count_answer(tt_score *score, size_t column, size_t actual, size_t predicted) {
    tt_mean_add(&score->sums.hits, actual == predicted, 1);
    if (!score->classes)
        return;
    if (score->target.columns > 1) {
        score->classes[column].actual += (int64_t)actual;
        score->classes[column].predicted += (int64_t)predicted;
        score->classes[column].correct += actual && predicted;
        return;
    }
    score->classes[actual].actual++;
    score->classes[predicted].predicted++;
    score->classes[actual].correct += actual == predicted;
    if (score->confusion)
        score->confusion[actual * score->class_count + predicted]++;
}

static bool is_ignored_class(const tt_port *port, int32_t class) {
    return port->ignores && class == port->ignored;
}

static tt_port scored_port(const tt_score *score, const tt_program *program) {
    tt_shape row = tt_shape_remove(&program->output->shape, 0);
    return score->spec->loss->target(score->spec->loss_options, &row);
}

/* A batch that is being scored. */
typedef struct {
    tt_score *score;
    const tt_program *program;
    const tt_dataset *dataset;
    const size_t *rows;
    size_t misses; /* for tt_score_misses: how many of its answers count */
} scored_batch;

/* `scores` has `count` of the batch's positions, from `first` on. */
static void score_classes(const scored_batch *batch, const float *scores, size_t first,
                          size_t count) {
    tt_score *score = batch->score;
    const tt_program *program = batch->program;
    const int32_t *truth = (const int32_t *)tt_plan_data(program->plan, program->truth) + first;
    tt_port port = scored_port(score, program);
    size_t classes = tt_shape_last(&program->scores->shape);
    for (size_t i = 0; i < count; i++) {
        if (is_ignored_class(&port, truth[i]))
            continue;
        const float *own = scores + i * classes;
        count_answer(score, 0, (size_t)truth[i],
                     (size_t)tt_best_class(own, classes, score->target.barred));
        if (score->target.task == TT_TASK_TOKENS && !score->loss_is_surprise)
            tt_mean_add(&score->sums.surprise, tt_log_sum_exp(own, classes) - own[truth[i]], 1);
    }
}

/* `ahead` counts the classes that are ranked before the true one. */
static void count_rank(tt_ranking_sums *sums, size_t ahead) {
    bool hit = ahead < RANKING_CUTOFF;
    tt_mean_add(&sums->hits, hit, 1);
    tt_mean_add(&sums->gain, hit ? tt_log(2) / tt_log((double)ahead + 2) : 0, 1);
}

/* Whatever is not below the true class is ahead of it, so a tie or a NaN never helps. */
static void rank_row(tt_score *score, const float *scores, size_t truth, bool has_truth) {
    const tt_target *target = &score->target;
    size_t ahead = has_truth && !target->barred[truth] ? 0 : RANKING_CUTOFF, more_popular = ahead;
    for (size_t i = 0; i < target->classes && TT_MIN(ahead, more_popular) < RANKING_CUTOFF; i++) {
        if (target->barred[i] || i == truth)
            continue;
        ahead += !(scores[i] < scores[truth]);
        more_popular += target->counts[i] >= target->counts[truth];
    }
    score->sums.unknown_labels += !has_truth;
    count_rank(&score->sums.model, ahead);
    count_rank(&score->sums.popular, more_popular);
}

/* Only a row's last position is ranked. */
static void score_ranking(const scored_batch *batch, const float *scores, size_t first,
                          size_t count) {
    tt_score *score = batch->score;
    const int32_t *truth = tt_plan_data(batch->program->plan, batch->program->truth);
    tt_port port = scored_port(score, batch->program);
    size_t positions = tt_shape_elements(&port.shape);
    for (size_t i = first / positions; i < (first + count) / positions; i++) {
        size_t last = (i + 1) * positions - 1;
        tt_target_exclude(&score->target, batch->dataset, batch->rows[i], true);
        rank_row(score, scores + (last - first) * score->target.classes, (size_t)truth[last],
                 !is_ignored_class(&port, truth[last]));
        tt_target_exclude(&score->target, batch->dataset, batch->rows[i], false);
    }
}

static void score_logits(void *context, const float *logits, size_t first, size_t count) {
    const scored_batch *batch = context;
    if (batch->score->target.task == TT_TASK_RANKING)
        score_ranking(batch, logits, first, count);
    else
        score_classes(batch, logits, first, count);
}

/* Welford's update, which a large mean does not make inexact. */
static void count_value(tt_error_sums *sums, double actual, double predicted) {
    double step = actual - sums->mean, difference = predicted - actual;
    sums->count++;
    sums->mean += step / sums->count;
    sums->spread += step * (actual - sums->mean);
    sums->squared_error += difference * difference;
    sums->absolute_error += fabs(difference);
}

static void score_elements(tt_score *score, const tt_program *program) {
    const float *scores = tt_plan_data(program->plan, program->scores);
    const float *truth = tt_plan_data(program->plan, program->truth);
    for (size_t i = 0, count = tt_value_elements(program->truth); i < count; i++) {
        size_t column = i % score->target.columns;
        if (score->target.task == TT_TASK_BINARY)
            count_answer(score, column, truth[i] > 0.5F, scores[i] > 0);
        else
            count_value(&score->columns[column], truth[i], scores[i]);
    }
}

typedef void logits_scorer(void *context, const float *logits, size_t first, size_t count);

/* A program may hold only a chunk of its logits at a time. */
static void run_and_score_logits(scored_batch *batch, logits_scorer *scorer) {
    const tt_program *program = batch->program;
    program->plan->step.watch_logits = scorer;
    program->plan->step.watcher = batch;
    tt_plan_run(program->plan, TT_FORWARD);
    program->plan->step.watch_logits = NULL;
    program->plan->step.watcher = NULL;
    if (batch->score->spec->loss->metric == TT_METRIC_CLASSES && program->scores->kept)
        scorer(batch, tt_plan_data(program->plan, program->scores), 0,
               tt_value_elements(program->truth));
}

void tt_score_batch(tt_score *score, const tt_program *program, const tt_dataset *dataset,
                    const size_t *rows) {
    run_and_score_logits(&(scored_batch){score, program, dataset, .rows = rows}, score_logits);
    tt_mean_add(&score->sums.loss, tt_program_scalar(program, program->loss),
                tt_program_scalar(program, program->loss_weight));
    if (score->spec->loss->metric != TT_METRIC_CLASSES)
        score_elements(score, program);
}

static void count_miss(tt_score *score, size_t column, size_t predicted) {
    tt_mean_add(&score->sums.hits, 0, 1);
    if (score->classes && score->target.columns > 1)
        score->classes[column].predicted += (int64_t)predicted;
    else if (score->classes)
        score->classes[predicted].predicted++;
}

static void score_missed_logits(void *context, const float *logits, size_t first, size_t count) {
    const scored_batch *batch = context;
    size_t classes = tt_shape_last(&batch->program->scores->shape);
    for (size_t i = 0; i < count && first + i < batch->misses; i++)
        count_miss(
            batch->score, 0,
            (size_t)tt_best_class(logits + i * classes, classes, batch->score->target.barred));
}

void tt_score_misses(tt_score *score, const tt_program *program, size_t count) {
    score->sums.unknown_labels += count;
    size_t answers = tt_value_elements(program->truth) / program->rows * count;
    run_and_score_logits(&(scored_batch){score, program, .misses = answers}, score_missed_logits);
    if (score->target.task != TT_TASK_BINARY)
        return;
    const float *scores = tt_plan_data(program->plan, program->scores);
    for (size_t i = 0; i < answers; i++)
        count_miss(score, i % score->target.columns, scores[i] > 0);
}

/* As in scikit-learn, a constant column has an r2 of 1 if it is predicted exactly, and else of 0.
 */
ttrain_target_score tt_score_column(const tt_score *score, size_t column) {
    const tt_error_sums *sums = &score->columns[column];
    double std = score->target.std[column];
    return (ttrain_target_score){
        .name = score->target.names ? score->target.names[column] : NULL,
        .rmse = std * sqrt(sums->squared_error / sums->count),
        .mae = std * sums->absolute_error / sums->count,
        .r2 = sums->spread > 0 ? 1 - sums->squared_error / sums->spread : sums->squared_error == 0,
    };
}

static void finish_values(const tt_score *score, const char *prefix, tt_metrics *metrics) {
    tt_mean squared = {0}, absolute = {0}, explained = {0};
    for (size_t i = 0; i < score->target.columns; i++) {
        ttrain_target_score column = tt_score_column(score, i);
        tt_mean_add(&squared, column.rmse * column.rmse, 1);
        tt_mean_add(&absolute, column.mae, 1);
        tt_mean_add(&explained, column.r2, 1);
    }
    tt_metrics_set(metrics, prefix, "rmse", sqrt(tt_mean_value(&squared)));
    tt_metrics_set(metrics, prefix, "mae", tt_mean_value(&absolute));
    tt_metrics_set(metrics, prefix, "r2", tt_mean_value(&explained));
}

static void finish_ranking(const tt_score *score, const char *prefix, tt_metrics *metrics) {
    const tt_ranking_sums *model = &score->sums.model, *popular = &score->sums.popular;
    tt_metrics_set(metrics, prefix, "hr_at_10", tt_mean_value(&model->hits));
    tt_metrics_set(metrics, prefix, "popular_hr_at_10", tt_mean_value(&popular->hits));
    tt_metrics_set(metrics, prefix, "ndcg_at_10", tt_mean_value(&model->gain));
    tt_metrics_set(metrics, prefix, "popular_ndcg_at_10", tt_mean_value(&popular->gain));
}

/* A loss of 0 would pass for a perfect one. */
static double mean_of_scored(const tt_mean *mean) {
    return mean->weight != 0 ? tt_mean_value(mean) : NAN;
}

void tt_score_finish(const tt_score *score, const char *prefix, tt_metrics *metrics) {
    tt_target_kind task = score->target.task;
    tt_metrics_set(metrics, prefix, "loss", mean_of_scored(&score->sums.loss));
    if (task == TT_TASK_VALUES)
        finish_values(score, prefix, metrics);
    else if (task == TT_TASK_RANKING)
        finish_ranking(score, prefix, metrics);
    else
        tt_metrics_set(metrics, prefix, "accuracy", tt_mean_value(&score->sums.hits));
    if (score->sums.unknown_labels)
        tt_metrics_set(metrics, prefix, "unknown_labels", (double)score->sums.unknown_labels);
    const tt_mean *surprise = score->loss_is_surprise ? &score->sums.loss : &score->sums.surprise;
    if (task == TT_TASK_TOKENS)
        tt_metrics_set(metrics, prefix, "perplexity", tt_exp(mean_of_scored(surprise)));
}
