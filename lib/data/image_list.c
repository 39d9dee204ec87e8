#include "data/image_list.h"

#include "base/dictionary.h"
#include "format/file_limits.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

typedef struct {
    const char *path, *name;
    bool is_folder, is_special; /* the second: a pipe or a device, which a read might wait on */
    dev_t device;
    ino_t inode;
} folder_entry;

typedef struct folder_listing {
    folder_entry self, *entries;
    size_t count;
    const struct folder_listing *parent;
} folder_listing;

typedef struct {
    tt_dataset *dataset;
    tt_image_list *list;
    bool holds_out;
    size_t other_count;
    const char *first_other;
    tt_dictionary folders; /* that have been entered, by device and inode */
    size_t visits;
} image_search;

/* What cannot be examined, such as a broken link, is a file that then cannot be read. */
static folder_entry examine_entry(const char *path, const char *name) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return (folder_entry){.path = path, .name = name};
    return (folder_entry){
        path, name, S_ISDIR(facts.st_mode), !S_ISREG(facts.st_mode), facts.st_dev, facts.st_ino};
}

static int is_users_entry(const struct dirent *entry) {
    const char *name = entry->d_name;
    return name[0] != '.' && strcmp(name, "__MACOSX") != 0 && strcasecmp(name, "Thumbs.db") != 0 &&
           strcasecmp(name, "desktop.ini") != 0;
}

static int compare_entry_names(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

static bool list_folder(tt_arena *arena, folder_listing *folder, tt_error *error) {
    const char *path = folder->self.path, *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    struct dirent **found;
    int count = scandir(path, &found, is_users_entry, compare_entry_names);
    if (count < 0)
        return tt_fail_system(error, errno, "cannot read %s", path);
    folder->entries = tt_arena_allocate(arena, (size_t)count + 1, sizeof(folder_entry), error);
    for (int i = 0; i < count; i++) {
        const char *inner = tt_arena_print(arena, error, "%s%s%s", path, slash, found[i]->d_name);
        if (inner && folder->entries)
            folder->entries[folder->count++] = examine_entry(inner, strrchr(inner, '/') + 1);
        free(found[i]);
    }
    free((void *)found);
    return folder->entries && folder->count == (size_t)count;
}

static bool add_image_file(image_search *search, tt_image_file file, tt_error *error) {
    tt_image_list *list = search->list;
    list->files =
        tt_arena_grow(&search->dataset->arena, list->files, list->count, sizeof file, error);
    if (list->files)
        list->files[list->count++] = file;
    return list->files != NULL;
}

static bool leads_back_up(const folder_entry *entry, const folder_listing *folder) {
    for (; folder; folder = folder->parent)
        if (folder->self.device == entry->device && folder->self.inode == entry->inode)
            return true;
    return false;
}

static bool check_folder_depth(const image_search *search, const folder_listing *folder,
                               tt_error *error) {
    int depth = 0;
    for (; folder; folder = folder->parent)
        depth++;
    return depth <= TT_MAX_FOLDER_DEPTH ||
           tt_fail(error, TTRAIN_ERROR_DATA, "%s: its folders are nested more than %d deep",
                   search->dataset->path, TT_MAX_FOLDER_DEPTH);
}

/* A few links to folders of links can make more paths than could ever be listed. */
static bool count_folder_visit(image_search *search, const folder_entry *folder, tt_error *error) {
    char identity[40];
    snprintf(identity, sizeof identity, "%llx:%llx", (unsigned long long)folder->device,
             (unsigned long long)folder->inode);
    return tt_dictionary_add(&search->folders, identity, error) >= 0 &&
           (++search->visits <= (size_t)search->folders.count + TT_MAX_REVISITED_FOLDERS ||
            tt_fail(error, TTRAIN_ERROR_DATA,
                    "%s: links lead more than %d times to folders that were already read",
                    search->dataset->path, TT_MAX_REVISITED_FOLDERS));
}

/* With no `class_name` yet, each folder inside is a class. */
static bool search_folder(image_search *search, const folder_listing *folder,
                          const char *class_name, tt_error *error) {
    for (size_t i = 0; i < folder->count; i++) {
        const folder_entry *entry = &folder->entries[i];
        if (entry->is_folder) {
            folder_listing inner = {.self = *entry, .parent = folder};
            if (!leads_back_up(entry, folder) &&
                !(check_folder_depth(search, folder, error) &&
                  count_folder_visit(search, entry, error) &&
                  list_folder(&search->dataset->arena, &inner, error) &&
                  search_folder(search, &inner, class_name ? class_name : entry->name, error)))
                return false;
        } else if (tt_is_image_name(entry->name) && !entry->is_special) {
            tt_image_file file = {entry->path, class_name, .is_held_out = search->holds_out};
            if (!add_image_file(search, file, error))
                return false;
        } else if (search->other_count++ == 0) {
            search->first_other = entry->path;
        }
    }
    return true;
}

static const folder_entry *find_part(const folder_listing *folder, const char *const *names) {
    for (; *names; names++)
        for (size_t i = 0; i < folder->count; i++)
            if (folder->entries[i].is_folder && strcasecmp(folder->entries[i].name, *names) == 0)
                return &folder->entries[i];
    return NULL;
}

static bool search_part(image_search *search, const folder_listing *top, const folder_entry *part,
                        tt_error *error) {
    folder_listing folder = {.self = *part, .parent = top};
    tt_dataset_say(search->dataset, false, "%s %s", search->holds_out ? "Validating on" : "Reading",
                   part->path);
    return list_folder(&search->dataset->arena, &folder, error) &&
           search_folder(search, &folder, NULL, error);
}

static bool search_top_folder(image_search *search, folder_entry entry, bool takes_validation,
                              tt_error *error) {
    folder_listing top = {.self = entry};
    if (!list_folder(&search->dataset->arena, &top, error))
        return false;
    const folder_entry *train = find_part(&top, (const char *[]){"train", "training", NULL});
    const folder_entry *test = find_part(&top, (const char *[]){"test", "testing", NULL});
    const folder_entry *val = find_part(&top, (const char *[]){"val", "valid", "validation", NULL});
    size_t folders = 0;
    for (size_t i = 0; i < top.count; i++)
        folders += top.entries[i].is_folder;
    /* Beside "bus" and "car", "train" is a class. */
    if (!train || (!test && !val && folders > 1))
        return search_folder(search, &top, NULL, error);
    if (search->dataset->purpose != TT_DATA_TRAIN)
        return search_part(search, &top, test ? test : val ? val : train, error);
    if (!search_part(search, &top, train, error))
        return false;
    search->holds_out = val && takes_validation;
    bool done = !search->holds_out || search_part(search, &top, val, error);
    search->holds_out = false;
    return done;
}

static bool search_given_paths(image_search *search, bool takes_validation, tt_error *error) {
    const tt_dataset *dataset = search->dataset;
    const tt_image_list *list = search->list;
    for (size_t i = 0; i <= dataset->more_paths.count; i++) {
        const char *path = i ? dataset->more_paths.items[i - 1] : dataset->path;
        folder_entry entry = examine_entry(path, path);
        size_t before = list->count;
        if (!((i ? entry.is_folder : dataset->is_folder)
                  ? search_top_folder(search, entry, takes_validation, error)
                  : add_image_file(search, (tt_image_file){path, .is_named = true}, error)))
            return false;
        if (list->count == before)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "%s: a folder must hold JPEG or PNG files, or be laid out like MNIST; "
                           "for other data, name the file",
                           path);
    }
    return true;
}

bool tt_list_images(tt_dataset *dataset, bool takes_validation, tt_image_list *list,
                    tt_error *error) {
    image_search search = {.dataset = dataset, .list = list};
    bool listed = search_given_paths(&search, takes_validation, error);
    tt_dictionary_free(&search.folders);
    if (listed && search.other_count)
        tt_dataset_say(dataset, false, "Left out %zu file%s not named as JPEG or PNG, such as %s",
                       search.other_count, search.other_count == 1 ? "" : "s", search.first_other);
    return listed;
}
