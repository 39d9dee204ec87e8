#include "format/state_load.h"

#include "format/growth.h"

bool tt_state_load(tt_state *state, const tt_array *array, tt_error *error) {
    if (!tt_state_allocate(state, error))
        return false;
    if (!tt_shape_equal(&array->shape, &state->shape))
        return tt_state_grow(state, array, error);
    _Alignas(double) uint8_t piece[16384];
    size_t step = sizeof piece / tt_dtype_size(state->dtype);
    size_t total = tt_shape_elements(&state->shape);
    for (size_t first = 0; first < total; first += step) {
        size_t count = TT_MIN(step, total - first);
        tt_array_read(array, first, count, state->dtype, piece);
        tt_state_write(state, first, count, piece);
        tt_array_scanned(array, first, count);
    }
    tt_file_release(array->file);
    return true;
}
