/* Small models and batches for the tests of a caller's own loop. Each file that includes it has its
 * own `model`. */
#ifndef TESTS_API_LOOP_RIG_H
#define TESTS_API_LOOP_RIG_H

#include "base/random.h"
#include "support/calls.h"
#include "support/toy.h"
#include "ttrain_tools.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static ttrain_model *model;
static ttrain_error error;
static float pixels[TOY_ROWS][TOY_PIXELS];
static int64_t labels[TOY_ROWS], ids[TOY_ROWS][4];

#define assert_fails(call, status, text) assert_refused((call) == TTRAIN_OK, status, text)
#define assert_misuse(call, text) assert_fails(call, TTRAIN_ERROR_USAGE, text)

/* Opens `model` in training mode. The arguments are a path and overrides. */
#define OPEN(...) open_for_loop((const char *[]){__VA_ARGS__, NULL})

static inline void open_for_loop(const char *const *words) {
    ttrain_model_options options = {sizeof options, .overrides = words + 1, .threads = 2};
    while (words[1 + options.override_count])
        options.override_count++;
    ttrain_model_free(model);
    assert_ok(ttrain_model_open(&model, words[0], &options, &error));
    ttrain_set_training(model, true);
}

static inline void write_spec(const char *path, const char *input, const char *layers,
                              const char *rest) {
    char text[2048];
    snprintf(text, sizeof text, "{\"format\": 1, \"inputs\": {\"x\": %s}, \"layers\": [%s], %s}",
             input, layers, rest);
    write_text(path, text);
}

static inline void enter_loop_test(void) {
    toy_enter();
    make_toy_rows(1, pixels, labels);
    for (size_t i = 0; i < (size_t)TOY_ROWS * 4; i++)
        ids[i / 4][i % 4] = (int64_t)(tt_random_bits(5, i) % 200);
    static const char classifies[] =
        "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adamw\"},"
        "\"train\": {\"batch_size\": 16}";
    write_spec("norm.json", "{\"shape\": [64]}",
               "{\"type\": \"linear\", \"name\": \"a\", \"out_features\": 8},"
               "{\"type\": \"batch_norm1d\", \"name\": \"bn\"}, {\"type\": \"dropout\"},"
               "{\"type\": \"linear\", \"name\": \"b\", \"out_features\": 8},"
               "{\"type\": \"linear\", \"name\": \"tied\", \"out_features\": 8, \"share\": \"b\"}",
               classifies);
    write_spec("ids.json", "{\"shape\": [4], \"dtype\": \"int64\"}",
               "{\"type\": \"embedding\", \"name\": \"table\", \"num_embeddings\": 200,"
               " \"embedding_dim\": 2, \"sparse\": true}, {\"type\": \"flatten\"},"
               "{\"type\": \"linear\", \"out_features\": 3}",
               classifies);
    write_spec("line.json", "{\"shape\": [\"$features\"]}",
               "{\"type\": \"linear\", \"name\": \"fc\", \"out_features\": 1}",
               "\"loss\": {\"type\": \"mse\"}, \"optimizer\": {\"type\": \"sgd\", \"lr\": 0.5}");
}

static inline void leave_loop_test(void) {
    ttrain_model_free(model);
    scratch_leave();
}

typedef struct {
    ttrain_tensor tensors[2];
} toy_batch;

static inline toy_batch rows_from(int first, int count, bool of_ids) {
    ttrain_tensor floats = {"x", pixels[first], TTRAIN_FLOAT32, 2, {count, TOY_PIXELS}},
                  integers = {"x", ids[first], TTRAIN_INT64, 2, {count, 4}};
    return (toy_batch){
        {of_ids ? integers : floats, {"y", labels + first, TTRAIN_INT64, 1, {count}}}};
}

static inline void pass_through(toy_batch batch) {
    assert_ok(ttrain_forward(model, batch.tensors, 2, NULL, NULL, &error));
    assert_ok(ttrain_backward(model, NULL, 0, &error));
}

/* On the batches that a run without shuffling takes. */
static inline void take_steps(int first, int end, bool of_ids) {
    for (int step = first; step < end; step++) {
        int row = step % TOY_STEPS_PER_EPOCH * 16;
        pass_through(rows_from(row, TT_MIN(16, TOY_ROWS - row), of_ids));
        assert_ok(ttrain_step(model, &error));
        ttrain_zero_gradients(model);
    }
}

static inline void run_training(bool of_ids) {
    ttrain_data *data;
    assert_ok(ttrain_data_from_tensors(&data, rows_from(0, TOY_ROWS, of_ids).tensors, 2, &error));
    assert_ok(ttrain_train(model, data, NULL, NULL, &error));
    ttrain_data_free(data);
}

static inline void keep_weights(void) {
    assert_ok(ttrain_export(model, "kept.safetensors", true, &error));
}

static inline bool has_kept_weights(void) {
    assert_ok(ttrain_export(model, "now.safetensors", true, &error));
    return files_equal("kept.safetensors", "now.safetensors");
}

static inline float scalar_of(const char *name) {
    float value;
    assert_ok(ttrain_get_parameter(model, name, &value, 1, &error));
    return value;
}

#endif
