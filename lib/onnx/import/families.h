/* The tables of operators, one for each file. families.c gives their order. */
#ifndef TT_ONNX_IMPORT_FAMILIES_H
#define TT_ONNX_IMPORT_FAMILIES_H

#include "onnx/import/operator.h"

extern const tt_onnx_operator tt_onnx_activation_operators[], tt_onnx_arithmetic_operators[],
    tt_onnx_constant_operators[], tt_onnx_reduction_operators[], tt_onnx_reshape_operators[],
    tt_onnx_slice_operators[];

/* Those with weights or windows. */
extern const tt_onnx_operator tt_onnx_attention_operators[], tt_onnx_gated_operators[],
    tt_onnx_linear_operators[], tt_onnx_masked_recurrent_operators[], tt_onnx_norm_operators[],
    tt_onnx_recurrent_operators[], tt_onnx_resize_operators[], tt_onnx_window_operators[],
    tt_onnx_gather_nd_operators[];

#endif
