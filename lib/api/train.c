/* The public calls that train a model and that save it. */
#include "train/run.h"

#include "api/arguments.h"
#include "train/own_loop.h"

#include <float.h>

static bool check_train_options(const ttrain_train_options *options, tt_error *error) {
    const char *fault = NULL;
    if (options->resume && (options->replace || !options->out))
        fault = "\"resume\" and \"extend\" need \"out\", and exclude \"replace\"";
    else if (!(options->validation_share >= 0 && options->validation_share < 1))
        fault = "\"validation_share\" must be from 0 to below 1";
    else if (options->validation_share > 0 && options->validation)
        fault = "give \"validation\" or \"validation_share\", not both";
    else if (!(options->time_limit >= 0) || options->save_every < 0)
        fault = "\"time_limit\" and \"save_every\" must not be negative";
    else if (!(options->min_battery >= 0 && options->min_battery <= 100) ||
             !(options->max_temperature >= 0))
        return tt_fail(
            error, TTRAIN_ERROR_USAGE,
            "\"min_battery\"%s must be from 0 to 100, and \"max_temperature\"%s not negative",
            tt_setting_aside("min_battery"), tt_setting_aside("max_temperature"));
    if (fault)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "%s", fault);
    return tt_check_checkpoint_name(options->out, error);
}

ttrain_status ttrain_train(ttrain_model *model, ttrain_data *data,
                           const ttrain_train_options *options, const ttrain_report **report,
                           ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    ttrain_train_options copy;
    bool is_valid = tt_copy_options(&copy, sizeof copy, options, error);
    copy.resume |= copy.extend;
    ttrain_forget_chat(model);
    bool trained = is_valid && tt_require(model, "model", error) &&
                   tt_require(data, "data", error) && check_train_options(&copy, error) &&
                   tt_train(model, data, &copy, error);
    if (report)
        *report = trained ? &model->report.report : NULL;
    return tt_status_of(trained, error);
}

ttrain_status ttrain_save(ttrain_model *model, const char *path, bool replace,
                          ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    bool done = tt_require(model, "model", error) && tt_require(path, "path", error) &&
                tt_check_checkpoint_name(path, error) &&
                tt_check_destination(path, replace, error) && tt_loop_save(model, path, error);
    return tt_status_of(done, error);
}

ttrain_status ttrain_backward(ttrain_model *model, const float *output_gradient, size_t count,
                              ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    bool done =
        tt_require(model, "model", error) && tt_loop_backward(model, output_gradient, count, error);
    return tt_status_of(done, error);
}

ttrain_status ttrain_step(ttrain_model *model, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    ttrain_forget_chat(model);
    bool done = tt_require(model, "model", error) && tt_loop_step(model, error);
    return tt_status_of(done, error);
}

void ttrain_zero_gradients(ttrain_model *model) {
    if (model && model->loop.trainer)
        tt_trainer_zero_gradients(model->loop.trainer);
}

ttrain_status ttrain_set_learning_rate(ttrain_model *model, double lr, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    if (!tt_require(model, "model", error))
        return error->status;
    if (!(lr >= 0 && lr <= FLT_MAX))
        return tt_status_of(tt_fail(error, TTRAIN_ERROR_USAGE,
                                    "expected a finite learning rate from 0 up, found %g", lr),
                            error);
    tt_trainer *trainer = tt_loop_trainer(model, error);
    if (!trainer)
        return error->status;
    trainer->position.has_rate = true;
    trainer->position.rate = lr;
    return TTRAIN_OK;
}

ttrain_status ttrain_get_gradient(ttrain_model *model, const char *name, float *values,
                                  size_t count, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    const tt_state *weight = tt_check_weight_arguments(model, name, values, count, error);
    size_t index;
    if (!weight || !tt_loop_find_gradient(model, weight, &index, error))
        return error->status;
    tt_trainer_read_gradient(model->loop.trainer, index, values);
    return TTRAIN_OK;
}

ttrain_status ttrain_set_gradient(ttrain_model *model, const char *name, const float *values,
                                  size_t count, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    const tt_state *weight = tt_check_weight_arguments(model, name, values, count, error);
    size_t index;
    if (!weight || !tt_loop_find_gradient(model, weight, &index, error))
        return error->status;
    tt_trainer_write_gradient(model->loop.trainer, index, values);
    return TTRAIN_OK;
}
