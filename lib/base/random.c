#include "base/random.h"

#include "base/scalar_math.h"

#include <math.h>

/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014): a bijection that avalanches. */
static uint64_t scramble_bits(uint64_t bits) {
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

uint64_t tt_random_bits(uint64_t key, uint64_t position) {
    return scramble_bits(scramble_bits(key) + (position + 1) * 0x9e3779b97f4a7c15U);
}

uint64_t tt_random_name_key(const char *name) {
    uint64_t key = 0;
    for (; *name; name++)
        key = tt_random_bits(key, (unsigned char)*name);
    return key;
}

double tt_random_uniform(uint64_t key, uint64_t position) {
    return (double)(tt_random_bits(key, position) >> 11) * 0x1p-53;
}

/* Box and Muller's transform. */
double tt_random_normal(uint64_t key, uint64_t position) {
    double radius = sqrt(-2 * tt_log(1 - tt_random_uniform(key, 2 * position)));
    return radius * tt_cos_pi(2 * tt_random_uniform(key, 2 * position + 1));
}
