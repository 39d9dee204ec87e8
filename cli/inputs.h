/* The model and the data that a command line names. */
#ifndef CLI_INPUTS_H
#define CLI_INPUTS_H

#include "commands.h"

/* How "ttrain adb" tells a phone where the desktop has the base. */
#define BASE_PLACE_VARIABLE "TTRAIN_BASE_PLACE"

/* And that someone is typing its standard input. */
#define TYPING_VARIABLE "TTRAIN_TYPING"

typedef struct {
    ttrain_model *model;
    ttrain_data *data; /* NULL without --data */
} inputs;

ttrain_model_options model_options(const arguments *given);

/* Opens them and resolves the model. A RUN must have weights, and --out none of the data.
 * Call close_inputs whatever this returns. */
bool open_inputs(const arguments *given, inputs *opened, ttrain_error *error);
void close_inputs(inputs *opened);

/* Whether both name one regular file. Either may be NULL. */
bool is_same_file(const char *first, const char *second);

/* Not even --force lets a result take the place of the data that it came from. */
bool check_out_spares_inputs(const arguments *given, ttrain_error *error);

#endif
