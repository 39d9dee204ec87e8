/* What "make install" puts around the program. It is found from the program's own place, so the
 * installed tree can be moved. */
#ifndef CLI_INSTALLED_H
#define CLI_INSTALLED_H

#include "arguments.h"

#include <limits.h>

/* Sets `path` to the whole path of `relative`, from the program's folder. False if it is missing.
 */
bool find_near_program(const char *relative, char path[PATH_MAX]);

bool find_installed_models(char folder[PATH_MAX]);

/* If the call failed for want of its model, and an installed one has that name, says where. */
void point_to_installed_model(const arguments *given, ttrain_error *error);

#endif
