#include "session/binding.h"

#include "session/sizes.h"

static void pass_on_message(const char *message, bool is_warning, void *context) {
    tt_say(context, is_warning, "%s", message);
}

bool tt_load_data(const tt_instance *instance, ttrain_data *data, const tt_data_use *use,
                  tt_error *error) {
    if (use->purpose != TT_PREDICT && !tt_dataset_wants_target(data->dataset))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s was opened for prediction, so its targets were not read",
                       data->dataset->path);
    tt_spec_needs *needs = instance->spec ? tt_spec_needs_retain(instance->spec->needs)
                                          : tt_spec_needs_read(instance->document, error);
    if (!needs)
        return tt_fail_at(error, "%s", instance->session->path);
    tt_data_context context = {
        .needs = needs,
        .spec_file = instance->session->path,
        .fitted = instance->fitted,
        .fitted_file = use->fitted_file ? use->fitted_file : instance->session->path,
        .may_fit = use->purpose == TT_TRAIN || !tt_instance_is_trained(instance),
        .trained = instance->record.range_count > 0,
        .extends = use->extends,
        .share = use->share,
        .validated_elsewhere = use->validated_elsewhere,
        .threads = instance->session->compute.threads,
        .memory_limit = instance->session->memory_limit,
        .asked_exclude_seen = instance->session->asked_exclude_seen,
        .say = use->is_quiet ? NULL : pass_on_message,
        .context = (void *)instance->session,
        .base = instance->session->base,
    };
    if (use->trained) {
        context.trains = true;
        context.trained_rows = tt_row_set_bytes(&use->trained->keys);
        context.keyless = use->trained->keyless;
    }
    bool loaded = tt_dataset_load(data->dataset, &context, error);
    tt_spec_needs_release(needs);
    return loaded;
}

static bool adopt_fitted(tt_instance *instance, const ttrain_data *data, tt_error *error) {
    if (!data->dataset->fitted)
        return true;
    tt_fitted *copy = tt_fitted_copy(data->dataset->fitted, error);
    if (!copy)
        return false;
    /* A model may have more classes than its data had labels. Saying so tells that from lost ones.
     */
    int64_t spare = data->signature.target.limit - (int64_t)copy->target.labels.count;
    copy->target.spare = copy->target.labels.items ? TT_MAX(spare, 0) : 0;
    tt_fitted_free(instance->fitted);
    instance->fitted = copy;
    return true;
}

/* Prediction needs only the inputs that its output depends on: one tower's, or not the labels. */
static bool bind_needed_inputs(tt_instance *instance, ttrain_data *data, tt_purpose purpose,
                               tt_error *error) {
    const tt_spec *spec = instance->spec;
    unsigned needed = ~0U;
    if (purpose == TT_PREDICT && !tt_spec_inputs_of(spec, data->output, &needed, error))
        return false;
    needed = needed ? needed : 1; /* the data still counts the rows */
    tt_port ports[TT_MAX_INPUTS];
    if (!tt_measure_inputs(spec, data, needed, ports, error) ||
        !tt_network_describe(instance->network, ports, data->output, &data->signature, error))
        return false;

    tt_signature bound = data->signature;
    bound.has_target &= purpose != TT_PREDICT;
    bound.input_count = 0;
    for (int i = 0; i < spec->input_count; i++) {
        data->slots[i] = needed >> i & 1 ? bound.input_count++ : -1;
        if (data->slots[i] >= 0)
            bound.inputs[data->slots[i]] = data->signature.inputs[i];
    }
    return tt_dataset_bind(data->dataset, &bound, error);
}

bool tt_bind_data(tt_instance *instance, ttrain_data *data, const tt_data_use *use,
                  tt_error *error) {
    tt_purpose purpose = use->purpose;
    data->output = instance->spec->output;
    if (use->layer && !tt_spec_find(instance->spec, use->layer, &data->output, error)) {
        error->status = TTRAIN_ERROR_USAGE;
        return tt_fail_at(error, "%s", instance->session->path);
    }
    if (!bind_needed_inputs(instance, data, purpose, error))
        return false;
    if (instance->session->memory_limit > 0)
        tt_budget_add_data(&instance->programs.budget, data->dataset, purpose, use->validates);
    return (purpose != TT_TRAIN && instance->fitted) || adopt_fitted(instance, data, error);
}

static bool reaches_far_beyond(tt_value_range range, tt_value_range known) {
    double margin = 10 * (known.high - known.low);
    return range.low < known.low - margin || range.high > known.high + margin;
}

bool tt_check_data_scale(const tt_instance *instance, const ttrain_data *data, bool trains,
                         tt_error *error) {
    enum { LARGE_DIVISOR = 100 };
    for (int i = 0; i < TT_MIN(instance->record.range_count, instance->spec->input_count); i++) {
        if (data->slots[i] < 0 || instance->spec->inputs[i].dtype != TT_FLOAT32)
            continue;
        tt_value_range known = instance->record.ranges[i],
                       found = data->dataset->ranges[data->slots[i]];
        tt_value_range bulk = data->dataset->bulks[data->slots[i]];
        /* Pixels from 0 to 1, where 0 to 255 were trained on, lie inside the range. */
        double divisor = instance->spec->data.divide_by, width = found.high - found.low;
        bool divided_twice = data->dataset->divides_fractions[data->slots[i]] &&
                             divisor >= LARGE_DIVISOR && width > 0 &&
                             width * divisor < 2 * (known.high - known.low);
        if (!divided_twice && !reaches_far_beyond(found, known))
            continue;
        tt_error_set(
            error, TTRAIN_ERROR_DATA,
            "%s: \"%s\" runs from %g to %g after scaling, but from %g to %g in the training data",
            data->dataset->path, instance->spec->inputs[i].name, found.low, found.high, known.low,
            known.high);
        if (divided_twice || (!trains && known.high > known.low && bulk.high > bulk.low &&
                              reaches_far_beyond(bulk, known))) {
            tt_error_append(
                error, "; it is in other units, so convert it, or set data.divide_by to suit it");
            return false;
        }
        tt_warn(instance->session, "%s; is it in other units?", error->message);
    }
    return true;
}
