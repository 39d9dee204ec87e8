/* Strided views of a flat tensor. Plain values, whose shapes have passed tt_onnx_check_shape. */
#ifndef TT_ONNX_IMPORT_VIEW_H
#define TT_ONNX_IMPORT_VIEW_H

#include "base/shape.h"

/* For each element of the shape, in order: its place in the tensor. No stride is negative. */
typedef struct {
    tt_shape shape;
    int64_t strides[TT_MAX_RANK];
    int64_t offset;
} tt_onnx_view;

/* Of a tensor of `own` shape: as it is, broadcast to `shape`, and with its axes permuted. */
tt_onnx_view tt_onnx_whole_view(const tt_shape *own);
tt_onnx_view tt_onnx_broadcast_view(const tt_shape *own, const tt_shape *shape);
tt_onnx_view tt_onnx_permuted_view(const tt_shape *own, const tt_axes *axes);

/* The same places in as few axes as can be, and at least one. */
tt_onnx_view tt_onnx_merged_view(const tt_onnx_view *view);

/* Turns a view of the elements of `inner`, which is not empty, into one of the tensor that `inner`
 * views. False if strides cannot say that. It takes no longer for a larger tensor. */
bool tt_onnx_view_through(tt_onnx_view *view, const tt_onnx_view *inner);

bool tt_onnx_views_equal(const tt_onnx_view *a, const tt_onnx_view *b);

/* Copies `count` of a merged view's elements, of `size` bytes each, from element `first` on. */
void tt_onnx_view_copy(const tt_onnx_view *view, const uint8_t *tensor, size_t size, size_t first,
                       size_t count, uint8_t *to);

#endif
