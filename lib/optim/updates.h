/* From the gradients of a graph's parameters to the nodes that change them. */
#ifndef TT_OPTIM_UPDATES_H
#define TT_OPTIM_UPDATES_H

#include "optim/optimizer.h"

typedef struct {
    const tt_optimizer_settings *settings;
    tt_value *const *gradients; /* by value id */
    size_t value_count;

    /* If so, the backward phase adds the gradients to states, and the update phase reads nothing
     * but states, so it can follow any number of batches. */
    bool accumulates;
    tt_value *weight; /* optional: a batch's; the gradients' sum is divided by the sum of these */
    double max_norm;  /* NaN for no clipping */
    bool scheduled_momentum;
} tt_update_request;

/* Adds the update phase, and the states that it needs to the store. Returns a float scalar that is
 * 0, or NaN if a gradient was not finite. */
tt_value *tt_add_updates(tt_graph *graph, tt_store *store, const tt_update_request *request);

/* For optimizers: adds a node of ops/update.h. `keys` names its states; NULL for one not needed. */
tt_value *tt_apply_update(const tt_update *update, const tt_op *op, const void *attributes,
                          const char *const keys[3]);

#endif
