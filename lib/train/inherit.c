/* What a run takes over before it reads its data: the items, classes and scaling that go with the
 * weights that it will start from. */
#include "train/run.h"

#include "io/file.h"
#include "session/quantize.h"
#include "session/sizes.h"
#include "spec/document.h"

static bool inherit_vars(tt_instance *instance, tt_checkpoint *checkpoint, tt_error *error) {
    cJSON *stored = tt_checkpoint_json(checkpoint, TT_MEMBER_MODEL, error);
    bool taken = stored != NULL;
    for (tt_data_size size = TT_SIZE_CLASSES; taken && size <= TT_SIZE_VOCAB; size++) {
        const char *name = tt_data_vars[size];
        if (tt_document_uses_var(instance->document, name) &&
            tt_size_var(stored, name) > tt_size_var(instance->document, name))
            taken = tt_document_set_var(instance->document, name, tt_size_var(stored, name), error);
    }
    cJSON_Delete(stored);
    return taken;
}

static bool inherit_from(tt_run *run, tt_checkpoint *checkpoint, tt_error *error) {
    bool replaces_layers = !run->resumed && run->model->init.rules.reinit.count;
    return tt_take_fitted(run->instance, checkpoint, replaces_layers, &run->resizes, error) &&
           (!run->extends || inherit_vars(run->instance, checkpoint, error));
}

/* The data is read by what `out` fitted, so a later version may fit otherwise and still resume. */
static bool inherit_from_out(tt_run *run, tt_error *error) {
    run->resumed = tt_checkpoint_open(run->options.out, error);
    if (!run->resumed)
        return false;
    if (!tt_record_read(&run->stored, run->resumed, error) || !tt_run_match_base(run, error))
        return false;
    run->extends = run->options.extend || run->stored.segment.number > 0;
    run->stored_document = tt_checkpoint_json(run->resumed, TT_MEMBER_MODEL, error);
    return run->stored_document && inherit_from(run, run->resumed, error);
}

static bool inherit_from_start(tt_run *run, tt_error *error) {
    if (run->instance->needs_init && !tt_init_open(&run->model->init, error))
        return false;
    tt_checkpoint *init = run->model->init.file.checkpoint;
    run->extends = run->options.extend && (init || run->instance->has_weights);
    return !init || inherit_from(run, init, error);
}

/* How the files were saved is no part of a spec as it is published, so it need be said only once.
 */
static bool inherit_file_settings(cJSON *document, const cJSON *stored, tt_error *error) {
    static const char *const keys[] = {"encoding", "date_order"};
    for (size_t i = 0; i < TT_COUNT(keys); i++) {
        const cJSON *value = tt_json_get(tt_json_get(stored, "data"), keys[i]);
        cJSON *data = tt_json_get(document, "data");
        if (!cJSON_IsString(value) || tt_json_get(data, keys[i]))
            continue;
        if (!data || cJSON_IsNull(data)) {
            data = cJSON_CreateObject();
            if (!tt_json_put(document, "data", data, error))
                return false;
        }
        if (cJSON_IsObject(data) &&
            !tt_json_put(data, keys[i], cJSON_Duplicate(value, true), error))
            return false;
    }
    return true;
}

bool tt_run_inherit(tt_run *run, tt_error *error) {
    const tt_spec *former = run->model->instance->spec;
    bool resumes = run->options.resume && tt_is_regular_file(run->options.out);
    if (!(resumes ? inherit_from_out : inherit_from_start)(run, error))
        return false;
    run->resizes |= resumes || run->extends || !former || former->loss_repeats_activation;
    return inherit_file_settings(run->instance->document, run->stored_document, error) &&
           tt_inherit_quantization(&run->model->session, run->instance->document,
                                   run->stored_document, error) &&
           tt_inherit_repeated_activation(run->instance->document, run->stored_document, error);
}
