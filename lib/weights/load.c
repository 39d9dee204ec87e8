#include "weights/load.h"

#include "base/machine.h"
#include "checkpoint/base.h"
#include "format/quantized_file.h"
#include "weights/growth.h"

#include <stdlib.h>
#include <string.h>

/* ---- One tensor ---- */

static bool copy_array_to_state(tt_state *state, const tt_array *array, tt_error *error) {
    void *piece = tt_allocate_aligned(TT_MIN(tt_state_bytes(state), TT_STATE_PIECE), error);
    if (!piece)
        return false;
    tt_dtype dtype = state->storage;
    size_t step = TT_STATE_PIECE / tt_dtype_size(dtype), total = tt_shape_elements(&state->shape);
    for (size_t first = 0; first < total; first += step) {
        size_t count = TT_MIN(step, total - first);
        tt_array_read(array, first, count, dtype, piece);
        tt_state_write(state, first, count, piece);
        tt_array_scanned(array, first, count);
    }
    tt_file_release(array->file);
    free(piece);
    return true;
}

static tt_dtype storage_once_loaded(const tt_state *state, const tt_array *array) {
    bool stays_compact = tt_state_is_fixed(state) && tt_dtype_is_compact(array->dtype) &&
                         tt_shape_equal(&array->shape, &state->shape);
    return stays_compact ? array->dtype : state->dtype;
}

/* Whether the state can stay where the file has it. Kernels need it in their order and with each
 * element aligned, but they never read one that is quantised. */
static bool can_map_tensor(const tt_state *state, const tt_named_array *tensor) {
    const tt_array *array = &tensor->array;
    bool suits_kernels =
        !state->permuted && (uintptr_t)array->data % tt_dtype_size(array->dtype) == 0;
    return tensor->origin && tensor->mapping && tt_state_is_fixed(state) &&
           array->dtype == storage_once_loaded(state, array) &&
           tt_shape_equal(&array->shape, &state->shape) &&
           (suits_kernels || tt_state_is_quantized(state));
}

/* It lets go of the pages behind it. */
static bool mapped_array_is_finite(const tt_array *array) {
    float aligned[1024];
    size_t size = tt_dtype_size(array->dtype), total = tt_shape_elements(&array->shape);
    bool finite = true;
    for (size_t first = 0; finite && first < total; first += sizeof aligned / size) {
        size_t count = TT_MIN(sizeof aligned / size, total - first);
        memcpy(aligned, array->data + first * size, count * size);
        finite = tt_dtypes[array->dtype].all_finite(aligned, count);
        tt_array_scanned(array, first, count);
    }
    return finite;
}

/* Makes the scan that later checks rely on. A tensor that fails it is left to be copied, so that
 * those checks can read it. */
static bool map_state(tt_state *state, const tt_named_array *tensor) {
    const tt_array *array = &tensor->array;
    bool is_float = state->dtype == TT_FLOAT32;
    if (!can_map_tensor(state, tensor) ||
        (is_float && !tensor->quantized_bits && !mapped_array_is_finite(array)))
        return false;
    tt_state_map(state, array->data, array->dtype, tensor->mapping);
    state->swaps_axes = state->permuted;
    state->lacks_floats = tensor->quantized_bits != 0;
    state->known_finite = is_float;
    return true;
}

static bool load_state(tt_state *state, const tt_array *array, tt_error *error) {
    bool grows = !tt_shape_equal(&array->shape, &state->shape);
    tt_dtype storage = storage_once_loaded(state, array);
    if (storage != state->storage || state->mapping)
        tt_state_release(state); /* first, so that the two are never in memory together */
    if (!state->data && !tt_state_reallocate(state, storage, error))
        return false;
    return grows ? tt_state_grow(state, array, error) : copy_array_to_state(state, array, error);
}

/* ---- All that are matched ---- */

bool tt_pair_shapes_fit(const tt_weight_pair *pair, const tt_store *store) {
    const tt_shape *shape = &pair->tensor->array.shape;
    return tt_shape_equal(shape, &pair->state->shape) ||
           tt_state_outgrew(store, pair->state, shape);
}

/* A tensor that comes quantised is of use only to a state that would be quantised so. */
static bool check_quantized_tensor(const tt_state *state, const tt_named_array *tensor,
                                   tt_error *error) {
    if (!tensor->quantized_bits ||
        (can_map_tensor(state, tensor) && tt_tensor_is_copy_for(tensor, state)))
        return true;
    return tt_fail_without_floats(state->name, error);
}

bool tt_check_tensor_fits(const tt_weight_pair *pair, const tt_store *store, tt_error *error) {
    const tt_array *array = &pair->tensor->array;
    const tt_state *state = pair->state;
    if (!tt_pair_shapes_fit(pair, store))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s is %s in the file, but %s in the model",
                       state->name, tt_shape_format(&array->shape).text,
                       tt_shape_format(&state->shape).text);
    /* Integers for a weight are quantised, and mean nothing without their scales. */
    return !tt_dtype_is_float(state->dtype) || tt_dtype_is_float(array->dtype) ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s is %s in the file, but %s in the model",
                   state->name, tt_dtype_name(array->dtype), tt_dtype_name(state->dtype));
}

bool tt_check_tie(const tt_weight_pair *pair, tt_error *error) {
    return !pair->tensor || !pair->conflict ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "%s and %s differ, but the model ties them; remove \"share\" from the spec's "
                   "layer, so that each has its own",
                   pair->tensor->name, pair->conflict->name);
}

/* The base's tensor that the state now equals. A copy that was given other elements is not it. */
static const tt_named_array *origin_once_loaded(const tt_weight_pair *pair) {
    const tt_named_array *origin = pair->tensor->origin;
    bool equals = origin && tt_state_is_fixed(pair->state) &&
                  origin->array.data == pair->tensor->array.data &&
                  !pair->tensor->array.column_major &&
                  tt_shape_equal(&origin->array.shape, &pair->state->shape);
    return equals ? origin : NULL;
}

/* Starting weights may repeat those of the base, as a whole run's do. */
static bool repeats_origin(const tt_weight_pair *pair) {
    const tt_array *array = &pair->tensor->array;
    const tt_array *held = pair->state->origin ? &pair->state->origin->array : NULL;
    if (!held || pair->tensor->tuned || pair->state->lacks_floats || pair->tensor->quantized_bits ||
        held->dtype != array->dtype || !tt_shape_equal(&held->shape, &array->shape))
        return false;
    bool repeats = held->data == array->data ||
                   memcmp(held->data, array->data,
                          tt_dtype_bytes(held->dtype, tt_shape_elements(&held->shape))) == 0;
    tt_file_release(held->file);
    tt_file_release(array->file);
    return repeats;
}

/* A memory limit is kept by measuring the process, which counts only pages that have been read. */
static void read_in_mapped_states(const tt_weights_match *match) {
    enum { LEAST_PAGE = 4096 };
    TT_EACH_PAIR (pair, match)
        for (size_t at = 0; pair->state->mapping && !tt_state_is_quantized(pair->state) &&
                            at < tt_state_bytes(pair->state);
             at += LEAST_PAGE)
            (void)((const volatile char *)pair->state->data)[at];
}

/* The sum is checked first, since a system that overcommits grants each tensor and then kills. */
bool tt_load_matched_tensors(const tt_weights_match *match, tt_error *error) {
    double bytes = 0, new_bytes = 0, limit = match->store->memory_limit;
    TT_EACH_PAIR (pair, match) {
        if (!pair->tensor)
            continue;
        if (!pair->state->borrows && !check_quantized_tensor(pair->state, pair->tensor, error))
            return false;
        if (tt_state_is_quantized(pair->state) && can_map_tensor(pair->state, pair->tensor))
            continue; /* its floats stay on the disk */
        size_t size = tt_dtype_bytes(storage_once_loaded(pair->state, &pair->tensor->array),
                                     tt_shape_elements(&pair->state->shape));
        bytes += (double)size;
        new_bytes += pair->state->data ? 0 : (double)size;
    }
    /* A small model, or a limit that is passed already, is left to the first program, which can
     * name the least limit that would do. */
    bool is_checked = new_bytes > TT_FILE_READ_AROUND && tt_check_memory_limit(limit, 0, error);
    if (!tt_check_machine_memory(bytes, error) ||
        (is_checked && !tt_check_memory_limit(limit, new_bytes + TT_FILE_READ_AROUND, error)))
        return false;
    TT_EACH_PAIR (pair, match) {
        const tt_named_array *tensor = pair->tensor;
        /* A borrower's owner is loaded instead. */
        if (!tensor || pair->state->borrows || repeats_origin(pair))
            continue;
        bool leaves_base = pair->state->origin && !tensor->origin;
        if (!map_state(pair->state, tensor) && !load_state(pair->state, &tensor->array, error))
            return false;
        pair->state->tuned |= tensor->tuned || leaves_base;
        pair->state->origin = origin_once_loaded(pair);
    }
    if (limit)
        read_in_mapped_states(match);
    return true;
}

/* ---- A checkpoint's own tensors ---- */

/* For a failure that concerns the tensor `name`. */
static bool advise_on_factors(const char *name, tt_error *error) {
    if (strstr(name, ".lora_"))
        tt_error_append(error, "; for adapters on other layers or of another rank, export the "
                               "merged weights and start from those");
    return false;
}

static bool check_exact_match(const tt_weights_match *match, tt_error *error) {
    /* A file with none of the adapters' factors holds the model that they are new to. */
    bool has_factors = tt_match_has_factors(match);
    TT_EACH_PAIR (pair, match) {
        const char *name = pair->state->name;
        if (!has_factors && tt_state_is_factor(pair->state))
            continue;
        if (!pair->tensor)
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it lacks the model's %s", name) ||
                   advise_on_factors(name, error);
        if (!tt_check_tensor_fits(pair, match->store, error))
            return advise_on_factors(name, error);
        if (!tt_check_tie(pair, error))
            return false;
    }
    for (size_t i = 0; i < match->file->count; i++)
        if (match->uses[i] == TT_TENSOR_UNUSED)
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it holds %s, which the model lacks",
                           match->file->tensors[i].name) ||
                   advise_on_factors(match->file->tensors[i].name, error);
    return true;
}

bool tt_weights_restore_from(const tt_safetensors *file, tt_selection selection, tt_store *store,
                             tt_error *error) {
    tt_arena arena = {0};
    tt_weights_match match = {file, store, .arena = &arena};
    bool loaded = tt_match_weights(&match, selection, "", error) &&
                  check_exact_match(&match, error) && tt_load_matched_tensors(&match, error);
    tt_arena_free(&arena);
    return loaded;
}

bool tt_weights_restore(tt_checkpoint *checkpoint, const char *member, tt_store *store,
                        tt_error *error) {
    tt_selection selection =
        strcmp(member, TT_MEMBER_OPTIMIZER) == 0 ? TT_SELECT_OPTIMIZER : TT_SELECT_WEIGHTS;
    tt_safetensors file;
    if (!tt_checkpoint_whole_tensors(checkpoint, member, &file, error))
        return false;
    bool loaded = tt_weights_restore_from(&file, selection, store, error);
    tt_safetensors_free(&file);
    return loaded || tt_fail_at(error, "%s: %s", checkpoint->path, member);
}
