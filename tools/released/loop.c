/* Saves a spec's model as only a program can: after ttrain_train, and then inside its own loop.
 * It prints the losses of that loop's next steps. */
#include <stdio.h>
#include <ttrain.h>

static ttrain_error error;

/* tests/released/test_released.c takes the same steps. */
static bool take_step(ttrain_model *model, double *loss) {
    ttrain_tensor batch[] = {
        {"x", (float[]){1, -2, 0.5F, 0, -1, 1, 2, 0.25F}, TTRAIN_FLOAT32, 2, {2, 4}},
        {"y", (int64_t[]){2, 0}, TTRAIN_INT64, 1, {2}}};
    ttrain_zero_gradients(model);
    return !ttrain_forward(model, batch, 2, NULL, loss, &error) &&
           !ttrain_backward(model, NULL, 0, &error) && !ttrain_step(model, &error);
}

int main(void) {
    ttrain_model *model = NULL;
    ttrain_data *data = NULL;
    double loss;
    bool done = !ttrain_model_open(&model, "table-classes.json", NULL, &error) &&
                !ttrain_data_open(&data, "data/vectors.npz", NULL, &error) &&
                !ttrain_train(model, data, NULL, NULL, &error) &&
                !ttrain_save(model, "inference.zip", false, &error) &&
                !ttrain_set_learning_rate(model, 0.05, &error);
    ttrain_set_training(model, true);
    done = done && take_step(model, &loss) && take_step(model, &loss) &&
           !ttrain_save(model, "own-loop.zip", false, &error);
    for (int step = 0; step < 4 && done && (done = take_step(model, &loss)); step++)
        printf("%.9g\n", loss);
    fputs(error.message, stderr);
    ttrain_data_free(data);
    ttrain_model_free(model);
    return !done;
}
