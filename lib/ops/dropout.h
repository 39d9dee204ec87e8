/* Dropout. The mask is a function of the step's random key, the operator's own key and an element's
 * position in the whole batch. The gradient is therefore the same operator, and a batch that runs
 * in parts gets the mask that it would have got in one. */
#ifndef TT_OPS_DROPOUT_H
#define TT_OPS_DROPOUT_H

#include "graph/graph.h"

typedef struct {
    double probability; /* of dropping, from 0 to 1 */
    uint64_t key;
} tt_dropout;

extern const tt_op tt_op_dropout; /* (x; tt_dropout), where axis 0 is the batch */

/* The same with one draw for each row and channel of [batch, ..., channels]. */
extern const tt_op tt_op_channel_dropout;

#endif
