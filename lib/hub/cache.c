#include "hub/cache.h"

#include "io/file.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_HUB_WORD = 96, LONGEST_REVISION = 64 };

#define HUB_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* The length of the owner's or the repository's name that starts `text`, or 0. */
static size_t measure_hub_word(const char *text) {
    size_t length = strspn(text, HUB_LETTERS "-.");
    bool fits = length && length <= LONGEST_HUB_WORD && strchr(HUB_LETTERS, text[0]) &&
                strchr(HUB_LETTERS, text[length - 1]);
    return fits ? length : 0;
}

bool tt_is_hub_name(const char *name) {
    size_t owner = measure_hub_word(name);
    if (!owner || name[owner] != '/' || strstr(name, "--") || strstr(name, ".."))
        return false;
    size_t rest = measure_hub_word(name + owner + 1);
    return rest && !name[owner + 1 + rest];
}

static const char *find_hub_cache(tt_arena *arena, tt_error *error) {
    static const struct {
        const char *variable, *rest;
    } places[] = {{"HF_HUB_CACHE", ""},
                  {"HUGGINGFACE_HUB_CACHE", ""},
                  {"HF_HOME", "/hub"},
                  {"XDG_CACHE_HOME", "/huggingface/hub"}};
    const char *start = "~", *rest = "/.cache/huggingface/hub", *home = getenv("HOME");
    for (size_t i = TT_COUNT(places); i-- > 0;) {
        const char *value = getenv(places[i].variable);
        if (value && *value) {
            start = value;
            rest = places[i].rest;
        }
    }
    bool is_at_home = home && start[0] == '~' && (!start[1] || start[1] == '/');
    return tt_arena_print(arena, error, "%s%s%s", is_at_home ? home : "", start + is_at_home, rest);
}

/* A download that named a commit leaves no branch. `revision` stays empty unless there is one. */
static void find_only_revision(const char *snapshots, char revision[LONGEST_REVISION + 1]) {
    DIR *folder = opendir(snapshots);
    int count = 0;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        size_t length = strlen(entry->d_name);
        if (entry->d_name[0] != '.' && length <= LONGEST_REVISION && !count++)
            memcpy(revision, entry->d_name, length + 1);
    }
    if (count > 1)
        revision[0] = 0;
    if (folder)
        closedir(folder);
}

static bool read_hub_branch(const char *path, char revision[LONGEST_REVISION + 1],
                            tt_error *error) {
    tt_file file;
    if (!tt_file_open_found(&file, path, error))
        return false;
    if (file.bytes.size)
        memcpy(revision, file.bytes.data, TT_MIN(file.bytes.size, (size_t)LONGEST_REVISION));
    revision[strspn(revision, HUB_LETTERS)] = 0;
    tt_file_close(&file);
    return true;
}

const char *tt_hub_cache_find(const char *repository, tt_arena *arena, tt_error *error) {
    int owner = (int)strcspn(repository, "/");
    const char *cache = find_hub_cache(arena, error);
    const char *root = cache ? tt_arena_print(arena, error, "%s/models--%.*s--%s", cache, owner,
                                              repository, repository + owner + 1)
                             : NULL;
    const char *branch = root ? tt_arena_print(arena, error, "%s/refs/main", root) : NULL;
    const char *snapshots = branch ? tt_arena_print(arena, error, "%s/snapshots", root) : NULL;
    if (!snapshots)
        return NULL;
    char revision[LONGEST_REVISION + 1] = "";
    if (!tt_is_regular_file(branch))
        find_only_revision(snapshots, revision);
    else if (!read_hub_branch(branch, revision, error))
        return NULL;
    const char *path = tt_arena_print(arena, error, "%s/%s", snapshots, revision);
    const char *config = path ? tt_arena_print(arena, error, "%s/config.json", path) : NULL;
    if (!config)
        return NULL;
    if (revision[0] && tt_is_regular_file(config))
        return path;
    tt_error_set(error, TTRAIN_ERROR_IO,
                 "%s is neither a file nor a model in the hub's cache, %s; to download the model, "
                 "run \"hf download %s\", or save its JSON and safetensors files from "
                 "https://huggingface.co/%s in a folder and name that",
                 repository, cache, repository, repository);
    tt_error_set_subject(error, repository);
    return NULL;
}
