/* Optimizers. Each is a constant struct: its option table, and a function that adds the node which
 * updates one parameter. Their state lives in the model's store as "<parameter>.<PyTorch's key>".
 */
#ifndef TT_OPTIM_OPTIMIZER_H
#define TT_OPTIM_OPTIMIZER_H

#include "base/options.h"
#include "ops/update.h"

/* What an optimizer is given to update one parameter. See ops/update.h for the values. */
typedef struct {
    tt_graph *graph;
    tt_store *store;
    tt_value *parameter, *gradient, *count, *scale, *touched;
    bool scheduled_momentum; /* so there is a momentum, whatever the options say */
} tt_update;

typedef struct {
    const char *type;
    const char *summary;
    const tt_option *options;
    size_t options_size; /* the struct starts with a tt_update_common */
    /* Optional: refuses options that do not go together. */
    bool (*check)(const void *options, tt_error *error);
    /* Optional: true if rows without a gradient must move too, so that a sparse one is no use. */
    bool (*moves_every_row)(const tt_update *update, const void *options);
    /* Returns the output of the node. */
    tt_value *(*build)(const tt_update *update, const void *options);
} tt_optimizer;

extern const tt_optimizer *const tt_optimizers[]; /* ends with NULL */

/* The keys that every optimizer has, and those that a group adds to its optimizer's options. */
extern const tt_option tt_common_optimizer_options[], tt_group_options[];

typedef struct {
    tt_strings match;
    const void *options;
} tt_optimizer_group;

typedef struct {
    const tt_optimizer *optimizer; /* NULL if the spec has none */
    const void *options;           /* for parameters in no group */
    double lr;                     /* likewise */
    const tt_optimizer_group *groups;
    size_t group_count;
} tt_optimizer_settings;

/* Reads a spec's "optimizer". What `settings` points to lives in `arena`. */
bool tt_optimizer_read(const cJSON *object, tt_optimizer_settings *settings, tt_arena *arena,
                       tt_error *error);

/* Those of the first group that matches the parameter's name. */
const void *tt_optimizer_options_for(const tt_optimizer_settings *settings, const char *name);

#endif
