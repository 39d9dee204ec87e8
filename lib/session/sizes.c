#include "session/sizes.h"

#include "model/network.h"
#include "spec/document.h"
#include "spec/vars.h"

#include <inttypes.h>

int64_t tt_size_var(const cJSON *document, const char *name) {
    int64_t value = 0;
    return tt_json_integer(tt_json_get(tt_json_get(document, "vars"), name), &value) ? value : 0;
}

static bool take_vars_from_data(cJSON *document, const char *file, const ttrain_data *data,
                                tt_error *error) {
    for (tt_data_size size = 0; size < TT_DATA_VAR_COUNT; size++) {
        const char *name = tt_data_vars[size];
        int64_t value;
        if (!tt_document_lacks_var(document, name))
            continue;
        if (!data)
            return tt_fail(
                error, TTRAIN_ERROR_SPEC,
                "%s: \"$%s\" comes from the data; give the model data%s, or %s vars.%s=N", file,
                name, tt_setting_aside("data"), tt_setting_name("the override"), name);
        if (!data->dataset->reader->measure(data->dataset, size, &value, error) ||
            !tt_document_set_var(document, name, value, error))
            return false;
    }
    return true;
}

static bool has_open_length(const tt_spec *spec) {
    for (int i = 0; i < spec->input_count; i++)
        if (spec->open_axes[i])
            return true;
    return false;
}

bool tt_measure_inputs(const tt_spec *spec, const ttrain_data *data, unsigned needed,
                       tt_port *ports, tt_error *error) {
    tt_port open[TT_MAX_INPUTS];
    int count = 0;
    for (int i = 0; i < spec->input_count; i++) {
        if (!(needed >> i & 1))
            continue;
        open[count] = spec->inputs[i];
        for (int axis = 0; axis < open[count].shape.rank; axis++)
            if (spec->open_axes[i] >> axis & 1)
                open[count].shape.dims[axis] = -1;
        count++;
    }
    if (!tt_dataset_complete_shapes(data->dataset, open, count, error))
        return false;
    for (int i = 0, taken = 0; i < spec->input_count; i++) {
        ports[i] = needed >> i & 1 ? open[taken++] : spec->inputs[i];
        ports[i].absent = !(needed >> i & 1);
    }
    return true;
}

static bool take_lengths_from_data(cJSON *document, const tt_spec *spec, const ttrain_data *data,
                                   tt_error *error) {
    tt_port ports[TT_MAX_INPUTS];
    unsigned needed = ~0U; /* data to predict from may lack what only the loss reads */
    if ((!tt_dataset_wants_target(data->dataset) &&
         !tt_spec_inputs_of(spec, spec->output, &needed, error)) ||
        !tt_measure_inputs(spec, data, needed, ports, error))
        return false;
    for (int i = 0; i < spec->input_count; i++) {
        cJSON *input = tt_json_get(tt_json_get(document, "inputs"), ports[i].name);
        if (cJSON_IsObject(input) && spec->open_axes[i] && !ports[i].absent &&
            !tt_document_set_example_shape(input, &ports[i].shape, error))
            return false;
    }
    return true;
}

tt_spec *tt_read_sized_spec(cJSON *document, const char *file, const ttrain_data *data,
                            tt_error *error) {
    if (!take_vars_from_data(document, file, data, error))
        return NULL;
    tt_spec *spec = tt_spec_read(document, file, error);
    if (!spec || !data || !has_open_length(spec))
        return spec;
    bool measured = take_lengths_from_data(document, spec, data, error);
    tt_spec_free(spec);
    return measured ? tt_spec_read(document, file, error) : NULL;
}

static bool is_size_var_value(const cJSON *document, unsigned sizes, int64_t length) {
    for (tt_data_size size = 0; size < TT_DATA_VAR_COUNT; size++)
        if (sizes >> size & 1 && length == tt_size_var(document, tt_data_vars[size]))
            return true;
    return false;
}

/* The loss is left out, since it may list a weight for each class. If the longer network cannot be
 * built, no axis is marked. */
bool tt_mark_growing_axes(const cJSON *document, unsigned sizes, tt_store *store, tt_error *error) {
    cJSON *raised = cJSON_Duplicate(document, true);
    bool done = raised || tt_fail_memory(error);
    cJSON_DeleteItemFromObjectCaseSensitive(raised, "loss");
    for (tt_data_size size = 0; done && size < TT_DATA_VAR_COUNT; size++) {
        int64_t value = tt_size_var(document, tt_data_vars[size]);
        if (sizes >> size & 1 && value)
            done = tt_document_set_var(raised, tt_data_vars[size], value + 1, error);
    }
    tt_spec *spec = done ? tt_spec_read(raised, "", error) : NULL;
    tt_network *longer = spec ? tt_network_create(spec, error) : NULL;
    done = longer || (done && error->status != TTRAIN_ERROR_MEMORY);
    for (size_t i = 0; i < store->count; i++) {
        tt_state *state = store->states[i];
        const tt_state *other = longer ? tt_store_find(&longer->store, state->name) : NULL;
        state->growing_axes = 0;
        for (int axis = 0; other && axis < state->shape.rank; axis++)
            if (other->shape.dims[axis] != state->shape.dims[axis] &&
                is_size_var_value(document, sizes, state->shape.dims[axis]))
                state->growing_axes |= 1U << axis;
    }
    tt_network_free(longer);
    tt_spec_free(spec);
    cJSON_Delete(raised);
    return done;
}

/* If no network can be built with provisional sizes, the real one reports why, or takes the vars
 * from the data. */
bool tt_take_vars_from_weights(cJSON *document, const char *file, const ttrain_data *data,
                               const tt_safetensors *weights, const tt_weights_rules *rules,
                               const char *weights_file, tt_error *error) {
    enum { PROVISIONAL_SIZE = 1 << 13 }; /* any that is above a usual padding_idx would do */
    cJSON *draft = cJSON_Duplicate(document, true);
    bool done = draft || tt_fail_memory(error);
    unsigned lacking = 0;
    for (tt_data_size size = TT_SIZE_CLASSES; done && size <= TT_SIZE_VOCAB; size++) {
        if (!tt_document_lacks_var(draft, tt_data_vars[size]))
            continue;
        lacking |= 1U << size;
        done = tt_document_set_var(draft, tt_data_vars[size], PROVISIONAL_SIZE, error);
    }
    tt_spec *spec = done && lacking ? tt_read_sized_spec(draft, file, data, error) : NULL;
    tt_network *network = spec ? tt_network_create(spec, error) : NULL;
    for (tt_data_size size = TT_SIZE_CLASSES; network && done && size <= TT_SIZE_VOCAB; size++) {
        int64_t length = 0;
        if (lacking >> size & 1)
            done = tt_mark_growing_axes(draft, 1U << size, &network->store, error) &&
                   (tt_weights_measure(weights, rules, &network->store, &length, error) ||
                    tt_fail_at(error, "%s", weights_file));
        if (done && length)
            done = tt_document_set_var(document, tt_data_vars[size], length, error);
    }
    tt_network_free(network);
    tt_spec_free(spec);
    cJSON_Delete(draft);
    return done;
}

static void say_size_grows(const tt_session *session, const tt_dataset *dataset, tt_data_size size,
                           int64_t had, int64_t needed) {
    enum { LISTED = 3 };
    tt_text_list labels = size == TT_SIZE_CLASSES && dataset->fitted
                              ? dataset->fitted->target.labels
                              : (tt_text_list){0};
    tt_error added = {0};
    int listed = 0;
    for (int64_t i = had; i >= 0 && i < (int64_t)labels.count && listed <= LISTED; i++) {
        if (!labels.items[i])
            continue;
        if (listed++ == LISTED)
            tt_error_append(&added, " and more");
        else
            tt_error_append(&added, ", %s\"%.40s\"", listed == 1 ? "for " : "", labels.items[i]);
    }
    tt_inform(session, "$%s grows from %" PRId64 " to %" PRId64 "%s", tt_data_vars[size], had,
              needed, added.message);
}

/* Where the data cannot tell, binding it will report any id that is out of range. */
bool tt_grow_vars_to_data(cJSON *document, const tt_dataset *dataset, const tt_session *session,
                          tt_error *error) {
    for (tt_data_size size = TT_SIZE_CLASSES; size <= TT_SIZE_VOCAB; size++) {
        const char *name = tt_data_vars[size];
        int64_t had, needed;
        if (!tt_document_uses_var(document, name) ||
            !tt_json_integer(tt_json_get(tt_json_get(document, "vars"), name), &had) ||
            !dataset->reader->measure(dataset, size, &needed, error) || needed <= had)
            continue;
        say_size_grows(session, dataset, size, had, needed);
        if (!tt_document_set_var(document, name, needed, error))
            return false;
    }
    return true;
}
