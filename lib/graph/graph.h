/* The graph: a list of nodes in the order they run, and the values between them. A graph owns its
 * nodes and values; states are borrowed from a store.
 *
 * Failure is sticky. After the first, the builders return harmless placeholders, so code that adds
 * several nodes does not check each; whoever owns the graph asks tt_graph_check at the end. */
#ifndef TT_GRAPH_GRAPH_H
#define TT_GRAPH_GRAPH_H

#include "graph/op.h"
#include "graph/packing.h"
#include "graph/state.h"

#define TT_MAX_OUTPUTS 8

/* Phases can run apart, with checks between them. The forward phase changes only carried
 * states. */
typedef enum { TT_FORWARD, TT_BACKWARD, TT_UPDATE, TT_PHASE_COUNT } tt_phase;

/* Written once: by its producer, or if it has neither that nor a state, by the caller. */
struct tt_value {
    size_t id; /* below the graph's value_count, for passes to index their tables */
    tt_shape shape;
    tt_node *producer;
    tt_state *state;
    tt_value *base;            /* of a view: the value that holds its memory, which is no view */
    const tt_packing *packing; /* if axis 0 counts the positions of packed rows */
    tt_dtype dtype;
    bool needs_gradient; /* set on leaves by the builder, and spread by autodiff */
    bool kept;           /* the caller reads it, so it survives the passes and the step */
};

struct tt_node {
    const tt_op *op;
    const void *attributes;
    tt_value **inputs; /* an optional input is NULL; the epilogue's operands come last */
    int input_count;
    tt_value *outputs[TT_MAX_OUTPUTS];
    struct {
        int addend, gate; /* indices into `inputs`; 0 for none */
        bool clamps;
        float low, high;
    } epilogue;
    tt_phase phase;
    const char *label; /* the layer or parameter that it belongs to; borrowed */
    tt_node *previous, *next;
    double rank; /* for a pass to tell which of two nodes comes first; only it keeps that true */
};

/* Zeroed, it is empty and ready. */
struct tt_graph {
    tt_arena arena;
    tt_node *first, *last;
    tt_value **values;
    size_t value_count;
    tt_value **state_slots; /* the states' values, hashed by the state's address */
    size_t slot_count;
    tt_phase phase;    /* given to new nodes */
    const char *label; /* likewise */
    tt_error error;
    tt_node placeholder_node;
    tt_value placeholder;
};

#define TT_EACH_NODE(node, graph) \
    for (tt_node * (node) = (graph)->first; (node); (node) = (node)->next)
#define TT_EACH_NODE_BACKWARD(node, graph) \
    for (tt_node * (node) = (graph)->last; (node); (node) = (node)->previous)

void tt_graph_free(tt_graph *graph);

static inline bool tt_graph_failed(const tt_graph *graph) {
    return graph->error.status != TTRAIN_OK;
}

/* False, with the first failure, if there was one. */
bool tt_graph_check(const tt_graph *graph, tt_error *error);

/* Records a failure unless there is one already, and returns a placeholder. */
tt_value *tt_graph_fail(tt_graph *graph, const tt_error *error);

/* A value that the caller fills before each step. */
tt_value *tt_graph_input(tt_graph *graph, const tt_shape *shape, tt_dtype dtype);

/* The one value that stands for `state` in this graph. It has the state's stored shape. */
tt_value *tt_graph_state(tt_graph *graph, tt_state *state);

/* Appends a node to the graph's `phase`, with copies of the attributes and of the list of inputs.
 */
tt_node *tt_graph_add(tt_graph *graph, const tt_op *op, const void *attributes,
                      tt_value *const *inputs, int input_count);

/* The same with the inputs as arguments, giving the node or its first output. */
#define TT_NODE(graph, op, attributes, ...)                          \
    tt_graph_add(graph, op, attributes, (tt_value *[]){__VA_ARGS__}, \
                 (int)(sizeof((tt_value *[]){__VA_ARGS__}) / sizeof(tt_value *)))
#define TT_APPLY(...) (TT_NODE(__VA_ARGS__)->outputs[0])

size_t tt_graph_node_count(const tt_graph *graph);

void tt_graph_remove(tt_graph *graph, tt_node *node);

/* Moves `node` to just after `anchor`. */
void tt_graph_move(tt_graph *graph, tt_node *node, tt_node *anchor);

/* A zeroed table with an item of `size` bytes for each value, which lives as long as the graph.
 * NULL if the graph has failed. */
void *tt_graph_table(tt_graph *graph, size_t size);

static inline bool tt_node_updates(const tt_node *node, int input) {
    return input < 32 && (node->op->updates >> input & 1);
}

/* Whether `later` reads what `earlier` writes, or either updates a state that the other uses. */
bool tt_node_depends(const tt_node *later, const tt_node *earlier);

/* The value that holds the memory of `value`: itself, unless it is a view. */
static inline tt_value *tt_value_base(tt_value *value) {
    return value->base ? value->base : value;
}

/* That of its memory, which differs from its own for a state in compact storage. */
static inline tt_dtype tt_value_stored_dtype(tt_value *value) {
    const tt_state *state = tt_value_base(value)->state;
    return state ? state->storage : value->dtype;
}

static inline size_t tt_value_elements(const tt_value *value) {
    return tt_shape_elements(&value->shape);
}

static inline size_t tt_value_bytes(const tt_value *value) {
    return tt_dtype_bytes(value->dtype, tt_value_elements(value));
}

/* For an optional input, which may be NULL. */
static inline bool tt_needs_gradient(const tt_value *value) {
    return value && value->needs_gradient;
}

/* The shape rule of an operator whose output 0 is like its input 0. */
bool tt_infer_like_input(tt_node *node, tt_error *error);

/* That of one whose outputs, if it has any, are float scalars. */
bool tt_infer_scalars(tt_node *node, tt_error *error);

/* Fails the graph with TTRAIN_ERROR_INTERNAL unless the phases are in order, each value is written
 * once and before it is read, only states are updated, and in the forward phase only carried ones,
 * and no parameter is read after its update. */
void tt_graph_verify(tt_graph *graph);

#endif
