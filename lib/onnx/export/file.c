/* Writes the ONNX file. protobuf-c packs every message, but wants all its bytes in memory, which
 * for the weights would be a second copy. A message is just its fields one after another, so the
 * three that lead to the weights (graph, initializer, raw_data) are opened here and then streamed.
 */
#include "io/replace.h"
#include "onnx/export/graph.h"
#include "session/model.h"

#include <inttypes.h>
#include <stdlib.h>

enum { IR_VERSION = 8 }; /* the oldest that has TT_EXPORT_OPSET */

enum { PIECE_LENGTH = TT_STATE_PIECE / sizeof(float) };

/* Failure is sticky. Without a file it only counts. */
typedef struct {
    ProtobufCBuffer buffer;
    tt_replacement *file;
    float *piece; /* [PIECE_LENGTH] */
    uint64_t size;
    bool failed;
    tt_error *error;
} stream;

static void append_bytes(ProtobufCBuffer *buffer, size_t size, const uint8_t *bytes) {
    stream *out = (stream *)buffer;
    out->size += size;
    if (out->file && size && !out->failed)
        out->failed = !tt_replacement_write(out->file, bytes, size, out->error);
}

#define COUNTER ((stream){.buffer = {append_bytes}})

static void put_varint(stream *out, uint64_t value) {
    do {
        uint8_t byte = (uint8_t)((value & 0x7F) | (value > 0x7F ? 0x80 : 0));
        append_bytes(&out->buffer, 1, &byte);
        value >>= 7;
    } while (value);
}

static void open_field(stream *out, const ProtobufCMessageDescriptor *message, const char *name,
                       uint64_t size) {
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(message, name);
    put_varint(out, (uint64_t)field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
    put_varint(out, size);
}

static void put_tensor(stream *out, const tt_term *term) {
    tt_shape shape = term->state->shape;
    Onnx__TensorProto tensor = ONNX__TENSOR_PROTO__INIT;
    tensor.name = (char *)term->name;
    tensor.n_dims = (size_t)shape.rank;
    tensor.dims = shape.dims;
    tensor.has_data_type = true;
    tensor.data_type = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT;
    onnx__tensor_proto__pack_to_buffer(&tensor, &out->buffer);

    size_t total = tt_shape_elements(&shape);
    uint64_t size = (uint64_t)total * sizeof(float);
    open_field(out, &onnx__tensor_proto__descriptor, "raw_data", size);
    if (!out->file)
        out->size += size;
    for (size_t first = 0; out->file && !out->failed && first < total; first += PIECE_LENGTH) {
        size_t count = TT_MIN(PIECE_LENGTH, total - first);
        tt_state_read_merged(term->state, first, count, out->piece);
        append_bytes(&out->buffer, count * sizeof(float), (const uint8_t *)out->piece);
    }
}

static void put_graph(stream *out, const tt_export_graph *graph) {
    onnx__graph_proto__pack_to_buffer(&graph->proto, &out->buffer);
    for (size_t i = 0; i < graph->initializer_count; i++) {
        stream tensor = COUNTER;
        put_tensor(&tensor, graph->initializers[i]);
        open_field(out, &onnx__graph_proto__descriptor, "initializer", tensor.size);
        put_tensor(out, graph->initializers[i]);
    }
}

/* As JSON text. `data` is NULL if nothing was fitted. */
typedef struct {
    char *spec, *data;
} metadata;

static void put_model(stream *out, const tt_export_graph *graph, const metadata *notes) {
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    opset.domain = "";
    opset.has_version = true;
    opset.version = TT_EXPORT_OPSET;
    Onnx__StringStringEntryProto spec = ONNX__STRING_STRING_ENTRY_PROTO__INIT, data = spec;
    spec.key = "ttrain.spec";
    spec.value = notes->spec;
    data.key = "ttrain.data";
    data.value = notes->data;

    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = IR_VERSION;
    model.producer_name = "ttrain";
    model.producer_version = TTRAIN_VERSION;
    model.n_opset_import = 1;
    model.opset_import = (Onnx__OperatorSetIdProto *[]){&opset};
    model.n_metadata_props = notes->data ? 2 : 1;
    model.metadata_props = (Onnx__StringStringEntryProto *[]){&spec, &data};
    onnx__model_proto__pack_to_buffer(&model, &out->buffer);

    stream counter = COUNTER;
    put_graph(&counter, graph);
    open_field(out, &onnx__model_proto__descriptor, "graph", counter.size);
    put_graph(out, graph);
}

static bool write_file(ttrain_model *model, const char *path, const tt_export_graph *graph,
                       const metadata *notes, tt_error *error) {
    stream out = COUNTER;
    put_model(&out, graph, notes);
    if (out.size > INT32_MAX)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "%s would have %" PRIu64 " bytes, and an ONNX file must be under 2 GiB; "
                       "export the weights as .safetensors instead",
                       path, out.size);
    out.error = error;
    if (tt_store_require_floats(&model->instance->network->store, error) &&
        tt_network_initialize(model->instance->network, error) &&
        (out.piece = tt_allocate_aligned(TT_STATE_PIECE, error)) &&
        (out.file = tt_replacement_begin(path, error)))
        put_model(&out, graph, notes);
    free(out.piece);
    return out.file && tt_replacement_finish(out.file, !out.failed, error);
}

static bool export_onnx(ttrain_model *model, const char *path, tt_error *error) {
    tt_export_graph graph;
    metadata notes = {0};
    cJSON *spec = NULL;
    bool written = tt_export_translate(model->instance->network, &graph, error) &&

                   (spec = tt_merged_spec(model->instance, error)) &&
                   (notes.spec = tt_json_print(spec, false, error)) &&
                   (!model->instance->fitted ||
                    (notes.data = tt_fitted_print(model->instance->fitted, false, error))) &&
                   write_file(model, path, &graph, &notes, error);
    cJSON_Delete(spec);
    free(notes.spec);
    free(notes.data);
    tt_dictionary_free(&graph.names);
    tt_arena_free(&graph.terms.arena);
    return written;
}

ttrain_status ttrain_export_onnx(ttrain_model *model, const char *path, bool replace,
                                 ttrain_error *error) {
    return tt_status_of(tt_check_destination(path, replace, error) &&
                            tt_model_resolve(model, error) && export_onnx(model, path, error),
                        error);
}
