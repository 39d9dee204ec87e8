/* "ttrain export": a run in the form that another program loads. */
#include "failure.h"
#include "inputs.h"
#include "output/json.h"
#include "output/plain.h"
#include "parse/values.h"

typedef ttrain_status exporter(ttrain_model *model, const char *path, bool replace,
                               ttrain_error *error);

static exporter *choose_exporter(const arguments *given) {
    if (given->text[OPTION_ADAPTER])
        return ttrain_export_adapter;
    return has_ending(given->text[OPTION_OUT], ".onnx") ? ttrain_export_onnx : ttrain_export;
}

static int run_export(const arguments *given, ttrain_error *error) {
    const char *out = given->text[OPTION_OUT];
    exporter *export = choose_exporter(given);
    inputs opened = {0};
    bool done = open_inputs(given, &opened, error) &&
                export(opened.model, out, given->text[OPTION_FORCE] != NULL, error) == TTRAIN_OK;
    if (done && given->text[OPTION_JSON]) {
        json_written("export", out);
    } else if (done) {
        fputs("wrote ", stderr);
        print_plain(stderr, out, 0);
        fputc('\n', stderr);
    }
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use export_options[] = {
    {.id = OPTION_OUT,
     .required = true,
     .help = "a .safetensors, .gguf, .onnx, .ttrain or .json file, or a folder"},
    {.id = OPTION_ADAPTER},
    {.id = OPTION_FORCE},
    {.id = OPTION_SET},
    INIT_OPTIONS,
    {.id = OPTION_LAST},
    {.id = OPTION_BASE},
    {.id = OPTION_JSON},
    {0},
};

const command export_command = {
    .name = "export",
    .operand = "RUN",
    .summary = "Write a run for PyTorch, transformers, peft, llama.cpp or ONNX",
    .options = export_options,
    .examples = "  ttrain export run.ttrain --out weights.safetensors\n"
                "  ttrain export me.ttrain --out me.gguf\n"
                "  ttrain export me.ttrain --out my-model\n"
                "  ttrain export run.ttrain --out model.onnx\n"
                "  ttrain export run.ttrain --out model.json\n"
                "  ttrain export run.ttrain --adapter --out my-adapter\n",
    .run = run_export,
};
