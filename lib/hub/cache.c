#include "hub/cache.h"

#include "io/file.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { LONGEST_HUB_WORD = 96, LONGEST_REVISION = 64 };

#define CACHED_MODEL "models--"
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

/* The length of ORG in "models--ORG--NAME", or 0 if the entry is another's. */
static int measure_cached_owner(const char *entry, const char *name, bool any_case) {
    size_t prefix = strlen(CACHED_MODEL);
    const char *dashes =
        strncmp(entry, CACHED_MODEL, prefix) == 0 ? strstr(entry + prefix, "--") : NULL;
    return dashes && (any_case ? strcasecmp : strcmp)(dashes + 2, name) == 0
               ? (int)(dashes - entry - (ptrdiff_t)prefix)
               : 0;
}

static bool complete_cached_name(const char *name, bool any_case, tt_arena *arena,
                                 const char **repository, tt_error *error) {
    *repository = NULL;
    const char *cache = find_hub_cache(arena, error);
    DIR *folder = cache ? opendir(cache) : NULL;
    bool found = cache && (folder || errno != ENOMEM || tt_fail_memory(error));
    for (const struct dirent *entry; found && folder && (entry = readdir(folder));) {
        int owner = measure_cached_owner(entry->d_name, name, any_case);
        if (!owner)
            continue;
        const char *other = *repository;
        *repository =
            tt_arena_print(arena, error, "%.*s/%s", owner, entry->d_name + strlen(CACHED_MODEL),
                           entry->d_name + strlen(entry->d_name) - strlen(name));
        found = *repository &&
                (!other || tt_fail(error, TTRAIN_ERROR_USAGE,
                                   "the hub's cache has both %s and %s; give the whole name", other,
                                   *repository));
    }
    if (folder)
        closedir(folder);
    return found;
}

/* The hub takes a name in any case. */
bool tt_hub_cache_complete(const char *name, tt_arena *arena, const char **repository,
                           tt_error *error) {
    return complete_cached_name(name, false, arena, repository, error) &&
           (*repository || complete_cached_name(name, true, arena, repository, error));
}

/* `inside` is a path within the repository's part of the cache. */
static const char *path_in_hub_cache(const char *repository, const char *inside, tt_arena *arena,
                                     tt_error *error) {
    int owner = (int)strcspn(repository, "/");
    const char *cache = find_hub_cache(arena, error);
    return cache ? tt_arena_print(arena, error, "%s/" CACHED_MODEL "%.*s--%s/%s", cache, owner,
                                  repository, repository + owner + 1, inside)
                 : NULL;
}

bool tt_hub_cache_list(const char *repository, tt_arena *arena, ttrain_names *folders,
                       tt_error *error) {
    const char *snapshots = path_in_hub_cache(repository, "snapshots", arena, error);
    DIR *folder = snapshots ? opendir(snapshots) : NULL;
    const char **names = NULL;
    size_t count = 0;
    bool listed = snapshots && (folder || errno != ENOMEM || tt_fail_memory(error));
    for (const struct dirent *entry; listed && folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        names = tt_arena_grow(arena, (void *)names, count, sizeof *names, error);
        listed = names &&
                 (names[count++] = tt_arena_print(arena, error, "%s/%s", snapshots, entry->d_name));
    }
    if (folder)
        closedir(folder);
    *folders = (ttrain_names){names, listed ? count : 0};
    return listed;
}

/* Sets `folder`, to NULL if there is none. A download that named a commit leaves no branch. */
static bool find_main_revision(const char *repository, tt_arena *arena, const char **folder,
                               tt_error *error) {
    const char *branch = path_in_hub_cache(repository, "refs/main", arena, error);
    if (!branch)
        return false;
    if (!tt_is_regular_file(branch)) {
        ttrain_names all;
        bool listed = tt_hub_cache_list(repository, arena, &all, error);
        *folder = all.count == 1 ? all.names[0] : NULL;
        return listed;
    }
    tt_file file;
    if (!tt_file_open_found(&file, branch, error))
        return false;
    char inside[sizeof "snapshots/" + LONGEST_REVISION] = "snapshots/";
    char *revision = inside + strlen(inside);
    if (file.bytes.size)
        memcpy(revision, file.bytes.data, TT_MIN(file.bytes.size, (size_t)LONGEST_REVISION));
    revision[strspn(revision, HUB_LETTERS)] = '\0';
    tt_file_close(&file);
    return (*folder = path_in_hub_cache(repository, inside, arena, error)) != NULL;
}

const char *tt_hub_cache_find(const char *repository, tt_arena *arena, tt_error *error) {
    const char *folder, *config = NULL, *cache = find_hub_cache(arena, error);
    if (!cache || !find_main_revision(repository, arena, &folder, error) ||
        (folder && !(config = tt_arena_print(arena, error, "%s/config.json", folder))))
        return NULL;
    if (config && tt_is_regular_file(config))
        return folder;
    tt_error_set(error, TTRAIN_ERROR_IO,
                 "%s is neither a file nor a model in the hub's cache, %s; to download the model, "
                 "run \"hf download %s\", or save its JSON and safetensors files from "
                 "https://huggingface.co/%s in a folder and name that",
                 repository, cache, repository, repository);
    tt_error_set_subject(error, repository);
    return NULL;
}
