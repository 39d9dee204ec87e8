/* Globs over dotted names, as specs and flags use them to pick parameters. */
#ifndef TT_BASE_GLOB_H
#define TT_BASE_GLOB_H

#include "base/prelude.h"

/* Whether the glob covers the whole name or a dotted prefix of it: "fc" matches "fc.weight" and not
 * "fc2.weight". `*` crosses dots; `?` and `[0-3]` are as in a shell. */
bool tt_glob_matches(const char *glob, const char *name);

#endif
