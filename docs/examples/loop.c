/* A training loop with a loss of its own: the pinball loss, which makes a model predict a quantile.
 * Here that is the level which noisy readings stay below nine times in ten. */
#include <stdio.h>
#include <ttrain.h>

enum { ROWS = 64, STEPS = 600 };
static const float QUANTILE = 0.9F;

static const char spec[] =
    "{\"format\": 1, \"inputs\": {\"x\": {\"shape\": [1]}},"
    " \"layers\": [{\"type\": \"linear\", \"out_features\": 16}, {\"type\": \"relu\"},"
    "              {\"type\": \"linear\", \"out_features\": 1}],"
    " \"optimizer\": {\"type\": \"adam\"}}";

static float draw(void) {
    static uint32_t state = 1;
    state = state * 1664525U + 1013904223U;
    return (float)(state >> 8) / (1 << 24);
}

/* One step on a new batch. Counts the readings that were below their prediction. */
static ttrain_status take_step(ttrain_model *model, int *below, ttrain_error *error) {
    float x[ROWS], y[ROWS], gradient[ROWS];
    for (int i = 0; i < ROWS; i++) {
        x[i] = 2 * draw() - 1;
        y[i] = x[i] * x[i] + draw();
    }
    ttrain_tensor batch = {"x", x, TTRAIN_FLOAT32, 2, {ROWS, 1}}, output;
    if (ttrain_forward(model, &batch, 1, &output, NULL, error))
        return error->status;
    const float *predicted = output.data;
    for (int i = 0; i < ROWS; i++) {
        gradient[i] = (y[i] < predicted[i] ? 1 - QUANTILE : -QUANTILE) / ROWS;
        *below += y[i] < predicted[i];
    }
    ttrain_zero_gradients(model);
    return ttrain_backward(model, gradient, ROWS, error) ? error->status
                                                         : ttrain_step(model, error);
}

int main(void) {
    ttrain_model *model;
    ttrain_error error;
    int below = 0, failed = ttrain_model_open_memory(&model, spec, sizeof spec, NULL, &error);
    ttrain_set_training(model, true);
    for (int step = 0; step < STEPS && !failed; step++) {
        if (step == STEPS / 2)
            below = 0;
        failed = ttrain_set_learning_rate(model, 0.02 * (STEPS - step) / STEPS, &error) ||
                 take_step(model, &below, &error);
    }
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    else
        printf("%.0f%% of readings were below the prediction\n", 200.0 * below / (STEPS * ROWS));
    ttrain_model_free(model);
    return failed;
}
