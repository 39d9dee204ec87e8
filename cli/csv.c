#include "csv.h"

#include "arguments.h"
#include "plain.h"

#include <string.h>
#include <unistd.h>

static bool looks_like_formula(const char *text) {
    double number;
    char first = text[strspn(text, " \t\r\n")];
    return *text == '\t' || *text == '\r' ||
           (first && strchr("=+-@", first) && !parse_number(text, &number));
}

/* Semicolons and tabs part the cells in some spreadsheets. */
static bool needs_quotes(const char *text) {
    size_t length = strlen(text);
    return !length || strpbrk(text, ",;\"\t\r\n") || *text == ' ' || text[length - 1] == ' ';
}

void print_csv_text(const char *prefix, const char *text) {
    if (!*prefix && looks_like_formula(text))
        prefix = "'";
    const char *quote = needs_quotes(text) ? "\"" : "";
    printf("%s%s", quote, prefix);
    static int is_terminal = -1;
    if (is_terminal < 0)
        is_terminal = isatty(STDOUT_FILENO);
    while (*text) {
        if (*text == '"')
            putchar('"');
        if (is_terminal)
            text += print_plain_character(stdout, text);
        else
            putchar(*text++);
    }
    fputs(quote, stdout);
}
