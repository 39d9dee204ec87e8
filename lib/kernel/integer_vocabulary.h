/* What each variant of the integer kernels adds to kernel/vocabulary.h, for body/integer.inc.
 *
 * vi is a register as wide as a vr: VR_LANES 32-bit sums, or four weights for each of them.
 *
 *   vi_load(p), vi_store(p, v), vi_set(word), vi_add(a, b), vi_to_float(v)
 *   vi_narrow(v)                   the lowest byte of each lane of four vr, in order
 *   vi_look_up(levels, v, upper)   the level that each byte's lower or upper half picks
 *   vi_transpose(to, from)         4 x 4 bytes, in memory
 *   vr_exchange(v, distance)       lane i takes lane i ^ distance
 *
 * Several variants may share those, so TT_ISA names them. TT_VARIANT names the rest:
 *
 *   vi_weights(v)                  stored weights as vi_dot wants them, VI_OFFSET higher
 *   vi_dot(sums, weights, a)       adds to each lane its four weights times a[0] to a[3]
 *   vi_arrange(pair)               the stored weights of eight inputs as vi_tile wants them
 *   vi_tile(sums, a, strip, depth) adds to sums[VI_ROWS][VI_VECTORS] a product `depth` long
 *
 * A strip is [depth / 4][VI_VECTORS] registers, and `a` is [depth / VI_RUN][VI_ROWS][VI_RUN]. */
#ifndef TT_KERNEL_INTEGER_VOCABULARY_H
#define TT_KERNEL_INTEGER_VOCABULARY_H

#include "kernel/integer.h"
#include "kernel/vocabulary.h"

#define vi TT_ISA(vi)
#define vi_load TT_ISA(vi_load)
#define vi_store TT_ISA(vi_store)
#define vi_set TT_ISA(vi_set)
#define vi_add TT_ISA(vi_add)
#define vi_to_float TT_ISA(vi_to_float)
#define vi_narrow TT_ISA(vi_narrow)
#define vi_look_up TT_ISA(vi_look_up)
#define vi_transpose TT_ISA(vi_transpose)
#define vr_exchange TT_ISA(vr_exchange)

#define VI_ROWS TT_VARIANT(tile_rows)
#define VI_VECTORS TT_VARIANT(tile_vectors)
#define VI_RUN TT_VARIANT(tile_run)
#define VI_OFFSET TT_VARIANT(weight_offset)
#define vi_weights TT_VARIANT(vi_weights)
#define vi_dot TT_VARIANT(vi_dot)
#define vi_arrange TT_VARIANT(vi_arrange)
#define vi_tile TT_VARIANT(vi_tile)

/* The registers in a block of floats, and in the weights of four inputs. */
#define VI_PARTS (TT_BLOCK / VR_LANES)

/* How many bytes ahead a loop that streams through memory fetches. */
#define TT_INTEGER_AHEAD 4096

/* A loop whose count is a small constant. */
#define TT_EACH(i, count) \
    TT_UNROLL             \
    for (size_t i = 0; (i) < (count); (i)++)

/* Where each byte of a transposed 4 x 4 block comes from. */
#define TT_TRANSPOSED_BYTES 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15

TT_INLINE int32_t tt_four_bytes(const int8_t *bytes) {
    int32_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

#endif
