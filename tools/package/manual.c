/* ttrain-manual: a program of the build, so that the phone's ttrain need not carry these texts. */
#include "manual.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **words) {
    static const struct {
        const char *name;
        void (*print)(void);
    } texts[] = {{"man", print_man_page},
                 {"bash", print_bash_words},
                 {"zsh", print_zsh_words},
                 {"fish", print_fish_words}};
    for (size_t i = 0; count == 2 && i < sizeof texts / sizeof *texts; i++) {
        if (strcmp(words[1], texts[i].name) != 0)
            continue;
        texts[i].print();
        if (fflush(stdout) == 0 && !ferror(stdout))
            return 0;
        perror("ttrain-manual: cannot write to standard output");
        return 1;
    }
    fputs("usage: ttrain-manual man|bash|zsh|fish\n", stderr);
    return 2;
}
