/* The checkpoint archive of docs/checkpoint.md. This is the container: what the JSON members say,
 * beyond the manifest's `format`, is the caller's business. Messages name the path. */
#ifndef TT_CHECKPOINT_ARCHIVE_H
#define TT_CHECKPOINT_ARCHIVE_H

#include "base/json.h"
#include "format/safetensors.h"
#include "hub/folder.h"
#include "io/zip.h"

/* A whole run is written in the first. The second leaves weights in a base: see base.h. */
enum { TT_WHOLE_FORMAT = 1, TT_CHECKPOINT_FORMAT = 2 };

#define TT_MEMBER_MANIFEST "manifest.json"
#define TT_MEMBER_MODEL "model.json"
#define TT_MEMBER_DATA "data.json"
#define TT_MEMBER_HISTORY "history.json"
#define TT_MEMBER_WEIGHTS "weights.safetensors"
#define TT_MEMBER_BEST "best.safetensors"
#define TT_MEMBER_OPTIMIZER "optimizer.safetensors"
#define TT_MEMBER_TRAINED_ROWS "trained_rows.bin"
#define TT_MEMBER_BASE "base.json"
#define TT_BASE_MEMBERS "base/"

/* All borrowed. Only the manifest, the model and the store are required. */
typedef struct {
    const cJSON *manifest; /* an object; the writer puts `format` in front */
    const cJSON *model, *history, *fitted;
    const tt_store *store, *best;
    const tt_store *optimizer; /* the store that holds its states */
    tt_bytes trained_rows;
    const tt_hub_folder *base; /* that the states' origins are in; NULL for a run from a spec */
    bool stands_alone;         /* it holds all its weights even so, and the base's small files */
} tt_checkpoint_contents;

/* Which of its weights it holds. */
static inline tt_selection tt_saved_weights(const tt_hub_folder *base, bool stands_alone) {
    return base && !stands_alone ? TT_SELECT_CHANGED : TT_SELECT_WEIGHTS;
}

/* Replaces the file at `path` atomically. Equal contents give equal bytes. */
bool tt_checkpoint_write(const char *path, const tt_checkpoint_contents *contents, tt_error *error);

/* An open checkpoint stays readable when its path is replaced. */
typedef struct {
    char *path;
    tt_file file;
    tt_zip zip;
    cJSON *manifest;
    bool needs_base;    /* it has format 2 */
    cJSON *base_record; /* these two once base.h has opened its base */
    tt_hub_folder *base;
} tt_checkpoint;

/* Refuses damage, a newer format, and any other kind of file by what it is. */
tt_checkpoint *tt_checkpoint_open(const char *path, tt_error *error);

/* The same for a file that was opened to see what it is, since a pipe can be read only once. It
 * takes the file whatever happens, and leaves `*file` empty. */
tt_checkpoint *tt_checkpoint_adopt(tt_file *file, const char *path, tt_error *error);

void tt_checkpoint_close(tt_checkpoint *checkpoint);

bool tt_checkpoint_has(const tt_checkpoint *checkpoint, const char *member);

/* Whether it was made from a published model, even if it stands alone. */
static inline bool tt_checkpoint_has_base(const tt_checkpoint *checkpoint) {
    return checkpoint->needs_base || tt_checkpoint_has(checkpoint, TT_MEMBER_BASE);
}

/* The caller deletes the tree. */
cJSON *tt_checkpoint_json(tt_checkpoint *checkpoint, const char *member, tt_error *error);

/* Borrowed until the checkpoint is closed. TT_MEMBER_WEIGHTS is a whole safetensors file. */
bool tt_checkpoint_bytes(tt_checkpoint *checkpoint, const char *member, tt_bytes *bytes,
                         tt_error *error);

/* The tensors of a member that is a safetensors file. They borrow from the checkpoint. Weights may
 * lack those that were left in a base: see tt_checkpoint_whole_tensors. */
bool tt_checkpoint_tensors(tt_checkpoint *checkpoint, const char *member, tt_safetensors *tensors,
                           tt_error *error);

/* The member with the best weights, unless there are none or the `last` are asked for. */
const char *tt_checkpoint_weights_member(const tt_checkpoint *checkpoint, bool last);

#endif
