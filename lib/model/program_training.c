/* The parts of a program that come from the loss: its value, its gradients and the updates. */
#include "model/program.h"

#include "ops/constant.h"
#include "optim/updates.h"
#include "passes/passes.h"

bool tt_require_optimizer(const tt_spec *spec, tt_error *error) {
    return spec->optimizer.optimizer ||
           tt_fail(error, TTRAIN_ERROR_SPEC,
                   "%s: optimizer: missing; add one, such as \"optimizer\": {\"type\": "
                   "\"adam\"} in a spec, or %s optimizer.type=adam",
                   spec->file, tt_setting_name("the override"));
}

static bool check_spec_has_loss(const tt_spec *spec, const tt_program_request *request,
                                tt_error *error) {
    if (!spec->loss)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s: loss: missing; add one, such as \"loss\": {\"type\": "
                       "\"cross_entropy\"} in a spec, "
                       "or %s loss.type=cross_entropy",
                       spec->file, tt_setting_name("the override"));
    return request->purpose != TT_TRAIN || request->gradients_only ||
           tt_require_optimizer(spec, error);
}

static void keep_gradients(tt_program *program, tt_value **gradients, size_t count) {
    for (size_t id = 0; id < count; id++)
        if (gradients[id])
            gradients[id] = program->graph.values[id]->state ? tt_keep_value(gradients[id]) : NULL;
    program->gradients = gradients;
    program->gradient_count = count;
}

static bool accumulates_gradients(const tt_program *program, const tt_spec *spec) {
    return (spec->train.accumulate > 1 || program->request.is_part) &&
           !program->request.gradients_only;
}

static void add_training(tt_program *program, tt_network *network) {
    const tt_spec *spec = network->spec;
    tt_graph *graph = &program->graph;
    if (!program->request.unoptimized)
        tt_fuse_gates(graph);
    /* Accumulated batches count by their weights, as the rows of one large batch would. */
    bool accumulates = accumulates_gradients(program, spec);
    bool weighted = accumulates && !spec->loss_is_summed;
    graph->phase = TT_BACKWARD;
    tt_value *seed = weighted ? program->loss_weight : tt_constant(graph, &TT_SCALAR, 1);
    tt_update_request updates =
        tt_request_updates(&spec->optimizer, &spec->schedule, spec->train.clip_grad_norm);
    updates.value_count = graph->value_count;
    updates.accumulates = accumulates;
    updates.weight = weighted ? program->loss_weight : NULL;
    tt_value **gradients = tt_differentiate(graph, program->loss, seed);
    updates.gradients = gradients;
    if (gradients && !program->loss->needs_gradient)
        tt_error_set(&graph->error, TTRAIN_ERROR_SPEC,
                     "%s: nothing to train: the loss depends on no parameter that may change",
                     spec->file);
    if (!program->request.gradients_only)
        program->gradient_check = tt_keep_value(tt_add_updates(graph, &network->store, &updates));
    else if (gradients)
        keep_gradients(program, gradients, updates.value_count);
}

static bool updates_statistics(const tt_node *node) {
    return tt_node_updates(node, 0) && node->inputs[0]->state->kind == TT_STATE_BUFFER;
}

/* `root` is what is differentiated: the output or the loss. */
static void add_own_loop_gradients(tt_program *program, const tt_spec *spec, tt_value *root) {
    const tt_program_request *asked = &program->request;
    tt_graph *graph = &program->graph;
    if (tt_graph_failed(graph))
        return;
    TT_EACH_NODE (node, graph) /* so that none is recomputed: see set_statistics_apart */
        for (int i = 0; i < node->input_count && updates_statistics(node); i++)
            node->inputs[i]->kept |= !node->inputs[i]->state;
    graph->phase = TT_BACKWARD;
    if (asked->takes_gradient)
        program->output_gradient = tt_graph_input(graph, &root->shape, TT_FLOAT32);
    tt_value *seed =
        asked->takes_gradient ? program->output_gradient : tt_constant(graph, &TT_SCALAR, 1);
    tt_update_request request = {.value_count = graph->value_count};
    request.gradients = tt_differentiate(graph, root, seed);
    if (request.gradients && !root->needs_gradient)
        tt_error_set(&graph->error, TTRAIN_ERROR_SPEC,
                     "%s: nothing to train: the %s depends on no parameter that may change",
                     spec->file, asked->takes_gradient ? "output" : "loss");
    program->reached_sums = tt_add_to_sums(graph, asked->sums, &request);
}

/* Leaves the backward phase to the running statistics, which a caller's forward pass updates. */
static void set_statistics_apart(tt_graph *graph) {
    tt_node *anchor = NULL;
    for (tt_node *node = graph->first, *next; node && !tt_graph_failed(graph); node = next) {
        next = node->next;
        if (node->phase == TT_FORWARD) {
            anchor = node;
        } else if (updates_statistics(node)) {
            tt_graph_move(graph, node, anchor);
            anchor = node;
        } else {
            node->phase = TT_UPDATE;
        }
    }
}

static tt_loss_values add_loss(tt_program *program, tt_assembly *assembly, bool may_chunk) {
    tt_loss_values values = tt_assemble_loss(assembly);
    const tt_node *chunked =
        may_chunk ? tt_chunk_loss(&program->graph, values.loss->producer) : NULL;
    program->loss = tt_keep_value(chunked ? chunked->outputs[0] : values.loss);
    program->loss_weight = tt_keep_value(chunked ? chunked->outputs[1] : values.weight);
    program->target = assembly->target;
    return values;
}

bool tt_program_add_loss(tt_program *program, tt_assembly *assembly, tt_value *output,
                         tt_error *error) {
    const tt_program_request *request = &program->request;
    tt_network *network = assembly->network;
    if (request->own_loop) {
        if (request->gives_loss)
            add_loss(program, assembly, !output);
        tt_value *root = request->takes_gradient ? output : program->loss;
        if (assembly->training && root)
            add_own_loop_gradients(program, network->spec, root);
        return true;
    }
    if (!check_spec_has_loss(network->spec, request, error))
        return false;
    tt_loss_values values = add_loss(program, assembly, true);
    if (assembly->training) {
        add_training(program, network);
        return true;
    }
    program->output = tt_widened(&program->graph, tt_recover_loss_scores(assembly));
    program->scores = tt_widened(&program->graph, values.scores);
    program->output->kept = program->scores->kept = program->loss == values.loss;
    program->truth = tt_keep_value(tt_widened(&program->graph, values.truth));
    return true;
}

void tt_program_optimize_training(tt_program *program, const tt_spec *spec,
                                  const tt_compute *compute, size_t budget) {
    tt_graph *graph = &program->graph;
    tt_accumulate_early(graph);
    tt_graph_verify(graph);
    tt_widen_weights(graph);
    tt_graph_verify(graph);
    if (budget) {
        tt_recompute(graph, compute, budget);
        tt_graph_verify(graph);
    }
    if (program->request.own_loop) {
        set_statistics_apart(graph);
        tt_graph_verify(graph);
    } else if (!accumulates_gradients(program, spec)) {
        tt_update_early(graph);
        tt_graph_verify(graph);
        /* A fused update takes wider blocks for fewer rows, so its scratch may grow as a packed
         * batch shrinks. */
        if (!program->packed)
            tt_fuse_updates(graph);
        tt_graph_verify(graph);
    }
}
