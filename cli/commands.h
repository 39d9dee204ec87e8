/* What a command is, and the parsed command line that it runs on.
 *
 * To add a command, write commands/NAME.c, which defines NAME_command, declare that below and list
 * it in commands.c. Help, completion, the man page and "ttrain adb" follow from the list. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "options.h"
#include "ttrain_tools.h"

/* A phone's own build has no "ttrain adb". */
#ifndef HAS_ADB
#define HAS_ADB 1
#endif

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_WRONG_CALL = 2, EXIT_STOPPED = 3 };

/* An option as one command takes it. */
typedef struct {
    option_id id;
    bool required;
    bool replaces;    /* an output that needs no --force */
    const char *help; /* if it differs from the option's own */
} option_use;

typedef struct arguments arguments;

typedef struct {
    const char *name;
    const char *operand; /* "MODEL" or "RUN"; NULL if it takes none */
    bool repeats_operand;
    bool converses; /* it answers standard input as that comes, and Ctrl-C ends only an answer */
    const char *summary;
    const option_use *options;
    ttrain_purpose purpose; /* of its --data */
    const char *examples;
    /* The output if none is given, which the caller frees, or NULL with `error` filled. The field
     * is NULL if there is then none. */
    char *(*default_out)(const arguments *given, const ttrain_model *model, ttrain_error *error);
    /* Returns the exit status, or EXIT_FAILED with `error` filled. */
    int (*run)(const arguments *given, ttrain_error *error);
} command;

/* It borrows argv and owns its overrides. */
struct arguments {
    const command *command; /* NULL for the program's own --help and --version */
    bool help, version;
    const char *operand;   /* the first */
    const char **operands; /* all of them */
    size_t operand_count;
    const char *text[OPTION_COUNT]; /* NULL unless given; a flag's is its name */
    double number[OPTION_COUNT];    /* 0 unless given; a duration is in seconds */
    char **overrides;               /* "PATH=VALUE", in the order given */
    size_t override_count;
    const char **more_data; /* the paths after the first, for a prediction */
    size_t more_data_count;
    const char **reinit; /* each --reinit */
    size_t reinit_count;
    char *dims; /* each --dims, joined by commas, if there are several */
};

enum { MOST_COMMANDS = 32 };

extern const command *const commands[]; /* ends with NULL */

extern const command average_command, train_command, eval_command, predict_command,
    generate_command, chat_command, inspect_command, bench_command, check_command, plot_command,
    import_command, export_command, schema_command, tokenize_command, info_command;

#define ENGINE_OPTIONS                            \
    {.id = OPTION_THREADS}, {.id = OPTION_ISA}, { \
        .id = OPTION_GEMM                         \
    }
#define INIT_OPTIONS                                   \
    {.id = OPTION_INIT}, {.id = OPTION_INIT_PREFIX}, { \
        .id = OPTION_REINIT                            \
    }
#define TEXT_OPTIONS                                  \
    {.id = OPTION_TEXT}, {.id = OPTION_MAX_TOKENS}, { \
        .id = OPTION_TRUNCATE                         \
    }
#define COLUMN_OPTIONS                                                               \
    {.id = OPTION_TARGET}, TEXT_OPTIONS, {.id = OPTION_IGNORE}, {.id = OPTION_ITEM}, \
        {.id = OPTION_USER}, {.id = OPTION_TIME}, {.id = OPTION_ENCODING}, {         \
        .id = OPTION_DATE_ORDER                                                      \
    }
#define TUNING_OPTIONS                                                     \
    {.id = OPTION_FREEZE}, {.id = OPTION_TRAIN_ONLY}, {.id = OPTION_LORA}, \
        {.id = OPTION_LORA_RANK}, {                                        \
        .id = OPTION_LORA_ALPHA                                            \
    }
#define SIZING_OPTIONS                                                                  \
    COLUMN_OPTIONS, {.id = OPTION_BATCH_SIZE}, TUNING_OPTIONS, {.id = OPTION_SET},      \
        {.id = OPTION_BASE},                                                            \
        {.id = OPTION_DATA, .help = "data for the sizes that the spec leaves to it"}, { \
        .id = OPTION_LABELS                                                             \
    }

#endif
