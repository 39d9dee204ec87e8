/* The losses that a spec can name. */
#include "layers/losses.h"

#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/sampled_softmax.h"

#include <float.h>

/* In the order of tt_reduction. */
static const char *const reduction_names[] = {"mean", "sum", NULL};

#define LOSS_REDUCTION_OPTION(holder)                                                 \
    TT_CHOICE(holder, reduction), .fallback = "\"mean\"", .choices = reduction_names, \
                                  .help = "Whether a batch's losses are averaged or added."

/* For a node whose first inputs are what the metric compares. */
static tt_loss_values loss_values_of(const tt_graph *graph, const tt_node *node) {
    if (tt_graph_failed(graph))
        return (tt_loss_values){0};
    return (tt_loss_values){node->outputs[0], node->outputs[1], node->inputs[0], node->inputs[1]};
}

typedef struct {
    tt_numbers weight;
    int64_t ignore_index, reduction, negatives;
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
    {TT_INT(cross_entropy_options, negatives), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "Train a last linear layer on each target and this many sampled classes, if it has "
             "over 4 times as many and there is no `weight` or `label_smoothing`. 0 is the full "
             "softmax, as evaluation always is."},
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

/* `count` floats that the graph owns, which repeat those given. NULL if none are, or on failure. */
static const float *copy_loss_weights(tt_builder *builder, const char *option, tt_numbers given,
                                      size_t count) {
    tt_graph *graph = builder->graph;
    if (given.count == 0 || tt_graph_failed(graph))
        return NULL;
    float *weights = tt_arena_allocate(&graph->arena, count, sizeof *weights, &graph->error);
    bool any = false;
    for (size_t i = 0; weights && i < count; i++) {
        double weight = given.items[i % (size_t)given.count];
        if (weight > FLT_MAX) {
            tt_refuse(builder, option, "%g is too large for a float", weight);
            return NULL;
        }
        weights[i] = (float)weight;
        any |= weights[i] > 0;
    }
    if (!any)
        tt_refuse(builder, option, "every weight is 0, so nothing would be learnt");
    return weights;
}

static const float *copy_class_weights(tt_builder *builder, tt_numbers given, size_t classes) {
    if (given.count != 0 && (size_t)given.count != classes)
        tt_refuse(builder, "weight", "expected a number for each of the %zu classes, found %d",
                  classes, given.count);
    return copy_loss_weights(builder, "weight", given, classes);
}

/* Class weights and smoothing need every class. */
static int64_t usable_negatives(const cross_entropy_options *given) {
    return given->weight.count || given->label_smoothing > 0 ? 0 : given->negatives;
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
        .negatives = usable_negatives(given),
    };
    tt_graph *graph = builder->graph;
    const tt_node *loss = TT_NODE(graph, &tt_op_cross_entropy, &attributes, input, target);
    return loss_values_of(graph, builder->training ? tt_sample_loss(graph, loss) : loss);
}

static const tt_loss loss_cross_entropy = {
    .type = "cross_entropy",
    .summary = "Minus the log of the target class's softmax, for logits [batch, ..., classes].",
    .options = cross_entropy_table,
    .options_size = sizeof(cross_entropy_options),
    .metric = TT_METRIC_CLASSES,
    .takes_scores = true,
    .target = cross_entropy_target,
    .build = cross_entropy_build,
};

bool tt_loss_samples(const tt_loss *loss, const void *options, size_t classes) {
    return loss == &loss_cross_entropy && tt_is_worth_sampling(usable_negatives(options), classes);
}

static tt_port target_like_input(const void *options, const tt_shape *input_row) {
    (void)options;
    return (tt_port){.dtype = TT_FLOAT32, .shape = *input_row};
}

static tt_loss_values add_element_loss(tt_builder *builder, int64_t reduction, tt_penalty penalty,
                                       double divisor, tt_value *input, tt_value *target) {
    tt_element_loss loss = {
        .reduction = (tt_reduction)reduction, .penalty = penalty, .divisor = divisor};
    return loss_values_of(builder->graph,
                          TT_NODE(builder->graph, &tt_op_element_loss, &loss, input, target));
}

/* For an option that scales a loss, and so must be a float whose reciprocal is one too. */
static float loss_scale_option(tt_builder *builder, const char *option, double value) {
    if (value >= FLT_MIN && value <= FLT_MAX)
        return (float)value;
    tt_refuse(builder, option, "%g is too %s for a float", value, value > 1 ? "large" : "small");
    return 1;
}

typedef struct {
    int64_t reduction;
    double delta, beta;
} distance_options;

static const tt_option distance_table[] = {
    {LOSS_REDUCTION_OPTION(distance_options)},
    {0},
};

/* Starts a loss that is a sum over the differences from a target of the input's shape. */
#define DISTANCE_LOSS(name, table, function)                                      \
    .type = (name), .options = (table), .options_size = sizeof(distance_options), \
    .metric = TT_METRIC_VALUES, .target = target_like_input, .build = (function)

static tt_loss_values mse_build(tt_builder *builder, const void *options, tt_value *input,
                                tt_value *target) {
    const distance_options *given = options;
    return add_element_loss(builder, given->reduction, (tt_penalty){.kind = TT_PENALTY_SQUARE}, 1,
                            input, target);
}

static const tt_loss loss_mse = {DISTANCE_LOSS("mse", distance_table, mse_build),
                                 .summary =
                                     "The squared difference from a target of the input's shape."};

static tt_loss_values l1_build(tt_builder *builder, const void *options, tt_value *input,
                               tt_value *target) {
    const distance_options *given = options;
    return add_element_loss(builder, given->reduction, (tt_penalty){.kind = TT_PENALTY_ABSOLUTE}, 1,
                            input, target);
}

static const tt_loss loss_l1 = {DISTANCE_LOSS("l1", distance_table, l1_build),
                                .summary =
                                    "The absolute difference from a target of the input's shape."};

static const tt_option huber_table[] = {
    {LOSS_REDUCTION_OPTION(distance_options)},
    {TT_NUMBER(distance_options, delta), .fallback = "1", .range = TT_POSITIVE,
     .help = "The difference at which the loss turns from a parabola into a line."},
    {0},
};

static tt_loss_values huber_build(tt_builder *builder, const void *options, tt_value *input,
                                  tt_value *target) {
    const distance_options *given = options;
    tt_penalty penalty = {.kind = TT_PENALTY_HUBER,
                          .delta = loss_scale_option(builder, "delta", given->delta)};
    return add_element_loss(builder, given->reduction, penalty, 1, input, target);
}

static const tt_loss loss_huber = {
    DISTANCE_LOSS("huber", huber_table, huber_build),
    .summary = "Half the squared difference from a target of the input's shape, going on in a "
               "straight line beyond delta, so that outliers count for less."};

static const tt_option smooth_l1_table[] = {
    {LOSS_REDUCTION_OPTION(distance_options)},
    {TT_NUMBER(distance_options, beta), .fallback = "1", .range = TT_NOT_NEGATIVE,
     .help = "The difference below which the loss is a parabola; 0 gives l1."},
    {0},
};

static tt_loss_values smooth_l1_build(tt_builder *builder, const void *options, tt_value *input,
                                      tt_value *target) {
    const distance_options *given = options;
    if (given->beta == 0)
        return l1_build(builder, options, input, target);
    tt_penalty penalty = {.kind = TT_PENALTY_HUBER,
                          .delta = loss_scale_option(builder, "beta", given->beta)};
    return add_element_loss(builder, given->reduction, penalty, given->beta, input, target);
}

static const tt_loss loss_smooth_l1 = {
    DISTANCE_LOSS("smooth_l1", smooth_l1_table, smooth_l1_build),
    .summary = "Like l1, but rounded where the difference is below beta: huber divided by beta."};

typedef struct {
    tt_numbers weight, pos_weight;
    int64_t reduction;
} binary_options;

static const tt_option binary_table[] = {
    {TT_NUMBERS(binary_options, weight), .fallback = "null", .range = TT_NOT_NEGATIVE,
     .help = "A factor on the loss: one number, or one for each label along the last axis."},
    {LOSS_REDUCTION_OPTION(binary_options)},
    {TT_NUMBERS(binary_options, pos_weight), .fallback = "null", .range = TT_NOT_NEGATIVE,
     .help = "The same for positive targets alone. Above 1, it favours recall."},
    {0},
};

static tt_port binary_target(const void *options, const tt_shape *input_row) {
    tt_port target = target_like_input(options, input_row);
    target.zero_to_one = true;
    return target;
}

static void check_label_weights(tt_builder *builder, const char *option, tt_numbers given,
                                size_t labels) {
    if (given.count > 1 && (size_t)given.count != labels)
        tt_refuse(builder, option,
                  "expected one number, or one for each of the %zu labels; found %d", labels,
                  given.count);
}

static tt_loss_values binary_build(tt_builder *builder, const void *options, tt_value *input,
                                   tt_value *target) {
    const binary_options *given = options;
    bool is_by_label =
        input->shape.rank > 1 && TT_MAX(given->weight.count, given->pos_weight.count) > 1;
    tt_penalty penalty = {.kind = TT_PENALTY_LOGISTIC,
                          .period = is_by_label ? tt_shape_last(&input->shape) : 1};
    check_label_weights(builder, "weight", given->weight, penalty.period);
    check_label_weights(builder, "pos_weight", given->pos_weight, penalty.period);
    size_t count = penalty.period + TT_PENALTY_OVERHANG;
    penalty.weights = copy_loss_weights(builder, "weight", given->weight, count);
    penalty.positive_weights = copy_loss_weights(builder, "pos_weight", given->pos_weight, count);
    return add_element_loss(builder, given->reduction, penalty, 1, input, target);
}

static const tt_loss loss_binary_cross_entropy_with_logits = {
    .type = "binary_cross_entropy_with_logits",
    .summary = "Cross-entropy of the sigmoid of each logit, against a target from 0 to 1 of the "
               "input's shape.",
    .options = binary_table,
    .options_size = sizeof(binary_options),
    .metric = TT_METRIC_SIGNS,
    .takes_scores = true,
    .target = binary_target,
    .build = binary_build,
};

typedef struct {
    double temperature;
    bool normalize, symmetric;
    int64_t reduction;
} contrastive_options;

static const tt_option contrastive_table[] = {
    {TT_NUMBER(contrastive_options, temperature), .fallback = "0.07", .range = TT_POSITIVE,
     .help = "What the similarities are divided by before the softmax."},
    {TT_FLAG(contrastive_options, normalize), .fallback = "true",
     .help = "Whether similarity is the cosine, rather than the dot product."},
    {TT_FLAG(contrastive_options, symmetric), .fallback = "false",
     .help = "Averages with the loss of each target picking its input, as CLIP does."},
    {LOSS_REDUCTION_OPTION(contrastive_options)},
    {0},
};

static tt_loss_values contrastive_build(tt_builder *builder, const void *options, tt_value *input,
                                        tt_value *target) {
    const contrastive_options *given = options;
    tt_graph *graph = builder->graph;
    if (!tt_expect_rank(builder, (tt_tensor){input, TT_ROW_MAJOR}, 2, "[batch, features]"))
        return (tt_loss_values){0};
    tt_note_joined_rows(builder);
    tt_row_scale warm = {1 / loss_scale_option(builder, "temperature", given->temperature),
                         given->normalize};
    tt_row_scale unit = {1, true}, half = {0.5F, false};
    tt_cross_entropy choice = {.reduction = (tt_reduction)given->reduction, .ignore_index = -1};

    tt_value *matches =
        tt_graph_add(graph, &tt_op_row_numbers, &input->shape.dims[0], NULL, 0)->outputs[0];
    input = TT_APPLY(graph, &tt_op_scale_rows, &warm, input);
    if (given->normalize)
        target = TT_APPLY(graph, &tt_op_scale_rows, &unit, target);
    tt_value *logits = TT_APPLY(graph, &tt_op_linear, NULL, input, target, NULL);
    tt_loss_values values =
        loss_values_of(graph, TT_NODE(graph, &tt_op_cross_entropy, &choice, logits, matches));
    if (!given->symmetric || tt_graph_failed(graph))
        return values;
    tt_value *transposed = tt_permute(graph, logits, &(tt_axes){{1, 0}});
    tt_value *reverse = TT_APPLY(graph, &tt_op_cross_entropy, &choice, transposed, matches);
    tt_value *both = TT_APPLY(graph, &tt_op_add, NULL, values.loss, reverse);
    values.loss = TT_APPLY(graph, &tt_op_scale_rows, &half, both);
    return values;
}

static const tt_loss loss_contrastive = {
    .type = "contrastive",
    .summary = "For two [batch, features] layers, named as input and target, whose rows match: the "
               "cross-entropy of each input picking its own target from among the batch's.",
    .options = contrastive_table,
    .options_size = sizeof(contrastive_options),
    .metric = TT_METRIC_CLASSES,
    .needs_named_target = true,
    .target = target_like_input,
    .build = contrastive_build,
};

const tt_loss *const tt_losses[] = {&loss_cross_entropy, &loss_binary_cross_entropy_with_logits,
                                    &loss_mse,           &loss_l1,
                                    &loss_huber,         &loss_smooth_l1,
                                    &loss_contrastive,   NULL};
