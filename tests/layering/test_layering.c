/* The library is a stack: a folder of lib/ includes only itself and those before it, cli/ sees only
 * include/, and no files include one another in a circle. These tests read the sources, so they run
 * from the project's top folder. */
#include "base/dictionary.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const folders[] = {
    "base",   "thread",   "kernel", "compute",    "graph",       "ops",     "optim",
    "passes", "plan",     "io",     "format",     "text",        "layers",  "spec",
    "hub",    "model",    "data",   "checkpoint", "weights",     "session", "infer",
    "train",  "commands", "api",    "onnx",       "predict_only"};

/* Paths are from the top folder, without their extensions, so a source and its header are one. */
typedef struct {
    int32_t from, to;
} include_edge;

static tt_dictionary modules;
static include_edge edges[1 << 13];
static size_t edge_count;

static bool is_in(const char *folder, const char *name) {
    char path[512];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return access(path, F_OK) == 0;
}

static int32_t add_module(const char *folder, const char *name) {
    char path[512];
    snprintf(path, sizeof path, "%s%.*s", folder, (int)(strrchr(name, '.') - name), name);
    int32_t number = tt_dictionary_add(&modules, path, &(tt_error){0});
    cr_assert(number >= 0);
    return number;
}

static void read_includes(const char *file) {
    FILE *stream = fopen(file, "r");
    cr_assert(stream != NULL, "cannot open %s", file);
    const char *root = strncmp(file, "cli/", 4) == 0 ? "cli/" : "lib/";
    char line[512], opening[2], name[256];
    while (fgets(line, sizeof line, stream)) {
        if (sscanf(line, " # include %1[\"<]%255[^\">]", opening, name) != 2 ||
            is_in("include", name) || (opening[0] == '<' && !is_in("lib", name)))
            continue;
        cr_expect(is_in(root, name) && !strstr(name, "..") && strncmp(file, "include/", 8) != 0,
                  "%s may not include %s", file, name);
        cr_assert(edge_count < TT_COUNT(edges));
        include_edge edge = {add_module("", file), add_module(root, name)};
        if (edge.from != edge.to)
            edges[edge_count++] = edge;
    }
    fclose(stream);
}

static void read_sources(void) {
    static const char *const patterns[] = {"lib/*/*.*", "lib/*/*/*.*", "lib/*/*/*/*.*",
                                           "cli/*.*",   "cli/*/*.*",   "include/*.h"};
    glob_t found = {0};
    for (size_t i = 0; i < TT_COUNT(patterns); i++)
        glob(patterns[i], i ? GLOB_APPEND : 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        read_includes(found.gl_pathv[i]);
    globfree(&found);
    cr_assert(edge_count > 0, "run the tests from the project's top folder");
}

static void forget_sources(void) {
    tt_dictionary_free(&modules);
}

TestSuite(layering, .init = read_sources, .fini = forget_sources);

/* The place of a module's folder in the stack. */
static size_t level_of(int32_t module) {
    const char *path = modules.words[module];
    for (size_t i = 0; i < TT_COUNT(folders); i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path + 4, folders[i], length) == 0 && path[4 + length] == '/')
            return i;
    }
    cr_assert_fail("the folder of %s has no place in the stack", path);
    return 0;
}

Test(layering, every_include_keeps_the_order) {
    for (const include_edge *edge = edges; edge < edges + edge_count; edge++)
        if (strncmp(modules.words[edge->from], "lib/", 4) == 0)
            cr_expect(level_of(edge->to) <= level_of(edge->from), "%s may not include %s",
                      modules.words[edge->from], modules.words[edge->to]);
}

typedef enum { UNSEEN, ON_PATH, CLEARED } module_state;

static void expect_no_circle_from(int32_t module, module_state *states) {
    states[module] = ON_PATH;
    for (const include_edge *edge = edges; edge < edges + edge_count; edge++) {
        if (edge->from != module)
            continue;
        cr_expect(states[edge->to] != ON_PATH, "%s includes %s, which leads back to it",
                  modules.words[module], modules.words[edge->to]);
        if (states[edge->to] == UNSEEN)
            expect_no_circle_from(edge->to, states);
    }
    states[module] = CLEARED;
}

Test(layering, no_includes_go_in_a_circle) {
    module_state *states = calloc((size_t)modules.count, sizeof *states);
    cr_assert(states);
    for (int32_t module = 0; module < modules.count; module++)
        if (states[module] == UNSEEN)
            expect_no_circle_from(module, states);
    free(states);
}
