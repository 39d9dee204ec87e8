#include "ops/registry.h"

#include "ops/constant.h"
#include "ops/elementwise.h"
#include "ops/layout.h"
#include "ops/update.h"

const tt_op *const tt_ops[] = {
    /* elementwise */
    &tt_op_add,
    &tt_op_clamp,
    &tt_op_gate,
    /* layout */
    &tt_op_reshape,
    &tt_op_permute,
    /* constant */
    &tt_op_full,
    /* update */
    &tt_op_sgd,
    &tt_op_adam,
    &tt_op_increment,
    NULL,
};
