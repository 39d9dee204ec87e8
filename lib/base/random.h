/* Counter-based random numbers: each is a pure function of a key and a position, so there is no
 * generator to share between threads or to restore on resuming. Checkpoints depend on these exact
 * values. */
#ifndef TT_BASE_RANDOM_H
#define TT_BASE_RANDOM_H

#include "base/prelude.h"

/* 64 random bits. They also serve as the key of a further stream, as for a step or an epoch. */
uint64_t tt_random_bits(uint64_t key, uint64_t position);

/* The key of the stream that belongs to a name, such as a layer's. */
uint64_t tt_random_name_key(const char *name);

/* In [0, 1). */
double tt_random_uniform(uint64_t key, uint64_t position);

/* Mean 0, variance 1. */
double tt_random_normal(uint64_t key, uint64_t position);

#endif
