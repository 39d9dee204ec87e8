/* One level of a recurrent layer, in one or both directions, without the product of its input: that
 * is a linear node over all steps. H is the number of units and G the cell's number of gates. */
#ifndef TT_OPS_RECURRENT_H
#define TT_OPS_RECURRENT_H

#include "graph/graph.h"

typedef struct {
    tt_cell cell;
    bool last_only;
} tt_recurrent;

/* A direction has three inputs and three outputs. The reverse one's follow the forward one's. */
enum { TT_SWEEP_INPUT, TT_SWEEP_WEIGHT, TT_SWEEP_BIAS, TT_SWEEP_SLOTS };
enum { TT_SWEEP_GATES, TT_SWEEP_MEMORY, TT_SWEEP_PREVIOUS };
enum { TT_RECURRENT_MASK = 2 * TT_SWEEP_SLOTS, TT_RECURRENT_OUTPUT = 2 * TT_SWEEP_SLOTS };

/* (input [batch, T, G * H], weight [G * H, H], bias [G * H] or NULL, the same for the reverse
 * direction or three NULLs, mask [batch, T] of floats or integers or NULL; tt_recurrent)
 * -> what each direction keeps for backward (see tt_sweep; empty where it does not apply), and then
 * [batch, T, directions * H], or with `last_only` the final states [batch, directions * H] */
extern const tt_op tt_op_recurrent;

/* For one direction: (gates, weight, memory or NULL, previous or NULL, dy, mask or NULL) -> the
 * gradients of the input and of the product with the weight. The latter is empty unless they
 * differ, as in a GRU. */
extern const tt_op tt_op_recurrent_backward;

#endif
