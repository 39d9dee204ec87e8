/* Loading a file's tensors into a store's states. Names, types and shapes are all checked before
 * any state changes, and a state that has no memory is given some. A frozen parameter keeps the
 * compact dtype that the file has for it, so load the weights before compiling a program. */
#ifndef TT_WEIGHTS_LOAD_H
#define TT_WEIGHTS_LOAD_H

#include "checkpoint/archive.h"
#include "weights/match.h"

/* `member` is TT_MEMBER_WEIGHTS or TT_MEMBER_BEST, which must hold exactly the store's parameters
 * and buffers, or TT_MEMBER_OPTIMIZER, which must hold exactly its optimizer states. Messages name
 * the path. */
bool tt_weights_restore(tt_checkpoint *checkpoint, const char *member, tt_store *store,
                        tt_error *error);

/* The same from such a member's tensors. The error names no file. */
bool tt_weights_restore_from(const tt_safetensors *file, tt_selection selection, tt_store *store,
                             tt_error *error);

/* The steps of loading, for a caller with its own rules for what may be missing or left over. */

/* Whether the state has its tensor's shape, or has grown from it. */
bool tt_pair_shapes_fit(const tt_weight_pair *pair, const tt_store *store);
bool tt_check_tensor_fits(const tt_weight_pair *pair, const tt_store *store, tt_error *error);

/* Refuses a shared state for which the file has two different tensors. */
bool tt_check_tie(const tt_weight_pair *pair, tt_error *error);

/* A frozen parameter whose tensor has an `origin` is left in the base's file, wherever kernels can
 * read it there. */
bool tt_load_matched_tensors(const tt_weights_match *match, tt_error *error);

#endif
