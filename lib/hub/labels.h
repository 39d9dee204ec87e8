/* The names that a published classifier's config.json gives its outputs. */
#ifndef TT_HUB_LABELS_H
#define TT_HUB_LABELS_H

#include "base/dictionary.h"
#include "hub/folder.h"

/* Fills an empty dictionary, which the caller frees, with `count` names: transformers' id2label or
 * timm's label_names. It stays empty for a model of timm's that has none. A name that is given
 * twice, as ImageNet's "crane" is, has its number added the second time. With no folder,
 * they are transformers' LABEL_0 and so on. */
bool tt_hub_labels(tt_hub_folder *folder, int64_t count, tt_dictionary *labels, tt_error *error);

#endif
