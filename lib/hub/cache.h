/* The cache that huggingface_hub keeps on the disk. ttrain only reads it. */
#ifndef TT_HUB_CACHE_H
#define TT_HUB_CACHE_H

#include "base/arena.h"

/* Whether it is spelled as ORG/NAME, by the hub's rules. */
bool tt_is_hub_name(const char *name);

/* The folder of a repository's main branch, or of the only revision that was downloaded. If there
 * is none, it fails with advice on downloading it. */
const char *tt_hub_cache_find(const char *repository, tt_arena *arena, tt_error *error);

/* Sets `repository` to the ORG/NAME in the cache that has this NAME, or to NULL if none has. It
 * fails if several have. */
bool tt_hub_cache_complete(const char *name, tt_arena *arena, const char **repository,
                           tt_error *error);

/* The folders of all its revisions, in no order. The list is empty if this fails. */
bool tt_hub_cache_list(const char *repository, tt_arena *arena, ttrain_names *folders,
                       tt_error *error);

#endif
