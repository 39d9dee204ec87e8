#include "ops/sampled_softmax.h"
#include "base/random.h"
#include "ops/harness.h"

static double reference_stratum_start(const tt_negatives *draw, int64_t stratum) {
    double share = pow((double)stratum / (double)draw->negatives, 4);
    return (double)stratum + floor((double)(draw->classes - draw->negatives) * share);
}

static void draw_negatives_reference(const op_reference_call *call) {
    const tt_negatives *draw = call->attributes;
    uint64_t key = tt_random_bits(call->step->random_key, tt_random_name_key("loss negatives"));
    double *negatives = call->outputs[TT_DRAWN_NEGATIVES],
           *offsets = call->outputs[TT_DRAWN_OFFSETS];
    for (size_t row = 0; row < tt_value_elements(call->node->inputs[0]); row++) {
        double target = call->inputs[0][row];
        bool is_ignored = target == (double)draw->ignore_index;
        for (int64_t i = 0; i < draw->negatives; i++) {
            double start = reference_stratum_start(draw, i);
            double size = reference_stratum_start(draw, i + 1) - start;
            negatives[i] = start + (double)(tt_random_bits(key, (uint64_t)i) % (uint64_t)size);
            target = is_ignored ? negatives[0] : target;
            *offsets++ = negatives[i] == target ? -INFINITY : log(size);
        }
        call->outputs[TT_DRAWN_POSITIVES][row] = target;
        call->outputs[TT_DRAWN_COLUMNS][row] = is_ignored ? -1 : 0;
    }
}

OP_FAMILY(sampled_softmax) {
    const tt_negatives one = {9, 1, -100}, every = {7, 7, 2}, some = {40, 9, 3},
                       many = {INT32_MAX, 1024, 5};
    OP_CASE(&tt_op_draw_negatives, draw_negatives_reference, &one, .inputs = {INDICES(9, 30)});
    OP_CASE(&tt_op_draw_negatives, draw_negatives_reference, &every, .inputs = {INDICES(7, 30)});
    OP_CASE(&tt_op_draw_negatives, draw_negatives_reference, &some, .inputs = {INDICES(40, 9, 31)});
    OP_CASE(&tt_op_draw_negatives, draw_negatives_reference, &many, .inputs = {INDICES(9, 37)});
}
