/* What "make install" generates from the command's tables, on standard output. */
#ifndef TOOLS_PACKAGE_MANUAL_H
#define TOOLS_PACKAGE_MANUAL_H

void print_man_page(void);

/* The list _ttrain_words, which that shell's completion.* follows and uses. */
void print_bash_words(void);
void print_zsh_words(void);
void print_fish_words(void);

#endif
