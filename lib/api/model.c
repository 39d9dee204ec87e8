/* The public calls that open and free a model, and that only set a flag in it. */
#include "api/arguments.h"
#include "infer/forward.h"
#include "train/own_loop.h"

#include <stdlib.h>

static ttrain_status create_model(ttrain_model **model, const char *path, const tt_bytes *bytes,
                                  const ttrain_model_options *given, tt_error *error) {
    if (!tt_require((void *)model, "model", error))
        return error->status;
    ttrain_model_options options;
    *model = calloc(1, sizeof **model);
    if ((*model || tt_fail_memory(error)) && tt_require(path, "path", error) &&
        (!bytes || tt_require(bytes->data, "bytes", error)) &&
        tt_copy_options(&options, sizeof options, given, error) &&
        tt_model_open(*model, path, bytes, &options, error))
        return TTRAIN_OK;
    ttrain_model_free(*model);
    *model = NULL;
    return error->status;
}

ttrain_status ttrain_model_open(ttrain_model **model, const char *path,
                                const ttrain_model_options *options, ttrain_error *error) {
    return create_model(model, path, NULL, options, TT_ERROR_OR_SPARE(error));
}

ttrain_status ttrain_model_open_memory(ttrain_model **model, const void *bytes, size_t size,
                                       const ttrain_model_options *options, ttrain_error *error) {
    tt_bytes given = {bytes, size};
    return create_model(model, "the model in memory", &given, options, TT_ERROR_OR_SPARE(error));
}

void ttrain_model_free(ttrain_model *model) {
    if (!model)
        return;
    tt_loop_end(model);
    tt_batch_input_free(model->loop.input);
    tt_scratch_free(&model->loop.output);
    tt_scratch_free(&model->loop.saved_optimizer);
    tt_instance_free(model->instance);
    tt_init_close(&model->init);
    tt_hub_folder_close(model->session.base);
    tt_compute_close(&model->session.compute);
    tt_arena_free(&model->report.details);
    tt_key_cache_free(&model->chat);
    tt_arena_free(&model->text);
    tt_arena_free(&model->arena);
    free(model);
}

void ttrain_set_training(ttrain_model *model, bool training) {
    if (!model)
        return;
    model->loop.training = training;
    if (training && model->instance->form == TT_FORM_PREDICTS) { /* the next call replaces it */
        tt_batch_input_free(model->loop.input);
        model->loop.input = NULL;
        model->parameters = NULL;
    }
}

_Static_assert(ATOMIC_BOOL_LOCK_FREE == 2, "a signal handler must be able to cancel");

void ttrain_cancel(ttrain_model *model) {
    if (model)
        atomic_store(&model->cancelled, true);
}
