/* The library is a stack: a folder of lib/ includes only itself and those before it, and cli/ sees
 * only include/. These tests read the sources, so they run from the project's top folder. */
#include "base/prelude.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const folders[] = {"base",   "thread", "kernel", "compute", "graph",
                                      "ops",    "optim",  "passes", "plan",    "model",
                                      "format", "data",   "api",    "onnx"};

/* The place of a path's first folder in the stack, or -1. */
static int level_of(const char *path) {
    for (size_t i = 0; i < TT_COUNT(folders); i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) == 0 && path[length] == '/')
            return (int)i;
    }
    return -1;
}

static bool is_in(const char *folder, const char *name) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

static bool may_include(const char *file, const char *name, bool quoted) {
    if (strstr(name, ".."))
        return false;
    if (is_in("include", name))
        return true;
    if (!quoted && !is_in("lib", name))
        return true;
    if (strncmp(file, "lib/", 4) == 0)
        return level_of(name) >= 0 && level_of(name) <= level_of(file + 4);
    return strncmp(file, "cli/", 4) == 0 && is_in("cli", name);
}

static size_t check_includes(const char *file) {
    FILE *stream = fopen(file, "r");
    cr_assert(stream != NULL, "cannot open %s", file);
    size_t count = 0;
    char line[512], opening[2], name[256];
    while (fgets(line, sizeof line, stream)) {
        if (sscanf(line, " # include %1[\"<]%255[^\">]", opening, name) != 2)
            continue;
        cr_expect(may_include(file, name, opening[0] == '"'), "%s may not include %s", file, name);
        count++;
    }
    fclose(stream);
    return count;
}

Test(layering, every_include_keeps_the_order) {
    static const char *const patterns[] = {"lib/*.*", "lib/*/*.*", "lib/*/*/*.*", "lib/*/*/*/*.*",
                                           "cli/*.*", "cli/*/*.*", "include/*.h"};
    size_t includes = 0;
    for (size_t i = 0; i < TT_COUNT(patterns); i++) {
        glob_t found = {0};
        glob(patterns[i], 0, NULL, &found);
        for (size_t j = 0; j < found.gl_pathc; j++) {
            const char *file = found.gl_pathv[j];
            cr_expect(strncmp(file, "lib/", 4) != 0 || level_of(file + 4) >= 0,
                      "%s is in a folder that has no place in the order", file);
            includes += check_includes(file);
        }
        globfree(&found);
    }
    cr_assert(includes > 0, "no sources found: run the tests from the project's top folder");
}

Test(layering, the_rule_refuses_what_it_should) {
    cr_assert(may_include("lib/graph/graph.c", "base/error.h", true));
    cr_assert(may_include("cli/main.c", "ttrain.h", true));
    cr_assert(!may_include("lib/base/error.c", "graph/graph.h", true));
    cr_assert(!may_include("lib/base/error.c", "graph/graph.h", false));
    cr_assert(!may_include("lib/base/error.c", "base/../graph/graph.h", true));
    cr_assert(!may_include("cli/main.c", "base/error.h", true));
    cr_assert(!may_include("include/ttrain.h", "base/error.h", true));
}
