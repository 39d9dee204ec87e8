/* Takes each node to its operator's row. */
#include "onnx/import/frame.h"
#include "onnx/import/importer.h"

#include <inttypes.h>
#include <string.h>

static bool lists_word(const char *words, const char *word) {
    size_t length = strlen(word);
    for (const char *at = words; at && *at; at += strcspn(at, " "), at += *at == ' ')
        if (strcspn(at, " ") == length && strncmp(at, word, length) == 0)
            return true;
    return false;
}

static bool has_inputs_for(const tt_onnx_node *node, const tt_onnx_operator *row) {
    bool complete = node->input_count <= row->max_inputs;
    int required = row->max_inputs == TT_ONNX_ANY_COUNT ? TT_MAX(node->input_count, row->min_inputs)
                                                        : row->min_inputs;
    for (int i = 0; i < required; i++)
        complete &= tt_onnx_input(node, i) != NULL;
    return complete;
}

/* NULL, with the node refused, if there is none. */
static const tt_onnx_operator *find_row(tt_onnx_node *node) {
    const tt_onnx_operator *named = NULL;
    for (const tt_onnx_operator *const *family = tt_onnx_families; *family && !*node->domain;
         family++)
        for (const tt_onnx_operator *row = *family; row->type; row++) {
            if (strcmp(row->type, node->type) != 0)
                continue;
            named = row;
            if (has_inputs_for(node, row) && (!row->matches || row->matches(node)))
                return row;
        }
    node->missing = !named || has_inputs_for(node, named);
    node->malformed = !node->missing;
    tt_onnx_refuse(node, "has too few or too many inputs");
    return NULL;
}

static void check_attributes(tt_onnx_node *node, const tt_onnx_operator *row) {
    tt_error unknown = {0};
    for (size_t i = 0; i < node->attribute_count; i++)
        if (!lists_word(row->attributes, node->attributes[i].name))
            tt_error_append(&unknown, "%s\"%.100s\"", *unknown.message ? ", " : "",
                            node->attributes[i].name);
    bool is_known_opset = node->opset >= 1 && node->opset <= TT_ONNX_NEWEST_OPSET;
    if (*unknown.message)
        tt_onnx_refuse(node, "unsupported attributes: %s", unknown.message);
    if (!is_known_opset)
        tt_onnx_refuse(node, "opset %" PRId64 " is not supported; the newest is %d", node->opset,
                       TT_ONNX_NEWEST_OPSET);
    node->malformed |= *unknown.message || !is_known_opset;
}

/* What is folded from weights is also computed from them by layers, where that can be done. Then a
 * reader that takes it as a tensor trains the original weights. */
static void fold_node(tt_onnx_node *node, const tt_onnx_operator *row) {
    const tt_onnx_value *weight = NULL;
    int weights = 0;
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->kind == TT_ONNX_WEIGHT) {
            weight = node->inputs[i];
            weights++;
        }
    row->fold(node);
    tt_onnx_value *result = node->output_count ? node->outputs[0] : NULL;
    if (!weight || !result || node->refusal || !tt_dtype_is_float(result->dtype))
        return;
    result->kind = TT_ONNX_WEIGHT;
    result->origin = weights == 1 ? weight->origin : NULL;
    if (!row->convert)
        return;
    tt_onnx_value folded = *result;
    row->convert(node);
    if (node->refusal && !node->importer->exhaustion.status) {
        node->refusal = NULL;
        *result = folded;
    }
}

/* This is known even after a refusal, where shapes are not. A shape or a type is not data. */
static bool trace_data(tt_onnx_node *node) {
    int read = lists_word("Shape Size EyeLike", node->type) ? 0
               : strcmp(node->type, "CastLike") == 0        ? 1
                                                            : node->input_count;
    bool reads_data = false;
    for (int i = 0; i < read; i++)
        reads_data |= tt_onnx_is_data(tt_onnx_input(node, i));
    for (int i = 0; i < node->output_count; i++)
        if (node->outputs[i])
            node->outputs[i]->follows_data = reads_data;
    return reads_data;
}

static void convert_node(tt_onnx_node *node) {
    bool all_known = true, blocked = false;
    for (int i = 0; i < node->input_count; i++) {
        const tt_onnx_value *input = node->inputs[i];
        all_known &= !input || tt_onnx_is_known(input);
        blocked |= input && input->kind == TT_ONNX_REFUSED;
    }
    bool reads_data = trace_data(node);
    const tt_onnx_operator *row = find_row(node);
    if (row && !row->convert && reads_data) {
        node->missing = node->only_folds = true;
        tt_onnx_refuse(node, "is supported on constants, but not on data");
    }
    if (row)
        check_attributes(node, row);
    if (!row || node->refusal || (blocked && !row->matches))
        return;
    if (all_known && tt_onnx_recall_fold(node))
        return;
    if (!row->convert || (all_known && row->fold))
        fold_node(node, row);
    else
        row->convert(node);
    for (int i = 0; i < node->output_count; i++) {
        tt_onnx_value *output = node->outputs[i];
        if (output && output->readers && output->kind == TT_ONNX_REFUSED)
            tt_onnx_refuse(node, "its output %d, \"%.200s\", is not supported", i, output->name);
    }
    for (int i = 0; i < node->output_count && node->refusal; i++)
        if (node->outputs[i])
            node->outputs[i]->kind = TT_ONNX_REFUSED;
    if (all_known)
        tt_onnx_remember_fold(node);
}

/* The output has the batch first, and floats. */
static void convert_output(tt_onnx_importer *importer) {
    tt_onnx_node *node = &importer->ending;
    tt_onnx_value *value = importer->output;
    node->batch = importer->batch;
    if (!tt_onnx_has_rows(value)) {
        tt_onnx_refuse(node, "does not depend on the data of any input");
        return;
    }
    tt_onnx_frame frame = tt_onnx_frame_of(node, value);
    frame.repeated = 0;
    if (importer->options->batch_axis < 0)
        tt_onnx_work_along(node, &frame, ~0U);
    else if (frame.batch == 1 && frame.shape.rank && frame.shape.dims[0] == 1 &&
             importer->options->batch_axis == 0)
        frame.batch_axis = 0;
    if (frame.batch > 1 && importer->options->batch_axis == 0 &&
        (frame.batch_outer > 1 || tt_shape_span(&frame.shape, 0, frame.batch_axis) > 1))
        tt_onnx_refuse(node,
                       "has the batch within axis %d, and a spec's output has it first; transpose "
                       "it back, or choose an earlier value with --output-name",
                       frame.batch_axis);
    tt_onnx_layer *layer = tt_onnx_in_frame(node, value, &frame);
    if (!layer->type || layer->dtype != TT_FLOAT32)
        layer = TT_ONNX_APPLY(node, "mul", layer, "\"other\": 1");
    importer->output_layer = node->refusal ? NULL : layer;
}

bool tt_onnx_convert(tt_onnx_importer *importer, tt_error *error) {
    importer->layer_options = cJSON_CreateArray();
    if (!importer->layer_options)
        return tt_fail_memory(error);
    for (size_t i = 0; i < importer->node_count && !importer->exhaustion.status; i++) {
        importer->placeholder = (tt_onnx_layer){.shape = {4, {1, 1, 1, 1, 1, 1, 1, 1}}};
        importer->nodes[i]->batch = importer->batch;
        if (importer->nodes[i]->needed)
            convert_node(importer->nodes[i]);
    }
    if (importer->output->kind != TT_ONNX_REFUSED && !importer->exhaustion.status)
        convert_output(importer);
    if (importer->exhaustion.status) {
        *error = importer->exhaustion;
        return false;
    }
    return importer->output_layer || tt_onnx_report(importer, error);
}

void tt_onnx_importer_free(tt_onnx_importer *importer) {
    cJSON_Delete(importer->layer_options);
    tt_arena_free(&importer->arena);
}
