#include "weights/mean.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MEAN_PIECE = 2048 };

static bool allocate_mean_tensors(tt_tensor_mean *mean, const tt_safetensors *file,
                                  tt_error *error) {
    mean->sums = tt_arena_allocate(&mean->store.arena, file->count + 1, sizeof(double *), error);
    if (!mean->sums)
        return false;
    for (size_t i = 0; i < file->count; i++) {
        const tt_named_array *tensor = &file->tensors[i];
        tt_state description = {.name = tensor->name,
                                .kind = TT_STATE_PARAMETER,
                                .dtype = tensor->array.dtype,
                                .shape = tensor->array.shape};
        tt_state *state = tt_store_add(&mean->store, &description, error);
        if (state && tensor->origin)
            tt_state_borrow(state, &(tt_state){.data = (void *)tensor->array.data,
                                               .storage = state->dtype,
                                               .origin = tensor->origin});
        if (!state || !tt_state_allocate(state, error))
            return false;
    }
    return true;
}

/* Both are sorted by name, so once this has passed an index means one tensor in each. */
static bool match_mean_tensors(const tt_store *store, const tt_safetensors *file, tt_error *error) {
    for (size_t i = 0; i < TT_MAX(store->count, file->count); i++) {
        int order = i == store->count  ? 1
                    : i == file->count ? -1
                                       : strcmp(store->states[i]->name, file->tensors[i].name);
        if (order < 0)
            return tt_fail(error, TTRAIN_ERROR_MISMATCH, "it lacks the first run's %s",
                           store->states[i]->name);
        if (order > 0)
            return tt_fail(error, TTRAIN_ERROR_MISMATCH, "it holds %s, which the first run lacks",
                           file->tensors[i].name);
        const tt_state *state = store->states[i];
        const tt_array *array = &file->tensors[i].array;
        if (!tt_shape_equal(&array->shape, &state->shape) ||
            tt_dtype_is_float(array->dtype) != tt_dtype_is_float(state->dtype))
            return tt_fail(error, TTRAIN_ERROR_MISMATCH, "%s is %s %s, but %s %s in the first run",
                           state->name, tt_dtype_name(array->dtype),
                           tt_shape_format(&array->shape).text, tt_dtype_name(state->dtype),
                           tt_shape_format(&state->shape).text);
    }
    return true;
}

/* The files so far all held the state's values. */
static bool begin_mean_sums(tt_tensor_mean *mean, size_t index, tt_error *error) {
    const tt_state *state = mean->store.states[index];
    size_t total = tt_shape_elements(&state->shape);
    double *sums = calloc(total, sizeof *sums);
    if (!sums)
        return tt_fail_memory(error);
    tt_dtype_convert(state->dtype, state->data, total, TT_FLOAT64, sums);
    for (size_t i = 0; i < total; i++)
        sums[i] *= mean->weight;
    mean->sums[index] = sums;
    return true;
}

/* Checks that the values are finite or a mask's -infinity, and copies the first file's. Where a
 * later file's bytes are not the same, the tensor gets sums. */
static bool scan_mean_tensor(tt_tensor_mean *mean, size_t index, const tt_array *array,
                             bool is_first, tt_error *error) {
    tt_state *state = mean->store.states[index];
    size_t total = tt_shape_elements(&array->shape), size = tt_dtype_size(array->dtype);
    bool same = true;
    for (size_t first = 0; first < total; first += MEAN_PIECE) {
        double values[MEAN_PIECE];
        size_t count = TT_MIN((size_t)MEAN_PIECE, total - first);
        tt_array_read(array, first, count, TT_FLOAT64, values);
        for (size_t i = 0; i < count; i++)
            if (!(values[i] < INFINITY))
                return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                               "%s is not finite at element %zu; leave this run out", state->name,
                               first + i);
        const uint8_t *bytes = array->data + first * size;
        if (is_first)
            memcpy((uint8_t *)state->data + first * size, bytes, count * size);
        else
            same = same && array->dtype == state->dtype &&
                   memcmp((uint8_t *)state->data + first * size, bytes, count * size) == 0;
        tt_array_scanned(array, first, count);
    }
    return same || mean->sums[index] || begin_mean_sums(mean, index, error);
}

static bool add_to_mean_sums(double *sums, const tt_named_array *tensor, double weight,
                             tt_error *error) {
    const tt_array *array = &tensor->array;
    size_t total = tt_shape_elements(&array->shape);
    for (size_t first = 0; first < total; first += MEAN_PIECE) {
        double values[MEAN_PIECE];
        size_t count = TT_MIN((size_t)MEAN_PIECE, total - first);
        tt_array_read(array, first, count, TT_FLOAT64, values);
        for (size_t i = 0; i < count; i++) {
            sums[first + i] += weight * values[i];
            if (!isfinite(sums[first + i]))
                return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                               "%s differs from an earlier run's, and one of them is not finite at "
                               "element %zu",
                               tensor->name, first + i);
        }
        tt_array_scanned(array, first, count);
    }
    return true;
}

bool tt_tensor_mean_add(tt_tensor_mean *mean, const tt_safetensors *file, double weight,
                        tt_error *error) {
    bool is_first = !mean->sums;
    bool added = is_first ? allocate_mean_tensors(mean, file, error)
                          : match_mean_tensors(&mean->store, file, error);
    for (size_t i = 0; added && i < file->count; i++) {
        const tt_named_array *tensor = &file->tensors[i];
        mean->store.states[i]->tuned |= tensor->tuned;
        if (tensor->origin && tensor->origin == mean->store.states[i]->origin && !mean->sums[i])
            continue;
        added = (!tensor->quantized_bits || tt_fail_without_floats(tensor->name, error)) &&
                scan_mean_tensor(mean, i, &tensor->array, is_first, error) &&
                (!mean->sums[i] || add_to_mean_sums(mean->sums[i], tensor, weight, error));
        tt_file_release(tensor->array.file);
    }
    mean->weight += weight;
    return added;
}

static bool divide_mean_sums(tt_state *state, double *sums, double weight, tt_error *error) {
    bool is_float = tt_dtype_is_float(state->dtype);
    if (state->borrows || (is_float && state->dtype != TT_FLOAT32)) {
        state->dtype = is_float ? TT_FLOAT32 : state->dtype;
        tt_state_release(state);
        if (!tt_state_allocate(state, error))
            return false;
    }
    size_t total = tt_shape_elements(&state->shape);
    for (size_t i = 0; i < total; i++)
        sums[i] = is_float ? sums[i] / weight : round(sums[i] / weight);
    tt_dtype_convert(TT_FLOAT64, sums, total, state->dtype, state->data);
    return true;
}

bool tt_tensor_mean_finish(tt_tensor_mean *mean, tt_error *error) {
    for (size_t i = 0; i < mean->store.count; i++)
        if (mean->sums[i] &&
            !divide_mean_sums(mean->store.states[i], mean->sums[i], mean->weight, error))
            return false;
    return true;
}

void tt_tensor_mean_free(tt_tensor_mean *mean) {
    for (size_t i = 0; i < mean->store.count; i++)
        free(mean->sums[i]);
    tt_store_free(&mean->store);
    *mean = (tt_tensor_mean){0};
}
