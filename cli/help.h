/* The text of --help, made from the tables of commands.h. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "commands.h"

#include <stdio.h>

extern const char operand_help[];

const char *option_help(const option_use *use);

void print_overview(FILE *stream);
void print_command_help(const command *chosen);

#endif
