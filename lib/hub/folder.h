/* A published model's files: those of its folder, or those that a checkpoint carries so as to stand
 * alone. Only the files that decide what the model computes are seen: its weights, its configs, its
 * tokenizer and its chat template. folder.c lists them, and a run records the hash of each. */
#ifndef TT_HUB_FOLDER_H
#define TT_HUB_FOLDER_H

#include "base/json.h"
#include "format/quantized_file.h"

typedef struct tt_hub_folder tt_hub_folder;

/* Finds a folder that has a config.json, or ORG/NAME in the hub's cache, where NAME alone will do.
 * `*path` is NULL if `name` is of neither kind, as a file's is. A hub name that is not in the cache
 * fails, with TTRAIN_ERROR_IO and advice on downloading it. */
bool tt_hub_locate(const char *name, tt_arena *arena, const char **path, tt_error *error);

/* `name` is a folder or ORG/NAME. Give it as the user did, since a run stores a hub name as a name.
 * The files are mapped, and none is read through. */
tt_hub_folder *tt_hub_folder_open(const char *name, tt_error *error);

/* Each owner closes it once, and states that are mapped from it keep it open. Both take NULL. */
tt_hub_folder *tt_hub_folder_retain(tt_hub_folder *folder);
void tt_hub_folder_close(tt_hub_folder *folder);

/* For messages, in front of "/config.json". For a checkpoint's files it is "run.ttrain: base". */
const char *tt_hub_folder_path(const tt_hub_folder *folder);

/* Where a run says that it is: ORG/NAME if it comes from the hub's cache, or else an absolute path.
 * Whatever is stored or exported takes the model's name from this, never from the path above. */
const char *tt_hub_folder_place(const tt_hub_folder *folder);
bool tt_hub_folder_set_place(tt_hub_folder *folder, const char *place, tt_error *error);

/* `name` is as "1_Pooling/config.json". The result is borrowed until the folder is closed, and is
 * NULL if there is no such file. A name that folder.c does not list is a failure, since a change to
 * that file would go unnoticed. */
bool tt_hub_file(tt_hub_folder *folder, const char *name, tt_bytes *bytes, tt_error *error);

/* Whether a file of this name, other than the weights, is one that matters. */
bool tt_is_hub_small_file(const char *name);

/* As tt_hub_file, parsed once and within limits. A fault is TTRAIN_ERROR_SPEC, and names the file.
 */
bool tt_hub_json(tt_hub_folder *folder, const char *name, const cJSON **json, tt_error *error);

typedef struct {
    const char *name;
    bool is_weights; /* a safetensors file, or the index of them */
    tt_file file;
    /* If the folder has a quantised file in place of this one, all that is known of it. */
    const tt_replaced_file *replaced;
} tt_hub_entry;

uint64_t tt_hub_entry_size(const tt_hub_entry *entry);
bool tt_hub_entry_hash(const tt_hub_entry *entry, uint64_t *hash, tt_error *error);

/* All its files, in the order of their names or else as they were added. */
size_t tt_hub_entry_count(const tt_hub_folder *folder);
const tt_hub_entry *tt_hub_entry_at(const tt_hub_folder *folder, size_t index);

/* The tensors of all its shards, which it owns. It fails if the folder has no weights. */
const tt_safetensors *tt_hub_tensors(tt_hub_folder *folder, tt_error *error);

/* Whether it has TTRAIN_QUANTIZED_FILE in place of its weights. Its tensors are then that file's.
 */
bool tt_hub_folder_is_quantized(const tt_hub_folder *folder);

/* The tensors of a quantised file that must start with `header`, wherever it lies. The folder keeps
 * it open, and watches it as one of its own. */
const tt_safetensors *tt_hub_open_quantized(tt_hub_folder *folder, const char *path,
                                            tt_bytes header, tt_error *error);

/* Of the file that was last opened so; or NULL. */
const char *tt_hub_quantized_path(const tt_hub_folder *folder);

/* Fails if a file has been written to since the folder was opened, and from then on. The mapped
 * bytes are then zeros. It costs a system call for each file. NULL passes. */
bool tt_hub_folder_check(const tt_hub_folder *folder, tt_error *error);

/* Room for what is made from the files when it is first needed. It starts zeroed, and the folder
 * ends by calling `destroy`, if that is set, on `value`. */
typedef struct {
    void *value;
    void (*destroy)(void *value);
} tt_hub_slot;

tt_hub_slot *tt_hub_text_slot(tt_hub_folder *folder); /* hub/text.h's */

/* ---- A checkpoint's files ---- */

/* An empty one that lies nowhere, and a copy of a file for it. */
tt_hub_folder *tt_hub_folder_create(const char *path, tt_error *error);
bool tt_hub_folder_add(tt_hub_folder *folder, const char *name, tt_bytes bytes, tt_error *error);

/* Whether it was made so. It then has no weights. */
bool tt_hub_folder_is_carried(const tt_hub_folder *folder);

#endif
