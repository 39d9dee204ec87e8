/* "ttrain inspect": a model's layers, sizes and costs. */
#include "inputs.h"
#include "output/figures.h"
#include "output/json.h"
#include "output/progress.h"

#include <inttypes.h>

static void put_inspection_json(const char *name, const ttrain_inspection *found) {
    json_begin("inspect");
    json_string("name", name);
    json_integer("parameters", (int64_t)found->parameters);
    json_integer("trainable_parameters", (int64_t)found->trainable_parameters);
    json_integer("batch_size", found->batch_size);
    json_string("mode", found->trains ? "training" : "inference");
    json_amount("flops_per_step", found->flops_per_step);
    json_amount("peak_bytes", found->peak_bytes);
    if (found->base)
        json_string(found->stands_alone ? "included_base" : "base", found->base);
    if (found->progress) {
        json_position(found->progress);
        json_metrics(found->progress);
    }
    json_open("layers", '[');
    for (size_t i = 0; i < found->layer_count; i++) {
        const ttrain_layer_row *layer = &found->layers[i];
        json_open(NULL, '{');
        json_string("name", layer->name);
        json_string("type", layer->type);
        json_open("shape", '[');
        for (int axis = 0; axis < layer->rank; axis++)
            json_integer(NULL, layer->shape[axis]);
        json_close(']');
        json_integer("parameters", (int64_t)layer->parameters);
        json_amount("flops", layer->flops);
        json_close('}');
    }
    json_close(']');
    json_end();
}

static void print_layers(const ttrain_inspection *found) {
    enum { SHAPE_WIDTH = 22 };
    int name_width = width_to_fit(0, "layer"), type_width = width_to_fit(0, "type");
    for (size_t i = 0; i < found->layer_count; i++) {
        name_width = width_to_fit(name_width, found->layers[i].name);
        type_width = width_to_fit(type_width, found->layers[i].type);
    }
    printf("%-*s  %-*s  %-*s %12s %8s\n", name_width, "layer", type_width, "type", SHAPE_WIDTH,
           "output", "parameters", "FLOPs");
    for (size_t i = 0; i < found->layer_count; i++) {
        const ttrain_layer_row *layer = &found->layers[i];
        print_plain(stdout, layer->name, name_width);
        fputs("  ", stdout);
        print_plain(stdout, layer->type, type_width);
        fputs("  [", stdout);
        int available = SHAPE_WIDTH - 2;
        for (int axis = 0; axis < layer->rank; axis++)
            available -= printf("%s%" PRId64, axis ? ", " : "", layer->shape[axis]);
        printf("]%*s %12s %8s\n", available > 0 ? available : 0, "",
               as_count((int64_t)layer->parameters).text, as_amount(layer->flops).text);
    }
}

static void print_inspection(const char *name, const ttrain_inspection *found) {
    print_layers(found);
    fputs("\nmodel        ", stdout);
    print_plain(stdout, name, 0);
    if (found->base) {
        fputs("\nbase         ", stdout);
        print_plain(stdout, found->base, 0);
        fputs(found->stands_alone ? " (included)" : "", stdout);
    }
    printf("\nparameters   %s\n", as_count((int64_t)found->parameters).text);
    printf("trainable    %s\n", as_count((int64_t)found->trainable_parameters).text);
    printf("FLOPs        %s a step of %s, at batch size %" PRId64 "\n",
           as_amount(found->flops_per_step).text, found->trains ? "training" : "inference",
           found->batch_size);
    printf("peak memory  %s, beside the data\n", as_bytes(found->peak_bytes).text);
    const ttrain_report *run = found->progress;
    if (run) {
        printf("progress     step %" PRId64 "/%" PRId64 "  epoch %" PRId64 "/%" PRId64, run->step,
               run->total_steps, run->epoch, run->total_epochs);
        print_metrics(stdout, run);
        print_kept_epoch(stdout, "\nkept         ", run);
        putchar('\n');
    }
}

static int run_inspect(const arguments *given, ttrain_error *error) {
    inputs opened;
    ttrain_inspection found;
    bool done = open_inputs(given, &opened, error) &&
                ttrain_inspect(opened.model, &found, error) == TTRAIN_OK;
    if (done && given->text[OPTION_JSON])
        put_inspection_json(ttrain_model_name(opened.model), &found);
    else if (done)
        print_inspection(ttrain_model_name(opened.model), &found);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use inspect_options[] = {
    SIZING_OPTIONS,          ENGINE_OPTIONS,
    {.id = OPTION_QUANTIZE}, {.id = OPTION_MEMORY_LIMIT},
    {.id = OPTION_JSON},     {0},
};

const command inspect_command = {
    .name = "inspect",
    .operand = "MODEL",
    .summary = "List layers, shapes, FLOPs and peak memory, without running",
    .options = inspect_options,
    .examples = "  ttrain inspect model.json --batch-size 256\n"
                "  ttrain inspect tabular.json --data my.csv --target species\n"
                "  ttrain inspect run.ttrain --json\n",
    .run = run_inspect,
};
