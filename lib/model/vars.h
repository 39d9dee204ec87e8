/* Replacing "$name" by the value of a var or of a block's argument. */
#ifndef TT_MODEL_VARS_H
#define TT_MODEL_VARS_H

#include "base/json.h"

/* Borrowed objects; either may be NULL. Arguments hide vars, and hold no references themselves. */
typedef struct {
    const cJSON *vars, *arguments;
} tt_bindings;

/* The vars that data supplies. */
enum { TT_DATA_VAR_COUNT = 3 };
extern const char *const tt_data_vars[TT_DATA_VAR_COUNT];
bool tt_is_data_var(const char *name);

/* The name that `item` refers to, or NULL if it is not a reference. */
const char *tt_var_reference(const cJSON *item);

/* A copy of `item`, found at `place`, without references or remarks. The caller deletes it. */
cJSON *tt_substitute(const cJSON *item, const tt_bindings *bindings, const char *place,
                     tt_error *error);

#endif
