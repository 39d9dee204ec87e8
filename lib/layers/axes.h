/* What the layers that name axes have in common.
 *
 * A model is built for several batch sizes, and a row's result may not depend on which others share
 * its batch. So a tensor that comes from the data keeps its rows along axis 0, and layers refuse to
 * work along that axis. One that comes from parameters and constants alone has no rows: its axis 0
 * starts with length 1, and broadcasts. */
#ifndef TT_LAYERS_AXES_H
#define TT_LAYERS_AXES_H

#include "layers/layer.h"

#define TT_ALL_INPUTS (~0U)

bool tt_has_rows(tt_builder *builder, tt_tensor tensor);

/* An input as a row-major value, or NULL if it is left out. One without rows, such as a learned
 * query or a constant mask, is repeated for the rows of the others. */
tt_value *tt_input_for_each_row(tt_builder *builder, int index);

/* Where an axis of the tensor is in its value. */
int tt_stored_axis(tt_tensor tensor, int axis);

/* A bit for the axis along which a packed tensor stands for its rows' positions; else 0. */
static inline unsigned tt_packed_axes(tt_tensor tensor) {
    return tensor.value->packing ? 1U << (tensor.layout == TT_ROW_MAJOR ? 1 : 2) : 0;
}

/* The length of axis 0 in a tensor that has rows, unless another axis has been joined to it. */
static inline int64_t tt_row_count(const tt_builder *builder, tt_tensor tensor) {
    return tensor.value->packing ? (int64_t)tensor.value->packing->capacity : builder->rows;
}

/* The tensor without the axes, of length 1, whose bits are set. */
tt_tensor tt_drop_axes(tt_builder *builder, tt_tensor tensor, unsigned axes);

/* The tensor with an axis of length 1 at the option "dim", which counts the result's axes. */
tt_tensor tt_insert_axis(tt_builder *builder, tt_tensor tensor, int64_t dim);

/* The same elements, in PyTorch's order, under another shape. */
tt_tensor tt_reshaped(tt_builder *builder, tt_tensor tensor, const tt_shape *shape);

/* A layer's `follow_axis`, where the elements keep their order. */
int tt_follow_reshaped_axis(const void *options, const tt_shape *input, const tt_shape *output,
                            int axis);

/* An axis that a layer has accepted, which may count from the end, as one below `rank`. */
static inline int tt_axis_from_dim(int64_t dim, int rank) {
    return (int)(dim < 0 ? dim + rank : dim);
}

/* These refuse, and return false, when the check fails. */

/* Like tt_resolve_dim, but refuses the axis of the tensor's rows. */
bool tt_resolve_inner_dim(tt_builder *builder, const char *option, int64_t dim, tt_tensor tensor,
                          int *axis);

/* The same for a list without repeats, giving a bit for each axis. */
bool tt_resolve_inner_dims(tt_builder *builder, const char *option, tt_ints dims, tt_tensor tensor,
                           unsigned *axes);

/* Puts `lengths` after those that `shape` has. */
bool tt_append_lengths(tt_builder *builder, const char *option, tt_shape *shape, tt_ints lengths);

/* That when the two broadcast, rows line up only with rows or a length of 1, and stay on axis 0. */
bool tt_expect_rows_in_line(tt_builder *builder, tt_tensor a, tt_tensor b);

/* For layers over sequences and images. `axes` counts the spatial axes: 1 or 2. */

#define TT_SEQUENCE_PATTERN "[batch, channels, length]"
#define TT_IMAGE_PATTERN "[batch, channels, height, width]"

static inline bool tt_expect_spatial(tt_builder *builder, tt_tensor input, int axes) {
    return tt_expect_rank(builder, input, 2 + axes,
                          axes == 1 ? TT_SEQUENCE_PATTERN : TT_IMAGE_PATTERN);
}

static inline const char *tt_spatial_name(int axes, int index) {
    return axes == 1 ? "length" : index == 0 ? "height" : "width";
}

#endif
