/* With smoothing e, class weights w and the target t, a row's loss is
 *
 *     (1 - e) w[t] (-log p[t])  +  e / classes * the sum over c of w[c] (-log p[c])
 *
 * and a mean divides by the sum of w[t] over the rows. */
#include "ops/loss.h"

#include "base/scalar_math.h"
#include "base/size.h"
#include "compute/gemm.h"
#include "ops/arithmetic.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/quantized.h"

#include <string.h>

typedef struct {
    const tt_call *call;
    const tt_cross_entropy *options;
    const int32_t *targets;
    size_t rows, classes;
    size_t block;          /* rows in a task */
    double spread;         /* e / classes */
    double spread_weights; /* that times the sum of the weights */
    double scale;          /* backward: the gradient of the sum of the rows' losses */
} cross_entropy_job;

/* Of some rows. */
typedef struct {
    double loss, weight;
    bool counts;
} cross_entropy_sums;

static size_t cross_entropy_block(size_t classes) {
    return tt_divide_up(TT_ELEMENTWISE_BLOCK / 4, classes);
}

static size_t cross_entropy_block_count(const tt_node *node) {
    return tt_divide_up(tt_value_elements(node->inputs[1]),
                        cross_entropy_block(tt_shape_last(&node->inputs[0]->shape)));
}

static cross_entropy_job describe_cross_entropy(const tt_call *call,
                                                const tt_cross_entropy *options, size_t classes) {
    cross_entropy_job job = {.call = call,
                             .options = options,
                             .targets = call->inputs[1],
                             .rows = tt_value_elements(call->node->inputs[1]),
                             .classes = classes,
                             .block = cross_entropy_block(classes)};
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

/* Adds the row, whose logits are `x`, to the sums. */
static tt_softmax_row add_cross_entropy_row(const cross_entropy_job *job, size_t row,
                                            const float *x, cross_entropy_sums *sums) {
    const tt_cross_entropy *options = job->options;
    const tt_loss_kernels *kernels = job->call->compute->kernels->loss;
    int32_t target = job->targets[row];
    if (target == options->ignore_index)
        return (tt_softmax_row){0};
    tt_softmax_row softmax = kernels->softmax_row(x, job->classes);
    double weight = class_weight(options, target), log_sum = tt_log(softmax.sum);
    sums->loss +=
        (1 - options->label_smoothing) * weight * ((double)softmax.largest - x[target] + log_sum);
    /* Only with smoothing, since a masked class's logit of minus infinity would make it infinite.
     */
    if (options->label_smoothing > 0)
        sums->loss +=
            job->spread_weights * log_sum +
            job->spread * kernels->shortfall(x, options->weights, softmax.largest, job->classes);
    sums->weight += weight;
    sums->counts = true;
    return softmax;
}

/* `dx` may be `x`. */
static void cross_entropy_row_gradient(const cross_entropy_job *job, size_t row, const float *x,
                                       tt_softmax_row softmax, float *dx) {
    const tt_cross_entropy *options = job->options;
    int32_t target = job->targets[row];
    if (target == options->ignore_index || job->scale == 0) {
        memset(dx, 0, job->classes * sizeof *dx);
        return;
    }
    double on_target = (1 - options->label_smoothing) * class_weight(options, target);
    double on_softmax = (on_target + job->spread_weights) / softmax.sum;
    job->call->compute->kernels->loss->softmax_gradient(
        dx, x, options->weights, softmax.largest, (float)(job->scale * on_softmax),
        (float)(job->scale * job->spread), job->classes);
    dx[target] -= (float)(job->scale * on_target);
}

static double cross_entropy_divisor(const tt_cross_entropy *options, cross_entropy_sums total) {
    return options->reduction == TT_REDUCE_MEAN ? total.weight : total.counts;
}

static void finish_cross_entropy(const cross_entropy_job *job, const cross_entropy_sums *parts,
                                 size_t count) {
    cross_entropy_sums total = {0};
    for (size_t i = 0; i < count; i++) {
        total.loss += parts[i].loss;
        total.weight += parts[i].weight;
        total.counts |= parts[i].counts;
    }
    double weight = cross_entropy_divisor(job->options, total);
    *(float *)job->call->outputs[0] = weight > 0 ? (float)(total.loss / weight) : 0;
    *(float *)job->call->outputs[1] = (float)weight;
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
    tt_softmax_row *saved = call->outputs[2];
    cross_entropy_sums sums = {0};
    for (size_t row = first; row < end; row++) {
        const float *x = (const float *)call->inputs[0] + row * job->classes;
        tt_softmax_row softmax = add_cross_entropy_row(job, row, x, &sums);
        if (saved)
            saved[row] = softmax;
    }
    ((cross_entropy_sums *)call->scratch)[first / job->block] = sums;
}

static void cross_entropy_run(const tt_call *call) {
    cross_entropy_job job = describe_cross_entropy(call, call->attributes,
                                                   tt_shape_last(&call->node->inputs[0]->shape));
    tt_parallel_for(call->compute->pool, job.rows, job.block, cross_entropy_task, &job);
    finish_cross_entropy(&job, call->scratch, cross_entropy_block_count(call->node));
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
    .scratch = cross_entropy_scratch,
    .optional_outputs = 1U << 2,
};

static void cross_entropy_backward_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const cross_entropy_job *job = context;
    const tt_call *call = job->call;
    const tt_softmax_row *saved = call->inputs[3];
    for (size_t row = first; row < end; row++)
        cross_entropy_row_gradient(job, row, (const float *)call->inputs[0] + row * job->classes,
                                   saved[row], (float *)call->outputs[0] + row * job->classes);
}

static void cross_entropy_backward_run(const tt_call *call) {
    cross_entropy_job job = describe_cross_entropy(call, call->attributes,
                                                   tt_shape_last(&call->node->inputs[0]->shape));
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

enum { HEAD_X, HEAD_TARGET, HEAD_WEIGHT, HEAD_BIAS };
enum { HEAD_DX = 2, HEAD_DWEIGHT, HEAD_DBIAS };

/* Some rows, whose logits turn into their gradient where they are. */
typedef struct {
    cross_entropy_job job;
    size_t rows, width;
    size_t *numbers; /* of those rows, rising */
    float *gathered; /* their inputs and then those inputs' gradients, if they may lie apart */
    bool is_first;
    bool differentiates;
    float *logits, *bias_sums;
    cross_entropy_sums *row_sums; /* of every row, so that the chunks do not show in the loss */
    void *for_products;
} head_chunk;

static size_t head_products_scratch(const tt_value *weight, size_t rows,
                                    const tt_compute *compute) {
    size_t classes = (size_t)weight->shape.dims[0], width = (size_t)weight->shape.dims[1];
    if (tt_value_is_quantized(weight)) {
        tt_quantized_problem forward = {tt_quantized_of(weight), .rows = rows}, backward = forward;
        backward.backward = true;
        return TT_MAX(tt_quantized_scratch(compute, &forward),
                      tt_quantized_scratch(compute, &backward));
    }
    size_t bytes = tt_gemm_scratch(compute, rows, classes, width);
    bytes = TT_MAX(bytes, tt_gemm_scratch(compute, rows, width, classes));
    return TT_MAX(bytes, tt_gemm_scratch(compute, classes, width, rows));
}

/* Sets the areas, and returns their bytes. */
static size_t carve_head_chunk(head_chunk *chunk, const tt_node *node, const tt_compute *compute,
                               void *base) {
    const tt_linear_cross_entropy *options = node->attributes;
    size_t rows = options->chunk_rows;
    const int64_t *dims = node->inputs[HEAD_WEIGHT]->shape.dims;
    size_t classes = (size_t)dims[0], width = (size_t)dims[1];
    size_t bytes = head_products_scratch(node->inputs[HEAD_WEIGHT], rows, compute);
    if (node->outputs[HEAD_DBIAS])
        bytes = TT_MAX(bytes, tt_sum_rows_scratch(rows, classes));
    tt_carver carver = {base, 0};
    chunk->logits = tt_carve(&carver, rows, classes * sizeof(float));
    chunk->numbers = tt_carve(&carver, rows, sizeof *chunk->numbers);
    chunk->gathered =
        options->skips_ignored ? tt_carve(&carver, rows, width * sizeof(float)) : NULL;
    chunk->bias_sums = tt_carve(&carver, classes, sizeof(float));
    chunk->row_sums =
        tt_carve(&carver, tt_value_elements(node->inputs[HEAD_TARGET]), sizeof *chunk->row_sums);
    chunk->for_products = tt_carve(&carver, bytes, 1);
    return carver.used;
}

static size_t linear_cross_entropy_scratch(const tt_node *node, const tt_compute *compute) {
    return carve_head_chunk(&(head_chunk){0}, node, compute, NULL);
}

static bool linear_cross_entropy_infer(tt_node *node, tt_error *error) {
    const tt_shape *x = &node->inputs[HEAD_X]->shape, *weight = &node->inputs[HEAD_WEIGHT]->shape;
    size_t rows = tt_value_elements(node->inputs[HEAD_TARGET]);
    if (x->rank < 1 || weight->rank != 2 || tt_shape_last(x) != tt_shape_last(weight) ||
        tt_shape_span(x, 0, x->rank - 1) != rows)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "an input of shape %s does not fit the weight %s and %zu targets",
                       tt_shape_format(x).text, tt_shape_format(weight).text, rows);
    node->outputs[0]->shape = node->outputs[1]->shape = TT_SCALAR;
    node->outputs[HEAD_DX]->shape = *x;
    node->outputs[HEAD_DWEIGHT]->shape = *weight;
    node->outputs[HEAD_DBIAS]->shape = TT_SHAPE(weight->dims[0]);
    return tt_check_bias(node->inputs[HEAD_BIAS], weight->dims[0], error);
}

static void head_chunk_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const head_chunk *chunk = context;
    for (size_t i = first; i < end; i++) {
        size_t row = chunk->numbers[i];
        float *x = chunk->logits + i * chunk->job.classes;
        tt_softmax_row softmax = add_cross_entropy_row(&chunk->job, row, x, &chunk->row_sums[row]);
        if (chunk->differentiates)
            cross_entropy_row_gradient(&chunk->job, row, x, softmax, x);
    }
}

/* The chunk's logits from its inputs, or with `backward` those inputs' gradient from the logits'.
 */
static void multiply_by_head(const head_chunk *chunk, bool backward, const float *x, float *y) {
    const tt_call *call = chunk->job.call;
    tt_value *weight = call->node->inputs[HEAD_WEIGHT];
    const float *bias = backward ? NULL : call->inputs[HEAD_BIAS];
    if (tt_value_is_quantized(weight)) {
        tt_quantized_multiply(call->compute,
                              &(tt_quantized_problem){tt_quantized_of(weight), backward,
                                                      chunk->rows, x, y, .bias = bias},
                              chunk->for_products);
        return;
    }
    size_t n = backward ? chunk->width : chunk->job.classes;
    size_t k = backward ? chunk->job.classes : chunk->width;
    tt_matrix b = {call->inputs[HEAD_WEIGHT], chunk->width, 1};
    tt_gemm(call->compute,
            &(tt_gemm_problem){chunk->rows,
                               n,
                               k,
                               {x, k, 1},
                               backward ? b : tt_matrix_transposed(b),
                               .c = y,
                               .c_step = n,
                               .bias = bias,
                               .b_dtype = tt_value_stored_dtype(weight)},
            chunk->for_products);
}

static void backpropagate_head_chunk(const head_chunk *chunk, tt_matrix x) {
    const tt_call *call = chunk->job.call;
    size_t classes = chunk->job.classes, width = chunk->width;
    tt_matrix dy = {chunk->logits, classes, 1};
    float *dx = call->outputs[HEAD_DX], *dweight = call->outputs[HEAD_DWEIGHT];
    float *dbias = call->outputs[HEAD_DBIAS];
    if (dweight)
        tt_gemm(call->compute,
                &(tt_gemm_problem){classes, width, chunk->rows, tt_matrix_transposed(dy), x,
                                   .c = dweight, .c_step = width, .accumulate = !chunk->is_first,
                                   .in_short_chains = true},
                chunk->for_products);
    if (dbias) {
        tt_sum_rows(call->compute, chunk->bias_sums, chunk->logits, chunk->rows, classes,
                    chunk->for_products);
        tt_epilogue add = {.addend = chunk->is_first ? NULL : dbias};
        call->compute->kernels->elementwise->finish(dbias, chunk->bias_sums, &add, classes);
    }
    if (!dx)
        return;
    float *rows = chunk->gathered ? chunk->gathered : dx + chunk->numbers[0] * width;
    multiply_by_head(chunk, true, chunk->logits, rows);
    for (size_t i = 0; chunk->gathered && i < chunk->rows; i++)
        memcpy(dx + chunk->numbers[i] * width, rows + i * width, width * sizeof *dx);
}

static tt_matrix read_head_inputs(const head_chunk *chunk) {
    const float *x = chunk->job.call->inputs[HEAD_X];
    size_t width = chunk->width;
    for (size_t i = 0; chunk->gathered && i < chunk->rows; i++)
        memcpy(chunk->gathered + i * width, x + chunk->numbers[i] * width, width * sizeof *x);
    return (tt_matrix){chunk->gathered ? chunk->gathered : x + chunk->numbers[0] * width, width, 1};
}

/* Each run of neighbouring rows is shown at once. */
static void show_head_logits(const head_chunk *chunk) {
    const tt_step *step = chunk->job.call->step;
    for (size_t first = 0, end = 1; step->watch_logits && end <= chunk->rows; end++) {
        if (end < chunk->rows && chunk->numbers[end] == chunk->numbers[end - 1] + 1)
            continue;
        step->watch_logits(step->watcher, chunk->logits + first * chunk->job.classes,
                           chunk->numbers[first], end - first);
        first = end;
    }
}

static void run_head_chunk(const head_chunk *chunk) {
    const tt_call *call = chunk->job.call;
    tt_matrix x = read_head_inputs(chunk);
    multiply_by_head(chunk, false, x.data, chunk->logits);
    show_head_logits(chunk);
    tt_parallel_for(call->compute->pool, chunk->rows, chunk->job.block, head_chunk_task, chunk);
    backpropagate_head_chunk(chunk, x);
}

/* The gradient of the loss by the sum of the rows' losses, which the targets alone decide. */
static double cross_entropy_scale(const cross_entropy_job *job) {
    cross_entropy_sums total = {0};
    for (size_t row = 0; row < job->rows; row++) {
        if (job->targets[row] == job->options->ignore_index)
            continue;
        total.weight += class_weight(job->options, job->targets[row]);
        total.counts = true;
    }
    double weight = (float)cross_entropy_divisor(job->options, total);
    return weight > 0 ? 1 / weight : 0;
}

/* Gives the chunk its rows, from `row` on, and returns the row after them. */
static size_t choose_head_rows(head_chunk *chunk, size_t row) {
    const tt_linear_cross_entropy *options = chunk->job.call->attributes;
    float *dx = chunk->job.call->outputs[HEAD_DX];
    for (chunk->rows = 0; row < chunk->job.rows && chunk->rows < options->chunk_rows; row++) {
        chunk->row_sums[row] = (cross_entropy_sums){0};
        if (!options->skips_ignored || chunk->job.targets[row] != options->loss.ignore_index)
            chunk->numbers[chunk->rows++] = row;
        else if (dx)
            memset(dx + row * chunk->width, 0, chunk->width * sizeof *dx);
    }
    return row;
}

static void linear_cross_entropy_run(const tt_call *call) {
    const tt_linear_cross_entropy *options = call->attributes;
    const int64_t *dims = call->node->inputs[HEAD_WEIGHT]->shape.dims;
    head_chunk chunk = {.job = describe_cross_entropy(call, &options->loss, (size_t)dims[0]),
                        .width = (size_t)dims[1],
                        .differentiates = call->outputs[HEAD_DX] || call->outputs[HEAD_DWEIGHT] ||
                                          call->outputs[HEAD_DBIAS]};
    chunk.job.scale = cross_entropy_scale(&chunk.job);
    carve_head_chunk(&chunk, call->node, call->compute, call->scratch);
    chunk.is_first = true;
    for (size_t row = 0; row < chunk.job.rows;) {
        row = choose_head_rows(&chunk, row);
        if (chunk.rows)
            run_head_chunk(&chunk);
        chunk.is_first &= !chunk.rows;
    }
    for (int i = HEAD_DWEIGHT; chunk.is_first && i <= HEAD_DBIAS; i++) /* if no row counts */
        if (call->outputs[i])
            memset(call->outputs[i], 0, tt_value_bytes(call->node->outputs[i]));
    finish_cross_entropy(&chunk.job, chunk.row_sums, chunk.job.rows);
}

static void linear_cross_entropy_gradient(tt_graph *graph, const tt_node *node,
                                          tt_value *const *of_outputs, tt_value **of_inputs) {
    static const int inputs[] = {HEAD_X, HEAD_WEIGHT, HEAD_BIAS};
    for (int i = 0; i < (int)TT_COUNT(inputs); i++)
        if (tt_needs_gradient(node->inputs[inputs[i]]))
            of_inputs[inputs[i]] =
                tt_binary(graph, TT_BINARY_MULTIPLY, node->outputs[HEAD_DX + i], of_outputs[0]);
}

static double linear_cross_entropy_flops(const tt_node *node) {
    int products = 1 + (node->outputs[HEAD_DX] != NULL) + (node->outputs[HEAD_DWEIGHT] != NULL);
    return 2.0 * products * (double)tt_value_elements(node->inputs[HEAD_X]) *
           (double)node->inputs[HEAD_WEIGHT]->shape.dims[0];
}

const tt_op tt_op_linear_cross_entropy = {
    .name = "linear_cross_entropy",
    .attributes_size = sizeof(tt_linear_cross_entropy),
    .output_count = 5,
    .infer = linear_cross_entropy_infer,
    .run = linear_cross_entropy_run,
    .scratch = linear_cross_entropy_scratch,
    .flops = linear_cross_entropy_flops,
    .widens = 1U << HEAD_WEIGHT,
    .optional_outputs = 1U << HEAD_DX | 1U << HEAD_DWEIGHT | 1U << HEAD_DBIAS,
};

const tt_gradient_rule tt_cross_entropy_gradients[] = {
    {&tt_op_cross_entropy, cross_entropy_gradient},
    {&tt_op_linear_cross_entropy, linear_cross_entropy_gradient},
    {0}};
