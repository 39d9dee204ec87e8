/* For the operators that read a weight's quantised copy in its place: see tt_state. */
#ifndef TT_OPS_QUANTIZED_H
#define TT_OPS_QUANTIZED_H

#include "compute/quantized.h"
#include "graph/graph.h"

static inline bool tt_value_is_quantized(const tt_value *value) {
    return value->state && tt_state_is_quantized(value->state);
}

/* Its `data` is there only while a step runs. */
static inline tt_quantized tt_quantized_of(const tt_value *weight) {
    return (tt_quantized){weight->state->quantized.data, (size_t)weight->shape.dims[0],
                          (size_t)weight->shape.dims[1], weight->state->quantized.bits};
}

#endif
