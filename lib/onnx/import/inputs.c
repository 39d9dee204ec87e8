/* The model's inputs: which axis is the batch, and how long the others are. */
#include "onnx/import/importer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    tt_onnx_importer *importer;
    int64_t fixed_batch;   /* 0 until an input has one */
    const char *fixed_by;  /* that input */
    tt_dictionary unknown; /* the axes that have no length */
    uint64_t used;         /* a bit for each of the lengths that the options give */
    tt_error *error;
} input_survey;

/* `dims` is "NAME=LENGTH,...". */
static bool check_given_lengths(const char *dims, tt_error *error) {
    int count = 0;
    for (const char *item = dims; item && *item; item += *item == ',') {
        const char *digits = item + strcspn(item, "=,");
        char *end = NULL;
        long long length = *digits == '=' ? strtoll(digits + 1, &end, 10) : 0;
        if (length < 1 || length > INT32_MAX || (*end && *end != ',') || ++count > 64)
            return tt_fail(error, TTRAIN_ERROR_USAGE,
                           "--dims: expected NAME=LENGTH,... with lengths above 0, found \"%s\"",
                           dims);
        item = end;
    }
    return true;
}

/* The last that is given counts; 0 for none. */
static int64_t given_length(input_survey *survey, const char *name) {
    int64_t given = 0;
    const char *item = survey->importer->options->dims;
    for (int i = 0; item && *item; i++, item += strcspn(item, ","), item += *item == ',') {
        size_t length = strcspn(item, "=");
        if (length == strlen(name) && strncmp(item, name, length) == 0) {
            survey->used |= UINT64_C(1) << i;
            given = strtoll(item + length + 1, NULL, 10);
        }
    }
    return given;
}

static bool check_lengths_used(const input_survey *survey) {
    const char *item = survey->importer->options->dims;
    for (int i = 0; item && *item; i++, item += strcspn(item, ","), item += *item == ',')
        if (!(survey->used >> i & 1))
            return tt_fail(survey->error, TTRAIN_ERROR_USAGE,
                           "--dims: no input has a dynamic axis named \"%.*s\"",
                           (int)strcspn(item, "="), item);
    return true;
}

/* A dynamic batch is left as 0. An axis without a name goes by "<input>.<axis>". */
static bool read_length(input_survey *survey, tt_onnx_value *value,
                        const Onnx__TensorShapeProto__Dimension *dim) {
    tt_onnx_importer *importer = survey->importer;
    int axis = value->shape.rank++;
    int64_t *length = &value->shape.dims[axis];
    if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE &&
        dim->dim_value >= 0) {
        *length = dim->dim_value;
        return (*length > 0 && *length <= INT32_MAX) ||
               tt_fail(survey->error, TTRAIN_ERROR_DATA,
                       "expected lengths from 1 to 2147483647, found %" PRId64, *length);
    }
    bool is_named = dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
                    *dim->dim_param && !strpbrk(dim->dim_param, "=,?");
    const char *name =
        is_named ? dim->dim_param
                 : tt_arena_print(&importer->arena, survey->error, "%s.%d", value->name, axis);
    if (!name)
        return false;
    *length = given_length(survey, name);
    return *length || axis == value->batch_axis ||
           tt_dictionary_add(&survey->unknown, name, survey->error) >= 0;
}

#define WITHOUT_BATCH_HINT "if the model is for one example, give --batch-axis none"

static bool note_batch(input_survey *survey, const tt_onnx_value *value) {
    if (value->batch_axis >= value->shape.rank)
        return tt_fail(survey->error, TTRAIN_ERROR_DATA,
                       "has no axis %d for the batch; " WITHOUT_BATCH_HINT, value->batch_axis);
    int64_t batch = value->batch_axis < 0 ? 1 : value->shape.dims[value->batch_axis];
    if (batch && survey->fixed_batch && batch != survey->fixed_batch)
        return tt_fail(survey->error, TTRAIN_ERROR_DATA,
                       "has a batch of %" PRId64 ", but \"%.200s\" has %" PRId64
                       "; " WITHOUT_BATCH_HINT,
                       batch, survey->fixed_by, survey->fixed_batch);
    if (batch)
        survey->fixed_batch = batch, survey->fixed_by = value->name;
    return true;
}

static bool read_input(input_survey *survey, tt_onnx_value *value, const Onnx__TypeProto *type) {
    tt_onnx_importer *importer = survey->importer;
    const Onnx__TypeProto__Tensor *tensor =
        type && type->value_case == ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE ? type->tensor_type : NULL;
    if (!tensor || !tt_onnx_element_dtype(tensor->elem_type, &value->dtype)) {
        value->refusal = tt_arena_print(
            &importer->arena, survey->error, "input \"%.200s\": %s%s are not supported",
            value->name, tensor ? "elements of " : "sequences, maps and optional values",
            tensor ? tt_onnx_element_name(tensor->elem_type) : "");
        return value->refusal != NULL;
    }
    if (!tensor->shape || tensor->shape->n_dim > TT_MAX_RANK)
        return tt_fail(survey->error, TTRAIN_ERROR_DATA, "needs a shape, of at most %d axes",
                       TT_MAX_RANK);
    value->batch_axis = importer->options->batch_axis;
    value->batch_outer = 1;
    for (size_t axis = 0; axis < tensor->shape->n_dim; axis++)
        if (!read_length(survey, value, tensor->shape->dim[axis]))
            return false;
    return note_batch(survey, value);
}

static bool check_lengths_known(const input_survey *survey) {
    if (!survey->unknown.count)
        return true;
    tt_error_set(survey->error, TTRAIN_ERROR_USAGE,
                 "only the batch may be dynamic; give the other lengths as --dims ");
    for (int32_t i = 0; i < survey->unknown.count; i++)
        tt_error_append(survey->error, "%s%.100s=N", i ? "," : "", survey->unknown.words[i]);
    return false;
}

static bool add_input_layer(tt_onnx_importer *importer, tt_onnx_value *value, tt_error *error) {
    tt_shape row = value->shape;
    if (value->batch_axis >= 0) {
        value->shape.dims[value->batch_axis] = importer->batch;
        row = tt_shape_remove(&row, value->batch_axis);
    }
    if (row.rank == TT_MAX_RANK || !tt_onnx_shape_fits(&value->shape) ||
        tt_shape_elements(&row) > INT32_MAX)
        return tt_fail(error, TTRAIN_ERROR_DATA, "input \"%.200s\": %s is too large", value->name,
                       tt_shape_format(&value->shape).text);
    bool holds_ids = value->dtype == TT_INT32 || value->dtype == TT_INT64;
    value->kind = TT_ONNX_TENSOR;
    value->layer = tt_onnx_keep_layer(importer,
                                      &(tt_onnx_layer){tt_shape_insert(&row, 0, importer->batch),
                                                       holds_ids ? TT_INT32 : TT_FLOAT32,
                                                       .has_rows = true, .name = value->name},
                                      error);
    return value->layer != NULL;
}

bool tt_onnx_declare_inputs(tt_onnx_importer *importer, tt_error *error) {
    input_survey survey = {importer, .error = error};
    bool read = check_given_lengths(importer->options->dims, error);
    for (size_t i = 0; read && i < importer->input_count; i++) {
        tt_onnx_value *value = importer->leaves[i];
        read = !value->readers || read_input(&survey, value, importer->input_types[i]->type) ||
               tt_fail_at(error, "input \"%.200s\"", value->name);
    }
    read = read && check_lengths_known(&survey) && check_lengths_used(&survey);
    tt_dictionary_free(&survey.unknown);
    importer->is_dynamic = !survey.fixed_batch;
    if (survey.fixed_batch)
        importer->batch = survey.fixed_batch;
    for (size_t i = 0; read && i < importer->input_count; i++) {
        tt_onnx_value *value = importer->leaves[i];
        read = !value->readers || value->refusal || add_input_layer(importer, value, error);
    }
    return read;
}
