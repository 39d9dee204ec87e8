#include "format/shards.h"

#include "io/file_limits.h"

#include <string.h>

bool tt_list_shards(const cJSON *index, tt_dictionary *names, tt_error *error) {
    const cJSON *map = tt_json_get(index, "weight_map");
    if (!cJSON_IsObject(map))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "expected a safetensors file or a checkpoint, found JSON without the "
                       "\"weight_map\" of an index of shards");
    for (const cJSON *entry = map->child; entry; entry = entry->next) {
        if (!cJSON_IsString(entry) || strchr(entry->valuestring, '/'))
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                           "weight_map: %s: expected the name of a file in this folder, found %s",
                           entry->string, tt_json_describe(entry).text);
        if (tt_dictionary_add(names, entry->valuestring, error) < 0)
            return false;
        if (names->count > TT_MAX_SHARDS)
            return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it names more than %d shards",
                           TT_MAX_SHARDS);
    }
    return true;
}

static bool refuse_weights_kind(tt_bytes bytes, const char *path, tt_error *error) {
    static const char pointer[] = "version https://git-lfs";
    if (bytes.size >= strlen(pointer) && memcmp(bytes.data, pointer, strlen(pointer)) == 0)
        return tt_fail(
            error, TTRAIN_ERROR_CHECKPOINT,
            "%s: this is a Git LFS pointer, not the weights; run \"git lfs pull\" in its "
            "repository, or download the file itself",
            path);
    return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "%s: expected a safetensors file or a checkpoint, found %s", path,
                   bytes.size ? tt_file_kind_name(tt_file_identify(bytes)) : "an empty file");
}

bool tt_add_shard(tt_safetensors *tensors, const tt_file *file, const char *path, tt_shared *keeper,
                  tt_error *error) {
    if (tt_file_identify(file->bytes) != TT_FILE_SAFETENSORS)
        return refuse_weights_kind(file->bytes, path, error);
    size_t first = tensors->count;
    if (!tt_safetensors_add(tensors, file->bytes, file, error))
        return tt_fail_at(error, "%s", path);
    for (size_t i = first; file->mapped && i < tensors->count; i++)
        tensors->tensors[i].mapping = keeper;
    return true;
}
