#include "passes/passes.h"

/* An epilogue's stages have a fixed order, and its clamp and gate share their bounds. */
static bool has_room_for_stage(const tt_node *producer, const tt_stage *stage) {
    if (stage->kind == TT_STAGE_NONE || producer->epilogue.clamps || producer->epilogue.gate)
        return false;
    return stage->kind != TT_STAGE_ADD || !producer->epilogue.addend;
}

/* The producer can stay where it is if the stage's operand is ready by then. Otherwise it has to
 * wait until the consumer's turn, which nothing in between may mind. */
static bool make_operand_ready(tt_graph *graph, tt_node *producer, tt_node *consumer,
                               const tt_value *operand) {
    bool must_move = false, may_move = true;
    for (const tt_node *between = producer; between != consumer; between = between->next) {
        must_move |= operand && operand->producer == between;
        may_move &= between == producer || !tt_node_depends(between, producer);
    }
    if (must_move && (!may_move || operand->producer == producer))
        return false;
    if (must_move)
        tt_graph_move(graph, producer, consumer->previous);
    return true;
}

static void absorb_stage(tt_node *producer, const tt_stage *stage, tt_value *result) {
    if (stage->kind == TT_STAGE_ADD) {
        producer->epilogue.addend = producer->input_count;
    } else {
        producer->epilogue.clamps = stage->kind == TT_STAGE_CLAMP;
        producer->epilogue.gate = stage->kind == TT_STAGE_GATE ? producer->input_count : 0;
        producer->epilogue.low = stage->low;
        producer->epilogue.high = stage->high;
    }
    if (stage->operand)
        producer->inputs[producer->input_count++] = stage->operand;
    producer->outputs[0] = result;
    result->producer = producer;
}

static bool fuse_with_producer(tt_graph *graph, tt_node *consumer, int input, const int *readers) {
    const tt_value *value = consumer->inputs[input];
    tt_node *producer = value->producer;
    if (!producer || !producer->op->takes_epilogue || producer->outputs[0] != value ||
        producer->phase != consumer->phase || value->kept || readers[value->id] != 1)
        return false;
    tt_stage stage = consumer->op->as_stage(consumer, input);
    if (!has_room_for_stage(producer, &stage) ||
        !make_operand_ready(graph, producer, consumer, stage.operand))
        return false;
    absorb_stage(producer, &stage, consumer->outputs[0]);
    tt_graph_remove(graph, consumer);
    return true;
}

void tt_fuse(tt_graph *graph) {
    int *readers = tt_graph_table(graph, sizeof *readers);
    if (!readers)
        return;
    TT_EACH_NODE (node, graph)
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                readers[node->inputs[i]->id]++;

    TT_EACH_NODE (node, graph)
        for (int i = node->input_count - 1; i >= 0 && node->op->as_stage; i--)
            if (fuse_with_producer(graph, node, i, readers))
                break;
}
