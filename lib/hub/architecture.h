/* From a published model's configs to a plain spec. Each family is a file in architectures/, which
 * the build embeds: a spec whose values may be expressions (architecture_template.h), with a "hub"
 * section that has these keys:
 *
 *   serves     an expression that is true of the family's config.json
 *   families   their names, for a message
 *   extends    the file that this one is laid over. Objects merge, and a null removes a key
 *   files      names for the folder's other JSON files, which are none if absent
 *   defaults   values for the keys that config.json lacks, which also give those keys' types
 *   sizes      the keys whose values, if given, must be whole numbers above 0
 *   let        names for expressions, in order
 *   requires   for a key, the condition under which ttrain implements it, and optionally advice
 *   parts      lists to "include"
 *   weights    the "prefix" of the files' names, and globs for the model's tensors that are "fresh"
 *              and for the files' that are "unused"; the "head" that session/head.h reads
 *   renamed    the modules that transformers loads under other names: see weights/peft_names.h
 *
 * Expressions also see the keys of config.json, the whole as `config`, each tensor's shape in
 * `tensors`, and the `settings`, `trains`, `has_data`, `starting_tensors` and `starting_spec` of
 * the request. */
#ifndef TT_HUB_ARCHITECTURE_H
#define TT_HUB_ARCHITECTURE_H

#include "hub/folder.h"

typedef struct {
    const cJSON *settings; /* the user's overrides, as a tree; may be NULL */
    bool trains;
    const char *section; /* the key of "hub" that is wanted beside the spec, such as "weights" */
    bool has_data;       /* to train on, which says what a new head is for */
    /* Of an adapter or a run that is laid over the base, and may bring a head. Either may be NULL.
     */
    const tt_safetensors *starting_tensors;
    const cJSON *starting_spec;
    bool skips_spec; /* and so what only the spec requires */
} tt_architecture_request;

/* The caller deletes both. */
typedef struct {
    cJSON *document;
    cJSON *section; /* expanded as the spec is; NULL if the family has none */
} tt_architecture;

/* It applies none of the settings. A folder without weights has no `tensors`. Messages name the
 * file at fault. */
bool tt_architecture_expand(tt_hub_folder *folder, const tt_architecture_request *request,
                            tt_architecture *result, tt_error *error);

/* A key of the family's "hub" alone, expanded, or a null if it has none. The caller deletes it. */
cJSON *tt_architecture_section(tt_hub_folder *folder, const char *key, tt_error *error);

#endif
