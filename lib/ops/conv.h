/* Two-dimensional convolution on channels-last values, and its gradients. The attributes of all
 * three operators are the tt_conv of compute/conv.h, which gives the tensors' shapes. */
#ifndef TT_OPS_CONV_H
#define TT_OPS_CONV_H

#include "compute/conv.h"
#include "graph/graph.h"

extern const tt_op tt_op_conv;                 /* (x, weight, bias or NULL) -> y */
extern const tt_op tt_op_conv_input_gradient;  /* (dy, weight) -> dx */
extern const tt_op tt_op_conv_weight_gradient; /* (dy, x) -> dweight */

#endif
