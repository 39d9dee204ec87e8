#include "graph/state.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool tt_selection_has(tt_selection selection, const tt_state *state) {
    if (selection == TT_SELECT_OPTIMIZER)
        return state->kind == TT_STATE_OPTIMIZER;
    if (selection == TT_SELECT_MERGED && tt_state_is_factor(state))
        return false;
    if (selection == TT_SELECT_CHANGED && state->origin)
        return false;
    return state->kind == TT_STATE_PARAMETER || state->kind == TT_STATE_BUFFER;
}

static void forget_state_memory(tt_state *state) {
    state->data = NULL;
    state->storage = state->dtype;
    state->mapping = NULL;
    state->origin = NULL;
    state->quantized.data = NULL;
    state->borrows = state->known_finite = state->quantized.is_owned = false;
    state->swaps_axes = state->lacks_floats = false;
}

static void drop_quantized_copy(tt_state *state) {
    if (state->quantized.is_owned)
        free((void *)state->quantized.data);
    state->quantized.data = NULL;
    state->quantized.is_owned = false;
}

tt_state *tt_store_add(tt_store *store, const tt_state *description, tt_error *error) {
    size_t bytes;
    if (!tt_shape_bytes(&description->shape, description->dtype, &bytes)) {
        tt_error_set(error, TTRAIN_ERROR_SPEC, "%s of shape %s is too large", description->name,
                     tt_shape_format(&description->shape).text);
        return NULL;
    }
    tt_state **states =
        tt_arena_grow(&store->arena, store->states, store->count, sizeof(tt_state *), error);
    tt_state *state = tt_arena_allocate(&store->arena, 1, sizeof *state, error);
    int32_t known = store->names.count;
    tt_state **named =
        tt_arena_grow(&store->arena, store->named, (size_t)known, sizeof(tt_state *), error);
    int32_t number =
        states && state && named ? tt_dictionary_add(&store->names, description->name, error) : -1;
    if (number < 0)
        return NULL;
    if (number == known)
        named[number] = state;
    store->named = named;
    *state = *description;
    state->name = store->names.words[number];
    forget_state_memory(state);
    store->states = states;
    store->states[store->count++] = state;
    return state;
}

bool tt_store_add_alias(tt_store *store, const char *name, const tt_state *state, tt_error *error) {
    tt_state_alias *aliases =
        tt_arena_grow(&store->arena, store->aliases, store->alias_count, sizeof *aliases, error);
    const char *copy = tt_arena_print(&store->arena, error, "%s", name);
    if (!aliases || !copy)
        return false;
    store->aliases = aliases;
    store->aliases[store->alias_count++] = (tt_state_alias){copy, state};
    return true;
}

tt_state *tt_store_find(const tt_store *store, const char *name) {
    int32_t number = tt_dictionary_find(&store->names, name);
    return number < 0 ? NULL : store->named[number];
}

void tt_store_free(tt_store *store) {
    for (size_t i = 0; i < store->count; i++)
        tt_state_release(store->states[i]);
    tt_dictionary_free(&store->names);
    tt_arena_free(&store->arena);
    *store = (tt_store){0};
}

void tt_store_take(tt_store *store, tt_store *from) {
    for (size_t i = 0; i < store->count; i++) {
        tt_state *state = store->states[i], *giver = tt_store_find(from, state->name);
        if (state->data || !giver || !tt_shape_equal(&giver->shape, &state->shape))
            continue;
        bool suits_kernels =
            !giver->swaps_axes && (uintptr_t)giver->data % tt_dtype_size(giver->storage) == 0;
        if (!suits_kernels && !giver->lacks_floats && !tt_state_is_quantized(state))
            continue;
        drop_quantized_copy(giver); /* which also depends on what else is frozen */
        state->swaps_axes = giver->swaps_axes;
        state->lacks_floats = giver->lacks_floats;
        state->data = giver->data;
        state->storage = giver->storage;
        state->mapping = giver->mapping;
        state->origin = tt_state_is_fixed(state) ? giver->origin : NULL;
        state->known_finite = tt_state_is_fixed(state) && giver->known_finite;
        forget_state_memory(giver);
    }
}

double tt_store_quantized_bytes(const tt_store *store) {
    double bytes = 0;
    for (size_t i = 0; i < store->count; i++)
        if (tt_state_is_quantized(store->states[i]))
            bytes += (double)store->states[i]->quantized.bytes;
    return bytes;
}

bool tt_fail_without_floats(const char *name, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "this needs the original of %s, and this copy of the base has it only "
                   "quantised; name the original folder, as the model or with %s",
                   name, tt_setting_name("base"));
}

bool tt_state_require_floats(const tt_state *state, tt_error *error) {
    return !state->lacks_floats || tt_fail_without_floats(state->name, error);
}

bool tt_store_require_floats(const tt_store *store, tt_error *error) {
    for (size_t i = 0; i < store->count; i++)
        if (!tt_state_require_floats(store->states[i], error))
            return false;
    return true;
}

/* `contents` is NULL for zeros. */
static bool replace_state_memory(tt_state *state, tt_dtype storage, const void *contents,
                                 tt_error *error) {
    size_t bytes = tt_dtype_bytes(storage, tt_shape_elements(&state->shape));
    void *data = tt_allocate_aligned(bytes, error);
    if (!data)
        return tt_fail_at(error, "%s", state->name);
    if (contents && state->swaps_axes)
        tt_state_write(
            &(tt_state){
                .shape = state->shape, .data = data, .storage = storage, .swaps_axes = true},
            0, tt_shape_elements(&state->shape), contents);
    else if (contents)
        memcpy(data, contents, bytes);
    else
        memset(data, 0, bytes);
    tt_state_release(state);
    state->data = data;
    state->storage = storage;
    return true;
}

bool tt_state_allocate(tt_state *state, tt_error *error) {
    return (state->data && !state->mapping) ||
           (tt_state_require_floats(state, error) &&
            replace_state_memory(state, state->storage, state->data, error));
}

bool tt_state_reallocate(tt_state *state, tt_dtype storage, tt_error *error) {
    return replace_state_memory(state, storage, NULL, error);
}

void tt_state_map(tt_state *state, const void *data, tt_dtype storage, tt_shared *mapping) {
    mapping->references++;
    tt_state_release(state);
    state->data = (void *)data;
    state->storage = storage;
    state->mapping = mapping;
}

void tt_state_borrow(tt_state *state, const tt_state *owner) {
    state->data = owner->data;
    state->storage = owner->storage;
    state->origin = owner->origin;
    state->known_finite = owner->known_finite;
    state->swaps_axes = owner->swaps_axes;
    state->lacks_floats = owner->lacks_floats;
    state->borrows = true;
}

void tt_state_release(tt_state *state) {
    if (!state->borrows && !state->mapping)
        free(state->data);
    tt_shared_release(state->mapping);
    drop_quantized_copy(state);
    forget_state_memory(state);
}

static float initial_element(const tt_state *state, uint64_t key, size_t position) {
    const tt_fill *fill = &state->fill;
    if ((int64_t)position >= state->zeros_from && (int64_t)position < state->zeros_end)
        return 0;
    if (fill->kind == TT_FILL_UNIFORM)
        return (float)(fill->scale * (2 * tt_random_uniform(key, position) - 1));
    if (fill->kind == TT_FILL_NORMAL)
        return (float)(fill->scale * tt_random_normal(key, position));
    return (float)fill->scale;
}

void tt_state_initialize(tt_state *state, uint64_t seed) {
    size_t total = tt_shape_elements(&state->shape);
    state->origin = NULL;
    if (state->fill.kind == TT_FILL_CONSTANT && state->fill.scale == 0) {
        memset(state->data, 0, tt_state_bytes(state));
        return;
    }
    if (state->dtype == TT_INT64) {
        for (size_t i = 0; i < total; i++)
            ((int64_t *)state->data)[i] = (int64_t)state->fill.scale;
        return;
    }
    uint64_t key = tt_random_bits(tt_random_name_key(state->name), seed);
    float piece[1024];
    for (size_t first = 0; first < total; first += TT_COUNT(piece)) {
        size_t count = TT_MIN(TT_COUNT(piece), total - first);
        for (size_t i = 0; i < count; i++)
            piece[i] = initial_element(state, key, first + i);
        tt_state_write(state, first, count, piece);
    }
}

tt_shape tt_state_stored_shape(const tt_state *state) {
    return state->permuted ? tt_shape_permute(&state->shape, &state->order) : state->shape;
}

size_t tt_state_bytes(const tt_state *state) {
    return tt_dtype_bytes(state->storage, tt_shape_elements(&state->shape));
}

double tt_state_held_bytes(const tt_state *state, bool to_come) {
    bool is_quantized = tt_state_is_quantized(state);
    bool counts_own = !state->data || !(to_come || (is_quantized && state->mapping));
    bool counts_copy = is_quantized && !(to_come && state->quantized.data);
    return (counts_own ? (double)tt_state_bytes(state) : 0) +
           (counts_copy ? (double)state->quantized.bytes : 0);
}

/* Walks a permuted state's memory in PyTorch's order. */
typedef struct {
    const tt_shape *shape;
    size_t index[TT_MAX_RANK], stride[TT_MAX_RANK], offset;
} state_cursor;

static state_cursor seek_in_state(const tt_state *state, size_t position) {
    state_cursor cursor = {.shape = &state->shape};
    tt_shape stored = tt_state_stored_shape(state);
    for (int axis = 0; axis < stored.rank; axis++)
        cursor.stride[state->order.from[axis]] = tt_shape_span(&stored, axis + 1, stored.rank);
    for (int axis = stored.rank - 1; axis >= 0 && position; axis--) {
        cursor.index[axis] = position % (size_t)state->shape.dims[axis];
        cursor.offset += cursor.index[axis] * cursor.stride[axis];
        position /= (size_t)state->shape.dims[axis];
    }
    return cursor;
}

static void advance_in_state(state_cursor *cursor) {
    for (int axis = cursor->shape->rank - 1; axis >= 0; axis--) {
        cursor->offset += cursor->stride[axis];
        if (++cursor->index[axis] < (size_t)cursor->shape->dims[axis])
            return;
        cursor->offset -= cursor->index[axis] * cursor->stride[axis];
        cursor->index[axis] = 0;
    }
}

/* With a constant size, memcpy is one move. */
static inline void move_state_element(char *stored, char *outside, size_t size, bool writes) {
    char *to = writes ? stored : outside, *from = writes ? outside : stored;
    if (size == sizeof(float))
        memcpy(to, from, sizeof(float));
    else if (size == sizeof(uint16_t))
        memcpy(to, from, sizeof(uint16_t));
    else
        memcpy(to, from, size);
}

/* A few columns at a time, so that each cache line on either side is visited once. */
static void move_transposed_elements(const tt_state *state, size_t first, size_t count,
                                     char *outside, bool writes) {
    enum { TOGETHER = 8 };
    size_t size = tt_dtype_size(state->storage);
    size_t rows = (size_t)state->shape.dims[0], columns = (size_t)state->shape.dims[1];
    for (size_t top = 0; top < TT_MIN(columns, count); top += TOGETHER) {
        char *stored[TOGETHER];
        size_t width = TT_MIN(TOGETHER, TT_MIN(columns, count) - top);
        for (size_t j = 0, at = first + top; j < width; j++, at++)
            stored[j] = (char *)state->data + (at % columns * rows + at / columns) * size;
        for (size_t i = top, down = 0; i < count; i += columns, down += size)
            for (size_t j = 0; j < TT_MIN(width, count - i); j++)
                move_state_element(stored[j] + down, outside + (i + j) * size, size, writes);
    }
}

static void move_state_elements(const tt_state *state, size_t first, size_t count, char *outside,
                                bool writes) {
    size_t size = tt_dtype_size(state->storage);
    char *data = state->data;
    if (state->permuted == state->swaps_axes) {
        memcpy(writes ? data + first * size : outside, writes ? outside : data + first * size,
               count * size);
    } else if (state->swaps_axes || (state->shape.rank == 2 && state->order.from[0] == 1)) {
        move_transposed_elements(state, first, count, outside, writes);
    } else {
        state_cursor cursor = seek_in_state(state, first);
        for (size_t i = 0; i < count; i++, advance_in_state(&cursor))
            move_state_element(data + cursor.offset * size, outside + i * size, size, writes);
    }
}

void tt_state_read_stored(const tt_state *state, size_t first, size_t count, void *to) {
    if (state->lacks_floats) /* all bits set are NaN in every type */
        memset(to, 0xff, tt_dtype_bytes(state->storage, count));
    else
        move_state_elements(state, first, count, to, false);
}

void tt_state_read(const tt_state *state, size_t first, size_t count, void *to) {
    tt_state_read_stored(state, first, count, to);
    if (state->storage != state->dtype)
        tt_dtype_convert(state->storage, to, count, state->dtype, to);
}

void tt_state_write(tt_state *state, size_t first, size_t count, const void *from) {
    move_state_elements(state, first, count, (char *)from, true);
    drop_quantized_copy(state);
    state->known_finite = false;
    state->origin = NULL;
}

/* A buffer that is no running statistic never changes, and PyTorch's masks are made of -infinity.
 */
static bool state_is_mask(const tt_state *state, size_t count) {
    const float *values = state->data;
    bool is_mask = state->kind == TT_STATE_BUFFER && !strstr(state->name, "running_");
    for (size_t i = 0; is_mask && i < count; i++)
        is_mask = values[i] < INFINITY;
    return is_mask;
}

bool tt_state_has_non_finite(tt_state *state) {
    if (!state->data || state->dtype != TT_FLOAT32 || state->known_finite)
        return false;
    size_t count = tt_shape_elements(&state->shape);
    bool finite = tt_dtypes[state->storage].all_finite(state->data, count);
    state->known_finite = finite && tt_state_is_fixed(state);
    return !finite && !state_is_mask(state, count);
}
