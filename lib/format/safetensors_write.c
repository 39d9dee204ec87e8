/* Writes a store's states as a safetensors file, a piece at a time. */
#include "format/safetensors.h"

#include "base/json.h"
#include "base/size.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    const tt_state *state;
    tt_dtype dtype;
    bool merges, is_marked;
} saved_state;

/* As it is stored, unless an adapter is added in: that sum needs a float's precision. */
static saved_state describe_saving(const tt_state *state, tt_selection selection) {
    bool merges = selection == TT_SELECT_MERGED && tt_state_is_adapted(state);
    /* The spec says which tensors train now, so only a frozen one needs the mark. */
    bool is_marked = selection != TT_SELECT_MERGED && state->tuned && state->frozen;
    return (saved_state){state, merges ? state->dtype : state->storage, merges, is_marked};
}

/* Wider types go first, which keeps every tensor aligned without padding. */
static int compare_saved_states(const void *left, const void *right) {
    const saved_state *a = left, *b = right;
    int wider = (int)tt_dtype_size(b->dtype) - (int)tt_dtype_size(a->dtype);
    return wider ? wider : strcmp(a->state->name, b->state->name);
}

static cJSON *create_size_list(const tt_shape *sizes) {
    double numbers[TT_MAX_RANK] = {0};
    for (int i = 0; i < sizes->rank; i++)
        numbers[i] = (double)sizes->dims[i];
    return cJSON_CreateDoubleArray(numbers, sizes->rank);
}

static bool describe_saved_states(cJSON *header, const saved_state *states, size_t count,
                                  tt_error *error) {
    /* Hugging Face's loaders ask for this mark of PyTorch's layouts. */
    cJSON *metadata = cJSON_AddObjectToObject(header, "__metadata__");
    if (!cJSON_AddStringToObject(metadata, "format", "pt"))
        return tt_fail_memory(error);
    tt_shape offsets = TT_SHAPE(0, 0);
    for (size_t i = 0; i < count; i++) {
        const tt_state *state = states[i].state;
        size_t bytes = tt_dtype_bytes(states[i].dtype, tt_shape_elements(&state->shape));
        offsets = TT_SHAPE(offsets.dims[1], offsets.dims[1] + (int64_t)bytes);
        cJSON *entry = cJSON_AddObjectToObject(header, state->name);
        if (!cJSON_AddStringToObject(entry, "dtype",
                                     tt_dtypes[states[i].dtype].names[TT_SAFETENSORS_NAME]) ||
            (states[i].is_marked && !cJSON_AddStringToObject(metadata, state->name, "tuned")))
            return tt_fail_memory(error);
        if (!tt_json_put(entry, "shape", create_size_list(&state->shape), error) ||
            !tt_json_put(entry, "data_offsets", create_size_list(&offsets), error))
            return false;
    }
    return true;
}

static bool write_safetensors_header(tt_sink sink, const saved_state *states, size_t count,
                                     tt_error *error) {
    cJSON *header = cJSON_CreateObject();
    char *text = describe_saved_states(header, states, count, error)
                     ? tt_json_print(header, false, error)
                     : NULL;
    cJSON_Delete(header);
    if (!text)
        return false;
    size_t length = strlen(text);
    uint64_t padded = tt_round_up(length, 8);
    bool written = sink.write(sink.context, &padded, sizeof padded, error) &&
                   sink.write(sink.context, text, length, error) &&
                   sink.write(sink.context, "       ", (size_t)padded - length, error);
    free(text);
    return written;
}

static bool write_saved_state(tt_sink sink, const saved_state *saved, void *piece,
                              tt_error *error) {
    const tt_state *state = saved->state;
    size_t size = tt_dtype_size(saved->dtype), total = tt_shape_elements(&state->shape);
    for (size_t first = 0; first < total; first += TT_STATE_PIECE / size) {
        size_t count = TT_MIN(TT_STATE_PIECE / size, total - first);
        if (state->data)
            (saved->merges ? tt_state_read_merged : tt_state_read_stored)(state, first, count,
                                                                          piece);
        else
            memset(piece, 0, count * size);
        if (!sink.write(sink.context, piece, count * size, error))
            return false;
    }
    return true;
}

bool tt_safetensors_write(tt_sink sink, const tt_store *store, tt_selection selection,
                          tt_error *error) {
    saved_state *states = calloc(store->count + 1, sizeof *states);
    if (!states)
        return tt_fail_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < store->count; i++)
        if (tt_selection_has(selection, store->states[i]))
            states[count++] = describe_saving(store->states[i], selection);
    qsort(states, count, sizeof *states, compare_saved_states);
    void *piece = tt_allocate_aligned(TT_STATE_PIECE, error);
    bool written = piece && write_safetensors_header(sink, states, count, error);
    for (size_t i = 0; i < count && written; i++)
        written = write_saved_state(sink, &states[i], piece, error);
    free(piece);
    free(states);
    return written;
}
