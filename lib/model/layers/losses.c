/* The losses that a spec can name. */
#include "model/layers/layers.h"
#include "ops/loss.h"

#include <float.h>

/* In the order of tt_reduction. */
static const char *const reduction_names[] = {"mean", "sum", NULL};

#define LOSS_REDUCTION_OPTION(holder)                                                 \
    TT_CHOICE(holder, reduction), .fallback = "\"mean\"", .choices = reduction_names, \
                                  .help = "Whether a batch's losses are averaged or added."

static tt_loss_values loss_values_of(const tt_node *node) {
    return (tt_loss_values){node->outputs[0], node->outputs[1]};
}

typedef struct {
    tt_numbers weight;
    int64_t ignore_index, reduction;
    double label_smoothing;
} cross_entropy_options;

static const tt_option cross_entropy_table[] = {
    {TT_NUMBERS(cross_entropy_options, weight), .fallback = "null", .range = TT_NOT_NEGATIVE,
     .help = "A factor for each class. A mean divides by the sum of its targets' factors."},
    {TT_INT(cross_entropy_options, ignore_index), .fallback = "-100",
     .help = "A target that adds nothing to the loss or its gradient."},
    {LOSS_REDUCTION_OPTION(cross_entropy_options)},
    {TT_NUMBER(cross_entropy_options, label_smoothing), .fallback = "0", .range = TT_ZERO_TO_ONE,
     .help = "The share of each target that is spread evenly over all classes."},
    {0},
};

static tt_port cross_entropy_target(const void *options, const tt_shape *input_row) {
    tt_port target = {.dtype = TT_INT32,
                      .limit = (int64_t)tt_shape_last(input_row),
                      .ignores = true,
                      .ignored = ((const cross_entropy_options *)options)->ignore_index};
    if (input_row->rank > 0)
        target.shape = tt_shape_remove(input_row, input_row->rank - 1);
    return target;
}

/* As floats that the graph owns; NULL if there are none, or after a failure. */
static const float *copy_class_weights(tt_builder *builder, tt_numbers given, size_t classes) {
    if (given.count == 0)
        return NULL;
    if ((size_t)given.count != classes) {
        tt_refuse(builder, "weight", "expected a number for each of the %zu classes, found %d",
                  classes, given.count);
        return NULL;
    }
    tt_error error;
    float *weights = tt_arena_allocate(&builder->graph->arena, classes, sizeof *weights, &error);
    if (!weights) {
        tt_graph_fail(builder->graph, &error);
        return NULL;
    }
    bool any = false;
    for (size_t c = 0; c < classes; c++) {
        if (given.items[c] > FLT_MAX) {
            tt_refuse(builder, "weight", "%g is too large for a float", given.items[c]);
            return NULL;
        }
        weights[c] = (float)given.items[c];
        any |= weights[c] > 0;
    }
    if (!any)
        tt_refuse(builder, "weight", "every weight is 0, so nothing would be learnt");
    return weights;
}

static tt_loss_values cross_entropy_build(tt_builder *builder, const void *options, tt_value *input,
                                          tt_value *target) {
    const cross_entropy_options *given = options;
    if (input->shape.rank < 2)
        tt_refuse(builder, NULL, "expected an input [batch, ..., classes], found %s",
                  tt_shape_format(&input->shape).text);
    tt_cross_entropy attributes = {
        .reduction = (tt_reduction)given->reduction,
        .weights = copy_class_weights(builder, given->weight, tt_shape_last(&input->shape)),
        .ignore_index = given->ignore_index,
        .label_smoothing = given->label_smoothing,
    };
    return loss_values_of(
        TT_NODE(builder->graph, &tt_op_cross_entropy, &attributes, input, target));
}

const tt_loss tt_loss_cross_entropy = {
    .type = "cross_entropy",
    .summary = "Minus the log of the target class's softmax, for logits [batch, ..., classes].",
    .options = cross_entropy_table,
    .options_size = sizeof(cross_entropy_options),
    .target = cross_entropy_target,
    .build = cross_entropy_build,
};

typedef struct {
    int64_t reduction;
} mse_options;

static const tt_option mse_table[] = {
    {LOSS_REDUCTION_OPTION(mse_options)},
    {0},
};

static tt_port target_like_input(const void *options, const tt_shape *input_row) {
    (void)options;
    return (tt_port){.dtype = TT_FLOAT32, .shape = *input_row};
}

static tt_loss_values mse_build(tt_builder *builder, const void *options, tt_value *input,
                                tt_value *target) {
    tt_reduction reduction = (tt_reduction)((const mse_options *)options)->reduction;
    return loss_values_of(TT_NODE(builder->graph, &tt_op_mse, &reduction, input, target));
}

const tt_loss tt_loss_mse = {
    .type = "mse",
    .summary = "The squared difference from a target of the input's shape.",
    .options = mse_table,
    .options_size = sizeof(mse_options),
    .target = target_like_input,
    .build = mse_build,
};
