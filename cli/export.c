#include "inputs.h"
#include "json.h"

#include <string.h>
#include <strings.h>

typedef ttrain_status exporter(ttrain_model *model, const char *path, bool replace,
                               ttrain_error *error);

static exporter *choose_exporter(const arguments *given) {
    const char *extension = strrchr(given->text[OPTION_OUT], '.');
    if (given->text[OPTION_ADAPTER])
        return ttrain_export_adapter;
    return extension && strcasecmp(extension, ".onnx") == 0 ? ttrain_export_onnx : ttrain_export;
}

static int run_export(const arguments *given, ttrain_error *error) {
    const char *out = given->text[OPTION_OUT];
    inputs opened;
    bool done = open_inputs(given, &opened, error) &&
                choose_exporter(given)(opened.model, out, given->text[OPTION_FORCE] != NULL,
                                       error) == TTRAIN_OK;
    if (done && given->text[OPTION_JSON]) {
        json_begin("export");
        json_string("out", out);
        json_end();
    }
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use export_options[] = {
    {.id = OPTION_OUT, .required = true, .help = "a .safetensors, .onnx or .json file"},
    {.id = OPTION_ADAPTER},
    {.id = OPTION_FORCE},
    {.id = OPTION_SET},
    INIT_OPTIONS,
    {.id = OPTION_LAST},
    {.id = OPTION_JSON},
    {0},
};

const command export_command = {
    .name = "export",
    .operand = "RUN",
    .summary = "Write a run's weights for PyTorch, its ONNX model, or its spec",
    .options = export_options,
    .examples = "  ttrain export run.ttrain --out weights.safetensors\n"
                "  ttrain export run.ttrain --out model.onnx\n"
                "  ttrain export run.ttrain --out model.json\n"
                "  ttrain export run.ttrain --adapter --out my-adapter\n",
    .run = run_export,
};
