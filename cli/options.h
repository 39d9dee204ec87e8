/* Every flag of every command, as one table that drives parsing, help, completion, the man page
 * and the names of settings in the library's messages.
 *
 * To add a flag, give it an id here and a row in options.c, and list the id in the file of each
 * command that takes it. A flag that only sets a key of the spec needs no further code. */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <stdbool.h>

typedef enum {
    OPTION_NONE, /* ends a list */
    OPTION_DATA,
    OPTION_LABELS,
    OPTION_TARGET,
    OPTION_TEXT,
    OPTION_MAX_TOKENS,
    OPTION_TRUNCATE,
    OPTION_IGNORE,
    OPTION_ITEM,
    OPTION_USER,
    OPTION_TIME,
    OPTION_ENCODING,
    OPTION_DATE_ORDER,
    OPTION_EXCLUDE_SEEN,
    OPTION_VAL,
    OPTION_VAL_LABELS,
    OPTION_OUT,
    OPTION_RESUME,
    OPTION_CONTINUE,
    OPTION_FORCE,
    OPTION_BASE,
    OPTION_INIT,
    OPTION_INIT_PREFIX,
    OPTION_REINIT,
    OPTION_EPOCHS,
    OPTION_STEPS,
    OPTION_BATCH_SIZE,
    OPTION_LR,
    OPTION_SEED,
    OPTION_NO_SHUFFLE,
    OPTION_FREEZE,
    OPTION_TRAIN_ONLY,
    OPTION_LORA,
    OPTION_LORA_RANK,
    OPTION_LORA_ALPHA,
    OPTION_QUANTIZE,
    OPTION_ADAPTER,
    OPTION_SET,
    OPTION_LAST,
    OPTION_WEIGHTS,
    OPTION_LAYER,
    OPTION_DIMS,
    OPTION_BATCH_AXIS,
    OPTION_OUTPUT_NAME,
    OPTION_PROMPT,
    OPTION_CHAT,
    OPTION_SYSTEM,
    OPTION_TOKENS,
    OPTION_STOP_TOKEN,
    OPTION_LENGTH,
    OPTION_TEMPERATURE,
    OPTION_TOP_K,
    OPTION_TOP_P,
    OPTION_REPETITION_PENALTY,
    OPTION_TOP,
    OPTION_SAVE_EVERY,
    OPTION_MEMORY_LIMIT,
    OPTION_TIME_LIMIT,
    OPTION_MAX_TEMP,
    OPTION_MIN_BATTERY,
    OPTION_ONLY_CHARGING,
    OPTION_INFERENCE,
    OPTION_PROFILE,
    OPTION_MARKDOWN,
    OPTION_THREADS,
    OPTION_ISA,
    OPTION_GEMM,
    OPTION_JSON,
    OPTION_LOG_EVERY,
    OPTION_COUNT
} option_id;

typedef enum {
    VALUE_NONE,
    VALUE_TEXT,
    VALUE_ANY,      /* text that may be empty */
    VALUE_POSITIVE, /* a whole number */
    VALUE_WHOLE,    /* from 0 */
    VALUE_NUMBER,   /* from 0 */
    VALUE_LIMIT,    /* a number above 0, which the library takes for none */
    VALUE_DURATION,
    VALUE_SIZE,
    VALUE_NAMES,     /* one of a list; the option may be repeated */
    VALUE_ASSIGNMENT /* PATH=VALUE; the option may be repeated */
} value_kind;

/* What "ttrain adb" must push or pull. Operands are always inputs. */
typedef enum { PATH_NONE, PATH_INPUT, PATH_INPUT_OR_NUMBER, PATH_OUTPUT } path_role;

typedef struct {
    const char *name;
    const char *value_name;
    const char *help;
    const char *overrides; /* the spec's key that it sets; a flag sets it to true, or one named
                              --no-... to false */
    const char *term;      /* or else the library's word for it, if a message names it */
    value_kind kind;
    option_id excludes;
    path_role path;
    bool continues; /* with it the output is read before it is written */
} option;

extern const option options[OPTION_COUNT];

#endif
