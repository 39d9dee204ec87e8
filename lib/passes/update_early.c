#include "passes/passes.h"

void tt_update_early(tt_graph *graph) {
    if (tt_graph_failed(graph))
        return;
    for (tt_node *node = graph->first, *next; node; node = next) {
        next = node->next;
        if (node->phase != TT_UPDATE)
            continue;
        tt_node *anchor = node->previous;
        while (anchor && anchor->phase != TT_FORWARD && !tt_node_depends(node, anchor))
            anchor = anchor->previous;
        tt_graph_move(graph, node, anchor);
        node->phase = TT_BACKWARD;
    }
}
