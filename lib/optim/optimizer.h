/* Optimizers. Each is a constant struct: its option table, and a function that adds the node which
 * updates one parameter. Their state lives in the model's store as "<parameter>.<PyTorch's key>".
 */
#ifndef TT_OPTIM_OPTIMIZER_H
#define TT_OPTIM_OPTIMIZER_H

#include "base/options.h"
#include "ops/update.h"

/* What an optimizer is given to update one parameter. */
typedef struct {
    tt_graph *graph;
    tt_store *store;
    tt_value *parameter, *gradient, *count;
} tt_update;

typedef struct {
    const char *type;
    const char *summary;
    const tt_option *options;
    size_t options_size; /* the struct starts with a tt_update_common */
    /* Optional: refuses options that do not go together. */
    bool (*check)(const void *options, tt_error *error);
    /* Returns the output of the node. */
    tt_value *(*build)(const tt_update *update, const void *options);
} tt_optimizer;

extern const tt_optimizer *const tt_optimizers[]; /* ends with NULL */

typedef struct {
    const tt_optimizer *optimizer; /* NULL if the spec has none */
    const void *options;
    double lr;
} tt_optimizer_settings;

/* Reads a spec's "optimizer". What `settings` points to lives in `arena`. */
bool tt_optimizer_read(const cJSON *object, tt_optimizer_settings *settings, tt_arena *arena,
                       tt_error *error);

/* Appends the update phase for each parameter that has one of `gradients`, a table by value id of
 * `count` entries, and adds the optimizer's states to the store. Returns a float scalar that is 0,
 * or NaN if a gradient was not finite. */
tt_value *tt_add_updates(tt_graph *graph, tt_store *store, const tt_optimizer_settings *settings,
                         tt_value *const *gradients, size_t count);

/* For optimizers: adds a node of ops/update.h. `keys` names its states; NULL for one not needed. */
tt_value *tt_apply_update(const tt_update *update, const tt_op *op, const void *attributes,
                          const char *const keys[3]);

#endif
