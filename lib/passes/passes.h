/* Passes over a graph. Each leaves a graph that tt_graph_verify accepts, and reports failure
 * through the graph's sticky error. */
#ifndef TT_PASSES_PASSES_H
#define TT_PASSES_PASSES_H

#include "graph/graph.h"

/* By id, how many inputs of nodes each value is. The table is the graph's, and NULL on failure. */
int *tt_count_readers(tt_graph *graph);

/* Before differentiation: adds the path of its adapter to each linear map whose weight has one. The
 * values that the graph had keep their meaning. */
void tt_adapt(tt_graph *graph, bool training);

/* Without a backward phase: folds a batch norm's stored statistics into the weights of the
 * convolution or linear map before it, where those are much smaller than its result. This rounds
 * differently, and leaves the old nodes to tt_prune. */
void tt_fold_norms(tt_graph *graph);

/* Before differentiation: if `loss` is the cross-entropy of a linear map with many logits or packed
 * rows, adds a node that gives the same first two outputs without ever holding them all. Returns
 * that, or else NULL. Gradients then round differently, and the old nodes are left to tt_prune. */
tt_node *tt_chunk_loss(tt_graph *graph, const tt_node *loss);

/* Before differentiation: merges each activation that gates another tensor into their product,
 * which keeps one tensor less for the backward phase. Changes no bit, and leaves the old nodes to
 * tt_prune. */
void tt_fuse_gates(tt_graph *graph);

/* Reverse-mode differentiation: appends the backward phase, given `seed`, the gradient of `output`.
 * Returns, by id, the gradient of each value that existed before and that depends on a leaf with
 * `needs_gradient`; NULL for the rest. The table belongs to the graph, and is NULL on failure. */
tt_value **tt_differentiate(tt_graph *graph, tt_value *output, tt_value *seed);

/* NULL for an operator that cannot be differentiated. */
const tt_gradient_rule *tt_find_gradient_rule(const tt_op *op);

/* Removes the nodes and optional outputs that lead to no kept value and no update. */
void tt_prune(tt_graph *graph);

/* Moves additions, clamps and gates into the epilogue of the node before them. Changes no bit. */
void tt_fuse(tt_graph *graph);

/* Gives each node that cannot read a weight held in 16 bits a copy as floats, made just before it.
 * A graph with such weights cannot run without this. */
void tt_widen_weights(tt_graph *graph);

/* The value, or such a copy if it is a weight held in 16 bits: for what the caller will read. */
tt_value *tt_widened(tt_graph *graph, tt_value *value);

/* Tries to keep the bytes alive at any time within `budget`, by dropping forward values and
 * computing them again where they are next read. Changes no bit. It must come before
 * tt_update_early. */
void tt_recompute(tt_graph *graph, const tt_compute *compute, size_t budget);

/* Moves each update to the first point at which it may run, where its gradient is still in cache
 * and can be freed early. The backward phase then changes weights. Changes no bit. */
void tt_update_early(tt_graph *graph);

/* The same for only those of the backward phase, which add gradients to states. */
void tt_accumulate_early(tt_graph *graph);

/* Lets an update that directly follows a linear layer's weight gradient compute that itself, a
 * piece at a time, so that it is never stored. Changes no bit. */
void tt_fuse_updates(tt_graph *graph);

#endif
