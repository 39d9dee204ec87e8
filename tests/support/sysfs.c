#include "support/sysfs.h"

#include "support/files.h"

#include <criterion/criterion.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

void set_attribute(const char *value, const char *format, ...) {
    char path[256] = "sys/", line[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path + 4, sizeof path - 4, format, arguments);
    va_end(arguments);
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    snprintf(line, sizeof line, "%s\n", value);
    write_text("sys/new", line);
    cr_assert(rename("sys/new", path) == 0 && setenv("TTRAIN_SYSFS", "sys", 1) == 0);
}
