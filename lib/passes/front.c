/* The pass follows the rows from the inputs through each node that keeps them apart, and numbers
 * those nodes in order. A cut is such a number: the nodes up to it are the front. Views are passed
 * over, and a value stands for all that share its memory. */
#include "passes/front.h"

#include "base/random.h"
#include "ops/arithmetic.h"
#include "ops/constant.h"
#include "ops/packed.h"
#include "passes/front_rules.h"

#include <math.h>

/* A front must leave no more than this share of the work. */
static const double MOST_WORK_LEFT = 0.9;
/* Of the cuts that leave within this factor of the least work, the smallest is taken. */
static const double NEARLY_LEAST_WORK = 1.05;

typedef enum {
    FRONT_VARIES, /* from step to step, or with the other rows */
    FRONT_FIXED,  /* it follows from weights that do not change */
    FRONT_BY_ROWS /* it is in one block for each row, which follows from those and that row */
} front_kind;

typedef struct {
    front_kind kind;
    bool repeats;       /* it is fixed, and the same at each index of its first axis */
    size_t number;      /* of its producer, if it is by rows; 0 for an input */
    size_t last_reader; /* by number; SIZE_MAX if the back reads it wherever the cut is */
    bool is_read, front_reads, back_reads;
} front_value;

typedef struct {
    double work;  /* of the front */
    double bytes; /* that pass to the back */
} front_cut;

typedef struct {
    const tt_front_request *request;
    front_value *values; /* by id */
    front_cut *cuts;     /* by number, from 1 */
    size_t cut_count;
    double work; /* of the whole graph */
    bool packs;
} front_search;

static front_value *front_record(const front_search *search, tt_value *value) {
    return &search->values[tt_value_base(value)->id];
}

/* ---- Following the rows ---- */

static bool is_updated_in(const tt_graph *graph, const tt_state *state) {
    TT_EACH_NODE (node, graph)
        for (int i = 0; node->op->updates && i < node->input_count; i++)
            if (node->inputs[i] && tt_node_updates(node, i) &&
                tt_value_base(node->inputs[i])->state == state)
                return true;
    return false;
}

static front_kind kind_of_operand(const front_search *search, tt_value *value) {
    const tt_state *state = tt_value_base(value)->state;
    if (!state)
        return front_record(search, value)->kind;
    bool is_constant = state->kind == TT_STATE_BUFFER || state->kind == TT_STATE_TRANSIENT
                           ? !is_updated_in(search->request->training, state)
                           : tt_state_is_fixed(state) && !tt_state_is_factor(state);
    return is_constant ? FRONT_FIXED : FRONT_VARIES;
}

static front_kind kind_of_operands(const front_search *search, const tt_node *node) {
    front_kind kind = node->op == &tt_op_packed_positions ? FRONT_BY_ROWS : FRONT_FIXED;
    for (int i = 0; i < node->input_count && kind != FRONT_VARIES; i++) {
        front_kind own = node->inputs[i] ? kind_of_operand(search, node->inputs[i]) : FRONT_FIXED;
        kind = own == FRONT_FIXED ? kind : own;
    }
    return kind;
}

static bool leads_with_rows(const front_search *search, const tt_value *value) {
    return value->packing ||
           (value->shape.rank > 0 && (size_t)value->shape.dims[0] % search->request->rows == 0);
}

/* Of a fixed operand, which lines up with the result at its last axes. */
static bool is_same_for_all_rows(const front_search *search, tt_value *operand,
                                 const tt_value *result) {
    return operand->shape.rank < result->shape.rank || operand->shape.dims[0] == 1 ||
           search->values[operand->id].repeats;
}

static bool operand_keeps_rows_apart(const front_search *search, const tt_node *node,
                                     const tt_front_rule *rule, int index) {
    tt_value *operand = node->inputs[index];
    const tt_value *result = node->outputs[rule->output];
    bool is_weight = index < 32 && rule->weights >> index & 1;
    if (front_record(search, operand)->kind != FRONT_BY_ROWS)
        return is_weight || is_same_for_all_rows(search, operand, result);
    bool broadcasts = node->op == &tt_op_binary || node->op == &tt_op_broadcast;
    return !is_weight && leads_with_rows(search, operand) &&
           (!broadcasts || operand->shape.rank == result->shape.rank) &&
           (operand->shape.dims[0] == result->shape.dims[0] || node->op == &tt_op_packed_pool);
}

/* Parts of packed rows often have few rows, so a product of whole rows would round now one way and
 * now the other. It is left to the back. */
static bool is_row_node(const front_search *search, const tt_node *node,
                        const tt_front_rule *rule) {
    const tt_value *result = node->outputs[rule->output];
    bool is_apart = result && leads_with_rows(search, result) &&
                    (!rule->keeps_rows_apart || rule->keeps_rows_apart(node)) &&
                    !(search->packs && rule->rounding && !result->packing);
    for (int i = 0; is_apart && i < node->input_count; i++)
        is_apart = !node->inputs[i] || operand_keeps_rows_apart(search, node, rule, i);
    for (int i = 0; is_apart && i < node->op->output_count; i++)
        is_apart =
            i == rule->output || !node->outputs[i] || !search->values[node->outputs[i]->id].is_read;
    return is_apart;
}

/* In rough cycles. */
static double estimate_node_work(const tt_node *node) {
    double work = node->op->flops ? node->op->flops(node) / 32 : 0;
    for (int i = 0; i < node->op->output_count; i++)
        work += node->outputs[i] ? (double)tt_value_bytes(node->outputs[i]) / 8 : 0;
    return work;
}

static void mark_fixed_outputs(const front_search *search, const tt_node *node) {
    bool repeats = node->op == &tt_op_full ||
                   (node->op == &tt_op_broadcast &&
                    is_same_for_all_rows(search, node->inputs[0], node->outputs[0]));
    for (int i = 0; i < node->op->output_count; i++) {
        if (node->outputs[i]) {
            search->values[node->outputs[i]->id].kind = FRONT_FIXED;
            search->values[node->outputs[i]->id].repeats = repeats;
        }
    }
}

static void follow_rows_through(front_search *search, const tt_node *node) {
    bool is_random = tt_node_has_dropout(node) && !search->request->ignores_dropout;
    const tt_front_rule *rule =
        node->phase == TT_FORWARD && !is_random ? tt_find_front_rule(node) : NULL;
    front_kind kind = rule ? kind_of_operands(search, node) : FRONT_VARIES;
    if (kind == FRONT_FIXED) {
        mark_fixed_outputs(search, node);
        return;
    }
    double work = estimate_node_work(node);
    search->work += work;
    size_t number = SIZE_MAX;
    if (kind == FRONT_BY_ROWS && is_row_node(search, node, rule)) {
        number = ++search->cut_count;
        search->cuts[number].work = search->cuts[number - 1].work + work;
        search->values[node->outputs[rule->output]->id].kind = FRONT_BY_ROWS;
        search->values[node->outputs[rule->output]->id].number = number;
    }
    for (int i = 0; i < node->input_count; i++) {
        front_value *operand = node->inputs[i] ? front_record(search, node->inputs[i]) : NULL;
        if (operand)
            operand->last_reader = TT_MAX(operand->last_reader, number);
    }
}

static void follow_rows(front_search *search) {
    const tt_front_request *request = search->request;
    const tt_graph *graph = request->graph;
    for (size_t id = 0; id < graph->value_count; id++) {
        front_value *record = front_record(search, graph->values[id]);
        if (graph->values[id]->kept)
            *record = (front_value){.last_reader = SIZE_MAX, .is_read = true, .back_reads = true};
    }
    TT_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                front_record(search, node->inputs[i])->is_read = true;
    for (int i = 0; i < request->input_count; i++) {
        if (request->inputs[i]) {
            front_record(search, request->inputs[i])->kind = FRONT_BY_ROWS;
            search->packs |= request->inputs[i]->packing != NULL;
        }
    }
    TT_EACH_NODE (node, graph)
        if (!node->op->is_view)
            follow_rows_through(search, node);
}

/* ---- Choosing the cut ---- */

/* A value passes through each cut from its producer's up to its last reader's. */
static void measure_cuts(const front_search *search) {
    const tt_graph *graph = search->request->graph;
    for (size_t id = 0; id < graph->value_count; id++) {
        const front_value *value = &search->values[id];
        if (!value->number || !value->last_reader)
            continue;
        double bytes = (double)tt_value_bytes(graph->values[id]);
        search->cuts[value->number].bytes += bytes;
        if (value->last_reader != SIZE_MAX)
            search->cuts[value->last_reader].bytes -= bytes;
    }
    for (size_t number = 1; number <= search->cut_count; number++)
        search->cuts[number].bytes += search->cuts[number - 1].bytes;
}

/* A row that is kept is copied once in a step, and one that finds no room twice. */
static double estimate_work_left(const front_search *search, const front_cut *cut) {
    double kept = fmin(search->request->room / fmax(cut->bytes, 1), 1);
    return search->work - kept * cut->work + (2 - kept) * cut->bytes / 4;
}

/* 0 if none is worth it. */
static size_t choose_cut(const front_search *search) {
    double least = INFINITY;
    for (size_t number = 1; number <= search->cut_count; number++)
        least = fmin(least, estimate_work_left(search, &search->cuts[number]));
    double most = fmin(NEARLY_LEAST_WORK * least, MOST_WORK_LEFT * search->work);
    size_t chosen = 0;
    for (size_t number = 1; number <= search->cut_count; number++)
        if (estimate_work_left(search, &search->cuts[number]) <= most &&
            (!chosen || search->cuts[number].bytes <= search->cuts[chosen].bytes))
            chosen = number;
    return chosen;
}

/* Its readers have had their turn. */
static tt_front_node assign_to_sides(const front_search *search, const tt_node *node, size_t cut) {
    tt_front_node sides = {.node = node};
    bool is_fixed = false;
    for (int i = 0; i < node->op->output_count; i++) {
        const front_value *output = node->outputs[i] ? &search->values[node->outputs[i]->id] : NULL;
        if (output && output->kind == FRONT_FIXED) {
            is_fixed = true;
            sides.in_front |= output->front_reads;
            sides.in_back |= output->back_reads;
        } else if (output && output->number && output->number <= cut) {
            sides.in_front = true;
            sides.result = output->back_reads ? node->outputs[i] : NULL;
        }
    }
    sides.in_back |= !is_fixed && !sides.in_front;
    for (int i = 0; i < node->input_count; i++) {
        if (node->inputs[i]) {
            front_record(search, node->inputs[i])->front_reads |= sides.in_front;
            front_record(search, node->inputs[i])->back_reads |= sides.in_back;
        }
    }
    return sides;
}

static bool divide_at_cut(const front_search *search, size_t cut, tt_arena *arena, tt_front *front,
                          tt_error *error) {
    const tt_front_request *request = search->request;
    TT_EACH_NODE (node, request->graph)
        front->count += node->phase == TT_FORWARD && !node->op->is_view;
    front->nodes = tt_arena_allocate(arena, front->count, sizeof *front->nodes, error);
    if (!front->nodes)
        return false;
    size_t left = front->count;
    TT_EACH_NODE_BACKWARD (node, request->graph) {
        if (node->op->is_view)
            continue;
        tt_front_node sides = assign_to_sides(search, node, cut);
        if (node->phase == TT_FORWARD)
            front->nodes[--left] = sides;
    }
    for (int i = 0; i < request->input_count; i++) {
        if (request->inputs[i]) {
            const front_value *input = front_record(search, request->inputs[i]);
            front->front_inputs |= (unsigned)input->front_reads << i;
            front->back_inputs |= (unsigned)input->back_reads << i;
        }
    }
    return true;
}

bool tt_find_front(const tt_front_request *request, tt_arena *arena, tt_front *front,
                   tt_error *error) {
    *front = (tt_front){0};
    tt_arena work = {0};
    size_t count = request->graph->value_count;
    front_search search = {.request = request};
    search.values = tt_arena_allocate(&work, count, sizeof *search.values, error);
    search.cuts = tt_arena_allocate(&work, count + 1, sizeof *search.cuts, error);
    bool searched = search.values && search.cuts;
    if (searched) {
        follow_rows(&search);
        measure_cuts(&search);
        size_t cut = choose_cut(&search);
        searched = !cut || divide_at_cut(&search, cut, arena, front, error);
    }
    tt_arena_free(&work);
    return searched;
}

/* ---- Signatures ---- */

/* Passes may treat two sizes of batch differently, as when only one has a norm folded. So the nodes
 * themselves count, and not only how each rounds. */
static uint64_t sign_front_node(uint64_t signature, const tt_front_node *entry,
                                const tt_compute *compute) {
    const tt_node *node = entry->node;
    const tt_front_rule *rule = tt_find_front_rule(node);
    const uint64_t traits[] = {tt_random_name_key(node->op->name),
                               node->label ? tt_random_name_key(node->label) : 0,
                               (uint64_t)node->input_count,
                               node->epilogue.clamps,
                               entry->result != NULL,
                               rule->rounding ? rule->rounding(node, compute) : 0};
    for (size_t i = 0; i < TT_COUNT(traits); i++)
        signature = tt_random_bits(signature, traits[i]);
    for (int axis = 1; entry->result && axis < entry->result->shape.rank; axis++)
        signature = tt_random_bits(signature, (uint64_t)entry->result->shape.dims[axis]);
    return signature;
}

uint64_t tt_front_signature(const tt_front *front, const tt_compute *compute) {
    uint64_t signature = 0;
    for (size_t i = 0; i < front->count; i++)
        if (front->nodes[i].in_front)
            signature = sign_front_node(signature, &front->nodes[i], compute);
    return signature;
}
