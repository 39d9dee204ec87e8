#include "adb/bases.h"

#include "adb/files.h"
#include "failure.h"
#include "inputs.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct pushed_base {
    struct pushed_base *next;
    const char *folder, *place, *remote;
} pushed_base;

typedef struct {
    base_list *bases;
    const pushed_base *base; /* NULL if there is none */
    bool is_named;
} base_finding;

static bool is_same_place(const char *first, const char *second) {
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* The phone cannot see that its output would land on the desktop's base. */
static bool check_target_spares_base(const base_list *bases, const ttrain_base *base) {
    bool hits = bases->target && is_same_place(bases->target, base->folder);
    for (size_t i = 0; bases->target && !hits && i < base->files.count; i++)
        hits = is_same_place(
            bases->target, format_text(bases->device, "%s/%s", base->folder, base->files.names[i]));
    return !hits || wrong_call(bases->device->error,
                               "%s belongs to the base, which its runs need as it is; give --out "
                               "another name",
                               bases->target);
}

/* Other commands read the original weights, and starting weights may be compared with them. */
static bool only_runs_model(const arguments *given) {
    const command *called = given->command;
    return !given->text[OPTION_INIT] &&
           (called == &train_command || called == &eval_command || called == &predict_command ||
            called == &generate_command || called == &chat_command);
}

/* That of the model at `name`, or NULL. A fault in the call is the phone's to report. */
static const char *quantized_file_of(const base_list *bases, const char *name, const char *base) {
    const arguments *given = bases->given;
    ttrain_model_options for_model = model_options(given);
    for_model.base = base;
    for_model.isa = for_model.gemm = NULL;
    for_model.threads = 0;
    for_model.memory_limit = 0;
    for_model.warn = for_model.inform = NULL;
    for_model.report_init = NULL;
    ttrain_model *model = NULL;
    ttrain_error fault;
    const char *path = NULL;
    if (ttrain_model_open(&model, name, &for_model, &fault) == TTRAIN_OK &&
        ttrain_find_quantized_file(model, given->command == &train_command, &path, &fault) ==
            TTRAIN_OK &&
        path)
        path = format_text(bases->device, "%s", path);
    ttrain_model_free(model);
    return path;
}

/* NULL if the phone needs the original weights, as for a resumed run whose own setting is not the
 * model's. */
static const char *find_quantized_file(const base_list *bases, const ttrain_base *base) {
    const arguments *given = bases->given;
    if (!given || !only_runs_model(given))
        return NULL;
    const char *path = quantized_file_of(bases, given->operand, given->text[OPTION_BASE]);
    bool resumes = given->text[OPTION_RESUME] || given->text[OPTION_CONTINUE];
    if (!path || !resumes || !bases->target || access(bases->target, F_OK) != 0)
        return path;
    const char *runs_own = quantized_file_of(bases, bases->target, base->folder);
    return runs_own && strcmp(runs_own, path) == 0 ? path : NULL;
}

static const char *push_base(const base_list *bases, const ttrain_base *base) {
    const char *quantized = find_quantized_file(bases, base);
    return quantized
               ? push_quantized_base(bases->device, base->folder, base->small_files, quantized)
               : push_base_files(bases->device, base->folder, base->files);
}

static void push_found_base(const ttrain_base *base, void *context) {
    base_finding *finding = context;
    phone *device = finding->bases->device;
    pushed_base **link = &finding->bases->first;
    while (*link && strcmp((*link)->folder, base->folder) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = keep(device, sizeof **link);
        **link = (pushed_base){.folder = format_text(device, "%s", base->folder),
                               .place = format_text(device, "%s", base->place)};
        if (check_target_spares_base(finding->bases, base))
            (*link)->remote = push_base(finding->bases, base);
    }
    finding->base = *link;
    finding->is_named = base->is_named;
}

bool push_base_of(base_list *bases, const char *name, bool is_model, const char **remote) {
    base_finding finding = {.bases = bases};
    ttrain_error *error = bases->device->error;
    /* A further run, as in an average, may share the first one's base wherever that is. */
    bool shares = bases->first && ttrain_find_base(name, bases->first->folder, push_found_base,
                                                   &finding, error) == TTRAIN_OK;
    if (!shares &&
        ttrain_find_base(name, bases->moved_to, push_found_base, &finding, error) != TTRAIN_OK)
        return false;
    if (is_model && finding.base)
        bases->place = finding.base->place;
    *remote = finding.base && finding.is_named ? finding.base->remote : NULL;
    return !finding.base || finding.base->remote;
}

/* A run that lives on the phone finds its base among those of earlier calls. This call's are also
 * spelled out, since that is what shows them to be in use. */
const char *base_environment(const base_list *bases) {
    phone *device = bases->device;
    const char *script = "set --";
    for (const pushed_base *base = bases->first; base; base = base->next)
        script = format_text(device, "%s %s", script, base->remote);
    script = format_text(device,
                         "%s inputs/*/" BASE_FOLDER " inputs/*/" QUANTIZED_BASE_FOLDER
                         "; b=\"$*\"; export " TTRAIN_BASES_VARIABLE "=${b// /:}",
                         script);
    return bases->place ? format_text(device, "%s " BASE_PLACE_VARIABLE "=%s", script,
                                      shell_word(device, bases->place))
                        : script;
}
