/* Layers that drop elements at random while training. They keep their input's layout. */
#include "ops/dropout.h"
#include "base/random.h"
#include "model/layers/layers.h"

typedef struct {
    double p;
    bool inplace;
} dropout_options;

static const tt_option dropout_table[] = {
    {TT_NUMBER(dropout_options, p), .fallback = "0.5", .range = TT_ZERO_TO_ONE,
     .help = "The probability that an element is dropped."},
    {TT_FLAG(dropout_options, inplace), .fallback = "false", .help = TT_INPLACE_HELP},
    {0},
};

static tt_tensor dropout_build(tt_builder *builder, const void *options, const tt_tensor *inputs,
                               int input_count) {
    (void)input_count;
    tt_dropout dropout = {((const dropout_options *)options)->p, tt_random_name_key(builder->name)};
    if (!builder->training || dropout.probability == 0)
        return inputs[0];
    return (tt_tensor){TT_APPLY(builder->graph, &tt_op_dropout, &dropout, inputs[0].value),
                       inputs[0].layout};
}

const tt_layer tt_layer_dropout = {
    .type = "dropout",
    .summary = "In training, zeroes each element with probability p and divides the rest by 1 - p.",
    .options = dropout_table,
    .options_size = sizeof(dropout_options),
    .min_inputs = 1,
    .max_inputs = 1,
    .build = dropout_build,
};
