#include "base/glob.h"

#include <fnmatch.h>
#include <stdio.h>

bool tt_glob_matches(const char *glob, const char *name) {
    char of_prefix[1024];
    bool fits = snprintf(of_prefix, sizeof of_prefix, "%s.*", glob) < (int)sizeof of_prefix;
    return fnmatch(glob, name, 0) == 0 || (fits && fnmatch(of_prefix, name, 0) == 0);
}
