#include "ops/registry.h"

#include "ops/elementwise.h"

const tt_op *const tt_ops[] = {
    /* elementwise */
    &tt_op_add,
    &tt_op_clamp,
    &tt_op_gate,
    NULL,
};
