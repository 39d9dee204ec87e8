#include "ops/attention.h"

#include "base/random.h"
#include "compute/attention.h"

#include <math.h>
#include <string.h>

enum { ATTENTION_Q, ATTENTION_K, ATTENTION_V, ATTENTION_MASK, ATTENTION_LOG_SUMS, ATTENTION_DY };

static size_t attention_positions(const tt_value *value) {
    return (size_t)value->shape.dims[value->shape.rank - 2];
}

/* The lengths alone. Where the shapes do not divide, some are 0 or rounded down. */
static tt_attention_problem attention_measure(const tt_node *node) {
    size_t heads = (size_t)((const tt_attention *)node->attributes)->heads;
    const tt_value *q = node->inputs[ATTENTION_Q], *k = node->inputs[ATTENTION_K];
    const tt_value *v = node->inputs[ATTENTION_V];
    tt_attention_problem p = {.rows = (size_t)q->shape.dims[0],
                              .queries = attention_positions(q),
                              .keys = attention_positions(k ? k : q),
                              .width = tt_shape_last(&q->shape)};
    if (!k) {
        p.heads = p.key_heads = heads;
        p.width = p.value_width = p.width / 3 / heads;
    } else if (heads) {
        p.heads = heads;
        p.width /= heads;
        p.key_heads = p.width ? tt_shape_last(&k->shape) / p.width : 0;
        p.value_width = p.key_heads ? tt_shape_last(&v->shape) / p.key_heads : 0;
    } else {
        p.heads = tt_shape_span(&q->shape, 1, q->shape.rank - 2);
        p.key_heads = tt_shape_span(&k->shape, 1, k->shape.rank - 2);
        p.value_width = tt_shape_last(&v->shape);
    }
    return p;
}

/* The same, with the positions of packed rows joined into their sequences. */
static tt_attention_problem attention_measure_rows(const tt_node *node) {
    tt_attention_problem p = attention_measure(node);
    const tt_packing *packing = ((const tt_attention *)node->attributes)->packing;
    if (packing) {
        p.rows = packing->rows;
        p.starts = packing->starts;
        p.queries = p.keys = packing->longest;
    }
    return p;
}

/* The shape of a tensor of these lengths, with or without an axis of heads as q is. */
static tt_shape attention_shape(const tt_node *node, size_t heads, size_t positions, size_t width) {
    const tt_shape *q = &node->inputs[ATTENTION_Q]->shape;
    return q->rank == 4 ? TT_SHAPE(q->dims[0], (int64_t)heads, (int64_t)positions, (int64_t)width)
                        : TT_SHAPE(q->dims[0], (int64_t)positions, (int64_t)heads * (int64_t)width);
}

static bool attention_input_is(const tt_node *node, int input, size_t heads, size_t positions,
                               size_t width) {
    tt_shape shape = attention_shape(node, heads, positions, width);
    return heads && positions && width && tt_shape_equal(&node->inputs[input]->shape, &shape);
}

static bool attention_inputs_fit(const tt_node *node) {
    const tt_value *k = node->inputs[ATTENTION_K], *v = node->inputs[ATTENTION_V];
    bool merged = ((const tt_attention *)node->attributes)->heads > 0;
    int rank = node->inputs[ATTENTION_Q]->shape.rank;
    if (rank != 3 && (rank != 4 || merged))
        return false;
    if (k ? !v || k->shape.rank != rank || v->shape.rank != rank : v || !merged)
        return false;
    tt_attention_problem p = attention_measure(node);
    if (!k)
        return attention_input_is(node, ATTENTION_Q, p.heads, p.queries, 3 * p.width);
    return attention_input_is(node, ATTENTION_Q, p.heads, p.queries, p.width) &&
           attention_input_is(node, ATTENTION_K, p.key_heads, p.keys, p.width) &&
           attention_input_is(node, ATTENTION_V, p.key_heads, p.keys, p.value_width) &&
           p.heads % p.key_heads == 0;
}

static bool attention_refuse_inputs(const tt_node *node, tt_error *error) {
    const tt_value *q = node->inputs[ATTENTION_Q], *k = node->inputs[ATTENTION_K];
    const tt_value *v = node->inputs[ATTENTION_V];
    if (!k || !v)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "expected [batch, T, 3 * heads * D], found %s",
                       tt_shape_format(&q->shape).text);
    const char *expected =
        ((const tt_attention *)node->attributes)->heads
            ? "q [batch, T, num_heads * D], k [batch, S, G * D] and v [batch, S, "
              "G * E], where G divides num_heads"
            : "q [batch, heads, T, D], k [batch, G, S, D] and v [batch, G, S, E], "
              "where G divides heads, or all three without that axis";
    return tt_fail(error, TTRAIN_ERROR_SPEC, "expected %s; found %s, %s and %s", expected,
                   tt_shape_format(&q->shape).text, tt_shape_format(&k->shape).text,
                   tt_shape_format(&v->shape).text);
}

static bool attention_infer(tt_node *node, tt_error *error) {
    if (!attention_inputs_fit(node))
        return attention_refuse_inputs(node, error);
    tt_attention_problem p = attention_measure(node);
    const tt_attention *attention = node->attributes;
    if (attention->cached && (!attention->causal || p.queries > p.keys))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "attention over a cache must be causal, with no more queries than keys");
    const tt_value *mask = node->inputs[ATTENTION_MASK];
    tt_shape mask_shape = TT_SHAPE((int64_t)p.rows, (int64_t)p.keys);
    if (mask && !tt_shape_equal(&mask->shape, &mask_shape))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "expected a mask %s, with 0 for each key that is padding; found %s",
                       tt_shape_format(&mask_shape).text, tt_shape_format(&mask->shape).text);
    node->outputs[0]->shape = attention_shape(node, p.heads, p.queries, p.value_width);
    node->outputs[1]->shape = TT_SHAPE((int64_t)p.rows, (int64_t)p.heads, (int64_t)p.queries);
    return true;
}

/* `width` is a head's. */
static tt_heads attention_view(void *data, const tt_value *like, size_t width) {
    const tt_shape *shape = &like->shape;
    return (tt_heads){data, tt_shape_span(shape, 1, shape->rank),
                      shape->rank == 4 ? tt_shape_span(shape, 2, 4) : width, tt_shape_last(shape)};
}

/* `data` is q, k and v, or their gradients. */
static tt_attention_operands attention_views(const tt_node *node, const tt_attention_problem *p,
                                             void *const *data) {
    tt_heads q = attention_view(data[ATTENTION_Q], node->inputs[ATTENTION_Q], p->width);
    if (node->inputs[ATTENTION_K])
        return (tt_attention_operands){
            q, attention_view(data[ATTENTION_K], node->inputs[ATTENTION_K], p->width),
            attention_view(data[ATTENTION_V], node->inputs[ATTENTION_V], p->value_width)};
    tt_attention_operands packed = {q, q, q};
    packed.k.data += p->heads * p->width;
    packed.v.data += 2 * p->heads * p->width;
    return packed;
}

/* All but `y` and `log_sums`. */
static tt_attention_problem attention_bind(const tt_call *call) {
    const tt_attention *attention = call->attributes;
    tt_attention_problem p = attention_measure_rows(call->node);
    p.scale = (float)(isnan(attention->scale) ? 1 / sqrt((double)p.width) : attention->scale);
    p.causal = attention->causal;
    p.window = attention->window;
    p.first_position = attention->cached ? tt_step_position(call->step, p.queries, p.keys) : 0;
    p.mask = call->inputs[ATTENTION_MASK];
    p.mask_is_float = p.mask && call->node->inputs[ATTENTION_MASK]->dtype == TT_FLOAT32;
    p.dropout = attention->dropout.probability;
    p.random_key = tt_random_bits(call->step->random_key, attention->dropout.key);
    p.earlier_queries = attention->packing ? attention->packing->earlier_positions
                                           : (uint64_t)call->step->first_row * p.queries;
    p.in = attention_views(call->node, &p, call->inputs);
    return p;
}

static void attention_run(const tt_call *call) {
    tt_attention_problem p = attention_bind(call);
    p.y = attention_view(call->outputs[0], call->node->outputs[0], p.value_width);
    p.log_sums = call->outputs[1];
    tt_attention_forward(call->compute, &p, call->scratch);
}

static size_t attention_scratch(const tt_node *node, const tt_compute *compute) {
    tt_attention_problem p = attention_measure_rows(node);
    return tt_attention_scratch(compute, &p, node->op != &tt_op_attention);
}

/* Counts the pairs that a causal query can see, and nothing that is computed a second time. Packed
 * rows are taken to be of the longest length. */
static double attention_flops(const tt_node *node) {
    tt_attention_problem p = attention_measure_rows(node);
    double rows =
        (double)node->inputs[ATTENTION_Q]->shape.dims[0] / (double)(p.starts ? p.queries : 1);
    double pairs = (double)p.queries * (double)p.keys;
    const tt_attention *attention = node->attributes;
    if (attention->causal) {
        size_t reach = attention->window ? TT_MIN(attention->window, p.keys) : p.keys;
        double side = (double)TT_MIN(p.queries, reach);
        pairs = side * (side + 1) / 2 + ((double)p.queries - side) * side;
    }
    return (node->op != &tt_op_attention ? 4 : 2) * pairs * rows * (double)p.heads *
           (double)(p.width + p.value_width);
}

static void attention_gradient(tt_graph *graph, const tt_node *node, tt_value *const *of_outputs,
                               tt_value **of_inputs) {
    if (((const tt_attention *)node->attributes)->cached) {
        tt_error_set(&graph->error, TTRAIN_ERROR_UNSUPPORTED,
                     "attention over a cache cannot train");
        return;
    }
    tt_value *const *in = node->inputs;
    tt_node *backward = TT_NODE(graph, &tt_op_attention_backward, node->attributes, in[ATTENTION_Q],
                                in[ATTENTION_K], in[ATTENTION_V], in[ATTENTION_MASK],
                                node->outputs[1], of_outputs[0]);
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        if (tt_needs_gradient(in[i]))
            of_inputs[i] = backward->outputs[i];
}

const tt_op tt_op_attention = {
    .name = "attention",
    .attributes_size = sizeof(tt_attention),
    .output_count = 2,
    .infer = attention_infer,
    .run = attention_run,
    .scratch = attention_scratch,
    .flops = attention_flops,
};

static bool attention_backward_infer(tt_node *node, tt_error *error) {
    (void)error;
    for (int i = ATTENTION_Q; i <= ATTENTION_V; i++)
        node->outputs[i]->shape = node->inputs[i] ? node->inputs[i]->shape : TT_SHAPE(0);
    return true;
}

static void attention_backward_run(const tt_call *call) {
    tt_attention_problem p = attention_bind(call);
    p.y =
        attention_view(call->inputs[ATTENTION_DY], call->node->inputs[ATTENTION_DY], p.value_width);
    p.log_sums = call->inputs[ATTENTION_LOG_SUMS];
    tt_attention_operands gradients = attention_views(call->node, &p, call->outputs);
    tt_attention_backward(call->compute, &p, &gradients, call->scratch);
}

const tt_op tt_op_attention_backward = {
    .name = "attention_backward",
    .attributes_size = sizeof(tt_attention),
    .output_count = 3,
    .infer = attention_backward_infer,
    .run = attention_backward_run,
    .scratch = attention_scratch,
    .flops = attention_flops,
    .optional_outputs = 1U << ATTENTION_K | 1U << ATTENTION_V,
};

const tt_gradient_rule tt_attention_gradients[] = {{&tt_op_attention, attention_gradient}, {0}};

static bool cache_append_infer(tt_node *node, tt_error *error) {
    const tt_value *cache = node->inputs[0], *x = node->inputs[1];
    tt_shape whole = x->shape;
    int axis = whole.rank - 2;
    if (axis >= 0)
        whole.dims[axis] = TT_MAX(whole.dims[axis], cache->shape.dims[axis]);
    return (axis >= 0 && tt_shape_equal(&whole, &cache->shape)) ||
           tt_fail(error, TTRAIN_ERROR_SPEC, "a cache of shape %s cannot take %s",
                   tt_shape_format(&cache->shape).text, tt_shape_format(&x->shape).text);
}

static void cache_append_run(const tt_call *call) {
    const tt_value *x = call->node->inputs[1];
    size_t count = attention_positions(x), capacity = attention_positions(call->node->inputs[0]);
    size_t width = tt_shape_last(&x->shape), first = tt_step_position(call->step, count, capacity);
    for (size_t i = 0; i < tt_shape_span(&x->shape, 0, x->shape.rank - 2); i++)
        memcpy((float *)call->inputs[0] + (i * capacity + first) * width,
               (const float *)call->inputs[1] + i * count * width, count * width * sizeof(float));
}

const tt_op tt_op_cache_append = {
    .name = "cache_append",
    .infer = cache_append_infer,
    .run = cache_append_run,
    .updates = 1U << 0,
};

tt_value *tt_append_to_cache(tt_graph *graph, tt_state *cache, tt_value *x) {
    tt_value *whole = tt_graph_state(graph, cache);
    TT_NODE(graph, &tt_op_cache_append, NULL, whole, x);
    return whole;
}
