#include "installed.h"

#include <errno.h>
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

static bool failed_to_find_spec(const arguments *given, const ttrain_error *error) {
    return given->command && given->operand && error->status == TTRAIN_ERROR_IO &&
           (strcmp(given->command->operand, "MODEL") == 0 || given->text[OPTION_INIT]) &&
           strstr(error->message, given->operand) && access(given->operand, F_OK) != 0 &&
           errno == ENOENT;
}

void point_to_installed_model(const arguments *given, ttrain_error *error) {
    char folder[PATH_MAX], path[PATH_MAX];
    if (!failed_to_find_spec(given, error) || !find_installed_models(folder))
        return;
    const char *slash = strrchr(given->operand, '/'), *name = slash ? slash + 1 : given->operand;
    const char *ending = strchr(name, '.') ? "" : ".json";
    int length = snprintf(path, sizeof path, "%s/%s%s", folder, name, ending);
    if (length >= (int)sizeof path || name[0] == '.' || access(path, R_OK) != 0)
        return;
    /* Half of a path is of no use. */
    size_t used = strlen(error->message), room = sizeof error->message - used;
    if ((size_t)snprintf(error->message + used, room, "; did you mean \"%s\"?", path) >= room)
        error->message[used] = '\0';
}
