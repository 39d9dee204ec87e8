/* Finds a run's base, and takes the weights that were left there. */
#include "checkpoint/base.h"

#include "checkpoint/base_record.h"
#include "hub/cache.h"
#include "ttrain_tools.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *recorded_base_place(const tt_checkpoint *checkpoint) {
    return tt_json_get(checkpoint->base_record, "place")->valuestring;
}

/* ---- A run that stands alone ---- */

static bool open_carried_base(tt_checkpoint *checkpoint, tt_arena *arena, tt_error *error) {
    const char *path = tt_arena_print(arena, error, "%s: base", checkpoint->path);
    tt_hub_folder *folder = path ? tt_hub_folder_create(path, error) : NULL;
    bool opened = folder && tt_hub_folder_set_place(folder, recorded_base_place(checkpoint), error);
    const cJSON *file = tt_json_get(checkpoint->base_record, "files")->child;
    for (; opened && file; file = file->next) {
        const char *member = tt_arena_print(arena, error, TT_BASE_MEMBERS "%s", file->string);
        tt_bytes bytes;
        opened = member && tt_checkpoint_bytes(checkpoint, member, &bytes, error) &&
                 tt_hub_folder_add(folder, file->string, bytes, error);
    }
    tt_file_release(&checkpoint->file);
    if (opened)
        checkpoint->base = folder;
    else
        tt_hub_folder_close(folder);
    return opened;
}

/* ---- Looking for a base ---- */

/* Since a folder is known by its hashes, it does no harm to try many. */
typedef struct {
    tt_checkpoint *checkpoint;
    tt_arena *arena;
    tt_error *error; /* why the first folder that is there will not do */
    bool has_candidate, is_over;
} base_search;

/* A `copy` stands in for the base, which keeps its recorded place. `name` is NULL if it could not
 * be made. */
static void try_base_folder(base_search *search, const char *name, bool is_copy) {
    if (search->is_over)
        return;
    tt_checkpoint *checkpoint = search->checkpoint;
    tt_error fault = {.status = TTRAIN_ERROR_MEMORY, .message = "out of memory"};
    tt_hub_folder *folder = name ? tt_hub_folder_open(name, &fault) : NULL;
    if (folder && tt_match_base_files(checkpoint, folder, &fault) &&
        (!is_copy || tt_hub_folder_set_place(folder, recorded_base_place(checkpoint), &fault))) {
        checkpoint->base = folder;
        search->is_over = true;
        return;
    }
    tt_hub_folder_close(folder);
    search->is_over = fault.status == TTRAIN_ERROR_MEMORY;
    bool is_absent = name && !folder && ttrain_error_is_about(&fault, name);
    if (search->is_over || (!is_absent && !search->has_candidate))
        *search->error = fault;
    search->has_candidate |= !is_absent;
}

/* A later download moves the main branch on, and leaves the earlier revision. */
static void try_cached_revisions(base_search *search, const char *repository) {
    ttrain_names folders;
    tt_error fault;
    if (!tt_hub_cache_list(repository, search->arena, &folders, &fault))
        try_base_folder(search, NULL, true);
    for (size_t i = 0; i < folders.count; i++)
        try_base_folder(search, folders.names[i], true);
}

/* A run that was moved together with its base shares a folder with it still. So the ends of the
 * recorded path are tried under the run's folder, and under those above it. */
static void try_beside_run(base_search *search, const char *place) {
    enum { MOST_LEVELS = 4 };
    char above[PATH_MAX];
    tt_error fault;
    if (search->checkpoint->file.borrowed || !realpath(search->checkpoint->path, above))
        return;
    char *slash = strrchr(above, '/');
    for (int up = 0; up < MOST_LEVELS && slash; up++, slash = strrchr(above, '/')) {
        *slash = '\0';
        int levels = 0;
        for (size_t at = strlen(place); at-- > 0 && levels < MOST_LEVELS;) {
            if (place[at] == '/' || (at > 0 && place[at - 1] != '/'))
                continue;
            try_base_folder(
                search, tt_arena_print(search->arena, &fault, "%s/%s", above, place + at), false);
            levels++;
        }
    }
}

/* These may be any models at all, so none is blamed for differing. */
static void try_listed_folders(base_search *search) {
    tt_error fault;
    base_search quiet = {search->checkpoint, search->arena, &fault, .is_over = search->is_over};
    const char *rest = getenv(TTRAIN_BASES_VARIABLE);
    for (; !quiet.is_over && rest && *rest; rest += strspn(rest, ":")) {
        int length = (int)strcspn(rest, ":");
        try_base_folder(&quiet, tt_arena_print(quiet.arena, &fault, "%.*s", length, rest), true);
        rest += length;
    }
    if (quiet.is_over && !search->is_over && !search->checkpoint->base)
        *search->error = fault;
    search->is_over = quiet.is_over;
}

static bool refuse_lost_base(const tt_checkpoint *checkpoint, tt_error *error) {
    const char *place = recorded_base_place(checkpoint);
    tt_error_set(error, TTRAIN_ERROR_IO, "%s needs its base, %s, which is not ", checkpoint->path,
                 place);
    if (tt_is_hub_name(place))
        tt_error_append(error, "in the hub's cache; run \"hf download %s\", or ", place);
    else
        tt_error_append(error, "there; ");
    tt_error_append(error, "name the folder that has it now with %s", tt_setting_name("base"));
    tt_error_set_subject(error, "base");
    return false;
}

static bool refuse_other_base(const tt_checkpoint *checkpoint, tt_error *error) {
    if (error->status == TTRAIN_ERROR_MEMORY)
        return false;
    bool differs = error->status == TTRAIN_ERROR_MISMATCH;
    tt_error_locate(error, "%s: its base %s", checkpoint->path,
                    differs ? "has changed" : "cannot be read");
    tt_error_append(error, "; name a copy of the original with %s", tt_setting_name("base"));
    tt_error_set_subject(error, "base");
    return false;
}

static bool open_named_base(tt_checkpoint *checkpoint, const char *name, tt_error *error) {
    tt_hub_folder *folder = tt_hub_folder_open(name, error);
    if (!folder)
        return tt_fail_at(error, "%s", tt_setting_name("base"));
    if (tt_match_base_files(checkpoint, folder, error)) {
        checkpoint->base = folder;
        return true;
    }
    tt_hub_folder_close(folder);
    if (error->status != TTRAIN_ERROR_MISMATCH)
        return refuse_other_base(checkpoint, error);
    tt_error_locate(error, "%s was made from %s, and %s is another model, or another version of it",
                    checkpoint->path, recorded_base_place(checkpoint), name);
    tt_error_set_subject(error, "base");
    return false;
}

static bool search_for_base(tt_checkpoint *checkpoint, const char *moved_to, tt_arena *arena,
                            tt_error *error) {
    base_search search = {checkpoint, arena, .error = error};
    const char *place = recorded_base_place(checkpoint);
    if (moved_to)
        try_base_folder(&search, moved_to, false);
    try_base_folder(&search, place, true);
    if (!search.is_over && tt_is_hub_name(place))
        try_cached_revisions(&search, place);
    try_listed_folders(&search);
    if (!search.is_over)
        try_beside_run(&search, place);
    if (checkpoint->base)
        return true;
    return search.has_candidate ? refuse_other_base(checkpoint, error)
                                : refuse_lost_base(checkpoint, error);
}

bool tt_checkpoint_open_base(tt_checkpoint *checkpoint, tt_base_hint hint, tt_error *error) {
    if (checkpoint->base || !tt_checkpoint_has_base(checkpoint))
        return true;
    if (!tt_read_base_record(checkpoint, error))
        return false;
    if (checkpoint->needs_base && hint.open && !tt_hub_folder_is_carried(hint.open)) {
        if (tt_match_base_files(checkpoint, hint.open, error))
            checkpoint->base = tt_hub_folder_retain(hint.open);
        if (checkpoint->base || error->status != TTRAIN_ERROR_MISMATCH)
            return checkpoint->base != NULL;
    }
    /* Where the caller has a base already, the option may have been meant for that one. */
    if (checkpoint->needs_base && hint.moved_to && !hint.open)
        return open_named_base(checkpoint, hint.moved_to, error);
    tt_arena arena = {0};
    bool opened = checkpoint->needs_base ? search_for_base(checkpoint, hint.moved_to, &arena, error)
                                         : open_carried_base(checkpoint, &arena, error);
    tt_arena_free(&arena);
    return opened;
}

bool tt_checkpoint_share_base(tt_checkpoint *checkpoint, tt_hub_folder *base, tt_error *error) {
    if (!tt_checkpoint_has_base(checkpoint))
        return !base || tt_fail(error, TTRAIN_ERROR_MISMATCH,
                                "it was made from a spec, not from %s", tt_hub_folder_place(base));
    if (!tt_read_base_record(checkpoint, error))
        return false;
    if (!base)
        return tt_fail(error, TTRAIN_ERROR_MISMATCH, "it was made from %s, not from a spec",
                       recorded_base_place(checkpoint));
    if (!tt_match_base_files(checkpoint, base, error))
        return error->status == TTRAIN_ERROR_MISMATCH && tt_fail_at(error, "its base was another");
    if (checkpoint->needs_base && !tt_hub_folder_is_carried(base))
        checkpoint->base = tt_hub_folder_retain(base);
    return true;
}

bool tt_checkpoint_give_base(tt_checkpoint *checkpoint, const ttrain_model_options *options,
                             tt_hub_folder **base, tt_error *error) {
    if (!tt_checkpoint_open_base(checkpoint, (tt_base_hint){.moved_to = options->base}, error))
        return false;
    *base = tt_hub_folder_retain(checkpoint->base);
    return !checkpoint->needs_base || !options->base_place ||
           tt_hub_folder_set_place(*base, options->base_place, error);
}

/* ---- Its weights ---- */

static bool add_base_tensors(tt_checkpoint *checkpoint, tt_safetensors *tensors, tt_error *error) {
    if (!tt_checkpoint_open_base(checkpoint, (tt_base_hint){0}, error))
        return false;
    const tt_safetensors *base = tt_hub_tensors(checkpoint->base, error);
    const cJSON *names = tt_json_get(checkpoint->base_record, "tensors"), *name;
    size_t count = tensors->count + (size_t)cJSON_GetArraySize(names);
    tt_named_array *all =
        base ? tt_arena_allocate(&tensors->arena, count + 1, sizeof *all, error) : NULL;
    if (!all)
        return false;
    for (size_t i = 0; i < tensors->count; i++)
        all[i] = tensors->tensors[i];
    tensors->tensors = all;
    const tt_safetensors own = {.tensors = all, .count = tensors->count};
    cJSON_ArrayForEach (name, names) {
        if (tt_safetensors_find(&own, name->string)) /* another program has added it */
            continue;
        const tt_named_array *tensor = tt_safetensors_find(base, name->valuestring);
        if (!tensor)
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                           "%s: " TT_MEMBER_BASE " is damaged: the base has no tensor %s",
                           checkpoint->path, name->valuestring);
        all[tensors->count] = *tensor;
        all[tensors->count++].name = name->string;
    }
    return tt_safetensors_sort(tensors, error) ||
           tt_fail_at(error, "%s: " TT_MEMBER_BASE, checkpoint->path);
}

bool tt_checkpoint_whole_tensors(tt_checkpoint *checkpoint, const char *member,
                                 tt_safetensors *tensors, tt_error *error) {
    if (!tt_checkpoint_tensors(checkpoint, member, tensors, error))
        return false;
    if (!checkpoint->needs_base || strcmp(member, TT_MEMBER_OPTIMIZER) == 0 ||
        add_base_tensors(checkpoint, tensors, error))
        return true;
    tt_safetensors_free(tensors);
    return false;
}
