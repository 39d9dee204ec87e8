#include "model/network.h"

#include "base/machine.h"

#include <stdlib.h>

void tt_network_free(tt_network *network) {
    if (!network)
        return;
    tt_store_free(&network->store);
    free(network->summaries);
    free(network);
}

bool tt_network_fits(const tt_network *network, size_t arena_bytes, tt_error *error) {
    double bytes = (double)arena_bytes;
    for (size_t i = 0; i < network->store.count; i++)
        bytes += tt_state_held_bytes(network->store.states[i], false);
    return tt_check_machine_memory(bytes, error) || tt_fail_at(error, "%s", network->spec->file);
}

bool tt_network_initialize(tt_network *network, tt_error *error) {
    bool is_checked = false;
    for (size_t i = 0; i < network->store.count; i++) {
        tt_state *state = network->store.states[i];
        if (state->data)
            continue;
        if ((!is_checked && !tt_network_fits(network, 0, error)) ||
            !tt_state_allocate(state, error))
            return false;
        is_checked = true;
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

size_t tt_network_trainable_count(const tt_network *network) {
    size_t count = 0;
    for (size_t i = 0; i < network->store.count; i++) {
        const tt_state *state = network->store.states[i];
        if (state->kind == TT_STATE_PARAMETER && !state->frozen)
            count += tt_shape_elements(&state->shape);
    }
    return count;
}
