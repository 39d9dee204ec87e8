#include "checkpoint/base_record.h"

#include "io/file_limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char text[17];
} base_file_hash;

static bool hash_base_file(const tt_hub_entry *entry, base_file_hash *hash, tt_error *error) {
    uint64_t value;
    if (!tt_hub_entry_hash(entry, &value, error))
        return false;
    snprintf(hash->text, sizeof hash->text, "%016" PRIx64, value);
    return true;
}

/* ---- Writing ---- */

/* Not tt_json_put, which would search a list of thousands for each key. */
static bool describe_base_file(cJSON *files, const tt_hub_entry *entry, tt_error *error) {
    base_file_hash hash;
    if (!hash_base_file(entry, &hash, error))
        return false;
    cJSON *file = cJSON_AddObjectToObject(files, entry->name);
    return (cJSON_AddNumberToObject(file, "size", (double)tt_hub_entry_size(entry)) &&
            cJSON_AddStringToObject(file, "xxh64", hash.text)) ||
           tt_fail_memory(error);
}

static bool describe_base_tensors(cJSON *record, const tt_store *store, tt_error *error) {
    cJSON *tensors = cJSON_AddObjectToObject(record, "tensors");
    for (size_t i = 0; tensors && i < store->count; i++) {
        const tt_state *state = store->states[i];
        if (state->origin && !cJSON_AddStringToObject(tensors, state->name, state->origin->name))
            return tt_fail_memory(error);
    }
    return tensors || tt_fail_memory(error);
}

cJSON *tt_describe_base(const tt_hub_folder *base, const tt_store *store, tt_error *error) {
    cJSON *record = cJSON_CreateObject();
    cJSON *files = cJSON_AddStringToObject(record, "place", tt_hub_folder_place(base))
                       ? cJSON_AddObjectToObject(record, "files")
                       : NULL;
    bool described = files || tt_fail_memory(error);
    for (size_t i = 0; described && i < tt_hub_entry_count(base); i++) {
        const tt_hub_entry *entry = tt_hub_entry_at(base, i);
        described = (entry->is_weights && !store) || describe_base_file(files, entry, error);
    }
    if (described && (!store || describe_base_tensors(record, store, error)))
        return record;
    cJSON_Delete(record);
    return NULL;
}

/* ---- Reading ---- */

/* The key of the first part that is malformed, or NULL. */
static const char *find_base_record_fault(const cJSON *record, bool needs_base) {
    const char *place = cJSON_GetStringValue(tt_json_get(record, "place"));
    const cJSON *files = tt_json_get(record, "files"), *tensors = tt_json_get(record, "tensors");
    const cJSON *item;
    if (!place || !*place)
        return "place";
    if (!tt_json_get(files, "config.json") || cJSON_GetArraySize(files) > TT_MAX_BASE_FILES)
        return "files";
    cJSON_ArrayForEach (item, files) {
        int64_t size;
        if (!tt_json_integer(tt_json_get(item, "size"), &size) || size < 0 ||
            !cJSON_IsString(tt_json_get(item, "xxh64")) ||
            (!needs_base && !tt_is_hub_small_file(item->string)))
            return item->string;
    }
    if (needs_base && !cJSON_IsObject(tensors))
        return "tensors";
    cJSON_ArrayForEach (item, tensors)
        if (!cJSON_IsString(item))
            return "tensors";
    return NULL;
}

bool tt_read_base_record(tt_checkpoint *checkpoint, tt_error *error) {
    if (checkpoint->base_record)
        return true;
    cJSON *record = tt_checkpoint_json(checkpoint, TT_MEMBER_BASE, error);
    if (!record)
        return false;
    const char *fault = find_base_record_fault(record, checkpoint->needs_base);
    if (!fault) {
        checkpoint->base_record = record;
        return true;
    }
    tt_error_set(error, TTRAIN_ERROR_CHECKPOINT, "%s: " TT_MEMBER_BASE " is damaged in its \"%s\"",
                 checkpoint->path, fault);
    cJSON_Delete(record);
    return false;
}

/* ---- Comparing ---- */

static bool refuse_base_file(const tt_hub_folder *folder, const char *name, const char *how,
                             tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_MISMATCH, "%s/%s %s", tt_hub_folder_path(folder), name, how);
}

static bool folder_has_base_file(const tt_hub_folder *folder, const char *name) {
    for (size_t i = 0; i < tt_hub_entry_count(folder); i++)
        if (strcmp(tt_hub_entry_at(folder, i)->name, name) == 0)
            return true;
    return false;
}

static bool match_base_file(const cJSON *files, const tt_hub_folder *folder,
                            const tt_hub_entry *entry, bool by_hash, tt_error *error) {
    const cJSON *file = tt_json_get(files, entry->name);
    if (!file)
        return refuse_base_file(folder, entry->name, "was not there when the run was made", error);
    base_file_hash hash;
    if (by_hash && !hash_base_file(entry, &hash, error))
        return false;
    bool is_same = by_hash
                       ? strcmp(hash.text, tt_json_get(file, "xxh64")->valuestring) == 0
                       : (double)tt_hub_entry_size(entry) == tt_json_get(file, "size")->valuedouble;
    return is_same || refuse_base_file(folder, entry->name,
                                       "is not the file that the run was made with", error);
}

/* Names and sizes come first, so that another model is told from this one without being read. */
bool tt_match_base_files(const tt_checkpoint *checkpoint, const tt_hub_folder *folder,
                         tt_error *error) {
    const cJSON *files = tt_json_get(checkpoint->base_record, "files"), *file;
    bool with_weights = checkpoint->needs_base && !tt_hub_folder_is_carried(folder);
    cJSON_ArrayForEach (file, files)
        if ((with_weights || tt_is_hub_small_file(file->string)) &&
            !folder_has_base_file(folder, file->string))
            return refuse_base_file(folder, file->string, "is missing", error);
    for (int by_hash = 0; by_hash <= 1; by_hash++) {
        for (size_t i = 0; i < tt_hub_entry_count(folder); i++) {
            const tt_hub_entry *entry = tt_hub_entry_at(folder, i);
            if ((with_weights || !entry->is_weights) &&
                !match_base_file(files, folder, entry, by_hash, error))
                return false;
        }
    }
    return true;
}
