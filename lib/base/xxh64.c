#include "base/xxh64.h"

#include <string.h>

#define XXH_PRIME_1 UINT64_C(0x9e3779b185ebca87)
#define XXH_PRIME_2 UINT64_C(0xc2b2ae3d27d4eb4f)
#define XXH_PRIME_3 UINT64_C(0x165667b19e3779f9)
#define XXH_PRIME_4 UINT64_C(0x85ebca77c2b2ae63)
#define XXH_PRIME_5 UINT64_C(0x27d4eb2f165667c5)

static uint64_t rotate_hash(uint64_t value, int bits) {
    return value << bits | value >> (64 - bits);
}

static uint64_t read_hash_word(const uint8_t *bytes, size_t size) {
    uint64_t word = 0;
    memcpy(&word, bytes, size);
    return word;
}

static uint64_t mix_hash_lane(uint64_t lane, uint64_t word) {
    return rotate_hash(lane + word * XXH_PRIME_2, 31) * XXH_PRIME_1;
}

tt_xxh64 tt_xxh64_begin(void) {
    return (tt_xxh64){.lanes = {XXH_PRIME_1 + XXH_PRIME_2, XXH_PRIME_2, 0, 0 - XXH_PRIME_1}};
}

void tt_xxh64_add(tt_xxh64 *state, const void *bytes, size_t size) {
    tt_xxh64 next = *state; /* which the bytes cannot alias, so it stays in registers */
    for (size_t at = 0; at < size; at += TT_XXH64_STRIPE) {
        TT_UNROLL
        for (size_t i = 0; i < 4; i++)
            next.lanes[i] = mix_hash_lane(next.lanes[i],
                                          read_hash_word((const uint8_t *)bytes + at + 8 * i, 8));
    }
    next.size += size;
    *state = next;
}

static uint64_t merge_hash_lanes(const uint64_t lanes[4]) {
    uint64_t hash = rotate_hash(lanes[0], 1) + rotate_hash(lanes[1], 7) +
                    rotate_hash(lanes[2], 12) + rotate_hash(lanes[3], 18);
    for (size_t i = 0; i < 4; i++)
        hash = (hash ^ mix_hash_lane(0, lanes[i])) * XXH_PRIME_1 + XXH_PRIME_4;
    return hash;
}

uint64_t tt_xxh64_finish(tt_xxh64 *state, const void *bytes, size_t size) {
    const uint8_t *data = bytes;
    size_t at = size - size % TT_XXH64_STRIPE;
    tt_xxh64_add(state, data, at);
    uint64_t hash = state->size ? merge_hash_lanes(state->lanes) : XXH_PRIME_5;
    hash += state->size + (size - at);
    for (; size - at >= 8; at += 8)
        hash =
            rotate_hash(hash ^ mix_hash_lane(0, read_hash_word(data + at, 8)), 27) * XXH_PRIME_1 +
            XXH_PRIME_4;
    for (; size - at >= 4; at += 4)
        hash = rotate_hash(hash ^ read_hash_word(data + at, 4) * XXH_PRIME_1, 23) * XXH_PRIME_2 +
               XXH_PRIME_3;
    for (; at < size; at++)
        hash = rotate_hash(hash ^ data[at] * XXH_PRIME_5, 11) * XXH_PRIME_1;
    hash = (hash ^ hash >> 33) * XXH_PRIME_2;
    hash = (hash ^ hash >> 29) * XXH_PRIME_3;
    return hash ^ hash >> 32;
}
