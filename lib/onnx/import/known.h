/* Values that are known at import: making them, and making layers of them. The importer owns what
 * these give. Those that give a value give NULL, with the node refused, on failure. */
#ifndef TT_ONNX_IMPORT_KNOWN_H
#define TT_ONNX_IMPORT_KNOWN_H

#include "onnx/import/operator.h"

/* Refuses a shape with a negative length, or one too large for any arithmetic on it to be safe. */
bool tt_onnx_check_shape(tt_onnx_node *node, const tt_shape *shape);

/* A constant, and in `data` its elements, which are zeros for the caller to set. */
tt_onnx_value *tt_onnx_constant(tt_onnx_node *node, tt_dtype dtype, const tt_shape *shape,
                                uint8_t **data);
tt_onnx_value *tt_onnx_scalar(tt_onnx_node *node, tt_dtype dtype, double number);

/* Sets an element of such data. An integer drops the fraction, and wraps if it is narrow. */
void tt_onnx_store(uint8_t *data, tt_dtype dtype, size_t index, double number);

/* Where element `index` of a result of `shape` comes from in a value that broadcasts to it. */
size_t tt_onnx_broadcast_index(const tt_shape *own, const tt_shape *shape, size_t index);

/* The elements at `count` positions along an axis, which become its length. */
tt_onnx_value *tt_onnx_picked(tt_onnx_node *node, const tt_onnx_value *value, int axis,
                              const int64_t *positions, size_t count);

/* A bit for each axis, longer than 1, along which it does not change. */
unsigned tt_onnx_unvarying_axes(tt_onnx_node *node, const tt_onnx_value *value);

/* The value without the batch's factor in an axis of length outer * batch * inner. NULL, without a
 * refusal, if the rows differ. */
tt_onnx_value *tt_onnx_one_row(tt_onnx_node *node, const tt_onnx_value *value, int axis,
                               int64_t outer);

/* The value's layer, in whatever shape. A known value gets one when it is first asked for. */
tt_onnx_layer *tt_onnx_layer_of(tt_onnx_node *node, tt_onnx_value *value);

#endif
