#include "model/network.h"

#include "model/assembly.h"

#include <stdlib.h>
#include <string.h>

/* Builds one graph only to learn the shapes and to declare the states. */
static bool declare_network(tt_network *network, tt_error *error) {
    const tt_spec *spec = network->spec;
    tt_signature *signature = &network->signature;
    memcpy(signature->inputs, spec->inputs, sizeof spec->inputs);
    signature->input_count = spec->input_count;

    tt_graph graph = {0};
    tt_assembly assembly = {network, &graph, spec->train.batch_size, .declaring = true};
    tt_assemble_layers(&assembly);
    const tt_value *output = tt_assembled_output(&assembly, spec->output);
    signature->output = (tt_port){.name = spec->entries[spec->output].name,
                                  .dtype = output->dtype,
                                  .shape = tt_shape_remove(&output->shape, 0)};
    if (spec->loss)
        tt_assemble_loss(&assembly);
    bool ok = tt_graph_check(&graph, error);
    tt_graph_free(&graph);
    return ok;
}

tt_network *tt_network_create(const tt_spec *spec, tt_error *error) {
    tt_network *network = calloc(1, sizeof *network);
    if (!network || !(network->summaries = calloc(spec->entry_count, sizeof(tt_layer_summary)))) {
        (void)tt_fail_memory(error);
    } else {
        network->spec = spec;
        if (declare_network(network, error))
            return network;
    }
    tt_network_free(network);
    return NULL;
}

void tt_network_free(tt_network *network) {
    if (!network)
        return;
    tt_store_free(&network->store);
    free(network->summaries);
    free(network);
}

bool tt_network_initialize(tt_network *network, tt_error *error) {
    for (size_t i = 0; i < network->store.count; i++) {
        tt_state *state = network->store.states[i];
        if (state->data)
            continue;
        if (!tt_state_allocate(state, error))
            return false;
        tt_state_initialize(state, (uint64_t)network->spec->train.seed);
    }
    return true;
}

size_t tt_network_parameter_count(const tt_network *network) {
    size_t count = 0;
    for (size_t i = 0; i < network->spec->entry_count; i++)
        count += network->summaries[i].parameters;
    return count;
}
