/* Makes the quantised copies of states, a few rows at a time: in memory, or in a file in the user's
 * cache, which later runs on the same base only map. */
#ifndef TT_WEIGHTS_QUANTIZE_H
#define TT_WEIGHTS_QUANTIZE_H

#include "compute/compute.h"
#include "hub/folder.h"

/* Gives a quantised state, which has its values, a copy of its own. */
bool tt_quantize_in_memory(tt_state *state, const tt_store *store, const tt_compute *compute,
                           tt_error *error);

/* Whether the base alone decides its copy: it and the norm before it are still the base's. */
bool tt_is_quantized_from_base(const tt_state *state, const tt_store *store);

/* For a state that has been written to: if it is such a norm, the copies must be made again. */
void tt_drop_copies_scaled_by(const tt_state *norm, const tt_store *store);

/* The file that holds a store's quantised states, as far as they are still its base's. It has the
 * base's other tensors too, so that it can stand for all of the weights. */
typedef struct {
    tt_hub_folder *base;
    const tt_store *store;
    tt_quantized_contents contents; /* as they are to be, with the base's own arrays */
    const tt_state **states;        /* for each of those tensors that is quantised */
    tt_bytes header;
    uint64_t size;
    const char *path; /* named after all that decides its bytes; NULL without a cache folder */
} tt_quantized_cache;

/* Reads the base's files through, for their hashes. It must be freed even after a failure. */
bool tt_quantized_cache_plan(tt_quantized_cache *cache, tt_hub_folder *base, const tt_store *store,
                             tt_error *error);

/* The file appears whole or not at all. Processes that write it at once write the same bytes. */
bool tt_quantized_cache_write(tt_quantized_cache *cache, const tt_compute *compute,
                              tt_error *error);

void tt_quantized_cache_free(tt_quantized_cache *cache);

#endif
