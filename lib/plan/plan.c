#include "plan/plan.h"

#include "base/clock.h"
#include "plan/place.h"

#include <stdlib.h>

static size_t operand_count(const tt_node *node) {
    return (size_t)node->input_count + (size_t)node->op->output_count;
}

/* Views only rename memory, so they get no call. */
static bool list_calls(tt_plan *plan, const tt_compute *compute, tt_error *error) {
    size_t operands = 0;
    TT_EACH_NODE (node, plan->graph)
        operands += operand_count(node);
    plan->operands = tt_arena_allocate(&plan->arena, operands, sizeof(void *), error);
    plan->calls = tt_arena_allocate(&plan->arena, tt_graph_node_count(plan->graph),
                                    sizeof *plan->calls, error);
    if (!plan->operands || !plan->calls)
        return false;

    TT_EACH_NODE (node, plan->graph) {
        if (node->op->is_view)
            continue;
        plan->calls[plan->call_count++] = (tt_call){
            .node = node, .attributes = node->attributes, .compute = compute, .step = &plan->step};
        plan->flops += node->op->flops ? node->op->flops(node) : 0;
        for (int later = (int)node->phase + 1; later <= TT_PHASE_COUNT; later++)
            plan->phase_start[later] = plan->call_count;
    }
    return true;
}

/* A state that was mapped while it was frozen may since have passed to a model that trains it. It
 * is copied before any plan of that model points to it. */
static bool copy_unfrozen_mapped_states(const tt_graph *graph, tt_error *error) {
    for (size_t id = 0; id < graph->value_count; id++) {
        tt_state *state = graph->values[id]->state;
        if (state && state->mapping && !tt_state_is_fixed(state) &&
            !tt_state_allocate(state, error))
            return false;
    }
    return true;
}

tt_plan *tt_plan_create(const tt_graph *graph, const tt_compute *compute, tt_error *error) {
    if (!tt_graph_check(graph, error) || !copy_unfrozen_mapped_states(graph, error))
        return NULL;
    tt_plan *plan = calloc(1, sizeof *plan);
    if (!plan) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    plan->graph = graph;
    plan->step.rate_scale = 1;
    plan->placement = tt_place(graph, compute, &plan->arena, error);
    if (!plan->placement || !list_calls(plan, compute, error)) {
        tt_plan_free(plan);
        return NULL;
    }
    plan->arena_bytes = plan->placement->bytes;
    return plan;
}

void tt_plan_free(tt_plan *plan) {
    if (plan)
        tt_arena_free(&plan->arena);
    free(plan);
}

void *tt_plan_data(const tt_plan *plan, tt_value *value) {
    if (!value)
        return NULL;
    const tt_state *state = tt_value_base(value)->state;
    return state ? state->data : plan->memory + plan->placement->of_value[value->id];
}

static void bind_call(const tt_plan *plan, tt_call *call, void **operands) {
    const tt_node *node = call->node;
    call->inputs = operands;
    call->outputs = operands + node->input_count;
    for (int i = 0; i < node->input_count; i++)
        *operands++ = tt_plan_data(plan, node->inputs[i]);
    for (int i = 0; i < node->op->output_count; i++)
        *operands++ = tt_plan_data(plan, node->outputs[i]);
    call->epilogue = (tt_epilogue){
        .addend = node->epilogue.addend ? call->inputs[node->epilogue.addend] : NULL,
        .clamps = node->epilogue.clamps,
        .gate = node->epilogue.gate ? call->inputs[node->epilogue.gate] : NULL,
        .low = node->epilogue.low,
        .high = node->epilogue.high,
    };
}

void tt_plan_bind(tt_plan *plan, void *memory) {
    plan->memory = memory;
    tt_call *call = plan->calls;
    void **operands = plan->operands;
    const size_t *scratch = plan->placement->of_scratch;
    TT_EACH_NODE (node, plan->graph) {
        if (!node->op->is_view) {
            call->scratch = plan->memory + *scratch;
            bind_call(plan, call++, operands);
        }
        operands += operand_count(node);
        scratch++;
    }
}

void tt_plan_run(const tt_plan *plan, tt_phase phase) {
    if (phase == TT_FORWARD && plan->shortcut.run) {
        plan->shortcut.run(plan->shortcut.context);
        return;
    }
    for (size_t i = plan->phase_start[phase]; i < plan->phase_start[phase + 1]; i++)
        plan->calls[i].node->op->run(&plan->calls[i]);
}

void tt_plan_run_timed(const tt_plan *plan, tt_phase phase, double *seconds) {
    for (size_t i = plan->phase_start[phase]; i < plan->phase_start[phase + 1]; i++) {
        double start = tt_seconds();
        plan->calls[i].node->op->run(&plan->calls[i]);
        seconds[i] += tt_seconds() - start;
    }
}
