/* Terms as ONNX's GraphProto: named, and in an order in which they can run. */
#ifndef TT_ONNX_EXPORT_MESSAGE_H
#define TT_ONNX_EXPORT_MESSAGE_H

#include "base/dictionary.h"
#include "onnx/export/graph.h"

/* It lives in the arena of the graph's terms, but for `names`, which the caller releases. */
typedef struct {
    Onnx__GraphProto proto; /* without its initializers, */
    tt_term **states;       /* which are these */
    size_t state_count;
    tt_dictionary names;
} tt_graph_message;

bool tt_export_describe(tt_export_graph *graph, tt_graph_message *message, tt_error *error);

#endif
