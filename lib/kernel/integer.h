/* The serial kernels of compute/quantized.h. They borrow all that they are given.
 *
 * Both axes of a matrix are cut into blocks of 64, and each block is rotated: its signs are flipped
 * in a fixed pattern, and it is multiplied by a Hadamard matrix. That spreads an outlier over its
 * block, in the weights, the inputs and the gradients alike. A vector is rotated and rounded to
 * int8 on its way into a product, and the sums are rotated back on their way out.
 *
 * Integer sums are exact and no float is fused, so every variant gives the same bits. */
#ifndef TT_KERNEL_INTEGER_H
#define TT_KERNEL_INTEGER_H

#include "kernel/kernels.h"

enum {
    TT_BLOCK = 64,
    TT_SQUARE = TT_BLOCK * TT_BLOCK,
    TT_GROUP_BLOCKS = 4, /* the most that share an activation's scale */
    TT_LEVELS = 16       /* of a 4-bit weight */
};

/* A block enters a product as inner * H(outer * x), and leaves one as outer * H(inner * sums). */
typedef struct {
    const float *outer, *inner; /* no `inner` stands for ones */
    size_t step;                /* to the next block's */
} tt_block_scales;

/* A run of squares of 64 x 64 weights, each within +-127. Weight (o, i) of a square is its byte
 * [i / 4][o][i % 4]. In 4 bits it is a half of byte [i / 8][o][i % 4], the lower if i % 8 < 4,
 * and picks one of the square's levels. */
typedef struct {
    const int8_t *weights;
    const int8_t *levels; /* NULL with 8 bits */
    size_t step, levels_step, count;
} tt_squares;

static inline tt_squares tt_squares_from(const tt_squares *all, size_t first, size_t count) {
    return (tt_squares){all->weights + first * all->step,
                        all->levels ? all->levels + first * all->levels_step : NULL, all->step,
                        all->levels_step, count};
}

/* Asks for the memory `ahead` bytes after `place`, which need not exist. */
static inline void tt_fetch_bytes(const void *place, size_t ahead) {
    uintptr_t address = (uintptr_t)place + ahead;
    __builtin_prefetch((const void *)address); /* NOLINT(performance-no-int-to-ptr) */
}

/* What goes with one row's group of rounded activations. */
typedef struct {
    float scale;   /* NaN if one of them was not finite */
    int32_t start; /* of each sum, where a variant must undo an offset of the weights */
} tt_group_scale;

typedef struct {
    const char *name;
    const char *isa; /* of the float kernels that it goes with */
    size_t tile_rows;

    /* x = H(x) for each of `count` blocks, which multiplies their lengths by 8. */
    void (*hadamard)(float *x, size_t count);

    /* Takes the n floats of a group into a product, with zeros up to a whole block. `to` is a row
     * of its own if `tile_row` is negative, and else a tile of rows. */
    tt_group_scale (*enter)(int8_t *to, int tile_row, const float *x, size_t n,
                            const tt_block_scales *scales);

    /* Takes the first n of a block's sums out of a product. */
    void (*leave)(float *y, const float *sums, size_t n, const tt_block_scales *scales);

    /* Copies a group's squares into the order in which `multiply_tile` reads them. */
    void (*pack)(int8_t *panel, const tt_squares *squares, bool transposed);

    /* Copies one square in 8 bits, with its axes exchanged. */
    void (*transpose)(int8_t *to, const tt_squares *square);

    /* sums[tile_rows, 64] += scale * (a panel), for a group of `blocks`; from 0 if it is the first.
     */
    void (*multiply_tile)(float *sums, const int8_t *a, const tt_group_scale *scales,
                          const int8_t *panel, size_t blocks, bool is_first);

    /* The same for one row, on the weights where they are stored. */
    void (*multiply_row)(float *sums, const int8_t *a, tt_group_scale scale,
                         const tt_squares *squares, bool is_first);
} tt_integer_kernels;

extern const tt_integer_kernels tt_integer_portable, tt_integer_avx2, tt_integer_vnni;
extern const tt_integer_kernels tt_integer_neon, tt_integer_sdot, tt_integer_i8mm;

/* The variants that this CPU can run, best first; NULL past the last. */
const tt_integer_kernels *tt_integer_usable(size_t index);

/* The best that goes with these float kernels. */
const tt_integer_kernels *tt_integer_find(const tt_kernels *kernels);

#endif
