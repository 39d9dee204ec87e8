/* Attaches low-rank adapters to weights, and merges them in. */
#include "graph/state.h"

#include <math.h>
#include <string.h>

static tt_state *add_adapter_factor(tt_store *store, const tt_adapter *adapter, char letter,
                                    tt_state factor, tt_error *error) {
    const char *weight = adapter->weight->name;
    factor.name = tt_arena_print(&store->arena, error, "%.*s.lora_%c.weight",
                                 (int)(strrchr(weight, '.') - weight), weight, letter);
    factor.adapter = adapter;
    if (!factor.name)
        return NULL;
    if (!tt_store_find(store, factor.name))
        return tt_store_add(store, &factor, error);
    tt_error_set(error, TTRAIN_ERROR_SPEC, "a layer already has a tensor named \"%s\"",
                 factor.name);
    return NULL;
}

bool tt_adapter_attach(tt_store *store, tt_state *weight, int64_t rank, double alpha,
                       double dropout, tt_error *error) {
    tt_adapter *adapter = tt_arena_allocate(&store->arena, 1, sizeof *adapter, error);
    if (!adapter)
        return false;
    *adapter =
        (tt_adapter){.weight = weight, .scale = (float)(alpha / (double)rank), .dropout = dropout};
    tt_shape stored = tt_state_stored_shape(weight);
    int64_t out = stored.dims[0], in = stored.dims[1];
    tt_state down = {.shape = TT_SHAPE(rank, in), .fill = {TT_FILL_UNIFORM, 1 / sqrt((double)in)}};
    tt_state up = {.shape = TT_SHAPE(out, rank)};
    if (!(adapter->down = add_adapter_factor(store, adapter, 'A', down, error)) ||
        !(adapter->up = add_adapter_factor(store, adapter, 'B', up, error)))
        return false;
    weight->adapter = adapter;
    return true;
}

enum { MERGED_AT_ONCE = 256 };

/* Adds the adapter's change to `count` neighbours in a row of the weight as PyTorch has it. A
 * product of two floats is exact in a double, so the sums do not depend on contraction. */
static void add_adapter_change(const tt_adapter *adapter, size_t row, size_t column, size_t count,
                               float *values) {
    size_t rank = (size_t)adapter->down->shape.dims[0], in = (size_t)adapter->down->shape.dims[1];
    const float *up = adapter->up->data, *down = adapter->down->data;
    double sums[MERGED_AT_ONCE] = {0};
    for (size_t k = 0; k < rank; k++)
        if (adapter->weight->permuted)
            for (size_t i = 0; i < count; i++)
                sums[i] += (double)up[(column + i) * rank + k] * down[k * in + row];
        else
            for (size_t i = 0; i < count; i++)
                sums[i] += (double)up[row * rank + k] * down[k * in + column + i];
    for (size_t i = 0; i < count; i++)
        values[i] += (float)(sums[i] * adapter->scale);
}

void tt_state_read_merged(const tt_state *state, size_t first, size_t count, void *to) {
    tt_state_read(state, first, count, to);
    if (!tt_state_is_adapted(state))
        return;
    size_t columns = (size_t)state->shape.dims[1];
    for (size_t done = 0, length; done < count; done += length) {
        size_t row = (first + done) / columns, column = (first + done) % columns;
        length = TT_MIN(TT_MIN(count - done, columns - column), (size_t)MERGED_AT_ONCE);
        add_adapter_change(state->adapter, row, column, length, (float *)to + done);
    }
}
