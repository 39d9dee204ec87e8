/* How a quantised matrix is stored. Each band of 64 rows has its tt_block_scales, then with 4 bits
 * the levels of each square, and then its squares (kernel/integer.h).
 *
 * With Q the integers, a band is  diag(outer) H diag(inner) Q H diag(signs),  where the second H
 * and the signs act on each block of inputs. The one copy serves products in both directions. */
#ifndef TT_COMPUTE_QUANTIZED_LAYOUT_H
#define TT_COMPUTE_QUANTIZED_LAYOUT_H

#include "base/size.h"
#include "compute/quantized.h"

_Static_assert((int)TT_QUANTIZED_BAND == (int)TT_BLOCK, "a band is one block of rows");

/* The scales of every block of inputs: the signs, and ones. */
extern const tt_block_scales tt_input_scales;

/* In bytes, from the start of a band. */
typedef struct {
    size_t blocks, levels_at, squares_at, square_bytes, bytes;
} tt_band_layout;

static inline tt_band_layout tt_band_layout_of(size_t in, int bits) {
    tt_band_layout band = {.blocks = tt_divide_up(in, TT_BLOCK),
                           .levels_at = sizeof(tt_block_scales),
                           .square_bytes = TT_SQUARE * (size_t)bits / 8};
    size_t levels = bits == 4 ? band.blocks * TT_LEVELS : 0;
    band.squares_at = band.levels_at + tt_round_up(levels, TT_ALIGNMENT);
    band.bytes = band.squares_at + band.blocks * band.square_bytes;
    return band;
}

#endif
