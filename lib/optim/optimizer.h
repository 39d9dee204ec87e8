/* Optimizers. Each is a constant struct: its option table, and a function that adds the node which
 * updates one parameter. Their state lives in the model's store as "<parameter>.<PyTorch's key>".
 */
#ifndef TT_OPTIM_OPTIMIZER_H
#define TT_OPTIM_OPTIMIZER_H

#include "base/options.h"
#include "graph/graph.h"

/* What an optimizer is given to update one parameter. */
typedef struct {
    tt_graph *graph;
    tt_store *store;
    tt_value *parameter, *gradient;
    tt_value *count; /* TT_INT64 scalar: how many updates came before this one */
    double lr;       /* before the schedule's factor */
} tt_update;

typedef struct {
    const char *type;
    const char *summary;
    const tt_option *options;
    size_t options_size; /* the struct starts with `double lr` */
    /* Optional: refuses options that do not go together. */
    bool (*check)(const void *options, tt_error *error);
    /* Returns a float scalar that is 0, or NaN if the gradient was not finite. */
    tt_value *(*build)(const tt_update *update, const void *options);
} tt_optimizer;

extern const tt_optimizer *const tt_optimizers[]; /* ends with NULL */

typedef struct {
    const tt_optimizer *optimizer; /* NULL if the spec has none */
    const void *options;
    double lr;
} tt_optimizer_settings;

/* The parameter's optimizer state under `key`: of its shape and order, and at first zero. */
tt_value *tt_update_state(const tt_update *update, const char *key);

#endif
