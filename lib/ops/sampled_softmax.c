#include "ops/sampled_softmax.h"

#include "base/random.h"
#include "base/scalar_math.h"
#include "ops/arithmetic.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/slice.h"

#include <math.h>
#include <string.h>

/* ---- Drawing ---- */

/* Each stratum has one class, and the others are shared out by a fourth power. A class is then
 * drawn about as often as its id to the power -3/4, as word2vec would draw words that follow Zipf's
 * law. The first ids are drawn at every step, and the last a quarter as often as uniform ones. */
static int64_t stratum_start(const tt_negatives *draw, int64_t stratum) {
    double share = (double)stratum / (double)draw->negatives, square = share * share;
    return stratum + (int64_t)((double)(draw->classes - draw->negatives) * (square * square));
}

/* The place of `id` among rising ids, or `count` if it is not one of them. */
static size_t find_negative(const int32_t *negatives, size_t count, int32_t id) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (negatives[middle] < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && negatives[low] == id ? low : count;
}

/* The scratch holds the logarithms of the strata's sizes. */
static void fill_drawn_rows_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const tt_call *call = context;
    const tt_negatives *draw = call->attributes;
    const int32_t *targets = call->inputs[0], *negatives = call->outputs[TT_DRAWN_NEGATIVES];
    int32_t *positives = call->outputs[TT_DRAWN_POSITIVES];
    int32_t *columns = call->outputs[TT_DRAWN_COLUMNS];
    size_t count = (size_t)draw->negatives;
    for (size_t row = first; row < end; row++) {
        bool is_ignored = targets[row] == draw->ignore_index;
        positives[row] = is_ignored ? negatives[0] : targets[row];
        columns[row] = is_ignored ? -1 : 0;
        float *offsets = (float *)call->outputs[TT_DRAWN_OFFSETS] + row * count;
        memcpy(offsets, call->scratch, count * sizeof *offsets);
        size_t hit = find_negative(negatives, count, positives[row]);
        if (hit < count)
            offsets[hit] = -INFINITY;
    }
}

static void draw_negatives_run(const tt_call *call) {
    const tt_negatives *draw = call->attributes;
    uint64_t key = tt_random_bits(call->step->random_key, tt_random_name_key("loss negatives"));
    int32_t *negatives = call->outputs[TT_DRAWN_NEGATIVES];
    float *log_sizes = call->scratch;
    for (int64_t i = 0, start = 0; i < draw->negatives; i++) {
        int64_t size = stratum_start(draw, i + 1) - start;
        negatives[i] =
            (int32_t)(start + (int64_t)(tt_random_bits(key, (uint64_t)i) % (uint64_t)size));
        log_sizes[i] = (float)tt_log((double)size);
        start += size;
    }
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->inputs[0]),
                    tt_divide_up(TT_ELEMENTWISE_BLOCK, (size_t)draw->negatives),
                    fill_drawn_rows_task, call);
}

static bool draw_negatives_infer(tt_node *node, tt_error *error) {
    (void)error;
    int64_t count = ((const tt_negatives *)node->attributes)->negatives;
    const tt_shape *rows = &node->inputs[0]->shape;
    tt_value *const *outputs = node->outputs;
    outputs[TT_DRAWN_NEGATIVES]->shape = TT_SHAPE(count);
    outputs[TT_DRAWN_OFFSETS]->shape = tt_shape_insert(rows, rows->rank, count);
    outputs[TT_DRAWN_POSITIVES]->shape = outputs[TT_DRAWN_COLUMNS]->shape = *rows;
    for (int i = 0; i < TT_DRAWN_OUTPUTS; i++)
        outputs[i]->dtype = i == TT_DRAWN_OFFSETS ? TT_FLOAT32 : TT_INT32;
    return true;
}

static size_t draw_negatives_scratch(const tt_node *node, const tt_compute *compute) {
    (void)compute;
    return tt_value_elements(node->outputs[TT_DRAWN_NEGATIVES]) * sizeof(float);
}

const tt_op tt_op_draw_negatives = {
    .name = "draw_negatives",
    .attributes_size = sizeof(tt_negatives),
    .output_count = TT_DRAWN_OUTPUTS,
    .infer = draw_negatives_infer,
    .run = draw_negatives_run,
    .scratch = draw_negatives_scratch,
};

/* ---- The loss ---- */

const tt_node *tt_sampled_head(const tt_node *loss) {
    if (loss->op != &tt_op_cross_entropy)
        return NULL;
    const tt_value *logits = tt_value_base(loss->inputs[0]);
    const tt_node *head = logits->producer;
    size_t classes = tt_shape_last(&loss->inputs[0]->shape);
    bool is_head = head && head->op == &tt_op_linear && tt_shape_last(&logits->shape) == classes;
    const tt_cross_entropy *options = loss->attributes;
    return is_head && tt_is_worth_sampling(options->negatives, classes) ? head : NULL;
}

typedef struct {
    tt_value *x;             /* [..., in], with a row for each target */
    tt_value *weight, *bias; /* [classes, in], and [classes, 1] or NULL */
    tt_value *const *drawn;
} sampled_head;

/* NULL if there is no table. */
static tt_value *look_up_classes(tt_graph *graph, tt_value *ids, tt_value *table) {
    if (!table)
        return NULL;
    tt_embedding lookup = {table->shape.dims[0], .padding = -1, .sparse = true};
    return TT_APPLY(graph, &tt_op_embedding, &lookup, ids, table);
}

/* [..., 1] */
static tt_value *add_positive_logits(tt_graph *graph, const sampled_head *head) {
    tt_value *ids = head->drawn[TT_DRAWN_POSITIVES];
    tt_shape shape = tt_shape_insert(&ids->shape, ids->shape.rank, 1);
    tt_value *terms =
        tt_binary(graph, TT_BINARY_MULTIPLY, head->x, look_up_classes(graph, ids, head->weight));
    tt_value *logits = tt_sum_to(graph, terms, &shape, 1);
    tt_value *bias = look_up_classes(graph, ids, head->bias);
    return bias ? TT_APPLY(graph, &tt_op_add, NULL, logits, bias) : logits;
}

/* [..., negatives] */
static tt_value *add_negative_logits(tt_graph *graph, const sampled_head *head) {
    tt_value *ids = head->drawn[TT_DRAWN_NEGATIVES];
    tt_value *weight = look_up_classes(graph, ids, head->weight);
    tt_value *bias = look_up_classes(graph, ids, head->bias);
    tt_value *logits = TT_APPLY(graph, &tt_op_linear, NULL, head->x, weight,
                                bias ? tt_reshape(graph, bias, &ids->shape) : NULL);
    return TT_APPLY(graph, &tt_op_add, NULL, logits, head->drawn[TT_DRAWN_OFFSETS]);
}

const tt_node *tt_sample_loss(tt_graph *graph, const tt_node *loss) {
    const tt_node *linear = tt_graph_failed(graph) ? NULL : tt_sampled_head(loss);
    if (!linear)
        return loss;
    const tt_cross_entropy *options = loss->attributes;
    tt_value *target = loss->inputs[1], *weight = linear->inputs[1], *bias = linear->inputs[2];
    int axis = target->shape.rank;
    tt_negatives draw = {weight->shape.dims[0], options->negatives, options->ignore_index};
    const tt_node *drawn = TT_NODE(graph, &tt_op_draw_negatives, &draw, target);
    if (tt_graph_failed(graph))
        return loss;

    const char *label = graph->label;
    graph->label = linear->label;
    tt_shape rows = tt_shape_insert(&target->shape, axis, weight->shape.dims[1]);
    sampled_head head = {.weight = weight, .drawn = drawn->outputs};
    head.x = tt_reshape(graph, linear->inputs[0], &rows);
    head.bias = bias ? tt_reshape(graph, bias, &TT_SHAPE(draw.classes, 1)) : NULL;
    tt_value *positive = add_positive_logits(graph, &head);
    tt_value *negative = add_negative_logits(graph, &head);
    graph->label = label;
    tt_value *logits = TT_APPLY(graph, &tt_op_concatenate, &axis, positive, negative);
    tt_cross_entropy first_column = {.reduction = options->reduction, .ignore_index = -1};
    return TT_NODE(graph, &tt_op_cross_entropy, &first_column, logits,
                   drawn->outputs[TT_DRAWN_COLUMNS]);
}
