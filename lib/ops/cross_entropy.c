/* With smoothing e, class weights w and the target t, a row's loss is
 *
 *     (1 - e) w[t] (-log p[t])  +  e / classes * the sum over c of w[c] (-log p[c])
 *
 * and a mean divides by the sum of w[t] over the rows. */
#include "ops/loss.h"

#include "base/scalar_math.h"
#include "base/size.h"
#include "ops/elementwise.h"

#include <string.h>

typedef struct {
    const tt_call *call;
    size_t rows, classes;
    size_t block;          /* rows in a task */
    double spread;         /* e / classes */
    double spread_weights; /* that times the sum of the weights */
    double scale;          /* backward: the gradient of the sum of the rows' losses */
} cross_entropy_job;

/* Of one block of rows. */
typedef struct {
    double loss, weight;
    bool counts;
} cross_entropy_sums;

static size_t cross_entropy_block(const tt_node *node) {
    return tt_divide_up(TT_ELEMENTWISE_BLOCK / 4, tt_shape_last(&node->inputs[0]->shape));
}

static size_t cross_entropy_block_count(const tt_node *node) {
    return tt_divide_up(tt_value_elements(node->inputs[1]), cross_entropy_block(node));
}

static cross_entropy_job describe_cross_entropy(const tt_call *call) {
    const tt_cross_entropy *options = call->attributes;
    cross_entropy_job job = {.call = call,
                             .rows = tt_value_elements(call->node->inputs[1]),
                             .classes = tt_shape_last(&call->node->inputs[0]->shape),
                             .block = cross_entropy_block(call->node)};
    job.spread = options->label_smoothing / (double)job.classes;
    if (!options->weights)
        job.spread_weights = options->label_smoothing;
    for (size_t c = 0; options->weights && c < job.classes; c++)
        job.spread_weights += job.spread * options->weights[c];
    return job;
}

static double class_weight(const tt_cross_entropy *options, int32_t target) {
    return options->weights ? options->weights[target] : 1;
}

static bool cross_entropy_infer(tt_node *node, tt_error *error) {
    const tt_shape *logits = &node->inputs[0]->shape;
    const tt_value *target = node->inputs[1];
    if (logits->rank < 1 || tt_shape_last(logits) < 1)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "the shape %s has no classes",
                       tt_shape_format(logits).text);
    tt_shape rows = tt_shape_remove(logits, logits->rank - 1);
    if (target->dtype != TT_INT32 || !tt_shape_equal(&rows, &target->shape))
        return tt_fail(error, TTRAIN_ERROR_SPEC, "expected integer targets %s, found %s %s",
                       tt_shape_format(&rows).text, tt_dtype_name(target->dtype),
                       tt_shape_format(&target->shape).text);
    node->outputs[0]->shape = node->outputs[1]->shape = TT_SCALAR;
    node->outputs[2]->shape = tt_shape_insert(&rows, rows.rank, 2);
    return true;
}

static size_t cross_entropy_scratch(const tt_node *node, const tt_compute *compute) {
    (void)compute;
    return cross_entropy_block_count(node) * sizeof(cross_entropy_sums);
}

static void cross_entropy_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const cross_entropy_job *job = context;
    const tt_call *call = job->call;
    const tt_cross_entropy *options = call->attributes;
    const tt_loss_kernels *kernels = call->compute->kernels->loss;
    const int32_t *targets = call->inputs[1];
    tt_softmax_row *saved = call->outputs[2];
    cross_entropy_sums sums = {0};
    for (size_t row = first; row < end; row++) {
        const float *x = (const float *)call->inputs[0] + row * job->classes;
        bool ignored = targets[row] == options->ignore_index;
        tt_softmax_row softmax =
            ignored ? (tt_softmax_row){0} : kernels->softmax_row(x, job->classes);
        if (saved)
            saved[row] = softmax;
        if (ignored)
            continue;

        double weight = class_weight(options, targets[row]), log_sum = tt_log(softmax.sum);
        sums.loss += (1 - options->label_smoothing) * weight *
                     ((double)softmax.largest - x[targets[row]] + log_sum);
        /* Only with smoothing, since a masked class's logit of minus infinity would spoil it. */
        if (options->label_smoothing > 0)
            sums.loss += job->spread_weights * log_sum +
                         job->spread *
                             kernels->shortfall(x, options->weights, softmax.largest, job->classes);
        sums.weight += weight;
        sums.counts = true;
    }
    ((cross_entropy_sums *)call->scratch)[first / job->block] = sums;
}

static void cross_entropy_run(const tt_call *call) {
    const tt_cross_entropy *options = call->attributes;
    cross_entropy_job job = describe_cross_entropy(call);
    tt_parallel_for(call->compute->pool, job.rows, job.block, cross_entropy_task, &job);

    const cross_entropy_sums *blocks = call->scratch;
    cross_entropy_sums total = {0};
    for (size_t i = 0, count = cross_entropy_block_count(call->node); i < count; i++) {
        total.loss += blocks[i].loss;
        total.weight += blocks[i].weight;
        total.counts |= blocks[i].counts;
    }
    double weight = options->reduction == TT_REDUCE_MEAN ? total.weight : total.counts;
    *(float *)call->outputs[0] = weight > 0 ? (float)(total.loss / weight) : 0;
    *(float *)call->outputs[1] = (float)weight;
}

static void cross_entropy_gradient(tt_graph *graph, const tt_node *node,
                                   tt_value *const *of_outputs, tt_value **of_inputs) {
    of_inputs[0] = TT_APPLY(graph, &tt_op_cross_entropy_backward, node->attributes, node->inputs[0],
                            node->inputs[1], node->outputs[1], node->outputs[2], of_outputs[0]);
}

const tt_op tt_op_cross_entropy = {
    .name = "cross_entropy",
    .attributes_size = sizeof(tt_cross_entropy),
    .output_count = 3,
    .infer = cross_entropy_infer,
    .run = cross_entropy_run,
    .gradient = TT_TRAINING(cross_entropy_gradient),
    .scratch = cross_entropy_scratch,
    .optional_outputs = 1U << 2,
};

static void cross_entropy_backward_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const cross_entropy_job *job = context;
    const tt_call *call = job->call;
    const tt_cross_entropy *options = call->attributes;
    const int32_t *targets = call->inputs[1];
    const tt_softmax_row *saved = call->inputs[3];
    for (size_t row = first; row < end; row++) {
        const float *x = (const float *)call->inputs[0] + row * job->classes;
        float *dx = (float *)call->outputs[0] + row * job->classes;
        if (targets[row] == options->ignore_index || job->scale == 0) {
            memset(dx, 0, job->classes * sizeof *dx);
            continue;
        }
        double on_target = (1 - options->label_smoothing) * class_weight(options, targets[row]);
        double on_softmax = (on_target + job->spread_weights) / saved[row].sum;
        call->compute->kernels->loss->softmax_gradient(
            dx, x, options->weights, saved[row].largest, (float)(job->scale * on_softmax),
            (float)(job->scale * job->spread), job->classes);
        dx[targets[row]] -= (float)(job->scale * on_target);
    }
}

static void cross_entropy_backward_run(const tt_call *call) {
    cross_entropy_job job = describe_cross_entropy(call);
    double weight = *(const float *)call->inputs[2], seed = *(const float *)call->inputs[4];
    job.scale = weight > 0 ? seed / weight : 0;
    tt_parallel_for(call->compute->pool, job.rows, job.block, cross_entropy_backward_task, &job);
}

const tt_op tt_op_cross_entropy_backward = {
    .name = "cross_entropy_backward",
    .attributes_size = sizeof(tt_cross_entropy),
    .output_count = 1,
    .infer = tt_infer_like_input,
    .run = cross_entropy_backward_run,
    .overwrites = 1U << 0,
};
