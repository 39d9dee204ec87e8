/* The operators with weights or windows, on graphs small enough to work out by hand.
 * `make check-onnx` takes whole models from PyTorch. */
#include "cli/driver.h"

#include "support/files.h"

#include <cjson/cJSON.h>
#include <float.h>
#include <math.h>
#include <onnx.pb-c.h>
#include <stdlib.h>

TestSuite(import_layers, .init = scratch_enter, .fini = scratch_leave);

enum { MOST = 32 };

static Onnx__NodeProto *nodes[MOST];
static Onnx__TensorProto *weights[MOST];
static size_t node_count, weight_count;

/* Each test is a process of its own, so nothing is given back. */
static void *take(size_t bytes) {
    static _Alignas(16) char memory[1 << 17];
    static size_t used;
    used += (bytes + 15) / 16 * 16;
    cr_assert(used <= sizeof memory);
    return memory + sizeof memory - used;
}

static void *keep(const void *bytes, size_t size) {
    return memcpy(take(size), bytes, size);
}

#define FLOATS(...) (float[]){__VA_ARGS__}, TT_COUNT(((float[]){__VA_ARGS__}))

/* The numbers are repeated to fill the shape. */
static void weight(const char *name, tt_shape shape, const float *numbers, size_t count) {
    Onnx__TensorProto *tensor = weights[weight_count++] = take(sizeof *tensor);
    onnx__tensor_proto__init(tensor);
    tensor->name = (char *)name;
    tensor->has_data_type = true;
    tensor->data_type = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT;
    tensor->n_dims = (size_t)shape.rank;
    tensor->dims = keep(shape.dims, sizeof shape.dims);
    tensor->n_float_data = tt_shape_elements(&shape);
    tensor->float_data = take(tensor->n_float_data * sizeof(float));
    for (size_t i = 0; i < tensor->n_float_data; i++)
        tensor->float_data[i] = numbers[i % count];
}

/* "name=TEXT", "name=1" or "name=[1,2]". */
static Onnx__AttributeProto *parse_attribute(char *word) {
    Onnx__AttributeProto *attribute = take(sizeof *attribute);
    onnx__attribute_proto__init(attribute);
    char *text = strchr(word, '=');
    *text++ = '\0';
    attribute->name = word;
    attribute->has_type = true;
    if (*text == '[') {
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS;
        attribute->ints = take(MOST * sizeof(int64_t));
        while (*text != ']')
            attribute->ints[attribute->n_ints++] = strtol(text + 1, &text, 10);
    } else if (*text >= 'A') {
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING;
        attribute->has_s = true;
        attribute->s = (ProtobufCBinaryData){strlen(text), (uint8_t *)text};
    } else {
        attribute->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT;
        attribute->has_i = true;
        attribute->i = strtol(text, NULL, 10);
    }
    return attribute;
}

/* "Type input... >output... attribute=value...", where "_" is an input that is left out. */
static void node(const char *line) {
    Onnx__NodeProto *added = nodes[node_count++] = take(sizeof *added);
    onnx__node_proto__init(added);
    added->input = (char **)take(MOST * sizeof(char *));
    added->output = (char **)take(MOST * sizeof(char *));
    added->attribute = (Onnx__AttributeProto **)take(MOST * sizeof(void *));
    char *rest;
    added->op_type = strtok_r(keep(line, strlen(line) + 1), " ", &rest);
    for (char *word; (word = strtok_r(NULL, " ", &rest));)
        if (*word == '>')
            added->output[added->n_output++] = word + 1;
        else if (strchr(word, '='))
            added->attribute[added->n_attribute++] = parse_attribute(word);
        else
            added->input[added->n_input++] = word + (*word == '_');
}

/* From x, which is a batch of such rows, to y. */
static void write_model(tt_shape row) {
    Onnx__TensorShapeProto__Dimension dims[TT_MAX_RANK], *list[TT_MAX_RANK];
    for (int i = 0; i <= row.rank; i++) {
        onnx__tensor_shape_proto__dimension__init(list[i] = &dims[i]);
        dims[i].value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
        dims[i].dim_value = i ? row.dims[i - 1] : 2;
    }
    Onnx__TensorShapeProto shape = ONNX__TENSOR_SHAPE_PROTO__INIT;
    shape.n_dim = (size_t)row.rank + 1;
    shape.dim = list;
    Onnx__TypeProto__Tensor tensor = ONNX__TYPE_PROTO__TENSOR__INIT;
    tensor.has_elem_type = true;
    tensor.elem_type = ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT;
    tensor.shape = &shape;
    Onnx__TypeProto type = ONNX__TYPE_PROTO__INIT;
    type.value_case = ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE;
    type.tensor_type = &tensor;
    Onnx__ValueInfoProto x = ONNX__VALUE_INFO_PROTO__INIT, y = x;
    x.name = "x";
    x.type = &type;
    y.name = "y";
    Onnx__GraphProto whole = ONNX__GRAPH_PROTO__INIT;
    whole.n_node = node_count;
    whole.node = nodes;
    whole.n_initializer = weight_count;
    whole.initializer = weights;
    whole.n_input = whole.n_output = 1;
    whole.input = (Onnx__ValueInfoProto *[]){&x};
    whole.output = (Onnx__ValueInfoProto *[]){&y};
    Onnx__OperatorSetIdProto opset = ONNX__OPERATOR_SET_ID_PROTO__INIT;
    opset.has_version = true;
    opset.version = 17;
    Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
    model.has_ir_version = true;
    model.ir_version = 8;
    model.n_opset_import = 1;
    model.opset_import = (Onnx__OperatorSetIdProto *[]){&opset};
    model.graph = &whole;
    uint8_t *bytes = take(onnx__model_proto__get_packed_size(&model));
    write_file("model.onnx", bytes, onnx__model_proto__pack(&model, bytes));
    node_count = weight_count = 0;
}

/* Imports the graph so far, and runs it on one row. */
static void expect_output(tt_shape row, const float *x, size_t x_count, const float *y,
                          size_t y_count) {
    cr_assert(x_count == tt_shape_elements(&row));
    write_model(row);
    succeed("import model.onnx --out run.ttrain --force");
    write_npy("x.npy", TT_FLOAT32, tt_shape_insert(&row, 0, 1), x);
    succeed("predict run.ttrain --data x.npy --out y.npy");
    size_t size;
    char *file = read_file("y.npy", &size);
    const char *data = (char *)memchr(file + 10, '\n', size - 10) + 1;
    cr_assert((size_t)(file + size - data) == y_count * sizeof(float));
    for (size_t i = 0; i < y_count; i++) {
        float found;
        memcpy(&found, data + i * sizeof found, sizeof found);
        cr_expect(fabsf(found - y[i]) < 1e-4F, "element %zu is %g, not %g", i, found, y[i]);
    }
    free(file);
}

/* The last import's layers, as "type" or "type:name". */
static void expect_layers(const char *expected) {
    succeed("export run.ttrain --out spec.json --force");
    char *text = read_file("spec.json", NULL), found[256] = "";
    cJSON *spec = cJSON_Parse(text);
    for (cJSON *layer = cJSON_GetObjectItem(spec, "layers")->child; layer; layer = layer->next) {
        const char *type = cJSON_GetObjectItem(layer, "type")->valuestring;
        const char *name = cJSON_GetObjectItem(layer, "name")->valuestring;
        bool is_named = strncmp(name, type, strlen(type)) != 0;
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s%s%s", *found ? " " : "",
                 type, is_named ? ":" : "", is_named ? name : "");
    }
    cr_expect_str_eq(found, expected);
    cJSON_Delete(spec);
    free(text);
}

static void expect_refused(tt_shape row, const char *cause) {
    write_model(row);
    const outcome *result = ttrain("import model.onnx --out refused.ttrain");
    cr_expect(result->status == 1 && strstr(result->err, cause), "%s", result->err);
}

Test(import_layers, a_convolution_pads_the_side_that_it_is_told) {
    weight("stem.weight", TT_SHAPE(1, 1, 2), FLOATS(10, 1));
    node("Conv x stem.weight >y auto_pad=SAME_LOWER");
    expect_output(TT_SHAPE(1, 3), FLOATS(1, 2, 3), FLOATS(1, 12, 23));
    expect_layers("pad conv1d:stem");
    weight("w", TT_SHAPE(1, 1, 3), FLOATS(1, 10, 100));
    node("ConvTranspose x w >y strides=[2] pads=[1,0]");
    expect_output(TT_SHAPE(1, 2), FLOATS(1, 2), FLOATS(10, 102, 20, 200));
}

Test(import_layers, uneven_padding_counts_in_no_pool) {
    node("MaxPool x >y kernel_shape=[2] pads=[0,1]");
    expect_output(TT_SHAPE(1, 3), FLOATS(-1, -2, -3), FLOATS(-1, -2, -3));
    node("AveragePool x >y kernel_shape=[2] pads=[0,1]");
    expect_output(TT_SHAPE(1, 3), FLOATS(2, 4, 8), FLOATS(3, 6, 8));
    node("AveragePool x >y kernel_shape=[2] pads=[0,1] count_include_pad=1");
    expect_output(TT_SHAPE(1, 3), FLOATS(2, 4, 8), FLOATS(3, 6, 4));
}

Test(import_layers, a_product_and_its_bias_are_one_named_linear_layer) {
    weight("onnx::MatMul_7", TT_SHAPE(2, 3), FLOATS(1, 2, 3, 4, 5, 6));
    weight("fc.bias", TT_SHAPE(3), FLOATS(100, 200, 300));
    node("MatMul x onnx::MatMul_7 >product");
    node("Add fc.bias product >y");
    expect_output(TT_SHAPE(1, 2), FLOATS(1, 10), FLOATS(141, 252, 363));
    expect_layers("linear:fc");
}

Test(import_layers, batch_norm_keeps_its_statistics) {
    weight("bn.weight", TT_SHAPE(2), FLOATS(2, 3));
    weight("bn.bias", TT_SHAPE(2), FLOATS(10, 20));
    weight("bn.running_mean", TT_SHAPE(2), FLOATS(1, 2));
    weight("bn.running_var", TT_SHAPE(2), FLOATS(4, 16));
    node("BatchNormalization x bn.weight bn.bias bn.running_mean bn.running_var >normed");
    node("Dropout normed >y");
    expect_output(TT_SHAPE(2), FLOATS(3, 10), FLOATS(12, 26));
    expect_layers("batch_norm1d:bn dropout");
}

static void add_gru(const char *line) {
    weight("w", TT_SHAPE(1, 3, 1), FLOATS(0));
    weight("b", TT_SHAPE(1, 6), FLOATS(0, 0, 0, 0, 0, 1));
    node("Transpose x >steps perm=[1,0,2]");
    node(line);
}

Test(import_layers, a_gru_resets_its_hidden_bias) {
    add_gru("GRU steps w w b > >y hidden_size=1 linear_before_reset=1");
    expect_output(TT_SHAPE(1, 1), FLOATS(5), FLOATS(0.23106F));
    add_gru("GRU steps w w b >y hidden_size=1");
    expect_refused(TT_SHAPE(1, 1), "linear_before_reset");
}

Test(import_layers, gates_come_in_onnxs_order) {
    /* Input, output, forget, cell: c = 0.2689 c + 0.7311 tanh(0.5), and h = 0.8808 tanh(c). */
    weight("w", TT_SHAPE(1, 4, 1), FLOATS(1, 2, -1, 0.5F));
    weight("r", TT_SHAPE(1, 4, 1), FLOATS(0));
    node("Transpose x >steps perm=[1,0,2]");
    node("LSTM steps w r >states hidden_size=1");
    node("Transpose states >y perm=[2,0,1,3]");
    expect_output(TT_SHAPE(2, 1), FLOATS(1, 1), FLOATS(0.28674F, 0.35603F));
    /* Update, reset, candidate: (1 - 0.8808) tanh(1). */
    weight("w", TT_SHAPE(1, 3, 1), FLOATS(2, -1, 1));
    weight("r", TT_SHAPE(1, 3, 1), FLOATS(0));
    node("Transpose x >steps perm=[1,0,2]");
    node("GRU steps w r > >y hidden_size=1 linear_before_reset=1");
    expect_output(TT_SHAPE(1, 1), FLOATS(1), FLOATS(0.09078F));
}

Test(import_layers, a_first_state_is_not_ignored) {
    weight("w", TT_SHAPE(1, 1, 1), FLOATS(1));
    weight("first", TT_SHAPE(1, 2, 1), FLOATS(1));
    node("Transpose x >steps perm=[1,0,2]");
    node("RNN steps w w _ _ first >y hidden_size=1");
    expect_refused(TT_SHAPE(1, 1), "initial states other than zeros");
}

static void add_gelu(float divisor) {
    weight("root", TT_SCALAR, FLOATS(divisor));
    weight("one", TT_SCALAR, FLOATS(1));
    weight("half", TT_SCALAR, FLOATS(0.5F));
    node("Div x root >a");
    node("Erf a >b");
    node("Add b one >c");
    node("Mul x c >d");
    node("Mul d half >y");
}

Test(import_layers, gelu_is_put_together_only_from_its_own_numbers) {
    add_gelu(1.4142135F);
    expect_output(TT_SHAPE(2), FLOATS(1, -1), FLOATS(0.84134F, -0.15866F));
    expect_layers("gelu");
    add_gelu(1.5F);
    expect_refused(TT_SHAPE(2), "Erf");
}

Test(import_layers, layer_norm_is_put_together) {
    weight("two", TT_SCALAR, FLOATS(2));
    weight("eps", TT_SCALAR, FLOATS(3));
    weight("ln.weight", TT_SHAPE(2), FLOATS(2, 4));
    weight("ln.bias", TT_SHAPE(2), FLOATS(10, 20));
    node("ReduceMean x >mean axes=[-1]");
    node("Sub x mean >centred");
    node("Pow centred two >squares");
    node("ReduceMean squares >variance axes=[-1]");
    node("Add variance eps >padded");
    node("Sqrt padded >root");
    node("Div centred root >normed");
    node("Mul normed ln.weight >scaled");
    node("Add scaled ln.bias >y");
    expect_output(TT_SHAPE(2), FLOATS(1, 3), FLOATS(9, 22));
    expect_layers("layer_norm:ln");
}

static void add_attention(float masked) {
    weight("val_1", TT_SHAPE(2, 2), FLOATS(0, masked, 0, 0));
    weight("val_2", TT_SCALAR, FLOATS(2));
    node("Transpose x >keys perm=[0,1,3,2]");
    node("MatMul x keys >products");
    node("Div products val_2 >scaled");
    node("Add scaled val_1 >scores");
    node("Softmax scores >shares");
    node("MatMul shares x >y");
}

Test(import_layers, attention_is_put_together_only_under_a_true_mask) {
    add_attention(-INFINITY);
    expect_output(TT_SHAPE(1, 2, 1), FLOATS(1, 2), FLOATS(1, 1.73106F));
    expect_layers("scaled_dot_product_attention");
    add_attention(-0.5F);
    expect_output(TT_SHAPE(1, 2, 1), FLOATS(1, 2), FLOATS(1.5F, 1.73106F));
}

Test(import_layers, resizing_is_exact_or_refused) {
    weight("scales", TT_SHAPE(3), FLOATS(1, 1, 2));
    node("Resize x _ scales >y mode=linear");
    expect_output(TT_SHAPE(1, 2), FLOATS(0, 4), FLOATS(0, 1, 3, 4));
    weight("scales", TT_SHAPE(3), FLOATS(1, 1, 2));
    node("Resize x _ scales >y nearest_mode=ceil");
    expect_refused(TT_SHAPE(1, 2), "nearest_mode");
}

Test(import_layers, where_drops_what_it_does_not_choose) {
    weight("zero", TT_SHAPE(1), FLOATS(0));
    node("Greater x zero >positive");
    node("Sqrt x >root");
    node("Where positive root x >y");
    expect_output(TT_SHAPE(3), FLOATS(9, -4, 0), FLOATS(3, -4, 0));
    expect_layers("gt sqrt where");
}

Test(import_layers, a_guarded_softmax_trains_where_all_is_masked) {
    weight("zero", TT_SHAPE(1), FLOATS(0));
    weight("gain", TT_SHAPE(2), FLOATS(1, 2));
    node("Log x >mask");
    node("Add mask gain >scores");
    node("Softmax scores >shares");
    node("IsNaN shares >undefined");
    node("Where undefined zero shares >y");
    expect_output(TT_SHAPE(2, 2), FLOATS(0, 0, 1, 1), FLOATS(0, 0, 0.26894F, 0.73106F));
    succeed("train run.ttrain --data x.npy --set loss.type=mse --set loss.target=x --set "
            "optimizer.type=sgd --steps 2 --out trained.ttrain");
}

Test(import_layers, gather_nd_picks_alike_from_each_row) {
    weight("pairs", TT_SHAPE(2, 2, 2), FLOATS(0, 2, 0, 0, 1, 2, 1, 0));
    node("Cast pairs >places to=7");
    node("GatherND x places >y");
    expect_output(TT_SHAPE(3), FLOATS(4, 5, 6), FLOATS(6, 4));
    weight("pairs", TT_SHAPE(2, 2, 2), FLOATS(0, 2, 0, 0, 1, 2, 1, 1));
    node("Cast pairs >places to=7");
    node("GatherND x places >y");
    expect_refused(TT_SHAPE(3), "only along axes before the batch's");
}

/* Causal attention of x to its positive elements. */
static void attend_under_joined_masks(float lowest) {
    weight("zero", TT_SHAPE(1), FLOATS(0));
    weight("lowest", TT_SHAPE(1), FLOATS(lowest));
    weight("triangle", TT_SHAPE(3, 3), FLOATS(1, 0, 0, 1, 1, 0, 1, 1, 1));
    node("Cast triangle >causal to=9");
    node("Transpose x >keys perm=[0,2,1]");
    node("Greater keys zero >real");
    node("And causal real >both");
    node("Where both zero lowest >mask");
    node("MatMul x keys >product");
    node("Add product mask >scores");
    node("Softmax scores >shares");
    node("MatMul shares x >y");
}

Test(import_layers, attention_takes_a_causal_mask_joined_to_one_over_keys) {
    attend_under_joined_masks(-INFINITY);
    expect_output(TT_SHAPE(3, 1), FLOATS(1, -1, 2), FLOATS(1, 1, 1.880797F));
    expect_layers(
        "permute gt reshape reshape permute reshape flatten scaled_dot_product_attention reshape");
    attend_under_joined_masks(-FLT_MAX);
    expect_output(TT_SHAPE(3, 1), FLOATS(-1, 2, 2), FLOATS(1, 2, 2));
}

Test(import_layers, a_named_weight_keeps_its_layout) {
    weight("c_proj.weight", TT_SHAPE(2, 2), FLOATS(1, 2, 3, 4));
    node("Gemm x c_proj.weight >y");
    expect_output(TT_SHAPE(2), FLOATS(1, 10), FLOATS(31, 42));
    succeed("export run.ttrain --out weights.safetensors");
    size_t size;
    char *saved = read_file("weights.safetensors", &size);
    const float original[] = {1, 2, 3, 4};
    cr_expect(memmem(saved, size, original, sizeof original) != NULL);
    free(saved);
}

Test(import_layers, refuses_computed_ids) {
    weight("zero", TT_SHAPE(1), FLOATS(0));
    weight("table", TT_SHAPE(2, 2), FLOATS(1, 2, 3, 4));
    node("Greater x zero >positive");
    node("Cast positive >ids to=7");
    node("Gather table ids >y");
    expect_refused(TT_SHAPE(3), "its indices are computed from the data");
}
