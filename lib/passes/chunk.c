/* Joins a last linear map and its cross-entropy, so that the logits are never all in memory. */
#include "passes/passes.h"

#include "base/size.h"
#include "ops/linear.h"
#include "ops/loss.h"

enum {
    CHUNKED_LEAST_LOGITS = 1 << 22,
    CHUNK_LOGITS = 1 << 20,
    CHUNK_LEAST_ROWS = 128 /* since each chunk reads the whole weight, and adds to its gradient */
};

tt_node *tt_chunk_loss(tt_graph *graph, const tt_node *loss) {
    if (tt_graph_failed(graph) || loss->op != &tt_op_cross_entropy)
        return NULL;
    const tt_value *logits = tt_value_base(loss->inputs[0]);
    const tt_node *head = logits->producer;
    size_t rows = tt_value_elements(loss->inputs[1]);
    size_t classes = tt_shape_last(&loss->inputs[0]->shape);
    size_t most = TT_MAX(CHUNK_LEAST_ROWS, CHUNK_LOGITS / classes);
    /* Up to twice the least chunk, tt_fuse_updates saves more: all of the weight's gradient. But
     * most positions of a packed chat are not scored, and chunks leave those out. */
    bool is_packed = loss->inputs[1]->packing != NULL;
    bool is_large = tt_value_elements(logits) >= CHUNKED_LEAST_LOGITS && rows > 2 * most;
    if (!head || head->op != &tt_op_linear || tt_shape_last(&logits->shape) != classes ||
        !(is_large || is_packed))
        return NULL;
    tt_linear_cross_entropy attributes = {
        *(const tt_cross_entropy *)loss->attributes,
        is_packed ? TT_MIN(rows, most) : tt_divide_up(rows, tt_divide_up(rows, most)), is_packed};
    graph->label = head->label;
    return TT_NODE(graph, &tt_op_linear_cross_entropy, &attributes, head->inputs[0],
                   loss->inputs[1], head->inputs[1], head->inputs[2]);
}
