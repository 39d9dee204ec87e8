#include "inputs.h"

#include "text.h"

#include <string.h>

static void print_warning(const char *message, void *context) {
    (void)context;
    fputs("ttrain: warning: ", stderr);
    print_plain(stderr, message, 0);
    fputc('\n', stderr);
}

ttrain_model_options model_options(const arguments *given) {
    return (ttrain_model_options){
        .size = sizeof(ttrain_model_options),
        .overrides = (const char *const *)given->overrides,
        .override_count = given->override_count,
        .isa = given->text[OPTION_ISA],
        .gemm = given->text[OPTION_GEMM],
        .threads = (int64_t)given->number[OPTION_THREADS],
        .warn = print_warning,
    };
}

bool open_inputs(const arguments *given, inputs *opened, ttrain_error *error) {
    *opened = (inputs){0};
    bool is_run = strcmp(given->command->operand, "RUN") == 0;
    const char *path = given->text[OPTION_DATA];
    ttrain_model_options for_model = model_options(given);
    ttrain_data_options for_data = {sizeof for_data, given->text[OPTION_LABELS], given->command->purpose};
    if (ttrain_model_open(&opened->model, given->operand, &for_model, error))
        return false;
    if (is_run && !ttrain_model_has_weights(opened->model))
        return wrong_call(error,
                          "%s is a spec and has no weights; %s needs the checkpoint that "
                          "\"ttrain train\" writes",
                          given->operand, given->command->name);
    if (path && ttrain_data_open(&opened->data, path, &for_data, error))
        return false;
    return ttrain_model_settle(opened->model, opened->data, error) == TTRAIN_OK;
}

void close_inputs(inputs *opened) {
    ttrain_model_free(opened->model);
    ttrain_data_free(opened->data);
}
