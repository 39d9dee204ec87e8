/* Shared weights and running statistics, on their way through training and through files. */
#include "cli/driver.h"
#include "format/safetensors.h"
#include "support/weights.h"

#include <math.h>

TestSuite(states, .init = scratch_enter, .fini = scratch_leave);

/* Of one input, with these layers and plain SGD on the squared error. */
static void write_spec(const char *layers) {
    char text[1024];
    snprintf(text, sizeof text,
             "{'inputs': {'x': {'shape': [1]}}, 'layers': [%s], 'loss': {'type': 'mse'},"
             " 'optimizer': {'type': 'sgd', 'lr': 0.1}}",
             layers);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_text("m.json", text);
}

static void write_rows(int64_t rows, const float *x) {
    static const float zeros[2];
    fixture_array arrays[] = {{"x", TT_FLOAT32, TT_SHAPE(rows, 1), x},
                              {"y", TT_FLOAT32, TT_SHAPE(rows, 1), zeros}};
    write_npz("d.npz", arrays, TT_COUNT(arrays), false);
}

/* Each is [1, 1]. */
static void write_weights(size_t count, const char *const *names, const double *values) {
    tt_error error;
    tt_store store = {0};
    for (size_t i = 0; i < count; i++) {
        tt_state weight = {.name = names[i],
                           .dtype = TT_FLOAT32,
                           .shape = TT_SHAPE(1, 1),
                           .fill = {TT_FILL_CONSTANT, values[i]}};
        tt_state *state = tt_store_add(&store, &weight, &error);
        cr_assert(state && tt_state_allocate(state, &error));
        tt_state_initialize(state, 0);
    }
    cr_assert(save_weights("w.safetensors", &store, &error));
    tt_store_free(&store);
}

/* The first element, after the run has been loaded again. */
static void expect_saved(const char *name, double expected) {
    succeed("export run --out saved.safetensors --force");
    tt_error error;
    tt_file file;
    tt_safetensors tensors;
    cr_assert(tt_file_open(&file, "saved.safetensors", &error) &&
              tt_safetensors_parse(file.bytes, &tensors, &error));
    const tt_named_array *found = tt_safetensors_find(&tensors, name);
    cr_assert(found, "%s is missing", name);
    float value;
    tt_array_read(&found->array, 0, 1, TT_FLOAT32, &value);
    cr_expect(fabs(value - expected) < 1e-6, "%s is %.9g, not %g", name, (double)value, expected);
    tt_safetensors_free(&tensors);
    tt_file_close(&file);
}

#define TRAIN "train m.json --data d.npz --out run --force"
#define TIED                                                             \
    "{'type': 'linear', 'name': 'a', 'out_features': 1, 'bias': false}," \
    "{'type': 'linear', 'name': 'b', 'out_features': 1, 'bias': false, 'share': 'a'}"

Test(states, running_statistics_survive_saving_and_loading) {
    write_spec("{'type': 'batch_norm1d', 'name': 'norm'}");
    write_rows(2, (float[]){1, 3});
    succeed(TRAIN " --steps 1 --lr 0");
    expect_saved("norm.running_mean", 0.2);
    expect_saved("norm.running_var", 1.1);
    expect_saved("norm.num_batches_tracked", 1);
    double loss = event_number(succeed("eval run --data d.npz --json")->out, "eval", "loss");
    cr_assert(fabs(loss - (0.8 * 0.8 + 2.8 * 2.8) / 2 / (1.1 + 1e-5)) < 1e-5);
}

/* The loss is w^4 at w = 1, so each use has the gradient 2. */
Test(states, a_tied_weight_has_one_gradient_state_decay_and_norm) {
    write_spec(TIED);
    write_rows(1, (float[]){1});
    write_weights(1, (const char *[]){"a.weight"}, (double[]){1});
    const char *line = TRAIN " --init w.safetensors";
    succeed("%s --steps 1", line);
    expect_saved("a.weight", 1 - 0.1 * 4);
    succeed("%s --steps 1 --set optimizer.weight_decay=0.5", line);
    expect_saved("a.weight", 1 - 0.1 * (4 + 0.5));
    succeed("%s --steps 1 --set train.clip_grad_norm=1", line);
    expect_saved("a.weight", 1 - 0.1);
    succeed("%s --steps 2 --set optimizer.momentum=0.5", line);
    expect_saved("a.weight", 0.6 - 0.1 * (0.5 * 4 + 4 * 0.6 * 0.6 * 0.6));
    succeed("%s --steps 1 --set optimizer.type=adamw --set optimizer.weight_decay=0.5", line);
    expect_saved("a.weight", 0.95 - 0.1);
}

Test(states, a_tied_weight_loads_under_either_name) {
    write_spec(TIED);
    write_rows(1, (float[]){1});
    const char *line = TRAIN " --init w.safetensors --steps 0";
    const char *const names[] = {"b.weight", "a.weight"};
    for (size_t count = 1; count <= 2; count++) {
        write_weights(count, names, (double[]){7, 7});
        cr_expect(!strstr(succeed("%s", line)->err, ".weight"));
        expect_saved("a.weight", 7);
    }
    write_weights(2, names, (double[]){7, 8});
    expect_refusal(1, "a.weight and b.weight differ", "%s", line);
}

Test(states, a_parameter_alone_is_an_output_at_any_batch_size) {
    write_spec("{'type': 'parameter', 'name': 'p', 'shape': [1], 'init': 'ones'}");
    write_rows(2, (float[]){1, 3});
    for (int rows = 1; rows <= 2; rows++) {
        succeed(TRAIN " --steps 1 --batch-size %d", rows);
        expect_saved("p.weight", 0.8);
        cr_expect(count_text(succeed("predict run --data d.npz")->out, "\n0.8") == 2);
    }
}

/* Both rows are the same, so a batch of the two has the loss of either. */
Test(states, attention_and_recurrence_repeat_a_parameter_for_each_row) {
    static const char *const layers[] = {
        "'scaled_dot_product_attention', 'inputs': ['p', 'sequence', 'sequence', 'mask']",
        "'multihead_attention', 'num_heads': 1, 'inputs': ['p', 'x']",
        "'gru', 'hidden_size': 1, 'inputs': ['p', 'x']",
        "'lstm', 'hidden_size': 1, 'inputs': ['sequence', 'mask']",
    };
    write_rows(2, (float[]){3, 3});
    for (size_t i = 0; i < TT_COUNT(layers); i++) {
        char text[512];
        snprintf(text, sizeof text,
                 "{'type': 'unsqueeze', 'name': 'sequence', 'dim': 1},"
                 "{'type': 'parameter', 'name': 'p', 'shape': [1, 1], 'init': 'ones'},"
                 "{'type': 'constant', 'name': 'mask', 'value': [1]}, {'type': %s}",
                 layers[i]);
        write_spec(text);
        double losses[2];
        for (int rows = 1; rows <= 2; rows++)
            losses[rows - 1] = event_number(
                succeed(TRAIN " --steps 2 --json --batch-size %d", rows)->out, "step", "loss");
        cr_expect(losses[0] > 0 && fabs(losses[0] - losses[1]) < 1e-5 * losses[0], "%s", layers[i]);
    }
}
