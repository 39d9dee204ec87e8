/* Attention and its gradient, a tile of queries at a time: no more than one tile's scores exist at
 * once for each thread, and the gradient computes them again. Everything is borrowed, and nothing
 * here allocates or fails. Outputs overlap no input. */
#ifndef TT_COMPUTE_ATTENTION_H
#define TT_COMPUTE_ATTENTION_H

#include "compute/compute.h"

/* Element (row, head, position, i) is data[row * row_step + head * head_step + position * step +
 * i].
 */
typedef struct {
    float *data;
    size_t row_step, head_step, step;
} tt_heads;

typedef struct {
    tt_heads q, k, v;
} tt_attention_operands;

/* Only `rows` may be 0. */
typedef struct {
    size_t rows, heads, key_heads; /* each key head serves heads / key_heads neighbouring heads */
    size_t queries, keys;          /* positions */
    size_t width, value_width;     /* of a head: in q and k, and in v and the output */
    float scale;
    bool causal; /* query i sees keys 0 to first_position + i */
    size_t first_position;
    size_t window; /* unless 0, a causal query sees only the last so many of those */

    /* Optional, [rows + 1]: the rows lie end to end, each from its start to the next one's, and
     * `row_step` is not used. `queries` and `keys` are then the most that a row has. */
    const size_t *starts;

    const void *mask;   /* [rows, keys], zero for padding; or NULL */
    bool mask_is_float; /* or else int32_t */

    double dropout;           /* the probability that a weight is dropped */
    uint64_t random_key;      /* of this operator in this step */
    uint64_t earlier_queries; /* of the rows that precede these in the whole batch */

    tt_attention_operands in;
    tt_heads y;      /* the output, or its gradient */
    float *log_sums; /* [rows, heads, queries], which the forward pass leaves for the backward */
} tt_attention_problem;

/* In bytes, for all threads. It reads only the lengths. */
size_t tt_attention_scratch(const tt_compute *compute, const tt_attention_problem *problem,
                            bool backward);

void tt_attention_forward(const tt_compute *compute, const tt_attention_problem *problem,
                          void *scratch);

/* The gradients of k and v are left out where their `data` is NULL. */
void tt_attention_backward(const tt_compute *compute, const tt_attention_problem *problem,
                           const tt_attention_operands *gradients, void *scratch);

#endif
