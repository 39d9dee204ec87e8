/* Writes a checkpoint's outputs as raw floats, for one-file.sh to compare between builds.
 *
 *     predict CHECKPOINT file DATA           through ttrain_predict
 *     predict CHECKPOINT floats|ids AXIS...  from memory, on a made-up input "x", through
 *                                            ttrain_forward and then ttrain_predict
 *     predict CHECKPOINT left-out TABLE      checks what a prediction-only build refuses, with a
 *                                            classifier of 784 numbers */
#include "ttrain.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ttrain_error error;

static void require(bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "%s: %s\n", what, error.message);
    exit(1);
}

#define SUCCEEDS(call) require((call) == TTRAIN_OK, #call)
#define REFUSED(call, word) \
    require((call) == TTRAIN_ERROR_UNSUPPORTED && strstr(error.message, word), #call)

static void write_outputs(const ttrain_predictions *batch, void *context) {
    fwrite(batch->outputs, sizeof(float), batch->rows * batch->outputs_per_row, context);
}

static void predict(ttrain_model *model, ttrain_data *data) {
    ttrain_predict_options options = {sizeof options, .receive = write_outputs, .context = stdout};
    SUCCEEDS(ttrain_predict(model, data, &options, &error));
    ttrain_data_free(data);
}

static ttrain_data *open_data(const char *path) {
    ttrain_data *data;
    ttrain_data_options options = {sizeof options, .purpose = TTRAIN_FOR_PREDICTION};
    SUCCEEDS(ttrain_data_open(&data, path, &options, &error));
    return data;
}

static ttrain_model *open_from_memory(const char *path, const ttrain_model_options *options) {
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, path);
    size_t size = (size_t)ftell(file);
    void *bytes = malloc(size);
    require(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size, path);
    fclose(file);
    ttrain_model *model;
    SUCCEEDS(ttrain_model_open_memory(&model, bytes, size, options, &error));
    free(bytes);
    return model;
}

static size_t count_elements(const ttrain_tensor *tensor) {
    size_t count = 1;
    for (int axis = 0; axis < tensor->rank; axis++)
        count *= (size_t)tensor->shape[axis];
    return count;
}

static void run_made_up(ttrain_model *model, bool ids, int rank, char **axes) {
    ttrain_tensor x = {"x", .dtype = ids ? TTRAIN_INT32 : TTRAIN_FLOAT32, .rank = rank}, output;
    for (int axis = 0; axis < rank; axis++)
        x.shape[axis] = strtol(axes[axis], NULL, 10);
    union {
        int32_t id;
        float number;
    } *elements = calloc(count_elements(&x), sizeof *elements);
    require(elements, "calloc");
    for (size_t i = 0; i < count_elements(&x); i++)
        if (ids)
            elements[i].id = (int32_t)(1 + i * 37 % 101);
        else
            elements[i].number = (float)(i * 37 % 101); /* as pixels: the models divide by 255 */
    x.data = elements;
    SUCCEEDS(ttrain_forward(model, &x, 1, &output, NULL, &error));
    fwrite(output.data, sizeof(float), count_elements(&output), stdout);
    ttrain_data *data;
    SUCCEEDS(ttrain_data_from_tensors(&data, &x, 1, &error));
    predict(model, data);
    free(elements);
}

static void check_left_out(ttrain_model *model, const char *checkpoint, const char *table) {
    ttrain_data *data = open_data(table);
    const ttrain_report *report;
    float value = 0;
    REFUSED(ttrain_predict(model, data, NULL, &error), "\"table\"");
    REFUSED(ttrain_train(model, data, NULL, NULL, &error), "ttrain_train");
    REFUSED(ttrain_evaluate(model, data, &report, &error), "ttrain_evaluate");
    REFUSED(ttrain_generate(model, NULL, &error), "ttrain_generate");
    REFUSED(ttrain_chat(model, NULL, 0, NULL, &error), "ttrain_chat");
    REFUSED(ttrain_save(model, checkpoint, false, &error), "ttrain_save");
    REFUSED(ttrain_export(model, checkpoint, false, &error), "ttrain_export");
    REFUSED(ttrain_backward(model, NULL, 0, &error), "ttrain_backward");
    REFUSED(ttrain_step(model, &error), "ttrain_step");
    REFUSED(ttrain_set_learning_rate(model, 1, &error), "ttrain_set_learning_rate");
    REFUSED(ttrain_get_gradient(model, "w", &value, 1, &error), "ttrain_get_gradient");
    REFUSED(ttrain_set_gradient(model, "w", &value, 1, &error), "ttrain_set_gradient");
    ttrain_zero_gradients(model);

    static const float x[784];
    ttrain_tensor batch[] = {{"x", x, TTRAIN_FLOAT32, 2, {1, 784}},
                             {"y", &(int32_t){0}, TTRAIN_INT32, 1, {1}}};
    REFUSED(ttrain_forward(model, batch, 2, NULL, &(double){0}, &error), "loss");
    ttrain_set_training(model, true);
    REFUSED(ttrain_forward(model, batch, 1, NULL, NULL, &error), "training mode");
    ttrain_set_training(model, false);
    SUCCEEDS(ttrain_forward(model, batch, 2, NULL, NULL, &error));

    ttrain_predict_options to_file = {sizeof to_file, .out = checkpoint};
    REFUSED(ttrain_predict(model, data, &to_file, &error), "option out");
    ttrain_model *other;
    ttrain_model_options starts = {sizeof starts, .init = checkpoint},
                         limited = {sizeof limited, .memory_limit = 1 << 30};
    REFUSED(ttrain_model_open(&other, checkpoint, &starts, &error), "init");
    REFUSED(ttrain_model_open(&other, checkpoint, &limited, &error), "memory_limit");
    REFUSED(ttrain_model_open_memory(&other, "{}", 2, NULL, &error), "checkpoint");
    ttrain_data_free(data);
}

int main(int count, char **arguments) {
    require(count >= 4 && count <= 3 + TTRAIN_MAX_RANK, "wrong number of arguments");
    const char *checkpoint = arguments[1], *mode = arguments[2];
    ttrain_model_options options = {sizeof options, .gemm = "native", .threads = 2};
    ttrain_model *model;
    if (strcmp(mode, "file") == 0) {
        SUCCEEDS(ttrain_model_open(&model, checkpoint, &options, &error));
        predict(model, open_data(arguments[3]));
    } else {
        model = open_from_memory(checkpoint, &options);
        if (strcmp(mode, "left-out") == 0)
            check_left_out(model, checkpoint, arguments[3]);
        else
            run_made_up(model, strcmp(mode, "ids") == 0, count - 3, arguments + 3);
    }
    ttrain_model_free(model);
    return 0;
}
