#include "checkpoint/archive.h"

#include "format/pytorch.h"
#include "io/file_limits.h"
#include "spec/spec.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static bool open_checkpoint_archive(tt_checkpoint *checkpoint, tt_error *error) {
    const char *path = checkpoint->path;
    tt_file_kind kind = tt_file_identify(checkpoint->file.bytes);
    if (!tt_check_not_pytorch(&checkpoint->file, path, TT_WANT_SAFETENSORS, error))
        return false;
    if (kind == TT_FILE_OTHER)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s: %s", path,
                       checkpoint->file.bytes.size ? "not a checkpoint, or a damaged one"
                                                   : "the file is empty");
    if (kind != TT_FILE_ZIP)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s: this is %s, not a checkpoint", path,
                       tt_file_kind_name(kind));
    return tt_zip_open(&checkpoint->zip, &checkpoint->file, TTRAIN_ERROR_CHECKPOINT, error) ||
           tt_fail_at(error, "%s", path);
}

static bool read_checkpoint_manifest(tt_checkpoint *checkpoint, tt_error *error) {
    checkpoint->manifest = tt_checkpoint_json(checkpoint, TT_MEMBER_MANIFEST, error);
    if (!checkpoint->manifest)
        return false;
    const cJSON *item = tt_json_get(checkpoint->manifest, "format");
    int64_t format;
    if (!tt_json_integer(item, &format) || format < 1)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: " TT_MEMBER_MANIFEST ": format: expected a number from 1, found %s",
                       checkpoint->path, tt_json_describe(item).text);
    checkpoint->needs_base = format > TT_WHOLE_FORMAT;
    return format <= TT_CHECKPOINT_FORMAT ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "%s: checkpoint format %" PRId64
                   " is newer than format %d, which ttrain " TTRAIN_VERSION
                   " reads; use a newer ttrain",
                   checkpoint->path, format, TT_CHECKPOINT_FORMAT);
}

static bool read_checkpoint_member(tt_checkpoint *checkpoint, tt_zip_member *member,
                                   tt_error *error) {
    return tt_zip_read(&checkpoint->zip, member, NULL, error) ||
           tt_fail_at(error, "%s: %s", checkpoint->path, member->name);
}

/* So that every command reports damage, not only the one that needs that member. Members that
 * another program has compressed are checked when they are unpacked. */
static bool verify_stored_members(tt_checkpoint *checkpoint, tt_error *error) {
    if (checkpoint->zip.count > TT_MAX_CHECKPOINT_MEMBERS)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s: it has %zu members; the limit is %d",
                       checkpoint->path, checkpoint->zip.count, TT_MAX_CHECKPOINT_MEMBERS);
    for (size_t i = 0; i < checkpoint->zip.count; i++) {
        tt_zip_member *member = &checkpoint->zip.members[i];
        if (!member->packed && !read_checkpoint_member(checkpoint, member, error))
            return false;
    }
    return true;
}

tt_checkpoint *tt_checkpoint_adopt(tt_file *file, const char *path, tt_error *error) {
    tt_checkpoint *checkpoint = calloc(1, sizeof *checkpoint);
    if (!checkpoint) {
        tt_file_close(file);
        (void)tt_fail_memory(error);
        return NULL;
    }
    checkpoint->file = *file;
    *file = (tt_file){0};
    checkpoint->path = strdup(path);
    if ((checkpoint->path || tt_fail_memory(error)) && open_checkpoint_archive(checkpoint, error) &&
        read_checkpoint_manifest(checkpoint, error) && verify_stored_members(checkpoint, error))
        return checkpoint;
    tt_checkpoint_close(checkpoint);
    return NULL;
}

tt_checkpoint *tt_checkpoint_open(const char *path, tt_error *error) {
    tt_file file;
    return tt_file_open(&file, path, error) ? tt_checkpoint_adopt(&file, path, error) : NULL;
}

void tt_checkpoint_close(tt_checkpoint *checkpoint) {
    if (!checkpoint)
        return;
    cJSON_Delete(checkpoint->manifest);
    cJSON_Delete(checkpoint->base_record);
    tt_hub_folder_close(checkpoint->base);
    tt_zip_close(&checkpoint->zip);
    tt_file_close(&checkpoint->file);
    free(checkpoint->path);
    free(checkpoint);
}

bool tt_checkpoint_has(const tt_checkpoint *checkpoint, const char *member) {
    return tt_zip_find(&checkpoint->zip, member) != NULL;
}

bool tt_checkpoint_bytes(tt_checkpoint *checkpoint, const char *member, tt_bytes *bytes,
                         tt_error *error) {
    tt_zip_member *found = tt_zip_find(&checkpoint->zip, member);
    if (!found)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s: %sit has no %s", checkpoint->path,
                       checkpoint->manifest ? "" : "not a checkpoint, or a damaged one: ", member);
    if (!read_checkpoint_member(checkpoint, found, error))
        return false;
    *bytes = found->bytes;
    return true;
}

bool tt_checkpoint_tensors(tt_checkpoint *checkpoint, const char *member, tt_safetensors *tensors,
                           tt_error *error) {
    tt_bytes bytes;
    if (!tt_checkpoint_bytes(checkpoint, member, &bytes, error))
        return false;
    if (!tt_safetensors_parse(bytes, tensors, error))
        return tt_fail_at(error, "%s: %s", checkpoint->path, member);
    for (size_t i = 0; i < tensors->count; i++)
        tensors->tensors[i].array.file = &checkpoint->file;
    return true;
}

/* Each label has weights, so a small archive has no need of many, however well they pack. */
static size_t most_member_values(const tt_checkpoint *checkpoint, const char *member) {
    if (strcmp(member, TT_MEMBER_MODEL) == 0)
        return TT_MAX_SPEC_VALUES;
    size_t by_size = TT_MAX(checkpoint->file.bytes.size, (size_t)TT_MAX_JSON_VALUES);
    return strcmp(member, TT_MEMBER_DATA) == 0 ? TT_MIN(by_size, (size_t)TT_MAX_FITTED_VALUES)
                                               : TT_MAX_JSON_VALUES;
}

static bool was_trained_by_0_1_0(const tt_checkpoint *checkpoint) {
    const char *version = cJSON_GetStringValue(tt_json_get(checkpoint->manifest, "version"));
    return version && strcmp(version, "0.1.0") == 0 &&
           tt_checkpoint_has(checkpoint, TT_MEMBER_OPTIMIZER);
}

cJSON *tt_checkpoint_json(tt_checkpoint *checkpoint, const char *member, tt_error *error) {
    tt_bytes bytes;
    if (!tt_checkpoint_bytes(checkpoint, member, &bytes, error))
        return NULL;
    cJSON *json = tt_json_parse_within((const char *)bytes.data, bytes.size,
                                       most_member_values(checkpoint, member),
                                       TTRAIN_ERROR_CHECKPOINT, error);
    if (json && strcmp(member, TT_MEMBER_MODEL) == 0 && was_trained_by_0_1_0(checkpoint) &&
        !tt_mark_repeated_activation(json, error)) {
        cJSON_Delete(json);
        json = NULL;
    }
    if (!json)
        tt_error_locate(error, "%s: %s", checkpoint->path, member);
    tt_file_release(&checkpoint->file);
    return json;
}

const char *tt_checkpoint_weights_member(const tt_checkpoint *checkpoint, bool last) {
    return !last && tt_checkpoint_has(checkpoint, TT_MEMBER_BEST) ? TT_MEMBER_BEST
                                                                  : TT_MEMBER_WEIGHTS;
}
