/* The parts of exporting. Each takes a model that is resolved and has its weights. */
#ifndef TT_COMMANDS_EXPORT_EXPORT_H
#define TT_COMMANDS_EXPORT_EXPORT_H

#include "session/model.h"

/* ---- folder.c ---- */

bool tt_export_json(const cJSON *json, const char *path, tt_error *error);

/* A folder as Python's loaders read it: tensors, and the settings that say what those are. */
typedef struct {
    const char *title; /* for messages */
    const char *tensors_name, *settings_name;
} tt_folder_kind;

extern const tt_folder_kind tt_adapter_folder, tt_merged_folder;

/* A model and an adapter must not share a folder, since the adapter would count twice or be put on
 * the wrong weights. */
bool tt_check_folder_lacks(const char *folder, const tt_folder_kind *kind, tt_error *error);

/* Fails as writing would. A folder that is not there yet is made and removed again. */
bool tt_check_export_folder(const char *folder, const tt_folder_kind *kind, bool replace,
                            tt_error *error);

typedef struct {
    const tt_folder_kind *kind;
    const tt_store *tensors;
    const cJSON *settings;
    tt_hub_folder *base; /* that the tensors may be mapped from, or NULL */
    /* For a merged folder: which of the base's small files go into it. */
    bool (*takes)(const char *name, const void *context);
    const void *context;
} tt_folder_contents;

bool tt_write_export_folder(const char *folder, const tt_folder_contents *contents,
                            tt_error *error);

/* ---- published.c ---- */

/* transformers' class for the model, or "timm". It fails unless the model is a published one that
 * its config.json still describes. `what` names the export in the message. */
const char *tt_published_class(const ttrain_model *model, const char *what, tt_error *error);

bool tt_export_adapter(ttrain_model *model, const char *folder, tt_error *error);
bool tt_export_merged(ttrain_model *model, const char *folder, tt_error *error);

/* ---- gguf.c and gguf_vocabulary.c ---- */

bool tt_export_gguf(ttrain_model *model, const char *path, tt_error *error);

/* Adds the tokenizer and the chat template of a model of `size` ids. The trees borrow from the
 * base. */
bool tt_describe_gguf_vocabulary(tt_hub_folder *base, int32_t size, cJSON *metadata, cJSON *reals,
                                 tt_error *error);

#endif
