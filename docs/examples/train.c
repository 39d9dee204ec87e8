/* Trains a classifier on the program's own buffers, predicts with it and saves it. */
#include <stdio.h>
#include <ttrain.h>

static const char spec[] =
    "{\"format\": 1, \"inputs\": {\"x\": {\"shape\": [2]}},"
    " \"layers\": [{\"type\": \"linear\", \"out_features\": 16}, {\"type\": \"tanh\"},"
    "              {\"type\": \"linear\", \"out_features\": 2}],"
    " \"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\", \"lr\": 0.05},"
    " \"train\": {\"batch_size\": 4, \"epochs\": 200}}";

static const float x[4][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};
static const int32_t y[4] = {0, 1, 1, 0};

static void show(const ttrain_predictions *batch, void *context) {
    (void)context;
    for (size_t i = 0, row = batch->first_row; i < batch->rows; i++, row++)
        printf("%g xor %g = %d\n", x[row][0], x[row][1], (int)batch->classes[i]);
}

int main(void) {
    ttrain_tensor rows[] = {{"x", x, TTRAIN_FLOAT32, 2, {4, 2}}, {"y", y, TTRAIN_INT32, 1, {4}}};
    ttrain_predict_options answers = {.size = sizeof answers, .receive = show};
    ttrain_model *model = NULL;
    ttrain_data *data = NULL;
    ttrain_error error;
    bool failed = ttrain_model_open_memory(&model, spec, sizeof spec, NULL, &error) ||
                  ttrain_data_from_tensors(&data, rows, 2, &error) ||
                  ttrain_train(model, data, NULL, NULL, &error) ||
                  ttrain_predict(model, data, &answers, &error) ||
                  ttrain_save(model, "xor.ttrain", true, &error);
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    ttrain_data_free(data);
    ttrain_model_free(model);
    return failed;
}
