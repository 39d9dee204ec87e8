#include "infer/forward.h"

#include "session/runner.h"
#include "spec/document.h"
#include "spec/vars.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A batch cannot show how many classes or ids there are, since it need not have them all. */
static bool explain_missing_var(const tt_instance *instance, tt_error *error) {
    for (size_t i = 0; error->status == TTRAIN_ERROR_SPEC && i < TT_DATA_VAR_COUNT; i++)
        if (tt_document_lacks_var(instance->document, tt_data_vars[i]))
            return tt_fail(error, TTRAIN_ERROR_SPEC,
                           "%s: \"$%s\" is left to the data; open the model with the override "
                           "\"vars.%s=N\"",
                           instance->session->path, tt_data_vars[i], tt_data_vars[i]);
    return false;
}

static bool resolve_with_batch(ttrain_model *model, tt_instance *candidate,
                               const tt_user_batch *batch, tt_error *error) {
    return (!batch || model->instance->network ||
            tt_take_sizes_from_batch(batch, candidate->document, error)) &&
           (tt_model_resolve_candidate(model, candidate, NULL, model->loop.training, error) ||
            explain_missing_var(candidate, error)) &&
           tt_network_initialize(candidate->network, error);
}

bool tt_resolve_for_own_loop(ttrain_model *model, tt_error *error) {
    tt_instance *candidate = tt_model_candidate(model, error);
    return candidate &&
           tt_model_commit(model, candidate, resolve_with_batch(model, candidate, NULL, error));
}

static bool copy_user_batch(tt_batch_input *input, const tt_instance *instance,
                            const tt_user_batch *batch, tt_error *error) {
    const tt_reader *fitted_by = instance->fitted ? instance->fitted->reader : NULL;
    if (fitted_by && fitted_by->encodes_inputs)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s was trained on a table, whose columns it encodes and scales, so it "
                       "takes tables and no tensors",
                       instance->session->path);
    return tt_batch_input_set(input, batch, instance->network, error);
}

bool tt_take_batch(ttrain_model *model, const tt_user_batch *batch, tt_error *error) {
    if (model->loop.input)
        return copy_user_batch(model->loop.input, model->instance, batch, error);
    tt_batch_input *input = calloc(1, sizeof *input);
    if (!input)
        return tt_fail_memory(error);
    tt_instance *candidate = tt_model_candidate(model, error);
    bool taken = candidate && resolve_with_batch(model, candidate, batch, error) &&
                 copy_user_batch(input, candidate, batch, error);
    if (taken)
        model->loop.input = input;
    else
        tt_batch_input_free(input);
    return tt_model_commit(model, candidate, taken);
}

tt_program *tt_load_batch(ttrain_model *model, tt_program_request request, tt_error *error) {
    const tt_batch_layout *layout = tt_last_layout(model);
    const tt_port *output = &layout->signature.output;
    if ((request.gives_output || request.takes_gradient) && output->dtype != TT_FLOAT32) {
        tt_error_set(error, TTRAIN_ERROR_USAGE,
                     "%s: \"%s\" gives ids that are already in the data, not a result",
                     model->session.path, output->name);
        return NULL;
    }
    request.own_loop = true;
    request.rows = layout->rows;
    request.inputs = layout->signature.inputs;
    tt_program_cache *cache = &model->instance->programs;
    tt_program *program = tt_cache_get(cache, request, false, error);
    if (!program || !tt_cache_bind(cache, program, error))
        return NULL;
    tt_batch_input_fill(model->loop.input, program);
    return program;
}

bool tt_give_results(ttrain_model *model, const tt_program *program, ttrain_tensor *output,
                     double *loss, tt_error *error) {
    if (loss)
        *loss = program->loss ? tt_program_scalar(program, program->loss) : NAN;
    if (!output)
        return true;
    tt_value *value = program->output;
    if (!tt_scratch_reserve(&model->loop.output, tt_value_bytes(value), error))
        return false;
    memcpy(model->loop.output.data, tt_plan_data(program->plan, value), tt_value_bytes(value));
    *output = (ttrain_tensor){.name = "output",
                              .data = model->loop.output.data,
                              .dtype = TTRAIN_FLOAT32,
                              .rank = value->shape.rank};
    memcpy(output->shape, value->shape.dims, (size_t)output->rank * sizeof *output->shape);
    return true;
}

bool tt_forward_for_evaluation(ttrain_model *model, ttrain_tensor *output, double *loss,
                               tt_error *error) {
    tt_program_request request = {.purpose = TT_EVALUATE,
                                  .gives_output = output != NULL,
                                  .gives_loss = loss && tt_last_layout(model)->has_loss};
    tt_program *program = tt_load_batch(model, request, error);
    if (!program)
        return false;
    tt_plan_run(program->plan, TT_FORWARD);
    model->loop.why_not_pending = "the last one ran in evaluation mode";
    return tt_give_results(model, program, output, loss, error);
}
