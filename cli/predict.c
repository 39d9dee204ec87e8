#include "inputs.h"
#include "json.h"

#include <stdio.h>

static size_t answers_per_row(const ttrain_predictions *batch) {
    return batch->classes ? batch->classes_per_row : batch->outputs_per_row;
}

static double answer(const ttrain_predictions *batch, size_t row, size_t column) {
    size_t at = row * answers_per_row(batch) + column;
    return batch->classes ? (double)batch->classes[at] : (double)batch->outputs[at];
}

static void print_csv(const ttrain_predictions *batch, void *context) {
    (void)context;
    size_t columns = answers_per_row(batch);
    if (batch->first_row == 0) {
        fputs("prediction", stdout);
        for (size_t column = 1; column < columns; column++)
            printf(",prediction_%zu", column + 1);
        putchar('\n');
    }
    for (size_t row = 0; row < batch->rows; row++)
        for (size_t column = 0; column < columns; column++)
            printf("%.9g%c", answer(batch, row, column), column + 1 < columns ? ',' : '\n');
}

static void print_json(const ttrain_predictions *batch, void *context) {
    (void)context;
    size_t columns = answers_per_row(batch);
    for (size_t row = 0; row < batch->rows; row++) {
        json_begin("prediction");
        if (columns == 1) {
            json_number("prediction", answer(batch, row, 0));
        } else {
            json_open("prediction", '[');
            for (size_t column = 0; column < columns; column++)
                json_number(NULL, answer(batch, row, column));
            json_close(']');
        }
        json_end();
    }
}

static int run_predict(const arguments *given, ttrain_error *error) {
    ttrain_predict_options request = {
        .size = sizeof request,
        .out = given->text[OPTION_OUT],
        .replace = true, /* predictions can be made again */
        .layer = given->text[OPTION_LAYER],
    };
    if (!request.out)
        request.receive = given->text[OPTION_JSON] ? print_json : print_csv;
    inputs opened;
    bool done = open_inputs(given, &opened, error) &&
                ttrain_predict(opened.model, opened.data, &request, error) == TTRAIN_OK;
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use predict_options[] = {
    {.id = OPTION_DATA, .required = true},
    {.id = OPTION_LABELS, .help = "accepted as for eval, and not used"},
    {.id = OPTION_OUT,
     .replaces = true,
     .help = "write the model's raw output to this .npy file instead"},
    {.id = OPTION_FORCE, .help = "accepted, and not needed to replace --out"},
    COLUMN_OPTIONS,
    {.id = OPTION_EXCLUDE_SEEN},
    {.id = OPTION_BATCH_SIZE},
    {.id = OPTION_SET},
    {.id = OPTION_LAST},
    {.id = OPTION_LAYER},
    ENGINE_OPTIONS,
    {.id = OPTION_JSON},
    {0},
};

const command predict_command = {
    .name = "predict",
    .operand = "RUN",
    .summary = "Print a prediction for each row, as CSV",
    .options = predict_options,
    .purpose = TTRAIN_FOR_PREDICTION,
    .examples = "  ttrain predict run.ttrain --data new.npy > predictions.csv\n"
                "  ttrain predict run.ttrain --data new.npy --out logits.npy\n"
                "  ttrain predict run.ttrain --data new.npy --layer encoder --out features.npy\n",
    .run = run_predict,
};
