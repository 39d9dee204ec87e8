/* Writes a checkpoint's members into a ZIP archive. */
#include "checkpoint/archive.h"

#include "checkpoint/base_record.h"

#include <stdlib.h>
#include <string.h>

static bool leaves_weights_in_base(const tt_checkpoint_contents *contents) {
    return tt_saved_weights(contents->base, contents->stands_alone) == TT_SELECT_CHANGED;
}

static bool produce_json_member(tt_sink sink, const void *json, tt_error *error) {
    char *text = tt_json_print(json, true, error);
    bool written = text && sink.write(sink.context, text, strlen(text), error) &&
                   sink.write(sink.context, "\n", 1, error);
    free(text);
    return written;
}

static bool produce_manifest_member(tt_sink sink, const void *source, tt_error *error) {
    const tt_checkpoint_contents *contents = source;
    const cJSON *given = contents->manifest;
    int format = leaves_weights_in_base(contents) ? TT_CHECKPOINT_FORMAT : TT_WHOLE_FORMAT;
    cJSON *manifest = cJSON_CreateObject();
    bool written = cJSON_AddNumberToObject(manifest, "format", format) || tt_fail_memory(error);
    for (const cJSON *item = given->child; item && written; item = item->next)
        if (strcmp(item->string, "format") != 0)
            written = tt_json_put(manifest, item->string, cJSON_Duplicate(item, true), error);
    written = written && produce_json_member(sink, manifest, error);
    cJSON_Delete(manifest);
    return written;
}

static bool produce_weights_member(tt_sink sink, const void *store, tt_error *error) {
    return tt_safetensors_write(sink, store, TT_SELECT_WEIGHTS, error);
}

static bool produce_changed_member(tt_sink sink, const void *store, tt_error *error) {
    return tt_safetensors_write(sink, store, TT_SELECT_CHANGED, error);
}

static bool produce_optimizer_member(tt_sink sink, const void *store, tt_error *error) {
    return tt_safetensors_write(sink, store, TT_SELECT_OPTIMIZER, error);
}

static bool produce_bytes_member(tt_sink sink, const void *source, tt_error *error) {
    const tt_bytes *bytes = source;
    return sink.write(sink.context, bytes->data, bytes->size, error);
}

/* It is the last member, so its check covers all that was read from the base for the others. */
static bool produce_base_member(tt_sink sink, const void *source, tt_error *error) {
    const tt_checkpoint_contents *contents = source;
    const tt_store *store = contents->stands_alone ? NULL : contents->store;
    cJSON *record = tt_hub_folder_check(contents->base, error)
                        ? tt_describe_base(contents->base, store, error)
                        : NULL;
    bool written = record && produce_json_member(sink, record, error);
    cJSON_Delete(record);
    return written;
}

/* `entries` has room for the base's files and one more. */
static bool add_base_members(const tt_checkpoint_contents *contents, tt_zip_entry *entries,
                             size_t *count, tt_arena *arena, tt_error *error) {
    for (size_t i = 0; contents->stands_alone && i < tt_hub_entry_count(contents->base); i++) {
        const tt_hub_entry *file = tt_hub_entry_at(contents->base, i);
        if (file->is_weights)
            continue;
        const char *name = tt_arena_print(arena, error, TT_BASE_MEMBERS "%s", file->name);
        if (!name)
            return false;
        entries[(*count)++] = (tt_zip_entry){name, produce_bytes_member, &file->file.bytes, false};
    }
    entries[(*count)++] = (tt_zip_entry){TT_MEMBER_BASE, produce_base_member, contents, false};
    return true;
}

/* zip64 must be asked for before a member's first byte. Half of its limit leaves space for any
 * header. */
static bool store_needs_zip64(const tt_store *store) {
    uint64_t total = 0;
    for (size_t i = 0; store && i < store->count; i++)
        total += tt_state_bytes(store->states[i]);
    return total > UINT32_MAX / 2;
}

bool tt_checkpoint_write(const char *path, const tt_checkpoint_contents *contents,
                         tt_error *error) {
    const tt_bytes *rows = contents->trained_rows.size ? &contents->trained_rows : NULL;
    bool large = store_needs_zip64(contents->store);
    bool (*produce_weights)(tt_sink, const void *, tt_error *) =
        leaves_weights_in_base(contents) ? produce_changed_member : produce_weights_member;
    const tt_zip_entry own[] = {
        {TT_MEMBER_MANIFEST, produce_manifest_member, contents, false},
        {TT_MEMBER_MODEL, produce_json_member, contents->model, false},
        {TT_MEMBER_WEIGHTS, produce_weights, contents->store, large},
        {TT_MEMBER_BEST, produce_weights, contents->best, large},
        {TT_MEMBER_OPTIMIZER, produce_optimizer_member, contents->optimizer,
         store_needs_zip64(contents->optimizer)},
        {TT_MEMBER_HISTORY, produce_json_member, contents->history, false},
        {TT_MEMBER_DATA, produce_json_member, contents->fitted, false},
        {TT_MEMBER_TRAINED_ROWS, produce_bytes_member, rows, rows && rows->size > UINT32_MAX / 2},
    };
    tt_arena arena = {0};
    size_t count = 0, files = contents->base ? tt_hub_entry_count(contents->base) : 0;
    tt_zip_entry *entries =
        tt_arena_allocate(&arena, TT_COUNT(own) + files + 1, sizeof *own, error);
    for (size_t i = 0; entries && i < TT_COUNT(own); i++)
        if (own[i].source)
            entries[count++] = own[i];
    bool written =
        entries &&
        (!contents->base || add_base_members(contents, entries, &count, &arena, error)) &&
        tt_zip_write(path, entries, count, error);
    tt_arena_free(&arena);
    return written;
}
