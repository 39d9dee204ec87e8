/* From the gradients of a graph's parameters to the nodes that change them. */
#ifndef TT_OPTIM_UPDATES_H
#define TT_OPTIM_UPDATES_H

#include "optim/optimizer.h"
#include "optim/schedule.h"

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

/* A request with a spec's settings, and as yet no gradients. */
tt_update_request tt_request_updates(const tt_optimizer_settings *optimizer,
                                     const tt_schedule_settings *schedule, double max_norm);

/* Adds the update phase, and the states that it needs to the store. Returns a float scalar that is
 * 0, or NaN if a gradient was not finite. */
tt_value *tt_add_updates(tt_graph *graph, tt_store *store, const tt_update_request *request);

/* A parameter's gradient, summed over any backward phases of any programs. */
typedef struct {
    tt_state *parameter, *sum;
    tt_state *touched;     /* of a sparse one, whose other rows are undefined; or NULL */
    const tt_node *update; /* from tt_add_updates_from_sums */
} tt_gradient_sum;

/* Those of all the parameters that train. The store owns the list, the sums and the optimizer's
 * states. Zeroed, it is empty. */
typedef struct tt_gradient_sums {
    tt_store store;
    tt_gradient_sum *items;
    size_t count;
} tt_gradient_sums;

/* For the parameters of a forward graph that has not been pruned. Failure is left in the graph. */
void tt_declare_sums(tt_graph *forward, tt_gradient_sums *sums, const tt_update_request *request);

/* Before a whole sum is read: zeroes the rows that are undefined. Nothing for a dense one. */
void tt_sum_clear_untouched(const tt_gradient_sum *item);

/* After a whole sum is written: its touched rows become those that are not all zeros. */
void tt_sum_touch_nonzero(const tt_gradient_sum *item);

/* Ends a backward phase by adding the request's gradients to their sums. Returns, for each sum,
 * whether it has one. That table is the graph's, and NULL on failure. */
const bool *tt_add_to_sums(tt_graph *graph, const tt_gradient_sums *sums,
                           const tt_update_request *request);

/* Fills an empty graph with an update from the sums. Returns their sum of squares, which the
 * backward phase computes, so that it can be checked before any weight changes. */
tt_value *tt_add_updates_from_sums(tt_graph *graph, tt_gradient_sums *sums,
                                   const tt_update_request *request);

/* For optimizers: adds a node of ops/update.h. `keys` names its states; NULL for one not needed. */
tt_value *tt_apply_update(const tt_update *update, const tt_op *op, const void *attributes,
                          const char *const keys[3]);

#endif
