/* How a quantised matrix is stored. Its head has a scale for each input. Then each band of 64 rows
 * has its outer and inner scales, with 4 bits the levels of each square, and its squares
 * (kernel/integer.h). With Q the integers, a band is
 *
 *     diag(outer) H diag(inner) Q H diag(head)
 *
 * where the second H acts on each block of inputs. The one copy serves both directions. */
#ifndef TT_COMPUTE_QUANTIZED_LAYOUT_H
#define TT_COMPUTE_QUANTIZED_LAYOUT_H

#include "base/size.h"
#include "kernel/integer.h"

/* In bytes. The places are counted from the start of a band. */
typedef struct {
    size_t blocks, head_bytes, levels_at, squares_at, square_bytes, band_bytes;
} tt_quantized_layout;

static inline tt_quantized_layout tt_quantized_layout_of(size_t in, int bits) {
    size_t blocks = tt_divide_up(in, TT_BLOCK), levels = bits == 4 ? blocks * TT_LEVELS : 0;
    tt_quantized_layout layout = {.blocks = blocks,
                                  .head_bytes = blocks * TT_BLOCK * sizeof(float),
                                  .levels_at = sizeof(float) * 2 * TT_BLOCK,
                                  .square_bytes = TT_SQUARE * (size_t)bits / 8};
    layout.squares_at = layout.levels_at + tt_round_up(levels, TT_ALIGNMENT);
    layout.band_bytes = layout.squares_at + blocks * layout.square_bytes;
    return layout;
}

#endif
