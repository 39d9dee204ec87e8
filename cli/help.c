#include "help.h"

const char operand_help[] =
    "MODEL is a spec (.json), a checkpoint, or a published model's folder or name.\n"
    "RUN is a checkpoint or, except for plot and average, a published model.\n";

const char *option_help(const option_use *use) {
    return use->help ? use->help : options[use->id].help;
}

void print_overview(FILE *stream) {
    fputs("ttrain trains and runs neural networks.\n\n"
          "Usage: ttrain COMMAND [OPTION...]\n\nCommands:\n",
          stream);
    for (const command *const *each = commands; *each; each++) {
        char operand[16];
        snprintf(operand, sizeof operand, "%s%s", (*each)->operand ? (*each)->operand : "",
                 (*each)->repeats_operand ? "..." : "");
        fprintf(stream, "  %-8s %-6s %s\n", (*each)->name, operand, (*each)->summary);
    }
    if (HAS_ADB)
        fprintf(stream, "  %-15s %s\n", "adb COMMAND", "Run any of these on an Android phone");
    fprintf(stream,
            "\n%s\nExamples:\n"
            "  ttrain train model.json --data train.npz --val 0.1 --out run.ttrain\n"
            "  ttrain train tabular.json --data my.csv --target species\n"
            "  ttrain eval run.ttrain --data test.npz\n\n"
            "\"ttrain COMMAND --help\" lists a command's options; --version prints the version.\n"
            "Exit status: 0 done, 1 failed, 2 wrong call, 3 stopped by a limit and resumable.\n",
            operand_help);
}

void print_command_help(const command *chosen) {
    enum { CALL_WIDTH = 19 };
    printf("%s.\n\nUsage: ttrain %s", chosen->summary, chosen->name);
    if (chosen->operand)
        printf(" %s%s", chosen->operand, chosen->repeats_operand ? "..." : "");
    for (const option_use *use = chosen->options; use->id; use++)
        if (use->required)
            printf(" %s %s", options[use->id].name, options[use->id].value_name);
    printf(" [OPTION...]\n%s\nOptions:\n",
           chosen->operand && chosen != &import_command ? operand_help : "");
    for (const option_use *use = chosen->options; use->id; use++) {
        const option *known = &options[use->id];
        char call[32];
        int length =
            snprintf(call, sizeof call, "%s %s", known->name, known->kind ? known->value_name : "");
        if (length > CALL_WIDTH)
            printf("  %s\n", call);
        printf("  %-*s %s\n", CALL_WIDTH, length > CALL_WIDTH ? "" : call, option_help(use));
    }
    printf("\nExamples:\n%s", chosen->examples);
}
