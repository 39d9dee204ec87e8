#include "onnx/import/known.h"

#include "onnx/import/importer.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* A larger constant is kept with the weights, so that the spec stays readable. */
enum { MOST_INLINE_NUMBERS = 32 };

bool tt_onnx_check_shape(tt_onnx_node *node, const tt_shape *shape) {
    tt_shape full = *shape;
    bool fits = true;
    for (int axis = 0; axis < shape->rank; axis++) {
        fits &= shape->dims[axis] >= 0 && shape->dims[axis] <= INT32_MAX;
        full.dims[axis] = TT_MAX(shape->dims[axis], 1);
    }
    size_t bytes;
    if (!fits || !tt_shape_bytes(&full, TT_FLOAT64, &bytes))
        tt_onnx_refuse(node, "its result would have a negative or an impossibly large length");
    return !node->refusal;
}

tt_onnx_value *tt_onnx_constant(tt_onnx_node *node, tt_dtype dtype, const tt_shape *shape,
                                uint8_t **data) {
    if (!tt_onnx_check_shape(node, shape) || !tt_onnx_spend(node, tt_shape_elements(shape)))
        return NULL;
    *data = tt_onnx_allocate(node, tt_shape_elements(shape), tt_dtype_size(dtype));
    tt_onnx_value *value = *data ? tt_onnx_allocate(node, 1, sizeof *value) : NULL;
    if (value)
        *value = (tt_onnx_value){node->name, TT_ONNX_CONSTANT, dtype,
                                 *shape,     .data = *data,    .batch_axis = TT_ONNX_NO_AXIS};
    return value;
}

void tt_onnx_store(uint8_t *data, tt_dtype dtype, size_t index, double number) {
    bool wraps = !tt_dtype_is_float(dtype) && dtype != TT_BOOL && tt_dtype_size(dtype) < 8;
    union {
        double as_double;
        float as_float;
        int64_t as_integer;
        uint16_t as_half;
    } element;
    tt_array_read(&(tt_array){(const uint8_t *)&number, .dtype = TT_FLOAT64}, 0, 1,
                  wraps ? TT_INT64 : dtype, &element);
    memcpy(data + index * tt_dtype_size(dtype), &element, tt_dtype_size(dtype));
}

tt_onnx_value *tt_onnx_scalar(tt_onnx_node *node, tt_dtype dtype, double number) {
    uint8_t *data;
    tt_onnx_value *value = tt_onnx_constant(node, dtype, &TT_SCALAR, &data);
    if (value)
        tt_onnx_store(data, dtype, 0, number);
    return value;
}

size_t tt_onnx_broadcast_index(const tt_shape *own, const tt_shape *shape, size_t index) {
    size_t source = 0, stride = 1;
    for (int i = 1; i <= own->rank; i++) {
        size_t length = (size_t)shape->dims[shape->rank - i];
        if (own->dims[own->rank - i] != 1) {
            source += index % length * stride;
            stride *= length;
        }
        index /= length;
    }
    return source;
}

static tt_onnx_value *rearranged_like(tt_onnx_node *node, const tt_onnx_value *value,
                                      const tt_shape *shape, uint8_t **data) {
    if (!tt_onnx_is_known(value))
        tt_onnx_refuse(node, "its weights must be known at import");
    tt_onnx_value *result =
        node->refusal ? NULL : tt_onnx_constant(node, value->dtype, shape, data);
    if (result) {
        result->name = value->name;
        result->kind = value->kind;
        result->origin = value->origin;
    }
    return result;
}

tt_onnx_value *tt_onnx_permuted(tt_onnx_node *node, const tt_onnx_value *value,
                                const tt_axes *axes) {
    tt_shape shape = tt_shape_permute(&value->shape, axes);
    uint8_t *data;
    tt_onnx_value *result = rearranged_like(node, value, &shape, &data);
    size_t size = tt_dtype_size(value->dtype), count = result ? tt_shape_elements(&shape) : 0;
    size_t position[TT_MAX_RANK] = {0}, stride[TT_MAX_RANK] = {0}, offset = 0;
    for (int axis = 0; axis < shape.rank; axis++)
        stride[axis] = tt_shape_span(&value->shape, axes->from[axis] + 1, shape.rank) * size;
    for (size_t i = 0; i < count; i++) {
        memcpy(data + i * size, value->data + offset, size);
        for (int axis = shape.rank - 1; axis >= 0; axis--) {
            offset += stride[axis];
            if (++position[axis] < (size_t)shape.dims[axis])
                break;
            offset -= position[axis] * stride[axis];
            position[axis] = 0;
        }
    }
    return result;
}

static size_t bytes_after(const tt_onnx_value *value, int axis) {
    return tt_shape_span(&value->shape, axis + 1, value->shape.rank) * tt_dtype_size(value->dtype);
}

tt_onnx_value *tt_onnx_picked(tt_onnx_node *node, const tt_onnx_value *value, int axis,
                              const int64_t *positions, size_t count) {
    tt_shape shape = value->shape;
    size_t length = (size_t)shape.dims[axis], block = bytes_after(value, axis);
    shape.dims[axis] = (int64_t)count;
    uint8_t *data;
    tt_onnx_value *result = rearranged_like(node, value, &shape, &data);
    size_t lines = result && block && count ? tt_shape_span(&shape, 0, axis) : 0;
    for (size_t line = 0; line < lines; line++)
        for (size_t i = 0; i < count; i++, data += block)
            memcpy(data, value->data + (line * length + (size_t)positions[i]) * block, block);
    return result;
}

/* Whether each of `lines` stretches of the data is one block, `copies` times over. */
static bool repeats_blocks(const uint8_t *data, size_t lines, size_t copies, size_t block) {
    for (size_t line = 0; line < lines && block; line++, data += copies * block)
        if (memcmp(data, data + block, (copies - 1) * block) != 0)
            return false;
    return true;
}

unsigned tt_onnx_unvarying_axes(tt_onnx_node *node, const tt_onnx_value *value) {
    const tt_shape *shape = &value->shape;
    size_t count = tt_shape_elements(shape);
    unsigned axes = 0;
    for (int axis = 0; axis < shape->rank && count; axis++)
        if (shape->dims[axis] > 1 && tt_onnx_spend(node, count / 16) &&
            repeats_blocks(value->data, tt_shape_span(shape, 0, axis), (size_t)shape->dims[axis],
                           bytes_after(value, axis)))
            axes |= 1U << axis;
    return axes;
}

tt_onnx_value *tt_onnx_one_row(tt_onnx_node *node, const tt_onnx_value *value, int axis,
                               int64_t outer) {
    int64_t inner = value->shape.dims[axis] / outer / node->batch;
    if (!repeats_blocks(value->data, tt_shape_span(&value->shape, 0, axis) * (size_t)outer,
                        (size_t)node->batch, (size_t)inner * bytes_after(value, axis)))
        return NULL;
    int64_t *positions = tt_onnx_allocate(node, (size_t)(outer * inner), sizeof *positions);
    if (!positions)
        return NULL;
    for (int64_t i = 0; i < outer * inner; i++)
        positions[i] = i / inner * node->batch * inner + i % inner;
    return tt_onnx_picked(node, value, axis, positions, (size_t)(outer * inner));
}

static tt_onnx_text shape_option(const tt_shape *shape) {
    return shape->rank ? tt_onnx_list_text(shape->dims, shape->rank) : (tt_onnx_text){"[1]"};
}

/* NULL if it is too long. */
static tt_onnx_layer *add_inline_constant(tt_onnx_node *node, const tt_onnx_value *value) {
    char numbers[MOST_INLINE_NUMBERS * 24];
    size_t count = tt_shape_elements(&value->shape), length = 0;
    for (size_t i = 0; i < count; i++) {
        double number = tt_onnx_number_at(value, i);
        if (count > MOST_INLINE_NUMBERS)
            return NULL;
        length += (size_t)snprintf(numbers + length, sizeof numbers - length, "%s%.21s",
                                   i ? ", " : "", tt_onnx_number_text(number).text);
    }
    return tt_onnx_add(node, "constant", NULL, 0, "\"value\": [%s], \"shape\": %s", numbers,
                       shape_option(&value->shape).text);
}

static bool is_finite_throughout(const tt_onnx_value *value) {
    for (size_t i = tt_shape_elements(&value->shape); i-- > 0;)
        if (!isfinite((float)tt_onnx_number_at(value, i)))
            return false;
    return true;
}

static tt_onnx_layer *add_finite(tt_onnx_node *node, const tt_onnx_value *value) {
    bool learns = value->kind == TT_ONNX_WEIGHT;
    tt_onnx_layer *layer = learns ? NULL : add_inline_constant(node, value);
    if (layer)
        return layer;
    layer =
        tt_onnx_add(node, "parameter", NULL, 0, "\"shape\": %s, \"bare_name\": true%s",
                    shape_option(&value->shape).text, learns ? "" : ", \"requires_grad\": false");
    tt_onnx_set_state(node, layer, "", value);
    return layer;
}

/* Neither JSON nor a checkpoint holds an infinity, such as a mask has, so that is made by dividing
 * by zero. */
static tt_onnx_layer *add_quotient(tt_onnx_node *node, const tt_onnx_value *value) {
    uint8_t *above, *below;
    const tt_onnx_value *dividend = tt_onnx_constant(node, TT_FLOAT32, &value->shape, &above);
    const tt_onnx_value *divisor = tt_onnx_constant(node, TT_FLOAT32, &value->shape, &below);
    if (!dividend || !divisor)
        return &node->importer->placeholder;
    for (size_t i = tt_shape_elements(&value->shape); i-- > 0;) {
        float number = (float)tt_onnx_number_at(value, i);
        if (!isnan(number))
            tt_onnx_store(above, TT_FLOAT32, i, isinf(number) ? copysignf(1, number) : number);
        tt_onnx_store(below, TT_FLOAT32, i, isfinite(number) ? 1 : 0);
    }
    tt_onnx_layer *pair[2];
    pair[0] = add_finite(node, dividend);
    pair[1] = add_finite(node, divisor);
    return tt_onnx_add(node, "div", pair, 2, NULL);
}

tt_onnx_layer *tt_onnx_layer_of(tt_onnx_node *node, tt_onnx_value *value) {
    if (value->layer)
        return value->layer;
    if (!tt_shape_elements(&value->shape))
        tt_onnx_refuse(node, "its input \"%.200s\" is empty", value->name);
    const tt_onnx_value *once = value;
    for (int axis = 0; axis < value->shape.rank && !node->refusal; axis++)
        if (value->repeated >> axis & 1)
            once = tt_onnx_picked(node, once, axis, (int64_t[]){0}, 1);
    if (node->refusal || !tt_onnx_spend(node, tt_shape_elements(&once->shape)))
        return &node->importer->placeholder;
    tt_onnx_layer *layer =
        is_finite_throughout(once) ? add_finite(node, once) : add_quotient(node, once);
    value->layer = node->refusal ? NULL : layer;
    return layer;
}
