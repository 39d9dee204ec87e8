#include "api/window.h"

#include "data/text.h"

#include <stdlib.h>
#include <zlib.h>

bool tt_text_window_compile(tt_text_window *window, ttrain_model *model, size_t length,
                            tt_error *error) {
    tt_text_window_free(window);
    tt_port input = model->spec->inputs[0];
    input.shape.dims[0] = (int64_t)length;
    tt_program_request request = {
        .purpose = TT_PREDICT, .rows = 1, .inputs = &input, .output = &model->spec->loss_input};
    tt_program *program = tt_program_compile(model->network, &request, &model->compute, error);
    window->program = program;
    if (program && tt_network_initialize(model->network, error))
        window->memory = tt_allocate_aligned(program->plan->arena_bytes, error);
    if (!window->memory)
        return false;
    tt_plan_bind(program->plan, window->memory);
    window->length = length;
    window->ids = tt_plan_data(program->plan, program->inputs[0]);
    window->scores = tt_plan_data(program->plan, program->output);
    return true;
}

void tt_text_window_free(tt_text_window *window) {
    tt_program_free(window->program);
    free(window->memory);
    *window = (tt_text_window){0};
}

/* Identifies the scores of all positions but the last, in a window that ends in `last`. */
static uint64_t digest_earlier_scores(const tt_text_window *window, int32_t last) {
    for (size_t i = 0; i + 1 < window->length; i++)
        window->ids[i] = (int32_t)(1 + i % TT_TEXT_FILLER); /* not 0, which a mask would hide */
    window->ids[window->length - 1] = last;
    tt_plan_run(window->program->plan, TT_FORWARD);
    size_t bytes = tt_value_bytes(window->program->output);
    return crc32_z(0, (const Bytef *)window->scores, bytes - bytes / window->length);
}

/* Trying it finds every cause: attention, a bidirectional layer, a padded convolution, a norm. */
bool tt_warn_of_visible_targets(ttrain_model *model, const ttrain_data *data, tt_error *error) {
    tt_text_form form;
    if (!tt_fitted_to_text(data->dataset->fitted) ||
        !tt_text_form_of(&data->signature, &form, error) || !form.every_position)
        return true;
    tt_text_window window = {0};
    bool compiled = tt_text_window_compile(&window, model, form.window, error);
    if (compiled && digest_earlier_scores(&window, 1) != digest_earlier_scores(&window, 2))
        tt_model_warn(model,
                      "%s: a prediction depends on later bytes, so the model can copy its targets "
                      "and will not learn to write; attention needs \"is_causal\": true, and no "
                      "layer may be bidirectional",
                      model->path);
    tt_text_window_free(&window);
    return compiled || error->status == TTRAIN_ERROR_SPEC;
}
