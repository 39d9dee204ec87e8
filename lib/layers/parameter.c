/* Layers that bring a tensor of their own. */
#include "layers/axes.h"
#include "ops/arithmetic.h"
#include "ops/constant.h"
#include "ops/layout.h"
#include "ops/packed.h"
#include "ops/slice.h"

#include <inttypes.h>

typedef struct {
    tt_ints shape;
    int64_t init;
    double scale;
    bool requires_grad, bare_name;
} free_parameter_options;

static const char *const free_parameter_inits[] = {"zeros", "ones", "normal", "uniform", NULL};

static const tt_option free_parameter_table[] = {
    {TT_INTS(free_parameter_options, shape), .range = TT_POSITIVE,
     .help = "The shape of its weight, without the batch."},
    {TT_CHOICE(free_parameter_options, init), .fallback = "\"zeros\"",
     .choices = free_parameter_inits, .help = "Its first values; uniform is from -1 to 1."},
    {TT_NUMBER(free_parameter_options, scale), .fallback = "1",
     .help = "A factor on the first values."},
    {TT_FLAG(free_parameter_options, requires_grad), .fallback = "true",
     .help = "If false it is a buffer: saved with the weights, and never trained."},
    {TT_FLAG(free_parameter_options, bare_name), .fallback = "false",
     .help = "Names its tensor as the layer is named, without `.weight`."},
    {0},
};

static tt_tensor free_parameter_build(tt_builder *builder, const void *values, tt_tensor input) {
    (void)input;
    const free_parameter_options *options = values;
    const tt_fill fills[] = {{TT_FILL_CONSTANT, 0},
                             {TT_FILL_CONSTANT, options->scale},
                             {TT_FILL_NORMAL, options->scale},
                             {TT_FILL_UNIFORM, options->scale}};
    tt_shape shape = TT_SHAPE(1);
    (void)tt_append_lengths(builder, "shape", &shape, options->shape);
    tt_state weight = {.name = options->bare_name ? "" : "weight",
                       .kind = options->requires_grad ? TT_STATE_PARAMETER : TT_STATE_BUFFER,
                       .shape = tt_shape_remove(&shape, 0),
                       .fill = fills[options->init]};
    return (tt_tensor){tt_reshape(builder->graph, tt_layer_state(builder, &weight), &shape),
                       TT_ROW_MAJOR};
}

typedef struct {
    const cJSON *value;
    tt_ints shape;
} literal_options;

static const tt_option literal_table[] = {
    {TT_ANY(literal_options, value), .help = "A number, or nested lists of numbers."},
    {TT_INTS(literal_options, shape), .fallback = "null", .range = TT_POSITIVE,
     .help = "The shape, without the batch, that the value is reshaped or repeated to; by default "
             "the value's own."},
    {0},
};

/* Whether `item` has the shape's axes from `axis` on. Its numbers go to `*next` unless that is
 * NULL. */
static bool read_literal(const cJSON *item, const tt_shape *shape, int axis, float **next) {
    if (axis == shape->rank) {
        if (*next)
            *(*next)++ = (float)item->valuedouble;
        return cJSON_IsNumber(item);
    }
    bool fits = cJSON_IsArray(item) && cJSON_GetArraySize(item) == shape->dims[axis];
    for (const cJSON *child = item->child; fits && child; child = child->next)
        fits = read_literal(child, shape, axis + 1, next);
    return fits;
}

static tt_value *add_literal(tt_builder *builder, const cJSON *value) {
    tt_graph *graph = builder->graph;
    tt_shape shape = TT_SCALAR;
    for (const cJSON *list = value; cJSON_IsArray(list) && list->child; list = list->child)
        if (shape.rank < TT_MAX_RANK - 1)
            shape.dims[shape.rank++] = cJSON_GetArraySize(list);
    float *next = NULL;
    if (!value || !read_literal(value, &shape, 0, &next))
        return tt_refuse(builder, "value",
                         "expected a number, or lists of numbers that are of equal lengths and "
                         "nested at most %d deep",
                         TT_MAX_RANK - 1)
            .value;
    next = tt_arena_allocate(&graph->arena, tt_shape_elements(&shape), sizeof *next, &graph->error);
    tt_literal literal = {shape, TT_FLOAT32, next};
    (void)read_literal(value, &shape, 0, &next);
    return tt_graph_add(graph, &tt_op_literal, &literal, NULL, 0)->outputs[0];
}

static tt_tensor literal_build(tt_builder *builder, const void *values, tt_tensor input) {
    (void)input;
    const literal_options *options = values;
    tt_value *x = add_literal(builder, options->value);
    tt_shape shape = TT_SHAPE(1);
    tt_ints lengths =
        options->shape.count ? options->shape : (tt_ints){x->shape.rank, x->shape.dims};
    size_t bytes;
    (void)tt_append_lengths(builder, "shape", &shape, lengths);
    if (tt_shape_bytes(&shape, TT_FLOAT32, &bytes) && bytes == tt_value_bytes(x))
        return (tt_tensor){tt_reshape(builder->graph, x, &shape), TT_ROW_MAJOR};
    return (tt_tensor){tt_broadcast(builder->graph, x, &shape), TT_ROW_MAJOR};
}

bool tt_constant_is_one(const void *options) {
    const cJSON *value = ((const literal_options *)options)->value;
    while (cJSON_IsArray(value) && value->child && !value->child->next)
        value = value->child;
    return cJSON_GetNumberValue(value) == 1;
}

typedef struct {
    int64_t num_embeddings, embedding_dim, offset;
} positional_options;

static const tt_option positional_table[] = {
    {TT_INT(positional_options, num_embeddings), .range = TT_POSITIVE,
     .help = "The length of the longest sequence, plus the offset."},
    {TT_INT(positional_options, embedding_dim), .fallback = "null", .range = TT_POSITIVE,
     .help = "The length of the input's last axis; inferred, and checked if given."},
    {TT_INT(positional_options, offset), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "The row that the first position gets; RoBERTa's is 2."},
    {0},
};

static tt_tensor positional_build(tt_builder *builder, const void *values, tt_tensor input) {
    const positional_options *options = values;
    tt_shape shape = tt_tensor_shape(input);
    if (!tt_expect_rank(builder, input, 3, "[batch, T, D]") ||
        !tt_expect_size(builder, "embedding_dim", options->embedding_dim, shape.dims[2]))
        return input;
    if (shape.dims[1] + options->offset > options->num_embeddings)
        return tt_refuse(
            builder, "num_embeddings", "is %" PRId64 ", but the input has %" PRId64 " positions%s",
            options->num_embeddings, shape.dims[1], options->offset ? " after the offset" : "");
    tt_state weight = {.name = "weight",
                       .shape = TT_SHAPE(options->num_embeddings, shape.dims[2]),
                       .fill = {TT_FILL_NORMAL, 1}};
    tt_value *x = tt_in_layout(builder, input, TT_ROW_MAJOR);
    tt_value *table = tt_layer_state(builder, &weight);
    tt_value *rows =
        input.value->packing
            ? tt_look_up_positions(builder->graph, input.value->packing, table, options->offset)
            : tt_narrow(builder->graph, table, 0, options->offset, shape.dims[1]);
    return (tt_tensor){tt_binary(builder->graph, TT_BINARY_ADD, x, rows), TT_ROW_MAJOR};
}

const tt_layer tt_parameter_layers[] = {
    {TT_LAYER("parameter", free_parameter_table, free_parameter_options, free_parameter_build),
     .summary =
         "A learned tensor, such as a class token. It takes no input and gives [1, ...shape], "
         "which broadcasts over the batch."},
    {TT_LAYER("constant", literal_table, literal_options, literal_build),
     .summary = "A fixed tensor, which is not stored with the weights. It takes no input and gives "
                "[1, ...shape], which broadcasts over the batch."},
    {TT_ONE_INPUT_LAYER("positional_embedding", positional_table, positional_options,
                        positional_build),
     .summary = "Adds the first T rows of a learned weight [num_embeddings, D] to [batch, T, D]."},
    {0},
};
