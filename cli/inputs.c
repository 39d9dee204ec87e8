#include "inputs.h"

#include "advice.h"
#include "failure.h"
#include "output/json.h"
#include "output/plain.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static void print_warning(const char *message, void *context) {
    (void)context;
    fputs("ttrain: warning: ", stderr);
    print_plain(stderr, message, 0);
    fputc('\n', stderr);
}

static void print_note(const char *message, void *context) {
    (void)context;
    print_plain(stderr, message, 0);
    fputc('\n', stderr);
}

static void print_names(const char *key, ttrain_names list) {
    json_open(key, '[');
    for (size_t i = 0; i < list.count; i++)
        json_string(NULL, list.names[i]);
    json_close(']');
}

static void print_init_event(const ttrain_init_report *report, void *context) {
    (void)context;
    json_begin("init");
    json_string("path", report->path);
    json_string("file_prefix", report->file_prefix);
    json_string("model_prefix", report->model_prefix);
    print_names("loaded", report->loaded);
    print_names("fresh", report->fresh);
    print_names("missing", report->missing);
    print_names("ignored", report->ignored);
    print_names("skipped", report->skipped);
    json_end();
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
        .inform = print_note,
        .memory_limit = (uint64_t)given->number[OPTION_MEMORY_LIMIT],
        .last_weights = given->text[OPTION_LAST] != NULL,
        .base = given->text[OPTION_BASE],
        .base_place = getenv(BASE_PLACE_VARIABLE),
        .init = given->text[OPTION_INIT],
        .init_prefix = given->text[OPTION_INIT_PREFIX],
        .reinit = given->reinit,
        .reinit_count = given->reinit_count,
        .report_init = given->text[OPTION_JSON] ? print_init_event : NULL,
    };
}

bool is_same_file(const char *first, const char *second) {
    struct stat a, b;
    return first && second && stat(first, &a) == 0 && stat(second, &b) == 0 && S_ISREG(a.st_mode) &&
           a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

bool check_out_spares_inputs(const arguments *given, ttrain_error *error) {
    static const option_id read[] = {OPTION_DATA, OPTION_LABELS, OPTION_VAL, OPTION_VAL_LABELS};
    const char *out = given->text[OPTION_OUT], *role = NULL;
    for (size_t i = 0; i < sizeof read / sizeof *read; i++)
        if (is_same_file(out, given->text[read[i]]))
            role = options[read[i]].name;
    for (size_t i = 0; i < given->more_data_count; i++)
        if (is_same_file(out, given->more_data[i]))
            role = options[OPTION_DATA].name;
    for (size_t i = 0; i < given->operand_count; i++)
        if (given->command != &train_command && is_same_file(out, given->operands[i]))
            role = given->command->operand;
    if (given->command != &train_command && is_same_file(out, given->text[OPTION_INIT]))
        role = options[OPTION_INIT].name;
    return !role || wrong_call(error, "%s is also read as %s; give --out another file", out, role);
}

static bool takes_init(const command *chosen) {
    const option_use *use = chosen->options;
    while (use->id && use->id != OPTION_INIT)
        use++;
    return use->id;
}

/* A plot takes nothing from a run's base, and an inspection only the types of its weights. */
static bool open_without_base(const arguments *given, const ttrain_model_options *for_model,
                              inputs *opened, ttrain_error *error) {
    bool is_absent = error->status == TTRAIN_ERROR_IO && !given->text[OPTION_BASE];
    bool inspects = given->command == &inspect_command && is_absent;
    if (!ttrain_error_is_about(error, "base") || !(inspects || given->command == &plot_command))
        return false;
    if (inspects) {
        print_warning(error->message, NULL);
        print_warning("without it, the peak memory counts every weight as float32", NULL);
    }
    return ttrain_model_open_outline(&opened->model, given->operand, for_model, error) == TTRAIN_OK;
}

bool open_inputs(const arguments *given, inputs *opened, ttrain_error *error) {
    *opened = (inputs){0};
    bool is_run = strcmp(given->command->operand, "RUN") == 0;
    const char *path = given->text[OPTION_DATA];
    ttrain_model_options for_model = model_options(given);
    ttrain_data_options for_data = {sizeof for_data, given->text[OPTION_LABELS],
                                    given->command->purpose, given->more_data,
                                    given->more_data_count};
    if (!check_out_spares_inputs(given, error))
        return false;
    if (ttrain_model_open(&opened->model, given->operand, &for_model, error) &&
        !open_without_base(given, &for_model, opened, error)) {
        explain_wrong_model(given, error);
        return false;
    }
    if (is_run && !ttrain_model_has_weights(opened->model))
        return wrong_call(error,
                          "%s is a spec and has no weights; %s needs the checkpoint that "
                          "\"ttrain train\" writes%s",
                          given->operand, given->command->name,
                          takes_init(given->command) ? ", or --init" : "");
    if (path && ttrain_data_open(&opened->data, path, &for_data, error))
        return false;
    /* These resolve the model themselves: by the rows that are held out, or by its weights.
     * Tokenizing needs no sizes. */
    return given->command == &train_command || given->command == &tokenize_command || is_run ||
           ttrain_model_resolve(opened->model, opened->data, error) == TTRAIN_OK;
}

void close_inputs(inputs *opened) {
    ttrain_model_free(opened->model);
    ttrain_data_free(opened->data);
}
