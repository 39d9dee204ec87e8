#include "passes/passes.h"

static void hoist_into_backward(tt_graph *graph, tt_node *node) {
    tt_node *anchor = node->previous;
    while (anchor && anchor->phase != TT_FORWARD && !tt_node_depends(node, anchor))
        anchor = anchor->previous;
    tt_graph_move(graph, node, anchor);
    node->phase = TT_BACKWARD;
}

static void hoist_updates(tt_graph *graph, bool with_update_phase) {
    for (tt_node *node = graph->first, *next; node && !tt_graph_failed(graph); node = next) {
        next = node->next;
        if (node->phase == TT_UPDATE ? with_update_phase : node->op->updates != 0)
            hoist_into_backward(graph, node);
    }
}

void tt_accumulate_early(tt_graph *graph) {
    hoist_updates(graph, false);
}

void tt_update_early(tt_graph *graph) {
    hoist_updates(graph, true);
}
