/* The likeliest classes of a row of scores, and their probabilities. The results are the same on
 * every instruction set. */
#ifndef TT_INFER_LIKELIEST_H
#define TT_INFER_LIKELIEST_H

#include "base/arena.h"

typedef struct {
    size_t classes, top;
    const bool *barred; /* [classes]: those that are no answer. They keep their probability. */
    double *powers;     /* a table of the exponential, or NULL for few classes */
} tt_likeliest;

bool tt_likeliest_create(tt_likeliest *likeliest, size_t classes, size_t top, const bool *barred,
                         tt_arena *arena, tt_error *error);

/* Fills `best` and `probabilities` [top]: best first, the lower class first among equals, and -1
 * once none is left. If the scores have no softmax, the probabilities are NaN. */
void tt_likeliest_find(const tt_likeliest *likeliest, const float *scores, int32_t *best,
                       double *probabilities);

/* exp(x) for x <= 0, as exact as tt_exp and faster. What is lost in a sum of 1 may be 0. */
double tt_likeliest_power(const tt_likeliest *likeliest, double x);

#endif
