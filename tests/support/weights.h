/* Files of weights for the tests to load. */
#ifndef TESTS_SUPPORT_WEIGHTS_H
#define TESTS_SUPPORT_WEIGHTS_H

#include "format/safetensors.h"

/* Replaces the file at `path` by the store's weights, merged. */
static inline bool save_weights(const char *path, const tt_store *store, tt_error *error) {
    tt_replacement *file = tt_replacement_begin(path, error);
    bool written =
        file && tt_safetensors_write(tt_replacement_sink(file), store, TT_SELECT_MERGED, error);
    return tt_replacement_finish(file, written, error);
}

#endif
