#include "adb/bases.h"

#include "adb/files.h"
#include "inputs.h"

#include <string.h>

typedef struct pushed_base {
    struct pushed_base *next;
    const char *folder, *place, *remote;
} pushed_base;

typedef struct {
    base_list *bases;
    const pushed_base *base; /* NULL if there is none */
    bool is_named;
} base_finding;

static void push_found_base(const ttrain_base *base, void *context) {
    base_finding *finding = context;
    phone *device = finding->bases->device;
    pushed_base **link = &finding->bases->first;
    while (*link && strcmp((*link)->folder, base->folder) != 0)
        link = &(*link)->next;
    if (!*link) {
        *link = keep(device, sizeof **link);
        **link = (pushed_base){.folder = format_text(device, "%s", base->folder),
                               .place = format_text(device, "%s", base->place),
                               .remote = push_base_files(device, base->folder, base->files)};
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
    *remote = finding.is_named ? finding.base->remote : NULL;
    return !finding.base || finding.base->remote;
}

/* A run that lives on the phone finds its base among those of earlier calls. This call's are also
 * spelled out, since that is what shows them to be in use. */
const char *base_environment(const base_list *bases) {
    phone *device = bases->device;
    const char *script = "set --";
    for (const pushed_base *base = bases->first; base; base = base->next)
        script = format_text(device, "%s %s", script, base->remote);
    script = format_text(
        device, "%s inputs/*/" BASE_FOLDER "; b=\"$*\"; export " TTRAIN_BASES_VARIABLE "=${b// /:}",
        script);
    return bases->place ? format_text(device, "%s " BASE_PLACE_VARIABLE "=%s", script,
                                      shell_word(device, bases->place))
                        : script;
}
