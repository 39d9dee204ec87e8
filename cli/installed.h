/* What "make install" puts around the program. It is found from the program's own place, so the
 * installed tree can be moved. */
#ifndef CLI_INSTALLED_H
#define CLI_INSTALLED_H

#include <limits.h>
#include <stdbool.h>

/* Sets `path` to the whole path of `relative`, from the program's folder. False if it is missing.
 */
bool find_near_program(const char *relative, char path[PATH_MAX]);

bool find_installed_models(char folder[PATH_MAX]);

#endif
