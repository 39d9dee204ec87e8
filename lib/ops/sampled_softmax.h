/* The cross-entropy of a linear map with many classes, estimated from a few of them.
 *
 * The classes are cut into runs of neighbours, the strata, and a step draws one negative from each.
 * A row's softmax is then over its target and the negatives. A negative stands for its stratum, so
 * its logit gains the logarithm of the stratum's size (the logQ correction), and one that is the
 * row's target is left out. That makes the softmax's denominator an unbiased estimate of the full
 * one. The strata grow with the ids, so the estimate is best if low ids are the common classes. */
#ifndef TT_OPS_SAMPLED_SOFTMAX_H
#define TT_OPS_SAMPLED_SOFTMAX_H

#include "base/size.h"
#include "ops/loss.h"

typedef struct {
    int64_t classes, negatives; /* there are no more negatives than classes */
    int64_t ignore_index;
} tt_negatives;

enum {
    TT_DRAWN_NEGATIVES, /* [negatives] rising ids, which the step's random key alone decides */
    TT_DRAWN_OFFSETS,   /* [..., negatives] to add to their logits; minus infinity at the target */
    TT_DRAWN_POSITIVES, /* [...] the targets, with the first negative for one that is ignored */
    TT_DRAWN_COLUMNS,   /* [...] 0, or -1 for a target that is ignored */
    TT_DRAWN_OUTPUTS
};

/* (integer target [...]; tt_negatives) */
extern const tt_op tt_op_draw_negatives;

/* With few classes the full softmax costs little more. */
static inline bool tt_is_worth_sampling(int64_t negatives, size_t classes) {
    enum { FEW_CLASSES_A_NEGATIVE = 4 };
    return negatives > 0 && (uint64_t)negatives < tt_divide_up(classes, FEW_CLASSES_A_NEGATIVE);
}

/* If `loss` is a cross-entropy that training samples, the linear map that gives its logits; or else
 * NULL. */
const tt_node *tt_sampled_head(const tt_node *loss);

/* For a loss that has such a head, adds one with the same first two outputs that reads the head's
 * weight and bias through sparse lookups, and returns it. Any other loss is returned as it is. The
 * old nodes are left to tt_prune. */
const tt_node *tt_sample_loss(tt_graph *graph, const tt_node *loss);

#endif
