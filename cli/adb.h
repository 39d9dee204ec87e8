/* "ttrain adb": any command on a phone, and the jobs that run there. */
#ifndef CLI_ADB_H
#define CLI_ADB_H

#include "arguments.h"

/* A phone's own build leaves it out. */
#ifndef HAS_ADB
#define HAS_ADB 1
#endif

/* `words` follow "adb", and end with NULL. Returns the exit status. `error` is filled only by a
 * failure on this side, since the phone reports its own; `code` may then get its word for JSON. */
int run_adb_call(char **words, arguments *given, ttrain_error *error, const char **code);

#endif
