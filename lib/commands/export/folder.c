/* Writes a folder that peft or transformers loads. Its files cannot all be replaced at once, and
 * new tensors beside old settings would load without complaint. So the old settings go just before
 * the first new file comes, and the new settings come last. */
#include "commands/export/export.h"

#include "io/destination.h"
#include "weights/adapter_settings.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const tt_folder_kind tt_adapter_folder = {"an adapter", TT_PEFT_TENSORS, TT_PEFT_SETTINGS};
const tt_folder_kind tt_merged_folder = {"a model", "model.safetensors", "config.json"};

bool tt_export_json(const cJSON *json, const char *path, tt_error *error) {
    char *text = tt_json_print(json, true, error);
    if (!text)
        return false;
    size_t length = strlen(text);
    text[length] = '\n'; /* in place of the terminator */
    bool written = tt_replace_file(path, text, length + 1, error);
    free(text);
    return written;
}

static bool fail_to_make_folder(const char *folder, tt_error *error) {
    return tt_fail_system(error, errno, "cannot make the folder %s", folder);
}

static bool make_export_folder(const char *folder, tt_error *error) {
    return mkdir(folder, 0777) == 0 || errno == EEXIST || fail_to_make_folder(folder, error);
}

static bool remove_exported_file(const char *path, tt_error *error) {
    return unlink(path) == 0 || errno == ENOENT || tt_fail_to_write(path, errno, error);
}

static bool refuse_present_file(const char *path, tt_error *error) {
    return tt_check_destination(path, false, error);
}

/* Those in the folder that would be part of a model there, such as a chat template. */
static bool visit_small_files(const char *folder, bool (*visit)(const char *, tt_error *),
                              tt_arena *arena, tt_error *error) {
    DIR *listing = opendir(folder);
    if (!listing)
        return tt_fail_to_write(folder, errno, error);
    bool visited = true;
    for (const struct dirent *file; visited && (file = readdir(listing));)
        if (tt_is_hub_small_file(file->d_name)) {
            const char *path = tt_arena_print(arena, error, "%s/%s", folder, file->d_name);
            visited = path && visit(path, error);
        }
    closedir(listing);
    return visited;
}

bool tt_check_folder_lacks(const char *folder, const tt_folder_kind *kind, tt_error *error) {
    tt_arena arena = {0};
    const char *settings = tt_arena_print(&arena, error, "%s/%s", folder, kind->settings_name);
    bool lacks = settings && (!tt_is_regular_file(settings) ||
                              tt_fail(error, TTRAIN_ERROR_USAGE,
                                      "%s holds %s, and transformers loads an adapter on top of "
                                      "the weights beside it; give another folder",
                                      folder, kind->title));
    tt_arena_free(&arena);
    return lacks;
}

static bool check_folder_files(const char *folder, const tt_folder_kind *kind, bool replace,
                               tt_arena *arena, tt_error *error) {
    const char *settings = tt_arena_print(arena, error, "%s/%s", folder, kind->settings_name);
    const char *tensors = tt_arena_print(arena, error, "%s/%s", folder, kind->tensors_name);
    if (!settings || !tensors || !tt_check_destination(settings, replace, error) ||
        !tt_check_destination(tensors, replace, error))
        return false;
    if (kind == &tt_adapter_folder)
        return true;
    if (!tt_check_folder_lacks(folder, &tt_adapter_folder, error))
        return false;
    /* A link is written through, and in the hub's cache it leads to a file that models share. */
    struct stat facts;
    if (lstat(tensors, &facts) == 0 && S_ISLNK(facts.st_mode))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s is a link to another model's weights; give another folder", tensors);
    return replace || visit_small_files(folder, refuse_present_file, arena, error);
}

bool tt_check_export_folder(const char *folder, const tt_folder_kind *kind, bool replace,
                            tt_error *error) {
    if (tt_is_regular_file(folder))
        return tt_fail(error, TTRAIN_ERROR_USAGE, "%s is a file, and %s is a folder", folder,
                       kind->title);
    if (mkdir(folder, 0777) == 0)
        return rmdir(folder) == 0 || fail_to_make_folder(folder, error);
    if (errno != EEXIST)
        return fail_to_make_folder(folder, error);
    tt_arena arena = {0};
    bool writable = check_folder_files(folder, kind, replace, &arena, error);
    tt_arena_free(&arena);
    return writable;
}

static bool copy_base_file(const char *folder, const tt_hub_entry *entry, tt_arena *arena,
                           tt_error *error) {
    const char *slash = strchr(entry->name, '/');
    const char *inner = tt_arena_print(arena, error, "%s/%.*s", folder,
                                       slash ? (int)(slash - entry->name) : 0, entry->name);
    const char *path = tt_arena_print(arena, error, "%s/%s", folder, entry->name);
    return inner && path && make_export_folder(inner, error) &&
           tt_replace_file(path, entry->file.bytes.data, entry->file.bytes.size, error);
}

static bool copy_base_files(const char *folder, const tt_folder_contents *contents, tt_arena *arena,
                            tt_error *error) {
    if (!visit_small_files(folder, remove_exported_file, arena, error))
        return false;
    for (size_t i = 0; i < tt_hub_entry_count(contents->base); i++) {
        const tt_hub_entry *entry = tt_hub_entry_at(contents->base, i);
        if (!entry->is_weights && strcmp(entry->name, contents->kind->settings_name) != 0 &&
            contents->takes(entry->name, contents->context) &&
            !copy_base_file(folder, entry, arena, error))
            return false;
    }
    return true;
}

static bool write_folder_files(const char *folder, const tt_folder_contents *contents,
                               tt_arena *arena, tt_error *error) {
    const tt_folder_kind *kind = contents->kind;
    const char *settings = tt_arena_print(arena, error, "%s/%s", folder, kind->settings_name);
    const char *path = tt_arena_print(arena, error, "%s/%s", folder, kind->tensors_name);
    if (!settings || !path || !make_export_folder(folder, error))
        return false;
    tt_replacement *tensors = tt_replacement_begin(path, error);
    bool written = tensors &&
                   tt_safetensors_write(tt_replacement_sink(tensors), contents->tensors,
                                        TT_SELECT_MERGED, error) &&
                   tt_hub_folder_check(contents->base, error) &&
                   remove_exported_file(settings, error);
    return tt_replacement_finish(tensors, written, error) &&
           (!contents->takes || copy_base_files(folder, contents, arena, error)) &&
           tt_export_json(contents->settings, settings, error);
}

bool tt_write_export_folder(const char *folder, const tt_folder_contents *contents,
                            tt_error *error) {
    tt_arena arena = {0};
    bool written = write_folder_files(folder, contents, &arena, error);
    tt_arena_free(&arena);
    return written;
}
