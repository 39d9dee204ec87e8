/* The metrics that suit a model's task, summed over batches. A plain value. */
#ifndef TT_API_SCORE_H
#define TT_API_SCORE_H

#include "api/runner.h"

/* The first of the greatest. */
int32_t tt_best_class(const float *scores, size_t classes);

/* Zeroed, it is empty. */
typedef struct {
    tt_mean loss, hits, squared_error;
} tt_score;

/* Adds the batch that an evaluation program has just run. */
void tt_score_add(tt_score *score, const tt_program *program, const tt_spec *spec);

void tt_score_finish(const tt_score *score, const char *prefix, tt_metrics *metrics);

#endif
