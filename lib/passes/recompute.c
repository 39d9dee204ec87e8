/* Walks the graph as a run would, counting the bytes that are alive. When a node would go over the
 * budget, it drops the forward value that frees the most bytes for the longest time at the least
 * cost, and copies that value's producers in again just before its next reader. */
#include "passes/passes.h"

#include <stdint.h>

/* Past this many copies for each node, the budget is hopeless and no more is dropped. */
enum { RECOMPUTE_MOST_COPIES = 2 };

/* Of a value that was in the graph before the pass. */
typedef struct {
    tt_value *copy; /* which holds it now; NULL if it is not in memory. A view's is its latest. */
    size_t *reads;  /* the positions of the nodes that read it or a view of it, in order */
    size_t read_count, reads_done;
    size_t visit; /* marks it as counted in one estimate */
    int holds;    /* by nodes that are about to read it */
} recomputed_value;

typedef struct {
    tt_graph *graph;
    const tt_compute *compute;
    recomputed_value *values;
    tt_value ***inputs; /* by an output's id: its producer's inputs, as they were before the pass */
    size_t value_count;
    size_t budget, alive, copies_left, visit;
    tt_node *reader; /* the node whose turn it is */
    size_t position;
} recomputation;

static recomputed_value *facts_of(const recomputation *work, const tt_value *value) {
    return &work->values[value->id];
}

/* tt_value_base, through the inputs that views had before the pass. */
static tt_value *original_base(const recomputation *work, tt_value *value) {
    while (value->producer && value->producer->op->is_view)
        value = work->inputs[value->id][0];
    return value;
}

/* SIZE_MAX if there is none. */
static size_t next_read(const recomputed_value *facts) {
    return facts->reads_done < facts->read_count ? facts->reads[facts->reads_done] : SIZE_MAX;
}

static bool can_recompute(const tt_value *value) {
    return value->producer && value->producer->phase == TT_FORWARD && !value->kept;
}

/* In rough cycles: that of the value's producer, and of all it needs that will be gone by `when`.
 */
static double recompute_cost(recomputation *work, const tt_value *value, size_t when) {
    const tt_node *node = value->producer;
    double cost =
        (node->op->flops ? node->op->flops(node) / 32 : 0) + (double)tt_value_bytes(value) / 8 + 1;
    for (int i = 0; i < node->input_count; i++) {
        tt_value *input = work->inputs[value->id][i];
        if (!input)
            continue;
        input = original_base(work, input);
        recomputed_value *facts = facts_of(work, input);
        cost += (double)tt_value_bytes(input) / 8;
        bool stays =
            facts->copy && facts->read_count && facts->reads[facts->read_count - 1] >= when;
        if (can_recompute(input) && !stays && facts->visit != work->visit) {
            facts->visit = work->visit;
            cost += recompute_cost(work, input, when);
        }
    }
    return cost;
}

static void drop_value(recomputation *work, const tt_value *value) {
    facts_of(work, value)->copy = NULL;
    work->alive -= tt_value_bytes(value);
}

static void make_room(recomputation *work, size_t bytes) {
    while (work->alive + bytes > work->budget && work->copies_left > 0) {
        const tt_value *best = NULL;
        double best_worth = 0;
        for (size_t id = 0; id < work->value_count; id++) {
            const tt_value *value = work->graph->values[id];
            const recomputed_value *facts = &work->values[id];
            /* Statistics and the like are too small to be worth a second run of their producer. */
            if (!facts->copy || facts->holds || !can_recompute(value) ||
                value->producer->op->is_view || tt_value_bytes(value) < work->budget / 1024)
                continue;
            size_t when = next_read(facts);
            work->visit++;
            double worth = (double)tt_value_bytes(value) * (double)(when - work->position) /
                           recompute_cost(work, value, when);
            if (worth > best_worth) {
                best = value;
                best_worth = worth;
            }
        }
        if (!best)
            return;
        drop_value(work, best);
    }
}

/* The graph's inputs are never dropped, since anything may have to be made from them again. */
static bool is_finished(const recomputation *work, const tt_value *value) {
    const recomputed_value *facts = facts_of(work, value);
    return facts->copy && value->producer && !value->kept && !facts->holds &&
           next_read(facts) == SIZE_MAX;
}

static tt_value *bring_back(recomputation *work, tt_value *value);

/* Points `node` at copies of `inputs` that are in memory, and holds them there. */
static void gather_inputs(recomputation *work, tt_node *node, tt_value *const *inputs) {
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i])
            facts_of(work, original_base(work, inputs[i]))->holds++;
    for (int i = 0; i < node->input_count; i++)
        if (inputs[i])
            node->inputs[i] = bring_back(work, inputs[i]);
}

/* Accounts for running `node`, which is `original` or a copy of it, and lets go of its inputs. */
static void account_for_run(recomputation *work, const tt_node *original, tt_node *node,
                            tt_value *const *inputs) {
    size_t bytes = node->op->scratch ? node->op->scratch(node, work->compute) : 0, reused = 0;
    for (int i = 0; i < node->op->output_count; i++)
        bytes += node->outputs[i] ? tt_value_bytes(node->outputs[i]) : 0;
    for (int i = 0; i < TT_MIN(node->input_count, 32) && node->outputs[0]; i++) {
        const tt_value *input = inputs[i] ? original_base(work, inputs[i]) : NULL;
        if (input && node->op->overwrites >> i & 1 && input->producer && !input->kept &&
            facts_of(work, input)->holds == 1 && next_read(facts_of(work, input)) == SIZE_MAX)
            reused = TT_MIN(tt_value_bytes(input), tt_value_bytes(node->outputs[0]));
    }
    make_room(work, bytes - reused);

    for (int i = 0; i < node->op->output_count; i++) {
        const tt_value *output = original->outputs[i];
        if (!output || facts_of(work, output)->copy)
            continue;
        facts_of(work, output)->copy = node->outputs[i];
        work->alive += tt_value_bytes(output);
        if (is_finished(work, output))
            drop_value(work, output);
    }
    for (int i = 0; i < node->input_count; i++) {
        const tt_value *input = inputs[i] ? original_base(work, inputs[i]) : NULL;
        if (input && --facts_of(work, input)->holds == 0 && is_finished(work, input))
            drop_value(work, input);
    }
}

static tt_node *copy_producer(recomputation *work, const tt_value *value) {
    tt_graph *graph = work->graph;
    const tt_node *original = value->producer;
    graph->phase = work->reader->phase;
    graph->label = original->label;
    tt_node *node = tt_graph_add(graph, original->op, original->attributes, work->inputs[value->id],
                                 original->input_count);
    if (tt_graph_failed(graph))
        return NULL;
    node->epilogue = original->epilogue;
    for (int i = 0; i < node->op->output_count; i++)
        node->outputs[i] = original->outputs[i] ? node->outputs[i] : NULL;
    return node;
}

/* The caller holds the value's base. */
static tt_value *bring_back(recomputation *work, tt_value *value) {
    recomputed_value *facts = facts_of(work, value);
    bool is_view = value->producer && value->producer->op->is_view;
    tt_value *viewed = is_view ? bring_back(work, work->inputs[value->id][0]) : NULL;
    if (!value->producer)
        return value;
    if (facts->copy && (!is_view || facts->copy->producer->inputs[0] == viewed))
        return facts->copy;

    tt_node *node = copy_producer(work, value);
    if (!node)
        return value;
    if (is_view) {
        node->inputs[0] = viewed;
        facts->copy = node->outputs[0];
    } else {
        work->copies_left -= work->copies_left > 0;
        gather_inputs(work, node, work->inputs[value->id]);
        account_for_run(work, value->producer, node, work->inputs[value->id]);
    }
    tt_graph_move(work->graph, node, work->reader->previous);
    return facts->copy;
}

/* A gradient that only updates read counts as dead, since they will be moved up to its producer. */
static bool is_counted_reader(const tt_node *node) {
    return !node->op->is_view && node->phase != TT_UPDATE;
}

static bool list_reads(recomputation *work) {
    tt_graph *graph = work->graph;
    size_t position = 0;
    TT_EACH_NODE (node, graph) {
        tt_value **inputs = tt_arena_allocate(&graph->arena, (size_t)node->input_count,
                                              sizeof(tt_value *), &graph->error);
        if (!inputs)
            return false;
        for (int i = 0; i < node->input_count; i++) {
            inputs[i] = node->inputs[i];
            if (!inputs[i] || !is_counted_reader(node))
                continue;
            recomputed_value *facts = facts_of(work, tt_value_base(inputs[i]));
            facts->reads = tt_arena_grow(&graph->arena, facts->reads, facts->read_count,
                                         sizeof(size_t), &graph->error);
            if (!facts->reads)
                return false;
            facts->reads[facts->read_count++] = position;
        }
        for (int i = 0; i < node->op->output_count; i++)
            if (node->outputs[i])
                work->inputs[node->outputs[i]->id] = inputs;
        position++;
    }
    return true;
}

static void take_turn(recomputation *work, tt_node *node) {
    tt_graph *graph = work->graph;
    if (node->op->is_view) {
        facts_of(work, node->outputs[0])->copy = node->outputs[0];
        return;
    }
    tt_value **inputs = tt_arena_allocate(&graph->arena, (size_t)node->input_count,
                                          sizeof(tt_value *), &graph->error);
    if (!inputs)
        return;
    for (int i = 0; i < node->input_count; i++) {
        inputs[i] = node->inputs[i];
        if (inputs[i])
            facts_of(work, original_base(work, inputs[i]))->reads_done++;
    }
    work->reader = node;
    gather_inputs(work, node, inputs);
    if (!tt_graph_failed(graph))
        account_for_run(work, node, node, inputs);
}

void tt_recompute(tt_graph *graph, const tt_compute *compute, size_t budget) {
    recomputation work = {.graph = graph,
                          .compute = compute,
                          .values = tt_graph_table(graph, sizeof(recomputed_value)),
                          .inputs = tt_graph_table(graph, sizeof(tt_value **)),
                          .value_count = graph->value_count,
                          .budget = budget,
                          .copies_left = RECOMPUTE_MOST_COPIES * tt_graph_node_count(graph)};
    if (!work.values || !work.inputs || !list_reads(&work))
        return;
    for (size_t id = 0; id < work.value_count; id++) {
        tt_value *value = graph->values[id];
        if (value->kept) /* and so is its memory, if it is a view */
            tt_value_base(value)->kept = true;
        if (!value->producer)
            work.values[id].copy = value;
        if (!value->producer && !value->state)
            work.alive += tt_value_bytes(value);
    }
    for (tt_node *node = graph->first; node && node->phase != TT_UPDATE && !tt_graph_failed(graph);
         node = node->next) {
        take_turn(&work, node);
        work.position++;
    }
    tt_prune(graph);
}
