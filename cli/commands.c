#include "commands.h"

const command *const commands[] = {
    &train_command,   &eval_command,     &predict_command, &generate_command,
    &chat_command,    &tokenize_command, &inspect_command, &check_command,
    &bench_command,   &plot_command,     &import_command,  &export_command,
    &average_command, &schema_command,   &info_command,    NULL,
};
