/* Attention, and the rotation that tells it positions. With `heads` = 0 their tensors are
 * [batch, heads, T, D], or [batch, T, D] for one head. Otherwise they are [batch, T, heads * D]. */
#ifndef TT_OPS_ATTENTION_H
#define TT_OPS_ATTENTION_H

#include "ops/dropout.h"

typedef struct {
    int64_t heads; /* of q; k and v may have any number that divides it */
    double scale;  /* NaN for 1 / sqrt(D) */
    bool causal;
    tt_dropout dropout; /* of the weights */
    /* k and v are caches, and the queries start at the step's `first_position` among them. It must
     * be causal, and has no gradient. */
    bool cached;
    size_t window; /* unless 0, a causal query sees only so many keys, its own included */
    const tt_packing *packing; /* of q, k and v, or NULL */
} tt_attention;

/* (q, k, v, optional mask [batch, keys]; tt_attention). Without k and v, input 0 has all three side
 * by side, [batch, T, 3 * heads * D]. Output 1 is for the gradient: [batch, heads, T] log-sum-exps.
 */
extern const tt_op tt_op_attention;

/* (q, k, v, mask, the log-sum-exps, the output's gradient; tt_attention), giving the gradients of
 * q, k and v. That of an absent input is empty. */
extern const tt_op tt_op_attention_backward;

extern const tt_op tt_op_cache_append; /* (a carried state, x), with no output */

/* Writes x into a carried state, from the step's `first_position` on, and gives the state's value.
 * The state has x's shape, but for as many positions as a sequence may reach. */
tt_value *tt_append_to_cache(tt_graph *graph, tt_state *cache, tt_value *x);

/* Slows the rotation, for a longer context. A pair that makes fewer than `low_turns` turns over
 * `context` positions is slowed by `factor`, one that makes more than `high_turns` is not, and
 * those between are blended. With a `context` of 0 all are slowed, and with a `factor` of 0 none.
 */
typedef struct {
    double factor, context, low_turns, high_turns;
} tt_rotary_scaling;

typedef struct {
    int64_t heads;
    int64_t pairs; /* that turn, at the start of each head */
    double theta;
    bool interleaved, backwards;
    const float *turns; /* [T, 2, pairs] cosines and sines; must last as long as the graph */
    /* If above 0, x is a piece of a sequence of at most this length, from the step's
     * `first_position` on, and `turns` covers the whole sequence. */
    size_t capacity;
    tt_rotary_scaling scaling;
    const tt_packing *packing; /* of x, or NULL; `capacity` is then its longest row */
} tt_rotary;

/* The radians by which a pair turns for each position. */
double tt_rotary_rate(const tt_rotary *rotary, size_t pair);

extern const tt_op tt_op_rotary; /* (x; tt_rotary) */

/* Adds that node, with `turns` worked out or taken from an earlier one. */
tt_value *tt_rotate(tt_graph *graph, tt_value *x, tt_rotary rotary);

#endif
