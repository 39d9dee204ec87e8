/* The tables of operators, one for each file. families.c gives their order. */
#ifndef TT_ONNX_IMPORT_FAMILIES_H
#define TT_ONNX_IMPORT_FAMILIES_H

#include "onnx/import/operator.h"

extern const tt_onnx_operator tt_onnx_activation_operators[], tt_onnx_arithmetic_operators[],
    tt_onnx_constant_operators[], tt_onnx_reduction_operators[], tt_onnx_reshape_operators[],
    tt_onnx_slice_operators[];

#endif
