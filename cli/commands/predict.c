/* "ttrain predict": a prediction for each row. */
#include "inputs.h"
#include "output/csv.h"
#include "output/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t answers_per_row(const ttrain_predictions *batch) {
    return batch->classes ? batch->classes_per_row : batch->outputs_per_row;
}

/* An output for each token takes a line for each, so that rows of any length fit one header. */
static size_t lines_per_row(const ttrain_predictions *batch) {
    return batch->positions ? batch->positions : 1;
}

static size_t answers_per_line(const ttrain_predictions *batch) {
    return answers_per_row(batch) / lines_per_row(batch);
}

/* Named targets each have a column of their own, so the first is there twice. */
static size_t first_further_answer(const ttrain_predictions *batch) {
    return batch->target_names ? 0 : 1;
}

static void print_csv_header(const ttrain_predictions *batch) {
    fputs(batch->classes ? "prediction,probability" : "prediction", stdout);
    if (batch->row_names)
        printf(",%s", batch->row_title);
    if (batch->positions)
        fputs(",row,position", stdout);
    for (size_t i = first_further_answer(batch); i < answers_per_line(batch); i++) {
        putchar(',');
        if (batch->target_names)
            print_csv_text("", batch->target_names[i]);
        else
            printf("prediction_%zu", i + 1);
        if (!batch->classes)
            continue;
        putchar(',');
        if (batch->target_names)
            print_csv_text("probability_", batch->target_names[i]);
        else
            printf("probability_%zu", i + 1);
    }
    putchar('\n');
}

/* `at` counts the batch's answers. */
static void print_csv_answer(const ttrain_predictions *batch, size_t at) {
    if (!batch->classes) {
        printf("%.9g", batch->values[at]);
    } else if (batch->classes[at] < 0) {
        putchar(',');
    } else if (batch->labels) {
        print_csv_text("", batch->labels[batch->classes[at]]);
        printf(",%.6g", batch->probabilities[at]);
    } else {
        printf("%" PRId32 ",%.6g", batch->classes[at], batch->probabilities[at]);
    }
}

static void print_csv(const ttrain_predictions *batch, void *context) {
    (void)context;
    size_t count = answers_per_line(batch), lines = lines_per_row(batch);
    if (batch->first_row == 0)
        print_csv_header(batch);
    for (size_t line = 0; line < batch->rows * lines; line++) {
        size_t row = line / lines;
        print_csv_answer(batch, line * count);
        if (batch->row_names) {
            putchar(',');
            print_csv_text("", batch->row_names[row]);
        }
        if (batch->positions)
            printf(",%zu,%zu", batch->first_row + row, line % lines);
        for (size_t i = first_further_answer(batch); i < count; i++) {
            putchar(',');
            print_csv_answer(batch, line * count + i);
        }
        putchar('\n');
    }
}

typedef void json_field(const char *key, const ttrain_predictions *batch, size_t at);

static void json_answer(const char *key, const ttrain_predictions *batch, size_t at) {
    if (!batch->classes)
        json_number(key, batch->values[at]);
    else if (batch->classes[at] < 0)
        json_number(key, NAN);
    else if (batch->labels)
        json_string(key, batch->labels[batch->classes[at]]);
    else
        json_integer(key, batch->classes[at]);
}

static void json_probability(const char *key, const ttrain_predictions *batch, size_t at) {
    json_number(key, batch->classes[at] < 0 ? NAN : batch->probabilities[at]);
}

/* A row of one token is a list, as its neighbours are. */
static void json_one_or_list(const char *key, json_field *put, const ttrain_predictions *batch,
                             size_t first, size_t count) {
    if (count == 1 && !batch->positions) {
        put(key, batch, first);
        return;
    }
    json_open(key, '[');
    for (size_t i = 0; i < count; i++)
        put(NULL, batch, first + i);
    json_close(']');
}

static void json_answers(const ttrain_predictions *batch, size_t first, size_t count) {
    json_one_or_list("prediction", json_answer, batch, first, count);
    if (batch->classes)
        json_one_or_list("probability", json_probability, batch, first, count);
}

static void json_top(const ttrain_predictions *batch, size_t first, size_t count) {
    json_open("top", '[');
    for (size_t at = first; at < first + count && batch->classes[at] >= 0; at++) {
        json_open(NULL, '{');
        json_answers(batch, at, 1);
        json_close('}');
    }
    json_close(']');
}

static void print_json(const ttrain_predictions *batch, void *context) {
    const ttrain_predict_options *request = context;
    size_t count = answers_per_row(batch);
    for (size_t row = 0; row < batch->rows; row++) {
        json_begin("prediction");
        json_answers(batch, row * count, request->top ? 1 : count);
        if (batch->row_names && strcmp(batch->row_title, "line") == 0)
            json_integer("line", strtoll(batch->row_names[row], NULL, 10));
        else if (batch->row_names)
            json_string(batch->row_title, batch->row_names[row]);
        if (request->top)
            json_top(batch, row * count, count);
        if (batch->target_names) {
            json_open("targets", '{');
            for (size_t i = 0; i < count; i++)
                json_answer(batch->target_names[i], batch, row * count + i);
            json_close('}');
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
        .top = (size_t)fmin(given->number[OPTION_TOP], INT32_MAX),
        .context = &request,
    };
    if (!request.out)
        request.receive = given->text[OPTION_JSON] ? print_json : print_csv;
    inputs opened;
    bool done = open_inputs(given, &opened, error) &&
                ttrain_predict(opened.model, opened.data, &request, error) == TTRAIN_OK;
    if (done && request.out && given->text[OPTION_JSON])
        json_written("predict", request.out);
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
    INIT_OPTIONS,
    {.id = OPTION_LAST},
    {.id = OPTION_BASE},
    {.id = OPTION_LAYER},
    {.id = OPTION_TOP},
    ENGINE_OPTIONS,
    {.id = OPTION_QUANTIZE},
    {.id = OPTION_MEMORY_LIMIT},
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
                "  ttrain predict run.ttrain --data events.csv --top 10\n"
                "  ttrain predict run.ttrain --data a.jpg b.png\n"
                "  ttrain predict resnet18.json --init model.safetensors --data a.jpg --top 5\n"
                "  ttrain predict run.ttrain --data new.npy --out logits.npy\n"
                "  ttrain predict run.ttrain --data new.npy --layer encoder --out features.npy\n",
    .run = run_predict,
};
