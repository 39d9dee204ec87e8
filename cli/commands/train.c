/* "ttrain train": runs training and reports how it ended. */
#include "failure.h"
#include "inputs.h"
#include "output/progress.h"
#include "parse/values.h"
#include "signals.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool open_validation(const arguments *given, ttrain_train_options *run,
                            ttrain_error *error) {
    const char *value = given->text[OPTION_VAL], *labels = given->text[OPTION_VAL_LABELS];
    double share;
    if (value && !parse_number(value, &share)) {
        ttrain_data_options for_data = {sizeof for_data, labels, .purpose = TTRAIN_FOR_EVALUATION};
        return ttrain_data_open(&run->validation, value, &for_data, error) == TTRAIN_OK;
    }
    if (labels)
        return wrong_call(error, "--val-labels needs --val PATH");
    if (value && (share <= 0 || share >= 1))
        return wrong_call(error, "--val: expected a path or a share between 0 and 1, found %s",
                          value);
    run->validation_share = value ? share : 0;
    return true;
}

/* A plain name in the working folder, whatever a spec calls itself: not a path, an option or a
 * "device:" path, and nothing that a terminal acts on. The caller frees it. */
static char *name_after_model(const ttrain_model *model) {
    char *path;
    if (asprintf(&path, "%s.ttrain", ttrain_model_name(model)) < 0)
        return NULL;
    for (char *at = path; *at; at++)
        if (strchr(at == path ? "/:-." : "/:", *at) || iscntrl((unsigned char)*at))
            *at = '_';
    return path;
}

static void note_tuned_run(const ttrain_base *base, void *is_tuned_run) {
    *(bool *)is_tuned_run = !base->is_named;
}

/* A run on a published model has that model's name, so the default would be another run's file. */
static bool check_run_to_continue(const arguments *given, const char *out, ttrain_error *error) {
    const char *flag =
        given->text[OPTION_CONTINUE] ? given->text[OPTION_CONTINUE] : given->text[OPTION_RESUME];
    bool is_tuned_run = false;
    if (!flag || is_same_file(out, given->operand))
        return true;
    /* Whatever it cannot find a base for is no such run. */
    ttrain_find_base(given->operand, given->text[OPTION_BASE], note_tuned_run, &is_tuned_run,
                     &(ttrain_error){0});
    return !is_tuned_run || wrong_call(error,
                                       "%s goes on with the run in --out; add \"--out %s\", or "
                                       "name another file to leave that one as it is",
                                       flag, given->operand);
}

static char *default_out(const arguments *given, const ttrain_model *model, ttrain_error *error) {
    char *path = name_after_model(model);
    if (path ? check_run_to_continue(given, path, error) : out_of_memory(error))
        return path;
    free(path);
    return NULL;
}

static int train_opened(const arguments *given, const inputs *opened, ttrain_train_options run,
                        ttrain_error *error) {
    const char *out = given->text[OPTION_OUT];
    char *named = NULL;
    if (!out && !(out = named = default_out(given, opened->model, error)))
        return EXIT_FAILED;
    progress shown = {
        .out = out,
        .json = given->text[OPTION_JSON] != NULL,
        .forced = given->text[OPTION_FORCE] != NULL,
        .has_nothing_to_resume = (run.resume || run.extend) && access(out, F_OK) != 0,
        .terminal = terminal_width() > 0,
        .log_every = (int64_t)given->number[OPTION_LOG_EVERY],
    };
    run.out = out;
    run.progress = show_progress;
    run.context = &shown;

    const ttrain_report *report;
    cancel_on_signals(opened->model);
    ttrain_status status = ttrain_train(opened->model, opened->data, &run, &report, error);
    cancel_on_signals(NULL);
    clear_bar(&shown);
    free(named);
    if (status != TTRAIN_OK)
        return EXIT_FAILED;
    return was_stopped(report) ? EXIT_STOPPED : EXIT_DONE;
}

static int run_train(const arguments *given, ttrain_error *error) {
    ttrain_train_options run = {
        .size = sizeof run,
        .time_limit = given->number[OPTION_TIME_LIMIT],
        .save_every = (int64_t)given->number[OPTION_SAVE_EVERY],
        .resume = given->text[OPTION_RESUME] != NULL,
        .extend = given->text[OPTION_CONTINUE] != NULL,
        .replace = given->text[OPTION_FORCE] != NULL,
        .max_temperature = given->number[OPTION_MAX_TEMP],
        .min_battery = given->number[OPTION_MIN_BATTERY],
        .only_charging = given->text[OPTION_ONLY_CHARGING] != NULL,
    };
    inputs opened = {0};
    int status = EXIT_FAILED;
    if (open_validation(given, &run, error) && open_inputs(given, &opened, error))
        status = train_opened(given, &opened, run, error);
    ttrain_data_free(run.validation);
    close_inputs(&opened);
    return status;
}

static const option_use train_options[] = {
    {.id = OPTION_DATA, .required = true},
    {.id = OPTION_LABELS},
    {.id = OPTION_VAL},
    {.id = OPTION_VAL_LABELS},
    {.id = OPTION_OUT},
    {.id = OPTION_RESUME},
    {.id = OPTION_CONTINUE},
    {.id = OPTION_FORCE},
    INIT_OPTIONS,
    {.id = OPTION_EPOCHS},
    {.id = OPTION_STEPS},
    COLUMN_OPTIONS,
    {.id = OPTION_EXCLUDE_SEEN},
    {.id = OPTION_BATCH_SIZE},
    {.id = OPTION_LR},
    {.id = OPTION_SEED},
    {.id = OPTION_NO_SHUFFLE},
    TUNING_OPTIONS,
    {.id = OPTION_SET},
    {.id = OPTION_LAST},
    {.id = OPTION_BASE},
    {.id = OPTION_SAVE_EVERY},
    {.id = OPTION_TIME_LIMIT},
    {.id = OPTION_MAX_TEMP},
    {.id = OPTION_MIN_BATTERY},
    {.id = OPTION_ONLY_CHARGING},
    ENGINE_OPTIONS,
    {.id = OPTION_QUANTIZE},
    {.id = OPTION_MEMORY_LIMIT},
    {.id = OPTION_JSON},
    {.id = OPTION_LOG_EVERY},
    {0},
};

const command train_command = {
    .name = "train",
    .operand = "MODEL",
    .summary = "Train a model; from a checkpoint, start a new run on its weights",
    .options = train_options,
    .examples =
        "  ttrain train SmolLM2-135M-Instruct --data chats.jsonl --val 0.1 --out me.ttrain\n"
        "  ttrain train model.json --data train.npz --val 0.1\n"
        "  ttrain train tabular.json --data my.csv --target species --val 0.2\n"
        "  ttrain train recommender.json --data log.csv --item app --user id --time at\n"
        "  ttrain train char-lstm.json --data book.txt --steps 2000\n"
        "  ttrain train images.json --data photos --val 0.2\n"
        "  ttrain train resnet18.json --init model.safetensors --reinit fc --data photos\n"
        "  ttrain train model.json --data x.npy --labels y.npy --epochs 20 --lr 0.01\n"
        "  ttrain train model.json --data train.npz --resume --time-limit 10m\n"
        "  ttrain train old.ttrain --data more.npz --out new.ttrain --steps 500\n"
        "  ttrain train base.ttrain --data log.csv --item app --out me.ttrain --continue\n",
    .default_out = default_out,
    .run = run_train,
};
