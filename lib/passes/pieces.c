/* The pass follows the axis of positions from the input through every node, and adds that node
 * again for a piece. What does not depend on the input stays as it is, and the old nodes are left
 * to tt_prune. */
#include "passes/pieces.h"

#include "compute/gemm.h"
#include "ops/arithmetic.h"
#include "ops/attention.h"
#include "ops/decode.h"
#include "ops/elementwise.h"
#include "ops/embedding.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/norm.h"
#include "ops/quantized.h"
#include "ops/slice.h"
#include "passes/passes.h"

/* What stands for a value of the whole sequence. */
typedef struct {
    tt_value *value; /* NULL if the whole does not depend on the input, or could not be cut */
    int axis;        /* of its positions */
} cut_value;

typedef struct {
    tt_graph *graph;
    const tt_pieces *pieces;
    int64_t positions; /* of the whole sequence */
    cut_value *cuts;   /* by the whole value's id */
    size_t cached;     /* states that have been used */
} sequence_cutter;

static const cut_value NOT_CUT = {0};

static cut_value cut_of(const sequence_cutter *cutter, const tt_value *whole) {
    return whole ? cutter->cuts[whole->id] : NOT_CUT;
}

/* The first of the node's inputs that depends on the sequence, or -1. */
static int first_cut_input(const sequence_cutter *cutter, const tt_node *node, int from) {
    for (int i = from; i < node->input_count; i++)
        if (cut_of(cutter, node->inputs[i]).value)
            return i;
    return -1;
}

/* The piece of a table that has an entry for each position. The first rows of a longer table are
 * read where they are. */
static tt_value *take_piece(const sequence_cutter *cutter, tt_value *table, int axis) {
    tt_piece piece = {axis, 0, cutter->pieces->length, (size_t)cutter->positions};
    const tt_node *node = table->producer;
    const tt_slice *slice = node && node->op == &tt_op_slice ? node->attributes : NULL;
    if (slice && slice->axis == axis && slice->step == 1 && slice->start >= 0 &&
        slice->start + slice->length <= node->inputs[0]->shape.dims[axis]) {
        piece.start = (size_t)slice->start;
        table = node->inputs[0];
    }
    return TT_APPLY(cutter->graph, &tt_op_piece, &piece, table);
}

/* An operand's part for the piece, if it has the positions at `axis` or is the same at them all.
 * Otherwise NULL. An axis below 0 is one that broadcasting adds. */
static tt_value *align_operand(const sequence_cutter *cutter, tt_value *whole, int axis) {
    cut_value cut = cut_of(cutter, whole);
    if (cut.value)
        return cut.axis == axis ? cut.value : NULL;
    return axis < 0 || whole->shape.dims[axis] == 1 ? whole : take_piece(cutter, whole, axis);
}

/* Where the positions of the node's result are, if its operands line up at their last axes. */
static int aligned_axis(const sequence_cutter *cutter, const tt_node *node) {
    const tt_value *x = node->inputs[first_cut_input(cutter, node, 0)];
    return cut_of(cutter, x).axis + node->outputs[0]->shape.rank - x->shape.rank;
}

static cut_value cut_elementwise(sequence_cutter *cutter, const tt_node *node) {
    tt_graph *graph = cutter->graph;
    int axis = aligned_axis(cutter, node), rank = node->outputs[0]->shape.rank;
    tt_value **inputs = tt_arena_allocate(&graph->arena, (size_t)node->input_count,
                                          sizeof(tt_value *), &graph->error);
    if (!inputs)
        return NOT_CUT;
    for (int i = 0; i < node->input_count; i++) {
        tt_value *whole = node->inputs[i];
        if (!(inputs[i] = align_operand(cutter, whole, axis - (rank - whole->shape.rank))))
            return NOT_CUT;
    }
    tt_node *added = tt_graph_add(graph, node->op, node->attributes, inputs, node->input_count);
    return (cut_value){added->outputs[0], axis};
}

/* For a node that mixes the elements along axes `first` to end - 1 alone. */
static cut_value cut_outside(sequence_cutter *cutter, const tt_node *node, int first, int end) {
    int axis = aligned_axis(cutter, node);
    return axis < first || axis >= end ? cut_elementwise(cutter, node) : NOT_CUT;
}

static cut_value cut_softmax(sequence_cutter *cutter, const tt_node *node) {
    int axis = ((const tt_softmax *)node->attributes)->axis;
    return cut_outside(cutter, node, axis, axis + 1);
}

static cut_value cut_sum(sequence_cutter *cutter, const tt_node *node) {
    const tt_summation *sum = node->attributes;
    return cut_outside(cutter, node, sum->first, sum->end);
}

static cut_value cut_slice(sequence_cutter *cutter, const tt_node *node) {
    int axis = ((const tt_slice *)node->attributes)->axis;
    return cut_outside(cutter, node, axis, axis + 1);
}

static cut_value cut_concatenation(sequence_cutter *cutter, const tt_node *node) {
    int axis = *(const int *)node->attributes;
    return cut_outside(cutter, node, axis, axis + 1);
}

/* For a node that mixes the last `mixed` axes of input 0, by up to two weights. It becomes `op`. */
static cut_value cut_rows(sequence_cutter *cutter, const tt_node *node, const tt_op *op,
                          int mixed) {
    cut_value x = cutter->cuts[node->inputs[0]->id];
    if (!x.value || first_cut_input(cutter, node, 1) >= 0 || x.axis >= x.value->shape.rank - mixed)
        return NOT_CUT;
    tt_value *inputs[] = {x.value, node->inputs[1], node->input_count > 2 ? node->inputs[2] : NULL};
    tt_node *added = tt_graph_add(cutter->graph, op, node->attributes, inputs, node->input_count);
    return (cut_value){added->outputs[0], x.axis};
}

static cut_value cut_embedding(sequence_cutter *cutter, const tt_node *node) {
    return cut_rows(cutter, node, node->op, 0);
}

static cut_value cut_layer_norm(sequence_cutter *cutter, const tt_node *node) {
    return cut_rows(cutter, node, node->op, ((const tt_last_axes_norm *)node->attributes)->axes);
}

static cut_value cut_linear(sequence_cutter *cutter, const tt_node *node) {
    const tt_shape *x = &node->inputs[0]->shape;
    size_t whole = tt_shape_span(x, 0, x->rank - 1);
    size_t rows = whole / (size_t)cutter->positions * cutter->pieces->length;
    bool turns_thin = rows <= TT_GEMM_DOT_ROWS && whole > TT_GEMM_DOT_ROWS &&
                      !tt_value_is_quantized(node->inputs[1]);
    return cut_rows(cutter, node, turns_thin ? &tt_op_thin_linear : node->op, 1);
}

/* For a node whose attributes are its result's shape. */
static cut_value cut_to_shape(sequence_cutter *cutter, const tt_node *node, int axis) {
    tt_shape shape = node->outputs[0]->shape;
    shape.dims[axis] = (int64_t)cutter->pieces->length;
    tt_value *x = cut_of(cutter, node->inputs[0]).value;
    return (cut_value){TT_APPLY(cutter->graph, node->op, &shape, x), axis};
}

static cut_value cut_broadcast(sequence_cutter *cutter, const tt_node *node) {
    return cut_to_shape(cutter, node, aligned_axis(cutter, node));
}

/* The positions must keep an axis to themselves. */
static cut_value cut_reshape(sequence_cutter *cutter, const tt_node *node) {
    const tt_value *x = node->inputs[0];
    const tt_shape *shape = &node->outputs[0]->shape;
    size_t outer = tt_shape_span(&x->shape, 0, cut_of(cutter, x).axis);
    for (int axis = 0; axis < shape->rank; axis++)
        if (shape->dims[axis] == cutter->positions && tt_shape_span(shape, 0, axis) == outer)
            return cut_to_shape(cutter, node, axis);
    return NOT_CUT;
}

static cut_value cut_permutation(sequence_cutter *cutter, const tt_node *node) {
    cut_value x = cutter->cuts[node->inputs[0]->id];
    tt_axes inverse = tt_axes_inverse(node->attributes, x.value->shape.rank);
    return (cut_value){tt_permute(cutter->graph, x.value, node->attributes), inverse.from[x.axis]};
}

static cut_value cut_rotary(sequence_cutter *cutter, const tt_node *node) {
    cut_value x = cutter->cuts[node->inputs[0]->id];
    if (x.axis != x.value->shape.rank - 2)
        return NOT_CUT;
    tt_rotary rotary = *(const tt_rotary *)node->attributes;
    rotary.capacity = (size_t)cutter->positions;
    return (cut_value){TT_APPLY(cutter->graph, node->op, &rotary, x.value), x.axis};
}

/* Appends x [..., length, width] to the cache's next state, and gives all of that. */
static tt_value *cache_piece(sequence_cutter *cutter, tt_value *x) {
    tt_graph *graph = cutter->graph;
    tt_store *cache = cutter->pieces->cache;
    if (!tt_graph_failed(graph) && cutter->cached == cache->count) {
        tt_state state = {.name = "the key/value cache", .kind = TT_STATE_CARRIED};
        state.shape = x->shape;
        state.shape.dims[x->shape.rank - 2] = cutter->positions;
        (void)tt_store_add(cache, &state, &graph->error);
    }
    if (tt_graph_failed(graph))
        return x;
    return tt_append_to_cache(graph, cache->states[cutter->cached++], x);
}

static const tt_axes SWAP_HEADS_AND_POSITIONS = {{0, 2, 1, 3}};

/* From [batch, T, heads * D] to [batch, heads, T, D], in which a head's keys follow one another. */
static tt_value *separate_heads(tt_graph *graph, tt_value *x, int64_t heads) {
    const int64_t *dims = x->shape.dims;
    x = tt_reshape(graph, x, &TT_SHAPE(dims[0], dims[1], heads, dims[2] / heads));
    return tt_permute(graph, x, &SWAP_HEADS_AND_POSITIONS);
}

/* Gives the piece's q, k and v an axis of heads, whichever way the node has them. */
static bool cut_attention_operands(const sequence_cutter *cutter, const tt_node *node,
                                   tt_value *qkv[3]) {
    int rank = node->inputs[0]->shape.rank;
    bool is_packed = !node->inputs[1];
    int64_t width = node->inputs[0]->shape.dims[rank - 1] / (is_packed ? 3 : 1);
    for (int i = 0; i < 3; i++) {
        cut_value x = cut_of(cutter, node->inputs[is_packed ? 0 : i]);
        if (!x.value || x.axis != rank - 2)
            return false;
        qkv[i] = is_packed ? tt_narrow(cutter->graph, x.value, 2, i * width, width) : x.value;
    }
    if (rank == 4 || tt_graph_failed(cutter->graph))
        return true;
    int64_t heads = TT_MAX(((const tt_attention *)node->attributes)->heads, 1);
    int64_t key_heads = qkv[1]->shape.dims[2] / (width / heads);
    for (int i = 0; i < 3; i++)
        qkv[i] = separate_heads(cutter->graph, qkv[i], i ? key_heads : heads);
    return true;
}

/* A mask that follows from the input is cached as the keys are. */
static tt_value *cache_mask(sequence_cutter *cutter, tt_value *whole) {
    tt_graph *graph = cutter->graph;
    tt_value *mask = cut_of(cutter, whole).value;
    if (!mask)
        return whole;
    tt_shape column = tt_shape_insert(&mask->shape, 2, 1);
    mask = cache_piece(cutter, tt_reshape(graph, tt_to_float(graph, mask), &column));
    return tt_reshape(graph, mask, &whole->shape);
}

static cut_value cut_attention(sequence_cutter *cutter, const tt_node *node) {
    tt_graph *graph = cutter->graph;
    tt_attention attention = *(const tt_attention *)node->attributes;
    cut_value mask = cut_of(cutter, node->inputs[3]);
    tt_value *qkv[3];
    if (!attention.causal || (mask.value && mask.axis != 1) ||
        !cut_attention_operands(cutter, node, qkv))
        return NOT_CUT;
    attention.heads = 0;
    attention.cached = true;
    tt_value *k = cache_piece(cutter, qkv[1]), *v = cache_piece(cutter, qkv[2]);
    tt_value *y = cutter->pieces->length == 1 && !node->inputs[3]
                      ? TT_APPLY(graph, &tt_op_attend_once, &attention, qkv[0], k, v)
                      : TT_APPLY(graph, node->op, &attention, qkv[0], k, v,
                                 cache_mask(cutter, node->inputs[3]));
    tt_shape shape = node->outputs[0]->shape;
    if (shape.rank == 4 || tt_graph_failed(graph))
        return (cut_value){y, 2};
    shape.dims[1] = (int64_t)cutter->pieces->length;
    return (cut_value){tt_reshape(graph, tt_permute(graph, y, &SWAP_HEADS_AND_POSITIONS), &shape),
                       1};
}

/* Each rule is for a node with an input that depends on the sequence, and gives its output 0. */
static const struct {
    const tt_op *op;
    cut_value (*cut)(sequence_cutter *cutter, const tt_node *node);
} CUTTING_RULES[] = {
    {&tt_op_add, cut_elementwise},
    {&tt_op_attention, cut_attention},
    {&tt_op_binary, cut_elementwise},
    {&tt_op_broadcast, cut_broadcast},
    {&tt_op_clamp, cut_elementwise},
    {&tt_op_concatenate, cut_concatenation},
    {&tt_op_embedding, cut_embedding},
    {&tt_op_layer_norm, cut_layer_norm},
    {&tt_op_linear, cut_linear},
    {&tt_op_permute, cut_permutation},
    {&tt_op_reshape, cut_reshape},
    {&tt_op_rotary, cut_rotary},
    {&tt_op_slice, cut_slice},
    {&tt_op_softmax, cut_softmax},
    {&tt_op_sum, cut_sum},
    {&tt_op_to_float, cut_elementwise},
    {&tt_op_unary, cut_elementwise},
};

/* Only gradients read the further outputs of these operators. */
static bool cut_node(sequence_cutter *cutter, const tt_node *node) {
    if (first_cut_input(cutter, node, 0) < 0)
        return true;
    cutter->graph->label = node->label;
    for (size_t i = 0; i < TT_COUNT(CUTTING_RULES); i++) {
        if (CUTTING_RULES[i].op == node->op) {
            cut_value cut = CUTTING_RULES[i].cut(cutter, node);
            cutter->cuts[node->outputs[0]->id] = cut;
            return cut.value && !tt_graph_failed(cutter->graph);
        }
    }
    return false;
}

tt_value *tt_cut_into_pieces(tt_graph *graph, const tt_pieces *pieces, tt_value **input,
                             tt_value *output) {
    for (size_t id = 0; id < graph->value_count; id++)
        graph->values[id]->kept = graph->values[id] == output;
    tt_prune(graph);
    output->kept = false;
    sequence_cutter cutter = {graph, pieces, (*input)->shape.dims[1],
                              tt_graph_table(graph, sizeof(cut_value)), 0};
    if (!cutter.cuts)
        return output;
    size_t whole_input = (*input)->id;
    *input = tt_graph_input(graph, &TT_SHAPE(1, (int64_t)pieces->length), (*input)->dtype);
    cutter.cuts[whole_input] = (cut_value){*input, 1};

    bool is_cut = cutter.positions > 1;
    const tt_node *node = graph->first;
    for (size_t left = tt_graph_node_count(graph); is_cut && left; left--, node = node->next)
        is_cut = cut_node(&cutter, node);
    cut_value cut = cut_of(&cutter, output);
    if (!is_cut || !cut.value || tt_shape_span(&output->shape, 0, cut.axis) != 1) {
        tt_error error;
        tt_error_set(&error, TTRAIN_ERROR_UNSUPPORTED, "the model cannot run in pieces");
        return tt_graph_fail(graph, &error);
    }
    cut.value->kept = pieces->gives_output;
    return cut.value;
}
