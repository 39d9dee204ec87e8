#include "ops/packed.h"
#include "ops/harness.h"

static void packed_pool_reference(const op_reference_call *call) {
    const tt_packed_pooling *pooling = call->attributes;
    const size_t *starts = pooling->packing->starts;
    size_t width = tt_shape_last(op_input_shape(call, 0));
    for (size_t i = 0; i < op_elements(call); i++) {
        size_t first = starts[i / width], end = starts[i / width + 1];
        const double *x = call->inputs[0] + i % width;
        double sum = 0, largest = -INFINITY;
        for (size_t at = first; at < end; at++) {
            sum += x[at * width];
            largest = fmax(largest, x[at * width]);
        }
        const double summaries[] = {[TT_ROW_SUM] = sum,
                                    [TT_ROW_MEAN] = sum / (double)(end - first),
                                    [TT_ROW_MAXIMUM] = largest,
                                    [TT_ROW_FIRST] = x[first * width],
                                    [TT_ROW_LAST] = x[(end - 1) * width]};
        call->outputs[0][i] = summaries[pooling->summary];
    }
}

OP_FAMILY(packed) {
    tt_packing packing = {
        .capacity = 7, .row_capacity = 3, .rows = 3, .starts = (size_t[]){0, 2, 3, 7}};
    OP_CASE(&tt_op_packed_positions, NULL, &(tt_position_numbering){&packing, 2},
            .output = VALUES(2, 3, 2, 2, 3, 4, 5));
    for (tt_row_summary summary = TT_ROW_SUM; summary <= TT_ROW_LAST; summary++)
        OP_CASE(&tt_op_packed_pool, packed_pool_reference, &(tt_packed_pooling){&packing, summary},
                .inputs = {DISTINCT(7, 1, 19)});
}
