#include "weights/source.h"

#include "base/names.h"
#include "format/shards.h"
#include "io/file_limits.h"
#include "weights/match.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A safetensors file, which stays open for as long as a state is mapped from it. */
typedef struct {
    tt_shared shared;
    tt_file file;
} weights_shard;

static void close_weights_shard(tt_shared *shard) {
    tt_file_close(&((weights_shard *)shard)->file);
    free(shard);
}

/* Takes the file, and leaves `*file` empty. */
static bool add_weights_shard(tt_weights_file *weights, tt_file *file, const char *path,
                              tt_error *error) {
    tt_shared **shards = tt_arena_grow(&weights->arena, weights->shards, weights->shard_count,
                                       sizeof(tt_shared *), error);
    weights_shard *shard = shards ? malloc(sizeof *shard) : NULL;
    if (!shard) {
        tt_file_close(file);
        return tt_fail_memory(error);
    }
    *shard = (weights_shard){{1, close_weights_shard}, *file};
    *file = (tt_file){0};
    weights->shards = shards;
    shards[weights->shard_count++] = &shard->shared;
    return tt_add_shard(&weights->tensors, &shard->file, path, &shard->shared, error);
}

const char *tt_path_beside(const char *path, const char *name, tt_arena *arena, tt_error *error) {
    return tt_arena_print(arena, error, "%.*s%s", tt_folder_length(path), path, name);
}

static bool open_shard_index(tt_weights_file *weights, tt_bytes text, const char *path,
                             tt_error *error) {
    cJSON *index = tt_json_parse_within((const char *)text.data, text.size, TT_MAX_JSON_VALUES,
                                        TTRAIN_ERROR_CHECKPOINT, error);
    tt_dictionary names = {0};
    bool opened = index && tt_list_shards(index, &names, error);
    for (int32_t i = 0; opened && i < names.count; i++) {
        const char *shard = tt_path_beside(path, names.words[i], &weights->arena, error);
        tt_file file;
        opened = shard && tt_file_open_found(&file, shard, error) &&
                 add_weights_shard(weights, &file, shard, error);
    }
    opened = opened && tt_safetensors_sort(&weights->tensors, error);
    tt_dictionary_free(&names);
    cJSON_Delete(index);
    return opened || tt_fail_at(error, "%s", path);
}

/* ---- peft's names ---- */

static bool names_peft_tensor(const char *name) {
    return strstr(name, ".lora_A.") || strstr(name, ".lora_B.") || strstr(name, ".lora_embedding_");
}

/* With "bias": "all", peft also writes the bias of each copy that it keeps of a saved module. */
static bool is_peft_spare_copy(const char *name) {
    return strstr(name, ".original_module.") || strstr(name, ".modules_to_save.");
}

static const char *unwrap_peft_name(const char *name, tt_arena *arena, tt_error *error) {
    static const char prefix[] = TT_PEFT_PREFIX ".", wrapper[] = ".base_layer.";
    if (strncmp(name, prefix, strlen(prefix)) == 0)
        name += strlen(prefix);
    char *plain = tt_arena_allocate(arena, strlen(name) + 1, 1, error), *end = plain;
    while (plain && *name) {
        if (strncmp(name, wrapper, strlen(wrapper)) == 0)
            name += strlen(wrapper) - 1;
        else
            *end++ = *name++;
    }
    return plain;
}

static bool unwrap_peft_tensors(tt_weights_file *weights, const char *path, tt_error *error) {
    tt_safetensors *file = &weights->tensors;
    weights->is_peft = strcmp(path + tt_folder_length(path), TT_PEFT_TENSORS) == 0;
    for (size_t i = 0; i < file->count; i++)
        weights->is_peft |= names_peft_tensor(file->tensors[i].name);
    if (!weights->is_peft)
        return true;
    size_t kept = 0;
    for (size_t i = 0; i < file->count; i++) {
        tt_named_array tensor = file->tensors[i];
        if (is_peft_spare_copy(tensor.name) &&
            strcmp(tensor.name + tt_layer_name_length(tensor.name), ".bias") == 0)
            continue;
        tensor.tuned = !names_peft_tensor(tensor.name);
        weights->adapts_attention |= strstr(tensor.name, ".base_layer.out_proj.lora_B.") != NULL;
        if (!(tensor.name = unwrap_peft_name(tensor.name, &weights->arena, error)))
            return false;
        file->tensors[kept++] = tensor;
    }
    file->count = kept;
    return tt_safetensors_sort(file, error) || tt_fail_at(error, "%s", path);
}

/* ---- Opening ---- */

static bool read_run_weights(tt_weights_file *weights, bool last, tt_base_hint hint,
                             tt_error *error) {
    tt_checkpoint *checkpoint = weights->checkpoint;
    if ((checkpoint->needs_base && !tt_checkpoint_open_base(checkpoint, hint, error)) ||
        !tt_checkpoint_whole_tensors(checkpoint, tt_checkpoint_weights_member(checkpoint, last),
                                     &weights->tensors, error))
        return false;
    if (checkpoint->base != hint.open)
        tt_forget_origins(&weights->tensors);
    return true;
}

/* May take the file. */
static bool read_weights_file(tt_weights_file *weights, tt_file *file, const char *path, bool last,
                              tt_base_hint hint, tt_error *error) {
    tt_file_kind kind = tt_file_identify(file->bytes);
    if (kind == TT_FILE_OTHER && file->bytes.size && file->bytes.data[0] == '{')
        return open_shard_index(weights, file->bytes, path, error);
    if (kind != TT_FILE_ZIP && kind != TT_FILE_PICKLE)
        return add_weights_shard(weights, file, path, error) &&
               tt_safetensors_sort(&weights->tensors, error);
    weights->checkpoint = tt_checkpoint_adopt(file, path, error);
    return weights->checkpoint && read_run_weights(weights, last, hint, error);
}

/* The path itself, unless that is a folder. A pickle is found only to be refused as one. */
static const char *locate_weights(const char *path, tt_arena *arena, tt_error *error) {
    static const char *const names[] = {TT_WEIGHTS_FILE, TT_WEIGHTS_INDEX, TT_PEFT_TENSORS,
                                        "pytorch_model.bin"};
    struct stat facts;
    if (stat(path, &facts) != 0 || !S_ISDIR(facts.st_mode))
        return path;
    const char *separator = path[strlen(path) - 1] == '/' ? "" : "/";
    for (size_t i = 0; i < TT_COUNT(names); i++) {
        const char *inside = tt_arena_print(arena, error, "%s%s%s", path, separator, names[i]);
        if (inside && stat(inside, &facts) != 0)
            continue;
        const char *adapter = inside ? tt_path_beside(inside, TT_PEFT_TENSORS, arena, error) : NULL;
        if (!adapter)
            return NULL;
        if (strcmp(adapter, inside) == 0 || stat(adapter, &facts) != 0)
            return inside;
        tt_error_set(error, TTRAIN_ERROR_CHECKPOINT,
                     "%s: this folder has both %s and an adapter, " TT_PEFT_TENSORS
                     "; name the file that is meant",
                     path, names[i]);
        return NULL;
    }
    tt_error_set(error, TTRAIN_ERROR_CHECKPOINT,
                 "%s: this folder has neither %s nor %s; name the file with the weights", path,
                 names[0], names[1]);
    return NULL;
}

bool tt_weights_file_open(tt_weights_file *weights, const char *path, bool last, tt_base_hint hint,
                          tt_error *error) {
    *weights = (tt_weights_file){0};
    tt_file file = {0};
    const char *located = weights->path = locate_weights(path, &weights->arena, error);
    bool opened = located &&
                  (located == path ? tt_file_open : tt_file_open_found)(&file, located, error) &&
                  read_weights_file(weights, &file, located, last, hint, error) &&
                  (weights->checkpoint || unwrap_peft_tensors(weights, located, error));
    tt_file_close(&file);
    if (!opened)
        tt_weights_file_close(weights);
    return opened;
}

bool tt_weights_file_view(tt_weights_file *weights, tt_bytes bytes, const char *path, bool last,
                          tt_base_hint hint, tt_error *error) {
    *weights = (tt_weights_file){.path = path};
    if (read_weights_file(weights, &(tt_file){bytes, .borrowed = true}, path, last, hint, error))
        return true;
    tt_weights_file_close(weights);
    return false;
}

bool tt_weights_file_of_base(tt_weights_file *weights, tt_hub_folder *base, tt_error *error) {
    *weights = (tt_weights_file){.path = tt_hub_folder_path(base)};
    const tt_safetensors *tensors = tt_hub_tensors(base, error);
    if (!tensors)
        return false;
    weights->base = tt_hub_folder_retain(base);
    weights->tensors = (tt_safetensors){.tensors = tensors->tensors, .count = tensors->count};
    return true;
}

void tt_weights_file_close(tt_weights_file *weights) {
    tt_safetensors_free(&weights->tensors);
    tt_checkpoint_close(weights->checkpoint);
    for (size_t i = 0; i < weights->shard_count; i++)
        tt_shared_release(weights->shards[i]);
    tt_hub_folder_close(weights->base);
    tt_arena_free(&weights->arena);
    *weights = (tt_weights_file){0};
}
