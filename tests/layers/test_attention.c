/* What the attention layers add to their operators, whose arithmetic tests/ops checks. */
#include "model/rig.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#define SPEC(inputs, layers)                                                                  \
    "{'format': 1, 'inputs': {" inputs "}, 'layers': [" layers "], 'loss': {'type': 'mse'}, " \
    "'optimizer': {'type': 'sgd', 'lr': 0.1}, 'train': {'batch_size': 1}}"
#define MULTIHEAD(options)                                                   \
    SPEC("'x': {'shape': [3, 64]}, 'ids': {'shape': [3], 'dtype': 'int64'}", \
         "{'type': 'multihead_attention', 'name': 'a', " options "}")
#define SEPARATE(q, k, v, options)                                              \
    SPEC("'q': {'shape': " q "}, 'k': {'shape': " k "}, 'v': {'shape': " v "}", \
         "{'type': 'scaled_dot_product_attention', " options "}")
#define QKV "'inputs': ['q', 'k', 'v']"
#define ROTARY(shape, options) \
    SPEC("'x': {'shape': " shape "}", "{'type': 'rotary_embedding'" options "}")

static float largest_of(const tt_state *state) {
    float largest = 0;
    for (size_t i = 0; i < tt_shape_elements(&state->shape); i++)
        largest = fmaxf(largest, fabsf(((const float *)state->data)[i]));
    return largest;
}

Test(attention, starts_with_the_states_of_pytorch) {
    const char *names[] = {"a.in_proj_weight", "a.in_proj_bias", "a.out_proj.weight",
                           "a.out_proj.bias"};
    const float bounds[] = {0.153094F, 0, 0.125F, 0};
    model_rig rig;
    rig_train(&rig, MULTIHEAD("'num_heads': 4"));
    for (size_t i = 0; i < TT_COUNT(names); i++) {
        const tt_state *state = rig.network->store.states[i];
        cr_expect(strcmp(state->name, names[i]) == 0, "%s", state->name);
        cr_expect(largest_of(state) <= bounds[i] && largest_of(state) >= 0.99F * bounds[i]);
    }
    rig_close(&rig);
}

static void open_to_predict(model_rig *rig, const char *spec) {
    cr_assert(rig_open(rig, spec) &&
                  rig_compile(rig, (tt_program_request){.purpose = TT_PREDICT}, 1, NULL),
              "%s", rig->error.message);
    rig_fill(rig, 1);
}

#define LEFT_PADDED \
    MULTIHEAD("'num_heads': 2, 'is_causal': true, 'dropout': 1, 'inputs': ['x', 'ids']")

Test(attention, left_padding_gives_zeros_and_prediction_drops_nothing) {
    model_rig rig;
    open_to_predict(&rig, LEFT_PADDED);
    memcpy(rig_data(&rig, rig.program->inputs[1]), (int32_t[]){0, 4, 9}, 3 * sizeof(int32_t));
    rig_run(&rig);
    const float *y = rig_data(&rig, rig.program->output);
    for (int i = 0; i < 3 * 64; i++)
        cr_assert(i < 64 ? y[i] == 0 : fabsf(y[i]) > 0, "%d: %g", i, (double)y[i]);
    rig_close(&rig);
}

Test(attention, rotary_angles_fall_with_the_pair) {
    model_rig rig;
    open_to_predict(&rig, ROTARY("[50, 4]", ", 'theta': 100"));
    float *x = rig_data(&rig, rig.program->inputs[0]);
    for (int i = 0; i < 50 * 4; i++)
        x[i] = i % 4 < 2 ? 1 : 0;
    rig_run(&rig);
    const float *y = rig_data(&rig, rig.program->output);
    for (int t = 0; t < 50; t++) {
        const double expected[] = {cos(t), cos(t / 10.0), sin(t), sin(t / 10.0)};
        for (int i = 0; i < 4; i++)
            cr_assert(fabs(*y++ - expected[i]) < 1e-7);
    }
    rig_close(&rig);
}

static void expect_rotary_rates(const char *spec, const double rates[3]) {
    model_rig rig;
    open_to_predict(&rig, spec);
    float *x = rig_data(&rig, rig.program->inputs[0]);
    for (int i = 0; i < 2 * 6; i++)
        x[i] = i % 6 < 3 ? 1 : 0;
    rig_run(&rig);
    const float *y = rig_data(&rig, rig.program->output);
    for (int i = 0; i < 3; i++)
        cr_expect(fabs(y[6 + 3 + i] / sin(rates[i]) - 1) < 1e-6, "pair %d", i);
    rig_close(&rig);
}

/* Unscaled, the pairs make 20, 2 and 0.2 turns in about 126 positions. */
#define SCALED(type)                                                                           \
    ROTARY("[2, 6]", ", 'theta': 1000, 'factor': 8, 'original_max_position_embeddings': 126, " \
                     "'rope_type': '" type "'")

Test(attention, rope_scaling_slows_all_pairs_or_the_slow_ones) {
    double kept = (126 * 0.1 / (2 * acos(-1)) - 1) / 3;
    expect_rotary_rates(SCALED("default"), (double[]){1, 0.1, 0.01});
    expect_rotary_rates(SCALED("linear"), (double[]){1.0 / 8, 0.1 / 8, 0.01 / 8});
    expect_rotary_rates(SCALED("llama3"), (double[]){1, 0.1 * (kept + (1 - kept) / 8), 0.01 / 8});
}

Test(attention, positions_start_at_the_offset) {
#define OFFSET(offset)                                                                          \
    SPEC("'x': {'shape': [3, 2]}",                                                              \
         "{'type': 'positional_embedding', 'name': 'p', 'num_embeddings': 5, 'offset': " offset \
         "}")
    model_rig rig;
    open_to_predict(&rig, OFFSET("2"));
    memset(rig_data(&rig, rig.program->inputs[0]), 0, 6 * sizeof(float));
    rig_run(&rig);
    const float *y = rig_data(&rig, rig.program->output),
                *table = rig_state(&rig, "p.weight")->data;
    for (int i = 0; i < 6; i++)
        cr_expect(y[i] == table[4 + i]);
    rig_close(&rig);
    rig_expect_refusal(OFFSET("3"), "3 positions after the offset");
}

Test(attention, refuses_what_does_not_fit) {
    rig_expect_refusal(MULTIHEAD("'num_heads': 5"), "does not divide the input's width of 64");
    rig_expect_refusal(MULTIHEAD("'num_heads': 4, 'embed_dim': 32"), "embed_dim");
    rig_expect_refusal(MULTIHEAD("'num_heads': 4, 'batch_first': false"), "must be true");
    rig_expect_refusal(MULTIHEAD("'num_heads': 4, 'add_bias_kv': true"), "add_bias_kv");
    rig_expect_refusal(MULTIHEAD("'num_heads': 4, 'inputs': ['x', 'x']"), "expected a mask");
    rig_expect_refusal(SEPARATE("[4, 3, 5]", "[2, 3, 5]", "[2, 3, 5]", QKV), "enable_gqa");
    rig_expect_refusal(SEPARATE("[4, 3, 5]", "[3, 3, 5]", "[3, 3, 5]", QKV), "G divides heads");
    rig_expect_refusal(SEPARATE("[3, 5]", "[3, 5]", "[4, 5]", QKV), "expected q");
    rig_expect_refusal(SEPARATE("[5]", "[5]", "[5]", QKV), "expected q");
    rig_expect_refusal(SEPARATE("[3, 8]", "[3, 3]", "[3, 3]", QKV ", 'num_heads': 2"),
                       "G divides num_heads");
    rig_expect_refusal(SEPARATE("[3, 5]", "[3, 5]", "[3, 5]", QKV ", 'sliding_window': 2"),
                       "is_causal");
    rig_expect_refusal(ROTARY("[3, 4]", ", 'rope_type': 'linear', 'factor': 0.5"), "at least 1");
    rig_expect_refusal(ROTARY("[3, 5]", ""), "must be even");
    rig_expect_refusal(ROTARY("[3, 8]", ", 'num_heads': 2, 'rotary_dim': 6"), "width of 4");
}
