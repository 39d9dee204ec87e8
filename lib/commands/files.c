/* The library's rules for finding and writing files, for a front end that has a result made
 * elsewhere. */
#include "ttrain_tools.h"

#include "checkpoint/base.h"
#include "io/file.h"
#include "io/replace.h"
#include "session/call.h"
#include "session/model.h"
#include "session/quantize.h"

ttrain_status ttrain_check_output(const char *path, bool replace, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    return tt_status_of(tt_check_destination(path, replace, error), error);
}

ttrain_status ttrain_copy_file(const char *from, const char *to, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    tt_file file = {0};
    bool copied = tt_file_open(&file, from, error) &&
                  tt_replace_file(to, file.bytes.data, file.bytes.size, error);
    tt_file_close(&file);
    return tt_status_of(copied, error);
}

/* Sets `base`, to NULL if it needs none. What is no checkpoint is left for its user to refuse. */
static bool open_base_of_run(const char *path, const char *moved_to, tt_hub_folder **base,
                             tt_error *error) {
    tt_checkpoint *checkpoint = tt_is_regular_file(path) ? tt_checkpoint_open(path, error) : NULL;
    bool opened =
        !checkpoint || !checkpoint->needs_base ||
        tt_checkpoint_give_base(checkpoint, &(ttrain_model_options){.base = moved_to}, base, error);
    tt_checkpoint_close(checkpoint);
    return opened;
}

static bool list_base_files(const tt_hub_folder *base, ttrain_base *described, tt_arena *arena,
                            tt_error *error) {
    for (size_t i = 0; i < tt_hub_entry_count(base); i++) {
        const tt_hub_entry *entry = tt_hub_entry_at(base, i);
        if ((!entry->replaced && !tt_add_name(&described->files, entry->name, arena, error)) ||
            (!entry->is_weights &&
             !tt_add_name(&described->small_files, entry->name, arena, error)))
            return false;
    }
    return !tt_hub_folder_is_quantized(base) ||
           tt_add_name(&described->files, TTRAIN_QUANTIZED_FILE, arena, error);
}

ttrain_status ttrain_find_base(const char *model, const char *moved_to,
                               void (*found)(const ttrain_base *base, void *context), void *context,
                               ttrain_error *error) {
    tt_arena arena = {0};
    tt_hub_folder *base = NULL;
    const char *folder;
    bool done = tt_hub_locate(model, &arena, &folder, error) &&
                (folder ? (base = tt_hub_folder_open(model, error)) != NULL
                        : open_base_of_run(model, moved_to, &base, error));
    if (done && base) {
        ttrain_base described = {tt_hub_folder_path(base), tt_hub_folder_place(base),
                                 .is_named = folder != NULL};
        if ((done = list_base_files(base, &described, &arena, error)))
            found(&described, context);
    }
    tt_hub_folder_close(base);
    tt_arena_free(&arena);
    return tt_status_of(done, error);
}

ttrain_status ttrain_find_quantized_file(ttrain_model *model, bool trains, const char **path,
                                         ttrain_error *error) {
    const tt_session *session = &model->session;
    *path = NULL;
    ttrain_set_training(model, trains);
    if (!tt_model_resolve(model, error) ||
        !tt_quantize_weights(session, &model->instance->network->store, error))
        return error->status;
    if (session->base && tt_store_quantized_bytes(&model->instance->network->store))
        *path = tt_hub_quantized_path(session->base);
    return TTRAIN_OK;
}
