/* Every operator, for the tests to walk. Nothing in a run needs the list. */
#ifndef TT_OPS_REGISTRY_H
#define TT_OPS_REGISTRY_H

#include "graph/op.h"

extern const tt_op *const tt_ops[]; /* ends with NULL */

#endif
