#include "support/files.h"
#include "ttrain_tools.h"

#include <criterion/criterion.h>
#include <math.h>
#include <onnx.pb-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TestSuite(onnx_import, .init = scratch_enter, .fini = scratch_leave);

#define LIST(field, type, ...)                                                     \
    .n_##field = sizeof((type[]){__VA_ARGS__}) / sizeof(type), .field = (type[]) { \
        __VA_ARGS__                                                                \
    }
#define MESSAGE(type, name, ...) \
    (&(Onnx__##type){PROTOBUF_C_MESSAGE_INIT(&onnx__##name##__descriptor), __VA_ARGS__})
#define NODE(type, out, ...)                                                                    \
    MESSAGE(NodeProto, node_proto, LIST(input, char *, __VA_ARGS__), LIST(output, char *, out), \
            .op_type = (type))
#define TENSOR(label, type, length, ...)                                                \
    MESSAGE(TensorProto, tensor_proto, LIST(dims, int64_t, length), .has_data_type = 1, \
            .data_type = (type), .name = (label), __VA_ARGS__)
#define NODES(...) LIST(node, Onnx__NodeProto *, __VA_ARGS__)
#define WEIGHTS(...) LIST(initializer, Onnx__TensorProto *, __VA_ARGS__)
#define GRAPH(...) MESSAGE(GraphProto, graph_proto, __VA_ARGS__)

enum { FLOATS = 1, INTEGERS = 7 };

/* Gives the graph the input "x", [batch, 2], and the output "out". */
static void write_graph(const Onnx__GraphProto *given) {
    Onnx__TensorShapeProto__Dimension batch = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__INIT,
                                      width = batch;
    width.value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
    width.dim_value = 2;
    Onnx__TypeProto *type = MESSAGE(
        TypeProto, type_proto, .value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE,
        .tensor_type = MESSAGE(
            TypeProto__Tensor, type_proto__tensor, .has_elem_type = 1, .elem_type = FLOATS,
            .shape = MESSAGE(TensorShapeProto, tensor_shape_proto,
                             LIST(dim, Onnx__TensorShapeProto__Dimension *, &batch, &width))));
    Onnx__GraphProto graph = *given;
    graph.n_input = graph.n_output = 1;
    graph.input = (Onnx__ValueInfoProto *[]){
        MESSAGE(ValueInfoProto, value_info_proto, .name = "x", .type = type)};
    graph.output =
        (Onnx__ValueInfoProto *[]){MESSAGE(ValueInfoProto, value_info_proto, .name = "out")};
    Onnx__ModelProto *model = MESSAGE(
        ModelProto, model_proto, .graph = &graph,
        LIST(opset_import, Onnx__OperatorSetIdProto *,
             MESSAGE(OperatorSetIdProto, operator_set_id_proto, .has_version = 1, .version = 17)));
    uint8_t *bytes = malloc(onnx__model_proto__get_packed_size(model));
    write_file("m.onnx", bytes, onnx__model_proto__pack(model, bytes));
    free(bytes);
}

static ttrain_status import_file(ttrain_error *error) {
    return ttrain_import(
        "m.onnx", &(ttrain_import_options){"m.ttrain", .replace = true},
        &(ttrain_model_options){.size = sizeof(ttrain_model_options), .threads = 1}, error);
}

static void expect_file_refused(const char *cause) {
    ttrain_error error = {0};
    cr_assert(import_file(&error) != TTRAIN_OK);
    cr_expect(strstr(error.message, cause), "%s", error.message);
    cr_expect(!file_exists("m.ttrain"));
}

static void expect_refused(const Onnx__GraphProto *graph, const char *cause) {
    write_graph(graph);
    expect_file_refused(cause);
}

Test(onnx_import, follows_the_batch_and_keeps_weights_and_their_names) {
    write_graph(GRAPH(NODES(NODE("Transpose", "turned", "x"), NODE("Shape", "shape", "turned"),
                            NODE("Reshape", "flat", "turned", "open"),
                            NODE("Reshape", "same", "flat", "shape"),
                            NODE("Transpose", "back", "same"), NODE("Mul", "out", "back", "gain")),
                      WEIGHTS(TENSOR("open", INTEGERS, 1, LIST(int64_data, int64_t, -1)),
                              TENSOR("gain", FLOATS, 2, LIST(float_data, float, 3, -5)))));
    ttrain_error error = {0};
    ttrain_model *model;
    cr_assert(import_file(&error) == TTRAIN_OK, "%s", error.message);
    cr_assert(ttrain_model_open(&model, "m.ttrain", NULL, &error) == TTRAIN_OK);
    cr_assert(ttrain_export(model, "w.safetensors", false, &error) == TTRAIN_OK);
    ttrain_model_free(model);
    size_t size;
    char *weights = read_file("w.safetensors", &size);
    const float gain[] = {3, -5};
    cr_expect(memmem(weights, size, "\"gain\"", 6) && memmem(weights, size, gain, sizeof gain));
    free(weights);
}

/* Training takes a saved tensor that is not finite for divergence. */
Test(onnx_import, saves_no_infinity) {
    const float lowest = -INFINITY;
    write_graph(GRAPH(NODES(NODE("Add", "out", "x", "mask")),
                      WEIGHTS(TENSOR("mask", FLOATS, 2, LIST(float_data, float, 0, lowest)))));
    ttrain_error error = {0};
    cr_assert(import_file(&error) == TTRAIN_OK, "%s", error.message);
    size_t size;
    char *saved = read_file("m.ttrain", &size);
    cr_expect(!memmem(saved, size, &lowest, sizeof lowest) && memmem(saved, size, "\"div\"", 5));
    free(saved);
}

Test(onnx_import, lists_every_missing_operator) {
    expect_refused(
        GRAPH(NODES(NODE("Det", "a", "x"), NODE("Relu", "b", "a"), NODE("Unique", "out", "b"))),
        "missing operators: Det, Unique");
}

Test(onnx_import, lists_what_only_folds_where_it_is_given_data) {
    expect_refused(GRAPH(NODES(NODE("Det", "a", "x"), NODE("Sin", "b", "a"),
                               NODE("Trilu", "c", "b"), NODE("Shape", "shape", "c"),
                               NODE("Floor", "known", "shape"), NODE("Mod", "out", "c", "known"))),
                   "missing operators: Det, Sin (on data), Trilu (on data), Mod (on data)");
}

Test(onnx_import, does_not_blame_the_erf_of_a_gelu_after_a_refusal) {
#define NUMBER(label, value) TENSOR(label, FLOATS, 1, LIST(float_data, float, value))
    expect_refused(
        GRAPH(NODES(NODE("Det", "a", "x"), NODE("Div", "b", "a", "root"), NODE("Erf", "c", "b"),
                    NODE("Add", "d", "c", "one"), NODE("Mul", "e", "a", "d"),
                    NODE("Mul", "f", "e", "half"), NODE("Cos", "out", "f")),
              WEIGHTS(NUMBER("root", 1.41421356F), NUMBER("one", 1), NUMBER("half", 0.5F))),
        "missing operators: Det, Cos (on data)");
}

Test(onnx_import, gives_a_layers_own_reason_without_its_trial) {
    expect_refused(
        GRAPH(NODES(NODE("Reshape", "line", "x", "narrow"), NODE("Reshape", "kernel", "w", "wide"),
                    NODE("Conv", "out", "line", "kernel")),
              WEIGHTS(TENSOR("narrow", INTEGERS, 3, LIST(int64_data, int64_t, 0, 1, 2)),
                      TENSOR("wide", INTEGERS, 3, LIST(int64_data, int64_t, 1, 1, 3)),
                      TENSOR("w", FLOATS, 3, LIST(float_data, float, 1, 2, 3)))),
        "Conv \"out\": as conv1d: kernel_size: ");
}

/* As "unbind" writes for the steps of a sequence. */
Test(onnx_import, splits_into_many_parts) {
    enum { PARTS = 20 };
    char *names[PARTS];
    int64_t sizes[PARTS];
    for (int i = 0; i < PARTS; i++) {
        names[i] = i == PARTS - 1 ? "out" : "";
        sizes[i] = 1;
    }
    Onnx__NodeProto *split = NODE("Split", "", "wide", "sizes");
    split->n_output = PARTS, split->output = names;
    split->n_attribute = 1;
    split->attribute = (Onnx__AttributeProto *[]){
        MESSAGE(AttributeProto, attribute_proto, .name = "axis", .has_i = 1, .i = 1, .has_type = 1,
                .type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT)};
    write_graph(GRAPH(
        NODES(NODE("Tile", "wide", "x", "counts"), split),
        WEIGHTS(TENSOR("counts", INTEGERS, 2, LIST(int64_data, int64_t, 1, PARTS / 2)),
                TENSOR("sizes", INTEGERS, PARTS, .n_int64_data = PARTS, .int64_data = sizes))));
    ttrain_error error = {0};
    cr_assert(import_file(&error) == TTRAIN_OK, "%s", error.message);
    size_t size;
    char *saved = read_file("m.ttrain", &size);
    cr_expect(memmem(saved, size, "\"slice\"", 7));
    free(saved);
}

Test(onnx_import, refuses_what_mixes_rows_or_counts_them) {
    expect_refused(GRAPH(NODES(NODE("ReduceSum", "out", "x"))), "holds the batch");
    expect_refused(GRAPH(NODES(NODE("Size", "n", "x"), NODE("CastLike", "f", "n", "x"),
                               NODE("Div", "out", "x", "f"))),
                   "depends on the batch's size");
    expect_refused(GRAPH(NODES(NODE("Slice", "out", "x", "start", "end")),
                         WEIGHTS(TENSOR("start", INTEGERS, 1, LIST(int64_data, int64_t, 0)),
                                 TENSOR("end", INTEGERS, 1, LIST(int64_data, int64_t, 64)))),
                   "only some rows");
}

Test(onnx_import, refuses_cycles_bombs_and_damage) {
    expect_refused(GRAPH(NODES(NODE("Relu", "a", "out"), NODE("Relu", "out", "a"))), "cycle");
    expect_refused(
        GRAPH(NODES(NODE("Reshape", "line", "x", "narrow"),
                    NODE("Resize", "out", "line", "", "scales")),
              WEIGHTS(TENSOR("narrow", INTEGERS, 3, LIST(int64_data, int64_t, 0, 1, 2)),
                      TENSOR("scales", FLOATS, 3, LIST(float_data, float, 1, 1, 1 << 23)))),
        "folding constants would take");
    expect_refused(GRAPH(NODES(NODE("ConstantOfShape", "c", "n"), NODE("Add", "out", "x", "c")),
                         WEIGHTS(TENSOR("n", INTEGERS, 1, LIST(int64_data, int64_t, 2000000000)))),
                   "folding constants would take");
    size_t size;
    char *bytes = read_file("m.onnx", &size);
    for (size_t length = 0; length < size; length++) {
        write_file("m.onnx", bytes, length);
        expect_file_refused("m.onnx: ");
    }
    free(bytes);
}

Test(onnx_import, refuses_deep_nesting) {
    enum { DEPTH = 300000, STEP = 4 };
    static const uint8_t tags[] = {0x32, 0x0a, 0x2a}; /* an attribute's graph, node, attribute */
    uint8_t *bytes = malloc((size_t)DEPTH * STEP);
    for (size_t i = 0; i < DEPTH; i++) {
        size_t rest = (DEPTH - 1 - i) * STEP;
        const uint8_t field[] = {i ? tags[i % 3] : 0x3a, (uint8_t)(rest | 128),
                                 (uint8_t)(rest >> 7 | 128), (uint8_t)(rest >> 14)};
        memcpy(bytes + i * STEP, field, STEP);
    }
    write_file("m.onnx", bytes, (size_t)DEPTH * STEP);
    free(bytes);
    expect_file_refused("nested too deeply");
}

static void append_name(const char *name, void *context) {
    size_t length = strlen(context);
    snprintf((char *)context + length, 32 - length, "%s;", name);
}

Test(onnx_import, keeps_external_data_within_its_folder_and_its_file) {
    Onnx__StringStringEntryProto *place = MESSAGE(StringStringEntryProto, string_string_entry_proto,
                                                  .key = "location", .value = "../w");
    const Onnx__GraphProto *graph =
        GRAPH(NODES(NODE("Add", "out", "x", "w")),
              WEIGHTS(TENSOR("w", FLOATS, 2, .has_data_location = 1,
                             .data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL,
                             LIST(external_data, Onnx__StringStringEntryProto *, place))));
    expect_refused(graph, "inside the model's folder");
    char names[32] = "";
    ttrain_error error = {0};
    cr_expect(ttrain_list_external_data("m.onnx", append_name, names, &error) != TTRAIN_OK);
    place->value = "/w";
    expect_refused(graph, "inside the model's folder");
    place->value = "link";
    cr_assert(symlink("..", "link") == 0);
    expect_refused(graph, "leads out of the model's folder");
    cr_assert(unlink("link") == 0);
    place->value = "w";
    write_text("w", "short");
    expect_refused(graph, "which has only 5");
    write_file("w", (float[]){1, 2}, 8);
    cr_expect(import_file(&error) == TTRAIN_OK, "%s", error.message);
    cr_expect(ttrain_list_external_data("m.onnx", append_name, names, &error) == TTRAIN_OK);
    cr_expect_str_eq(names, "w;");
}
