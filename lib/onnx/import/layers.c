/* Adding layers. Each is built alone, as a spec of one layer, so that its own rules give its shape
 * and its states, or the reason why it cannot be. */
#include "onnx/import/importer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TRIED_LAYERS = 50000 };

#define TRIAL_NAME "tried"

tt_onnx_text tt_onnx_number_text(double number) {
    tt_onnx_text result;
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(result.text, sizeof result.text, "%.*g", digits, number);
        if ((float)strtod(result.text, NULL) == (float)number)
            break;
    }
    if (number > -1e15 && number < 1e15 && number == (double)(int64_t)number)
        snprintf(result.text, sizeof result.text, "%" PRId64, (int64_t)number);
    return result;
}

tt_onnx_text tt_onnx_list_text(const int64_t *items, int count) {
    tt_onnx_text result = {"["};
    size_t length = 1;
    for (int i = 0; i < count && i < 2 * TT_MAX_RANK; i++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   i ? ", " : "", items[i]);
    result.text[length] = ']';
    return result;
}

tt_onnx_layer *tt_onnx_keep_layer(tt_onnx_importer *importer, const tt_onnx_layer *layer,
                                  tt_error *error) {
    if (importer->layer_count == MOST_TRIED_LAYERS) {
        tt_error_set(error, TTRAIN_ERROR_DATA, "the model needs too many layers");
        importer->exhausted = true;
        return NULL;
    }
    tt_onnx_layer *kept = tt_arena_allocate(&importer->arena, 1, sizeof *kept, error);
    tt_onnx_layer **layers =
        (tt_onnx_layer **)tt_arena_grow(&importer->arena, (void *)importer->layers,
                                        importer->layer_count, sizeof(tt_onnx_layer *), error);
    if (!kept || !layers)
        return NULL;
    *kept = *layer;
    importer->layers = layers;
    return layers[importer->layer_count++] = kept;
}

static cJSON *parse_printed(tt_error *error, const char *format, ...) TT_PRINTF(2, 3);

static cJSON *parse_printed(tt_error *error, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    cJSON *json = tt_json_parse(text, (size_t)length, TTRAIN_ERROR_DATA, error);
    free(text);
    if (!json && error->status == TTRAIN_ERROR_DATA)
        tt_error_set(error, TTRAIN_ERROR_DATA, "a number that is not finite is not supported");
    return json;
}

/* A layer that reads nothing still gets an input, since a spec must have one. */
static bool add_trial_inputs(cJSON *document, const tt_onnx_layer *layer, cJSON *item,
                             tt_error *error) {
    cJSON *names = cJSON_CreateArray();
    bool added = tt_json_put(item, "inputs", names, error);
    for (int i = 0; added && i < TT_MAX(layer->input_count, 1); i++) {
        const tt_onnx_layer *input = layer->input_count ? layer->inputs[i] : NULL;
        tt_shape shape = input ? input->shape : TT_SHAPE(1, 1);
        char name[16];
        snprintf(name, sizeof name, "x%d", i);
        cJSON *port = parse_printed(error, "{\"shape\": %s, \"dtype\": \"%s\"}",
                                    tt_onnx_list_text(shape.dims + 1, shape.rank - 1).text,
                                    input && input->dtype == TT_INT32 ? "int64" : "float32");
        added = port && tt_json_put(tt_json_get(document, "inputs"), name, port, error) &&
                (!input || tt_json_push(names, cJSON_CreateString(name), error));
    }
    if (added && !layer->input_count)
        cJSON_DeleteItemFromObjectCaseSensitive(item, "inputs");
    return added;
}

static tt_spec *read_trial_spec(const tt_onnx_layer *layer, tt_error *error) {
    cJSON *document =
        parse_printed(error, "{\"inputs\": {}, \"layers\": [], \"train\": {\"batch_size\": 2}}");
    cJSON *item = document ? cJSON_Duplicate(layer->options, true) : NULL;
    bool written = document && tt_json_push(tt_json_get(document, "layers"), item, error) &&
                   tt_json_put(item, "type", cJSON_CreateString(layer->type), error) &&
                   tt_json_put(item, "name", cJSON_CreateString(TRIAL_NAME), error) &&
                   add_trial_inputs(document, layer, item, error);
    tt_spec *spec = written ? tt_spec_read(document, TRIAL_NAME, error) : NULL;
    cJSON_Delete(document);
    return spec;
}

static bool learn_from_trial(tt_onnx_node *node, tt_onnx_layer *layer, const tt_network *network) {
    const tt_port *output = &network->signature.output;
    layer->shape = tt_shape_insert(&output->shape, 0, layer->has_rows ? node->batch : 1);
    layer->dtype = output->dtype;
    size_t bytes;
    if (!tt_shape_bytes(&layer->shape, TT_FLOAT64, &bytes) ||
        tt_shape_elements(&output->shape) > INT32_MAX)
        tt_onnx_refuse(node, "its result, %s, is too large", tt_shape_format(&layer->shape).text);
    layer->states = tt_onnx_allocate(node, network->store.count, sizeof *layer->states);
    for (size_t i = 0; layer->states && i < network->store.count; i++) {
        const tt_state *state = network->store.states[i];
        const char *local = state->name + strlen(TRIAL_NAME);
        if (state->kind != TT_STATE_TRANSIENT)
            layer->states[layer->state_count++] = (struct tt_onnx_state){
                tt_onnx_print(node, "%s", local + (*local == '.')),
                tt_shape_elements(&state->shape), .required = tt_dtype_is_float(state->dtype)};
    }
    return !node->refusal;
}

/* Says "as conv2d: stride: ...", without the trial's own file and place. */
static void refuse_as_layer(tt_onnx_node *node, const char *type, const char *message) {
    const char *place = strstr(message, "layers[0]");
    const char *cause = place ? strstr(place, ": ") : NULL;
    const char *option = cause ? place + strlen("layers[0]") : message;
    int length = cause && *option == '.' ? (int)strcspn(++option, " :") : 0;
    tt_onnx_refuse(node, "as %s: %.*s%s%s", type, length, option, length ? ": " : "",
                   cause ? cause + 2 : message);
}

static tt_onnx_layer *try_layer(tt_onnx_node *node, tt_onnx_layer *layer) {
    tt_error error;
    tt_spec *spec = read_trial_spec(layer, &error);
    tt_network *network = spec ? tt_network_create(spec, &error) : NULL;
    tt_onnx_layer *kept = network && learn_from_trial(node, layer, network)
                              ? tt_onnx_keep_layer(node->importer, layer, &error)
                              : NULL;
    if (!kept && !node->refusal)
        refuse_as_layer(node, layer->type, error.message);
    tt_network_free(network);
    tt_spec_free(spec);
    return kept;
}

static bool takes_ids(const char *type, int input) {
    for (const tt_layer *const *layer = tt_layers; *layer; layer++)
        if (strcmp((*layer)->type, type) == 0)
            return (*layer)->integer_inputs >> TT_MIN(input, 31) & 1;
    return false;
}

static cJSON *keep_options(tt_onnx_node *node, const char *format, va_list arguments)
    TT_PRINTF(2, 0);

static cJSON *keep_options(tt_onnx_node *node, const char *format, va_list arguments) {
    tt_onnx_importer *importer = node->importer;
    char *members = NULL;
    tt_error error;
    if (format && vasprintf(&members, format, arguments) < 0) {
        tt_onnx_refuse(node, "out of memory");
        return NULL;
    }
    cJSON *options = parse_printed(&error, "{%s}", members ? members : "");
    free(members);
    if (options && tt_json_push(importer->layer_options, options, &error))
        return options;
    tt_onnx_refuse(node, "%s", error.message);
    return NULL;
}

tt_onnx_layer *tt_onnx_add(tt_onnx_node *node, const char *type, tt_onnx_layer *const *inputs,
                           int input_count, const char *options, ...) {
    tt_onnx_layer layer = {.type = type, .node = node, .input_count = input_count};
    layer.inputs =
        (tt_onnx_layer **)tt_onnx_allocate(node, (size_t)input_count, sizeof(tt_onnx_layer *));
    for (int i = 0; i < input_count && !node->refusal; i++) {
        bool converts = inputs[i]->dtype == TT_INT32 && !takes_ids(type, i);
        layer.inputs[i] =
            converts ? TT_ONNX_APPLY(node, "mul", inputs[i], "\"other\": 1") : inputs[i];
        layer.has_rows |= inputs[i]->has_rows;
    }
    va_list arguments;
    va_start(arguments, options);
    layer.options = node->refusal ? NULL : keep_options(node, options, arguments);
    va_end(arguments);
    tt_onnx_layer *added = layer.options ? try_layer(node, &layer) : NULL;
    return added ? added : &node->importer->placeholder;
}

tt_onnx_layer *tt_onnx_reshaped(tt_onnx_node *node, tt_onnx_layer *layer, const tt_shape *row) {
    tt_shape own = tt_shape_remove(&layer->shape, 0);
    if (tt_shape_equal(&own, row))
        return layer;
    if (row->rank == 0)
        return TT_ONNX_APPLY(node, "squeeze", layer, NULL);
    if (row->rank == 1 && own.rank > 1 && row->dims[0] == (int64_t)tt_shape_elements(&own))
        return TT_ONNX_APPLY(node, "flatten", layer, NULL);
    return TT_ONNX_APPLY(node, "reshape", layer, "\"shape\": %s",
                         tt_onnx_list_text(row->dims, row->rank).text);
}

static void set_state_data(tt_onnx_node *node, tt_onnx_layer *layer, struct tt_onnx_state given) {
    for (size_t i = 0; i < layer->state_count && !node->refusal; i++) {
        struct tt_onnx_state *state = &layer->states[i];
        if (strcmp(state->local, given.local) != 0)
            continue;
        if (state->count != given.count)
            tt_onnx_refuse(node, "expected %zu elements for the %s, found %zu", state->count,
                           given.local, given.count);
        state->data = given.data;
        state->dtype = given.dtype;
        state->origin = given.origin;
        return;
    }
    tt_onnx_refuse(node, "its layer has no %s", given.local);
}

void tt_onnx_set_state(tt_onnx_node *node, tt_onnx_layer *layer, const char *local,
                       const tt_onnx_value *value) {
    if (!tt_onnx_is_known(value))
        tt_onnx_refuse(node, "its %s must be known at import", local);
    else
        set_state_data(node, layer,
                       (struct tt_onnx_state){local, tt_shape_elements(&value->shape),
                                              .data = value->data, value->dtype, value->origin});
}

void tt_onnx_set_floats(tt_onnx_node *node, tt_onnx_layer *layer, const char *local,
                        const float *floats, size_t count, const tt_onnx_value *source) {
    set_state_data(node, layer,
                   (struct tt_onnx_state){local, count, .data = (const uint8_t *)floats, TT_FLOAT32,
                                          source ? source->origin : NULL});
}
