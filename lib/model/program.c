#include "model/program.h"

#include "model/quantization.h"
#include "passes/passes.h"
#include "passes/pieces.h"

#include <stdlib.h>

static void add_prediction(tt_program *program, tt_assembly *assembly) {
    const tt_spec *spec = assembly->network->spec;
    size_t entry = program->request.output ? *program->request.output : spec->output;
    program->output =
        tt_keep_value(tt_widened(&program->graph, tt_assembled_output(assembly, entry)));
    bool has_scores = spec->loss_input_scale != TT_SCALE_SCORES && entry == spec->loss_input;
    program->scores =
        has_scores ? tt_keep_value(tt_recover_loss_scores(assembly)) : program->output;
    if (program->request.pieces)
        program->output = program->scores = tt_cut_into_pieces(
            &program->graph, program->request.pieces, &program->inputs[0], program->scores);
}

bool tt_program_build_graph(tt_program *program, tt_network *network, tt_error *error) {
    const tt_spec *spec = network->spec;
    const tt_program_request *request = &program->request;
    tt_assembly assembly = {.network = network,
                            .graph = &program->graph,
                            .rows = (int64_t)program->rows,
                            .packings = program->packed ? program->packed->of_inputs : NULL,
                            .training = request->purpose == TT_TRAIN,
                            .inputs = request->inputs ? request->inputs : spec->inputs,
                            .joins_rows = &program->joins_rows};
    tt_assemble_layers(&assembly);
    tt_adapt(&program->graph, assembly.training);
    if (tt_graph_failed(&program->graph))
        return true;
    for (int i = 0; i < spec->input_count; i++)
        program->inputs[i] = assembly.tensors[i].value;
    if (request->purpose == TT_PREDICT) {
        add_prediction(program, &assembly);
        return true;
    }
    bool needs_output = request->gives_output || request->takes_gradient;
    tt_value *output = needs_output ? tt_assembled_output(&assembly, spec->output) : NULL;
    if (request->gives_output)
        program->output = tt_keep_value(tt_widened(&program->graph, output));
    bool only_predicts = request->own_loop && !request->gives_loss && !assembly.training;
    return only_predicts || tt_program_add_loss(program, &assembly, output, error);
}

static void optimize_program(tt_program *program, const tt_spec *spec, const tt_compute *compute,
                             size_t budget) {
    tt_graph *graph = &program->graph;
    bool trains = program->request.purpose == TT_TRAIN;
    tt_graph_verify(graph);
    if (program->request.unoptimized) {
        tt_widen_weights(graph);
        return;
    }
    if (!trains)
        tt_fold_norms(graph);
    tt_prune(graph);
    tt_graph_verify(graph);
    tt_fuse(graph);
    tt_graph_verify(graph);
    if (trains)
        tt_program_optimize_training(program, spec, compute, budget);
    else
        tt_widen_weights(graph);
    tt_graph_verify(graph);
}

static tt_program *compile_with_budget(tt_network *network, const tt_program_request *request,
                                       const tt_compute *compute, size_t budget, tt_error *error) {
    tt_program *program = calloc(1, sizeof *program);
    if (!program) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    program->request = *request;
    program->recomputes = budget != 0;
    program->rows = (size_t)request->rows;
    if ((!tt_request_packs(request) || tt_choose_capacities(program, network, error)) &&
        tt_program_build_graph(program, network, error)) {
        optimize_program(program, network->spec, compute, budget);
        program->plan = tt_plan_create(&program->graph, compute, error);
    }
    if (program->plan && (!program->packed || tt_list_packed_axes(program, error)))
        return program;
    tt_program_free(program);
    return NULL;
}

tt_program *tt_program_compile(tt_network *network, const tt_program_request *request,
                               const tt_compute *compute, tt_error *error) {
    tt_program *program = compile_with_budget(network, request, compute, 0, error);
    size_t budget = program && request->purpose == TT_TRAIN
                        ? tt_quantized_arena_budget(network, program->plan->arena_bytes)
                        : 0;
    if (!budget)
        return program;
    tt_program_free(program);
    return compile_with_budget(network, request, compute, budget, error);
}

/* The pass counts bytes but does not place them, so budgets are tried in falling order until a plan
 * fits. They do not depend on the limit: the least arena that one search finds, another will too.
 */
tt_program *tt_program_shrink(tt_program *program, tt_network *network, const tt_compute *compute,
                              size_t arena_limit, tt_error *error) {
    /* The time of a try grows with the square of the nodes, so a huge graph gets longer strides. */
    enum { HUGE_GRAPH_NODES = 4096 };
    bool is_huge = tt_graph_node_count(&program->graph) > HUGE_GRAPH_NODES;
    int fruitless_tries = is_huge ? 2 : 12;
    tt_program *best = program;
    size_t budget = best->plan->arena_bytes;
    for (int fruitless = 0; best->plan->arena_bytes > arena_limit && fruitless < fruitless_tries;
         fruitless++) {
        budget -= budget / (is_huge ? 4 : 20);
        tt_program *smaller = compile_with_budget(network, &best->request, compute, budget, error);
        if (smaller && smaller->plan->arena_bytes >= best->plan->arena_bytes) {
            tt_program_free(smaller);
            continue;
        }
        tt_program_free(best);
        if (!(best = smaller))
            return NULL;
        fruitless = -1;
    }
    return best;
}

void tt_program_free(tt_program *program) {
    if (!program)
        return;
    tt_plan_free(program->plan);
    tt_graph_free(&program->graph);
    free(program);
}
