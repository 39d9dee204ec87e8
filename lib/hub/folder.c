#include "hub/folder.h"

#include "base/names.h"
#include "format/shards.h"
#include "hub/cache.h"
#include "io/file_limits.h"
#include "ttrain_tools.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The small files that can change what a model computes. Each module that modules.json lists adds
 * the config.json of its own folder. */
static const struct {
    const char *name;
    const char *unless; /* a file that makes this one needless */
} hub_small_files[] = {
    {.name = "config.json"},
    {.name = "generation_config.json"},
    {.name = "preprocessor_config.json"},
    {.name = "modules.json"},
    {.name = "sentence_bert_config.json"},
    {.name = "config_sentence_transformers.json"},
    {.name = "tokenizer.json"},
    {.name = "tokenizer_config.json"},
    {.name = "special_tokens_map.json"},
    {.name = "added_tokens.json"},
    {.name = "chat_template.jinja"},
    {.name = "additional_chat_templates/tool_use.jinja"},
    {.name = "chat_template.json"},
    {.name = "vocab.txt", .unless = "tokenizer.json"},
    {.name = "vocab.json", .unless = "tokenizer.json"},
    {.name = "merges.txt", .unless = "tokenizer.json"},
};

typedef struct {
    tt_hub_entry entry;
    cJSON *json; /* once it has been parsed */
} hub_member;

typedef struct hub_quantized {
    struct hub_quantized *earlier;
    const char *path;
    tt_file file;
    tt_quantized_contents contents;
} hub_quantized;

struct tt_hub_folder {
    tt_shared shared;
    tt_arena arena;
    const char *path, *place;
    bool is_carried;
    hub_member **members;
    size_t count;
    tt_safetensors tensors;
    bool has_tensors;
    hub_quantized *quantized; /* the last that was opened */
    bool is_quantized;        /* that one takes the place of its weights */
    tt_hub_slot text;
};

/* ---- Finding ---- */

static bool is_hub_directory(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

/* Many a missing file is spelled as a hub name is. One with such an ending, or in a folder that
 * exists, is left to be reported as a file. */
static bool may_be_missing_file(const char *name, const char *owner) {
    static const char *const endings[] = {".json", ".ttrain", ".onnx", ".safetensors"};
    for (size_t i = 0; i < TT_COUNT(endings); i++)
        if (tt_ends_with(name, endings[i]))
            return true;
    return is_hub_directory(owner);
}

/* Sets `repository` too, to NULL for a folder. */
static bool locate_hub_model(const char *name, tt_arena *arena, const char **path,
                             const char **repository, tt_error *error) {
    *path = *repository = NULL;
    struct stat facts;
    if (stat(name, &facts) == 0) {
        const char *config = tt_arena_print(arena, error, "%s/config.json", name);
        if (config && lstat(config, &facts) == 0)
            *path = name;
        return config != NULL;
    }
    if (!strchr(name, '/'))
        return tt_hub_cache_complete(name, arena, repository, error) &&
               (!*repository || (*path = tt_hub_cache_find(*repository, arena, error)));
    if (!tt_is_hub_name(name))
        return true;
    const char *owner = tt_arena_print(arena, error, "%.*s", tt_folder_length(name), name);
    if (!owner)
        return false;
    *repository = name;
    *path = tt_hub_cache_find(name, arena, error);
    return *path || (error->status == TTRAIN_ERROR_IO && may_be_missing_file(name, owner));
}

bool tt_hub_locate(const char *name, tt_arena *arena, const char **path, tt_error *error) {
    const char *repository;
    return locate_hub_model(name, arena, path, &repository, error);
}

/* ---- Its files ---- */

static hub_member *find_hub_member(const tt_hub_folder *folder, const char *name) {
    for (size_t i = 0; i < folder->count; i++)
        if (strcmp(folder->members[i]->entry.name, name) == 0)
            return folder->members[i];
    return NULL;
}

static hub_member *append_hub_member(tt_hub_folder *folder, const char *name, tt_error *error) {
    tt_arena *arena = &folder->arena;
    hub_member **members =
        tt_arena_grow(arena, folder->members, folder->count, sizeof(hub_member *), error);
    hub_member *member = members ? tt_arena_allocate(arena, 1, sizeof *member, error) : NULL;
    if (!member || !(member->entry.name = tt_arena_print(arena, error, "%s", name)))
        return NULL;
    folder->members = members;
    return members[folder->count++] = member;
}

static const char *path_in_hub_folder(tt_hub_folder *folder, const char *name, tt_error *error) {
    return tt_arena_print(&folder->arena, error, "%s/%s", folder->path, name);
}

typedef enum { HUB_SMALL_FILE, HUB_WEIGHTS, HUB_SHARD } hub_file_role;

/* Only a shard must exist. A link whose target is gone is a damaged download, not an absence. */
static bool open_hub_member(tt_hub_folder *folder, const char *name, hub_file_role role,
                            tt_error *error) {
    const char *path = path_in_hub_folder(folder, name, error);
    if (!path)
        return false;
    struct stat facts;
    if (find_hub_member(folder, name) ||
        (role != HUB_SHARD && lstat(path, &facts) != 0 && (errno == ENOENT || errno == ENOTDIR)))
        return true;
    hub_member *member = append_hub_member(folder, name, error);
    if (!member || !tt_file_open_lasting(&member->entry.file, path, error))
        return false;
    member->entry.is_weights = role != HUB_SMALL_FILE;
    return role != HUB_SMALL_FILE || member->entry.file.bytes.size <= TT_MAX_HUB_FILE ||
           tt_fail(error, TTRAIN_ERROR_SPEC, "%s: it has %zu bytes; the limit is %d", path,
                   member->entry.file.bytes.size, TT_MAX_HUB_FILE);
}

static const cJSON *parse_hub_member(const tt_hub_folder *folder, hub_member *member,
                                     tt_error *error) {
    const tt_file *file = &member->entry.file;
    if (!member->json) {
        member->json = tt_json_parse_within((const char *)file->bytes.data, file->bytes.size,
                                            TT_MAX_JSON_VALUES, TTRAIN_ERROR_SPEC, error);
        tt_file_release(file);
    }
    if (!member->json)
        tt_error_locate(error, "%s/%s", folder->path, member->entry.name);
    return member->json;
}

static bool open_module_configs(tt_hub_folder *folder, tt_error *error) {
    const cJSON *modules, *module;
    if (!tt_hub_json(folder, "modules.json", &modules, error))
        return false;
    if (cJSON_GetArraySize(modules) > TT_MAX_HUB_MODULES)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s/modules.json: it has more than %d modules",
                       folder->path, TT_MAX_HUB_MODULES);
    cJSON_ArrayForEach (module, modules) {
        const cJSON *item = tt_json_get(module, "path");
        const char *place = cJSON_GetStringValue(item);
        if (!place || !*place)
            continue;
        const char *name = tt_arena_print(&folder->arena, error, "%s/config.json", place);
        if (name && !tt_is_hub_small_file(name))
            return tt_fail(error, TTRAIN_ERROR_SPEC,
                           "%s/modules.json: path: expected the name of a folder in this one, "
                           "found %s",
                           folder->path, tt_json_describe(item).text);
        if (!name || !open_hub_member(folder, name, HUB_SMALL_FILE, error))
            return false;
    }
    return true;
}

static void close_hub_quantized(hub_quantized *quantized) {
    tt_safetensors_free(&quantized->contents.tensors);
    tt_file_close(&quantized->file);
}

static bool starts_with_header(const hub_quantized *quantized, tt_bytes header) {
    tt_bytes bytes = quantized->file.bytes;
    return !header.size ||
           (bytes.size >= header.size && memcmp(bytes.data, header.data, header.size) == 0);
}

const tt_safetensors *tt_hub_open_quantized(tt_hub_folder *folder, const char *path,
                                            tt_bytes header, tt_error *error) {
    if (folder->quantized && starts_with_header(folder->quantized, header))
        return &folder->quantized->contents.tensors;
    hub_quantized *opened = tt_arena_allocate(&folder->arena, 1, sizeof *opened, error);
    if (!opened || !(opened->path = tt_arena_print(&folder->arena, error, "%s", path)) ||
        !tt_file_open_lasting(&opened->file, path, error))
        return NULL;
    bool is_expected =
        starts_with_header(opened, header) ||
        tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it is damaged: its header is wrong");
    uint64_t hash; /* by which the watch tells a change of owner or mode from one of its bytes */
    if (!is_expected || !tt_quantized_file_parse(&opened->file, &opened->contents, error) ||
        !tt_file_hash(&opened->file, &hash, error)) {
        close_hub_quantized(opened);
        tt_error_locate(error, "%s", path);
        return NULL;
    }
    opened->earlier = folder->quantized;
    folder->quantized = opened;
    return &opened->contents.tensors;
}

static bool open_quantized_weights(tt_hub_folder *folder, tt_error *error) {
    const char *path = path_in_hub_folder(folder, TTRAIN_QUANTIZED_FILE, error);
    if (!path || !tt_is_regular_file(path))
        return path != NULL;
    if (!tt_hub_open_quantized(folder, path, (tt_bytes){0}, error))
        return false;
    tt_quantized_contents *contents = &folder->quantized->contents;
    for (size_t i = 0; i < contents->file_count; i++) {
        const char *name = contents->files[i].name;
        if (strchr(name, '/') || tt_is_hub_small_file(name) || find_hub_member(folder, name))
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                           "%s: it is damaged: it cannot stand for %s", path, name);
        hub_member *member = append_hub_member(folder, name, error);
        if (!member)
            return false;
        member->entry.is_weights = true;
        member->entry.replaced = &contents->files[i];
    }
    for (size_t i = 0; i < contents->tensors.count; i++) {
        tt_named_array *tensor = &contents->tensors.tensors[i];
        tensor->origin = tensor;
        tensor->mapping = &folder->shared;
    }
    return folder->is_quantized = true;
}

/* A single file wins over an index, as it does in transformers. */
static bool open_hub_weights(tt_hub_folder *folder, tt_error *error) {
    if (!open_hub_member(folder, TT_WEIGHTS_FILE, HUB_WEIGHTS, error) ||
        (!find_hub_member(folder, TT_WEIGHTS_FILE) &&
         !open_hub_member(folder, TT_WEIGHTS_INDEX, HUB_WEIGHTS, error)))
        return false;
    hub_member *member = find_hub_member(folder, TT_WEIGHTS_INDEX);
    if (!member)
        return find_hub_member(folder, TT_WEIGHTS_FILE) || open_quantized_weights(folder, error);
    const cJSON *index = parse_hub_member(folder, member, error);
    tt_dictionary names = {0};
    bool opened = index && (tt_list_shards(index, &names, error) ||
                            tt_fail_at(error, "%s/" TT_WEIGHTS_INDEX, folder->path));
    for (int32_t i = 0; opened && i < names.count; i++)
        opened = open_hub_member(folder, names.words[i], HUB_SHARD, error);
    tt_dictionary_free(&names);
    return opened;
}

static int compare_hub_members(const void *a, const void *b) {
    return strcmp((*(hub_member *const *)a)->entry.name, (*(hub_member *const *)b)->entry.name);
}

static bool open_hub_members(tt_hub_folder *folder, tt_error *error) {
    for (size_t i = 0; i < TT_COUNT(hub_small_files); i++) {
        const char *unless = hub_small_files[i].unless;
        if (!(unless && find_hub_member(folder, unless)) &&
            !open_hub_member(folder, hub_small_files[i].name, HUB_SMALL_FILE, error))
            return false;
    }
    if (!open_module_configs(folder, error) || !open_hub_weights(folder, error))
        return false;
    if (folder->count)
        qsort(folder->members, folder->count, sizeof(hub_member *), compare_hub_members);
    return true;
}

/* ---- Opening and closing ---- */

static void destroy_hub_folder(tt_shared *shared) {
    tt_hub_folder *folder = (tt_hub_folder *)shared;
    if (folder->text.destroy)
        folder->text.destroy(folder->text.value);
    tt_safetensors_free(&folder->tensors);
    for (hub_quantized *each = folder->quantized; each; each = each->earlier)
        close_hub_quantized(each);
    for (size_t i = 0; i < folder->count; i++) {
        cJSON_Delete(folder->members[i]->json);
        tt_file_close(&folder->members[i]->entry.file);
    }
    tt_arena_free(&folder->arena);
    free(folder);
}

tt_hub_folder *tt_hub_folder_create(const char *path, tt_error *error) {
    tt_hub_folder *folder = malloc(sizeof *folder);
    if (!folder) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    *folder = (tt_hub_folder){.shared = {1, destroy_hub_folder}, .is_carried = true};
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    folder->path = folder->place = tt_arena_print(&folder->arena, error, "%.*s", (int)length, path);
    if (folder->path)
        return folder;
    tt_hub_folder_close(folder);
    return NULL;
}

bool tt_hub_folder_add(tt_hub_folder *folder, const char *name, tt_bytes bytes, tt_error *error) {
    hub_member *member = append_hub_member(folder, name, error);
    uint8_t *copy = member ? malloc(bytes.size + 1) : NULL;
    if (!copy)
        return tt_fail_memory(error);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    member->entry.file.bytes = (tt_bytes){copy, bytes.size};
    return true;
}

bool tt_hub_folder_set_place(tt_hub_folder *folder, const char *place, tt_error *error) {
    const char *copy = tt_arena_print(&folder->arena, error, "%s", place);
    if (copy)
        folder->place = copy;
    return copy != NULL;
}

static bool place_hub_folder(tt_hub_folder *folder, const char *name, tt_error *error) {
    const char *path, *repository;
    if (!locate_hub_model(name, &folder->arena, &path, &repository, error))
        return false;
    if (!path) {
        tt_error_set(error, TTRAIN_ERROR_IO, "%s: %s", name,
                     is_hub_directory(name) ? "this folder has no config.json"
                                            : "there is no such folder");
        tt_error_set_subject(error, name);
        return false;
    }
    folder->is_carried = false;
    if (repository) {
        folder->path = path;
        return tt_hub_folder_set_place(folder, repository, error);
    }
    char absolute[PATH_MAX];
    return realpath(name, absolute) ? tt_hub_folder_set_place(folder, absolute, error)
                                    : tt_fail_system(error, errno, "cannot read %s", name);
}

tt_hub_folder *tt_hub_folder_open(const char *name, tt_error *error) {
    tt_hub_folder *folder = tt_hub_folder_create(name, error);
    if (folder && place_hub_folder(folder, name, error) && open_hub_members(folder, error))
        return folder;
    tt_hub_folder_close(folder);
    return NULL;
}

tt_hub_folder *tt_hub_folder_retain(tt_hub_folder *folder) {
    if (folder)
        folder->shared.references++;
    return folder;
}

void tt_hub_folder_close(tt_hub_folder *folder) {
    tt_shared_release(folder ? &folder->shared : NULL);
}

/* ---- Reading ---- */

const char *tt_hub_folder_path(const tt_hub_folder *folder) {
    return folder->path;
}

const char *tt_hub_folder_place(const tt_hub_folder *folder) {
    return folder->place;
}

bool tt_hub_folder_is_carried(const tt_hub_folder *folder) {
    return folder->is_carried;
}

bool tt_hub_folder_is_quantized(const tt_hub_folder *folder) {
    return folder->is_quantized;
}

const char *tt_hub_quantized_path(const tt_hub_folder *folder) {
    return folder->quantized ? folder->quantized->path : NULL;
}

uint64_t tt_hub_entry_size(const tt_hub_entry *entry) {
    return entry->replaced ? entry->replaced->size : entry->file.bytes.size;
}

bool tt_hub_entry_hash(const tt_hub_entry *entry, uint64_t *hash, tt_error *error) {
    if (entry->replaced)
        *hash = entry->replaced->hash;
    return entry->replaced || tt_file_hash(&entry->file, hash, error);
}

tt_hub_slot *tt_hub_text_slot(tt_hub_folder *folder) {
    return &folder->text;
}

size_t tt_hub_entry_count(const tt_hub_folder *folder) {
    return folder->count;
}

const tt_hub_entry *tt_hub_entry_at(const tt_hub_folder *folder, size_t index) {
    return &folder->members[index]->entry;
}

bool tt_is_hub_small_file(const char *name) {
    for (size_t i = 0; i < TT_COUNT(hub_small_files); i++)
        if (strcmp(name, hub_small_files[i].name) == 0)
            return true;
    size_t module = strcspn(name, "/\\");
    return module && name[0] != '.' && strcmp(name + module, "/config.json") == 0;
}

static bool look_up_hub_member(const tt_hub_folder *folder, const char *name, hub_member **member,
                               tt_error *error) {
    *member = find_hub_member(folder, name);
    if (*member)
        return tt_watch_check(&(*member)->entry.file, TT_WATCH_TIMES, error);
    return tt_is_hub_small_file(name) ||
           tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "%s/%s is not among the files that ttrain reads of a model", folder->path, name);
}

bool tt_hub_file(tt_hub_folder *folder, const char *name, tt_bytes *bytes, tt_error *error) {
    hub_member *member;
    *bytes = (tt_bytes){0};
    if (!look_up_hub_member(folder, name, &member, error))
        return false;
    if (member)
        *bytes = member->entry.file.bytes;
    if (member && !bytes->data) /* it is empty, not absent */
        bytes->data = (const uint8_t *)"";
    return true;
}

bool tt_hub_json(tt_hub_folder *folder, const char *name, const cJSON **json, tt_error *error) {
    hub_member *member;
    *json = NULL;
    return look_up_hub_member(folder, name, &member, error) &&
           (!member || (*json = parse_hub_member(folder, member, error)));
}

static bool refuse_folder_without_weights(tt_hub_folder *folder, tt_error *error) {
    const char *pickle = path_in_hub_folder(folder, "pytorch_model.bin", error);
    if (!pickle)
        return false;
    tt_error_set(error, TTRAIN_ERROR_CHECKPOINT,
                 "%s: it has neither " TT_WEIGHTS_FILE " nor " TT_WEIGHTS_INDEX, folder->path);
    if (tt_is_regular_file(pickle))
        tt_error_append(error, "; ttrain does not read pytorch_model.bin, so load the model in "
                               "transformers and call save_pretrained, which writes safetensors");
    else if (tt_is_hub_name(folder->place))
        tt_error_append(error, "; to download them, run \"hf download %s\"", folder->place);
    return false;
}

static bool parse_hub_weights(tt_hub_folder *folder, tt_error *error) {
    size_t shards = 0;
    for (size_t i = 0; i < folder->count; i++) {
        const tt_hub_entry *entry = &folder->members[i]->entry;
        if (!entry->is_weights || strcmp(entry->name, TT_WEIGHTS_INDEX) == 0)
            continue;
        const char *path = path_in_hub_folder(folder, entry->name, error);
        if (!path || !tt_add_shard(&folder->tensors, &entry->file, path, &folder->shared, error))
            return false;
        shards++;
    }
    if (!shards)
        return refuse_folder_without_weights(folder, error);
    if (!tt_safetensors_sort(&folder->tensors, error))
        return tt_fail_at(error, "%s", folder->path);
    for (size_t i = 0; i < folder->tensors.count; i++)
        folder->tensors.tensors[i].origin = &folder->tensors.tensors[i];
    return true;
}

const tt_safetensors *tt_hub_tensors(tt_hub_folder *folder, tt_error *error) {
    if (!tt_hub_folder_check(folder, error))
        return NULL;
    if (folder->is_quantized)
        return &folder->quantized->contents.tensors;
    if (folder->has_tensors || (folder->has_tensors = parse_hub_weights(folder, error)))
        return &folder->tensors;
    tt_safetensors_free(&folder->tensors);
    return NULL;
}

bool tt_hub_folder_check(const tt_hub_folder *folder, tt_error *error) {
    for (size_t i = 0; folder && i < folder->count; i++)
        if (!tt_watch_check(&folder->members[i]->entry.file, TT_WATCH_TIMES, error))
            return false;
    for (const hub_quantized *each = folder ? folder->quantized : NULL; each; each = each->earlier)
        if (!tt_watch_check(&each->file, TT_WATCH_TIMES, error))
            return false;
    return true;
}
