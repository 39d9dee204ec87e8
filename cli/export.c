#include "inputs.h"
#include "json.h"

static int run_export(const arguments *given, ttrain_error *error) {
    const char *out = given->text[OPTION_OUT];
    inputs opened;
    bool done = open_inputs(given, &opened, error) &&
                (given->text[OPTION_ADAPTER] ? ttrain_export_adapter : ttrain_export)(
                    opened.model, out, given->text[OPTION_FORCE] != NULL, error) == TTRAIN_OK;
    if (done && given->text[OPTION_JSON]) {
        json_begin("export");
        json_string("out", out);
        json_end();
    }
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use export_options[] = {
    {.id = OPTION_OUT, .required = true, .help = "a .safetensors or a .json file"},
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
    .summary = "Write a run's weights for PyTorch, or its spec",
    .options = export_options,
    .examples = "  ttrain export run.ttrain --out weights.safetensors\n"
                "  ttrain export run.ttrain --out model.json\n"
                "  ttrain export run.ttrain --adapter --out my-adapter\n",
    .run = run_export,
};
