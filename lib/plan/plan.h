/* A plan: a graph as a flat list of calls, with every tensor and scratch area at a fixed offset in
 * one arena. It borrows the graph, the tt_compute and the arena's memory. */
#ifndef TT_PLAN_PLAN_H
#define TT_PLAN_PLAN_H

#include "graph/graph.h"

/* Another way to the results of the forward phase, for a caller that has some of them already. */
typedef struct {
    void (*run)(const void *context);
    const void *context;
} tt_shortcut;

typedef struct {
    tt_arena arena;
    const tt_graph *graph;
    size_t arena_bytes;
    double flops;
    tt_call *calls; /* in the order they run */
    size_t call_count;
    size_t phase_start[TT_PHASE_COUNT + 1];
    tt_step step;         /* for the caller to set before it runs a step */
    tt_shortcut shortcut; /* optional: tt_plan_run takes it */
    struct tt_placement *placement;
    void **operands; /* what the calls' inputs and outputs point into */
    unsigned char *memory;
} tt_plan;

tt_plan *tt_plan_create(const tt_graph *graph, const tt_compute *compute, tt_error *error);
void tt_plan_free(tt_plan *plan);

/* Points the calls at `memory`, which is aligned and has `arena_bytes`, and at the states, which
 * must have been allocated. Bind again when either has moved. */
void tt_plan_bind(tt_plan *plan, void *memory);

/* Where an input, a kept value or a state is; NULL for NULL. */
void *tt_plan_data(const tt_plan *plan, tt_value *value);

void tt_plan_run(const tt_plan *plan, tt_phase phase);

/* The same, adding the time of each call to seconds[its index]. */
void tt_plan_run_timed(const tt_plan *plan, tt_phase phase, double *seconds);

#endif
