/* transformers renames some families' modules as it loads them, and peft knows them only by those
 * names, while ttrain goes by the names in the weights' files. An architecture's "renamed" lists
 * pairs of a part of a stored name and what transformers puts in its place, or null if it splits
 * the module. In both functions `base` may be NULL, and nothing changes without such a list. */
#ifndef TT_WEIGHTS_PEFT_NAMES_H
#define TT_WEIGHTS_PEFT_NAMES_H

#include "weights/peft.h"
#include "weights/source.h"

/* For an adapter that is about to be written. Its tensors can no longer be found by name. */
bool tt_peft_use_loaded_names(tt_peft_adapter *adapter, tt_hub_folder *base, tt_error *error);

/* For an open file. It leaves one that is not peft's as it is. */
bool tt_peft_use_stored_names(tt_weights_file *weights, tt_hub_folder *base, tt_error *error);

#endif
