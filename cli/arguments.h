/* A command line, checked against the tables. It borrows argv and owns its overrides. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "commands.h"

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

/* `words` are at least one, and end with NULL. Call free_arguments whatever this returns. */
bool parse_arguments(int count, char **words, arguments *given, ttrain_error *error);
void free_arguments(arguments *given);

/* Whether words[0] is an option and words[1] its value, whatever that looks like: "--prompt -h". */
bool is_followed_by_value(char *const *words);

/* In either case: ".onnx". */
bool has_ending(const char *path, const char *ending);

/* False unless all of `text` is a finite decimal number. */
bool parse_number(const char *text, double *number);

/* Fills `error` and returns false. */
bool wrong_call(ttrain_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
bool out_of_memory(ttrain_error *error);

/* Adds to the error's message, whole or not at all. */
void advise(ttrain_error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Adds the nearest of `names`, or if none is near refers to "ttrain TOPIC --help". */
void suggest_or_refer(const char *typed, const char *const *names, size_t count, const char *topic,
                      ttrain_error *error);

#endif
