/* XXH64 with a seed of 0, as `xxhsum -H1` prints it. It runs at the speed of memory on any 64-bit
 * CPU, and tells a changed file from its original. It is no defence against a forger. */
#ifndef TT_BASE_XXH64_H
#define TT_BASE_XXH64_H

#include "base/prelude.h"

enum { TT_XXH64_STRIPE = 32 };

typedef struct {
    uint64_t lanes[4], size;
} tt_xxh64;

tt_xxh64 tt_xxh64_begin(void);

/* `size` is a multiple of TT_XXH64_STRIPE. */
void tt_xxh64_add(tt_xxh64 *state, const void *bytes, size_t size);

/* Adds the last bytes, of any number, and gives the hash. */
uint64_t tt_xxh64_finish(tt_xxh64 *state, const void *bytes, size_t size);

#endif
