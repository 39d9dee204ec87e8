#include "support/listing.h"

#include <stdio.h>
#include <stdlib.h>

static void list_node(FILE *out, const tt_node *node) {
    static const char *const phases[] = {"forward", "backward", "update"};
    fprintf(out, "%s %s:", phases[node->phase], node->label ? node->label : "-");
    for (int i = 0; i < node->op->output_count; i++)
        if (node->outputs[i])
            fprintf(out, " %%%zu %s", node->outputs[i]->id,
                    tt_shape_format(&node->outputs[i]->shape).text);
    fprintf(out, " = %s%s%s%s(", node->op->name, node->epilogue.addend ? "+add" : "",
            node->epilogue.clamps ? "+clamp" : "", node->epilogue.gate ? "+gate" : "");
    for (int i = 0; i < node->input_count; i++) {
        const tt_value *input = node->inputs[i];
        fputs(i ? ", " : "", out);
        if (input && !input->state)
            fprintf(out, "%%%zu", input->id);
        else
            fputs(input ? input->state->name : "-", out);
    }
    fputs(")\n", out);
}

char *tt_graph_list(const tt_graph *graph, tt_error *error) {
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (out) {
        TT_EACH_NODE (node, graph)
            list_node(out, node);
        bool whole = !ferror(out);
        if (fclose(out) == 0 && whole && text)
            return text;
    }
    free(text);
    (void)tt_fail_memory(error);
    return NULL;
}
