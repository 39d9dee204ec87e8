/* Measures a model on labelled rows, for ttrain_evaluate and for validation. */
#ifndef TT_API_EVALUATE_H
#define TT_API_EVALUATE_H

#include "api/runner.h"

/* Runs a bound runner that was compiled for evaluation, adds the metrics under `prefix` and returns
 * the loss. It allocates nothing. */
double tt_evaluate(const ttrain_model *model, const tt_runner *runner, const char *prefix,
                   tt_metrics *metrics);

#endif
