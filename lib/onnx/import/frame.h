/* A frame says how a layer holds a value of some ONNX shape: as the batch, and then the shape's
 * axes in order, without the batch's factor and with length 1 where it is repeated. An axis that is
 * only the batch is left out. Plain values. */
#ifndef TT_ONNX_IMPORT_FRAME_H
#define TT_ONNX_IMPORT_FRAME_H

#include "onnx/import/operator.h"

typedef struct {
    tt_shape shape;
    int batch_axis;
    int64_t batch, batch_outer; /* the batch is 1 if there is no axis for it */
    unsigned repeated;
} tt_onnx_frame;

static inline bool tt_onnx_has_rows(const tt_onnx_value *value) {
    return value->layer && value->layer->has_rows;
}

/* The frame that the value is in. A constant is repeated along every axis where it does not vary.
 */
tt_onnx_frame tt_onnx_frame_of(tt_onnx_node *node, tt_onnx_value *value);

/* Makes the frame fit for work along the axes whose bits are set, and refuses the batch's. */
void tt_onnx_work_along(tt_onnx_node *node, tt_onnx_frame *frame, unsigned axes);

/* The layer's `dim` for an axis of the frame; 0 for one that is only the batch. */
int64_t tt_onnx_frame_dim(const tt_onnx_frame *frame, int axis);

/* The frame in which the values meet, when all but their last `own_axes` broadcast. Those it leaves
 * as the first value has them. */
tt_onnx_frame tt_onnx_common_frame(tt_onnx_node *node, tt_onnx_value *const *values, int count,
                                   int own_axes);

/* The value in a frame of its shape, which may have further axes of length 1 in front. */
tt_onnx_layer *tt_onnx_in_frame(tt_onnx_node *node, tt_onnx_value *value,
                                const tt_onnx_frame *frame);

/* The value as a layer that broadcasts in a common frame. */
tt_onnx_layer *tt_onnx_operand(tt_onnx_node *node, tt_onnx_value *value,
                               const tt_onnx_frame *common, int own_axes);

/* Makes `value` what the layer holds in this frame. What is known of it stays. */
void tt_onnx_hold(tt_onnx_node *node, tt_onnx_value *value, tt_onnx_layer *layer,
                  const tt_onnx_frame *frame);

/* The same for an output, like tt_onnx_set_rows. */
tt_onnx_value *tt_onnx_set_frame(tt_onnx_node *node, int output, tt_onnx_layer *layer,
                                 const tt_onnx_frame *frame);

#endif
