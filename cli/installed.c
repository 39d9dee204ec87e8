#include "installed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool find_near_program(const char *relative, char path[PATH_MAX]) {
    char self[PATH_MAX], joined[PATH_MAX];
    const char *slash = realpath("/proc/self/exe", self) ? strrchr(self, '/') : NULL;
    return slash &&
           snprintf(joined, sizeof joined, "%.*s/%s", (int)(slash - self), self, relative) <
               (int)sizeof joined &&
           realpath(joined, path) && access(path, R_OK) == 0;
}

bool find_installed_models(char folder[PATH_MAX]) {
    return find_near_program("../share/ttrain/models", folder);
}
