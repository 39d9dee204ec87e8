/* Two-dimensional convolution on channels-last values, and its gradients. The attributes of all
 * three operators are the tt_conv of compute/conv.h, which gives the tensors' shapes.
 * Where the y axis is all ones, the tensors may leave it out: that is a convolution of sequences.
 */
#ifndef TT_OPS_CONV_H
#define TT_OPS_CONV_H

#include "compute/conv.h"
#include "graph/graph.h"

/* Each of these two is the other's input gradient. */
extern const tt_op tt_op_conv;           /* (x, weight, bias or NULL) -> y */
extern const tt_op tt_op_conv_transpose; /* (y, weight, bias or NULL) -> x */

extern const tt_op tt_op_conv_weight_gradient; /* (dy, x) -> dweight */

#endif
