/* Filling a store's states from files. Elements are converted to each state's type and layout, a
 * piece at a time, and a state that has no memory is given some. Names and shapes are all checked
 * before any state changes. Messages name the path. */
#ifndef TT_FORMAT_WEIGHTS_H
#define TT_FORMAT_WEIGHTS_H

#include "format/checkpoint.h"

/* `member` is TT_MEMBER_WEIGHTS or TT_MEMBER_BEST, which must hold exactly the store's parameters
 * and buffers, or TT_MEMBER_OPTIMIZER, which must hold exactly its optimizer states. */
bool tt_weights_restore(tt_checkpoint *checkpoint, const char *member, tt_store *store,
                        tt_error *error);

typedef struct {
    const char **names;
    size_t count;
} tt_name_list;

/* Owns its lists; release them with tt_arena_free(&report.arena). */
typedef struct {
    tt_arena arena;
    tt_name_list loaded;
    tt_name_list unused;  /* in the file, but not in the model */
    tt_name_list missing; /* in the model, but not in the file: left as they were */
} tt_weights_report;

/* Loads starting weights from a safetensors file or a checkpoint (its preferred weights). A shape
 * that differs is refused, and so is a file that has none of the model's names. On failure there
 * is no report to release. */
bool tt_weights_import(const char *path, tt_store *store, tt_weights_report *report,
                       tt_error *error);

#endif
