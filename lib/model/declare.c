/* Makes a network from a spec: builds a forward graph to learn its shapes and declare its states.
 */
#include "model/assembly.h"
#include "model/quantization.h"
#include "model/trainable.h"

#include <stdlib.h>
#include <string.h>

/* The total must also be one that a size_t can count. */
static bool limit_state_elements(const tt_network *network, tt_error *error) {
    double elements = 0, most = TT_MIN((double)TT_MAX_ELEMENTS, (double)SIZE_MAX);
    for (size_t i = 0; i < network->store.count; i++)
        elements += (double)tt_shape_elements(&network->store.states[i]->shape);
    return elements <= most ||
           tt_fail(error, TTRAIN_ERROR_SPEC, "%s: the model has %.0f parameters; the limit is %.0f",
                   network->spec->file, elements, most);
}

/* Builds one graph only to learn its shapes. */
static bool describe_network(tt_network *network, const tt_port *inputs, size_t entry,
                             bool declaring, tt_signature *signature, tt_error *error) {
    const tt_spec *spec = network->spec;
    *signature = (tt_signature){.input_count = spec->input_count};
    memcpy(signature->inputs, inputs, (size_t)spec->input_count * sizeof *inputs);

    tt_graph graph = {0};
    tt_assembly assembly = {network,
                            &graph,
                            spec->train.batch_size,
                            .inputs = inputs,
                            .signature = signature,
                            .declaring = declaring};
    tt_assemble_layers(&assembly);
    const tt_value *output = tt_assembled_output(&assembly, entry);
    signature->output = (tt_port){.name = spec->entries[entry].name,
                                  .dtype = output->dtype,
                                  .shape = tt_shape_remove(&output->shape, 0)};
    signature->scores = signature->output.shape;
    if (spec->loss_input_scale != TT_SCALE_SCORES && entry == spec->loss_input)
        signature->scores = tt_shape_remove(&tt_recover_loss_scores(&assembly)->shape, 0);
    if (spec->loss && !tt_graph_failed(&graph) && assembly.tensors[spec->loss_input].value &&
        (spec->loss_target == TT_NO_ENTRY || assembly.tensors[spec->loss_target].value))
        tt_assemble_loss(&assembly);
    bool ok =
        tt_graph_check(&graph, error) &&
        (!declaring ||
         (tt_choose_trainable(network, &graph, error) && limit_state_elements(network, error) &&
          (!spec->quantized_bits || tt_choose_quantized(network, &graph, error))));
    tt_graph_free(&graph);
    return ok;
}

bool tt_network_describe(tt_network *network, const tt_port *inputs, size_t entry,
                         tt_signature *signature, tt_error *error) {
    const tt_spec *spec = network->spec;
    bool is_own = entry == spec->output;
    for (int i = 0; i < spec->input_count; i++)
        is_own &= !inputs[i].absent && tt_shape_equal(&inputs[i].shape, &spec->inputs[i].shape);
    *signature = network->signature;
    return is_own || describe_network(network, inputs, entry, false, signature, error);
}

tt_network *tt_network_create(const tt_spec *spec, tt_error *error) {
    tt_network *network = calloc(1, sizeof *network);
    if (!network || !(network->summaries = calloc(spec->entry_count, sizeof(tt_layer_summary)))) {
        (void)tt_fail_memory(error);
    } else {
        network->spec = spec;
        if (describe_network(network, spec->inputs, spec->output, true, &network->signature, error))
            return network;
    }
    tt_network_free(network);
    return NULL;
}
