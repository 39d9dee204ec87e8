#include "session/divergence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Data beyond the first wants scaling, as pixels do. No learning rate suits data beyond the second,
 * and a product of two numbers beyond the third may overflow. */
static const float UNSCALED_SIZE = 100, WILD_SIZE = 1e6F, OVERFLOWING_SIZE = 1e15F;

/* ---- States ---- */

const tt_state *tt_first_nonfinite_state(const tt_store *store, tt_selection selection) {
    for (size_t i = 0; i < store->count; i++)
        if (tt_selection_has(selection, store->states[i]) &&
            tt_state_has_non_finite(store->states[i]))
            return store->states[i];
    return NULL;
}

bool tt_check_weights_are_finite(const tt_instance *instance, const char *path, tt_error *error) {
    const tt_state *nonfinite =
        tt_first_nonfinite_state(&instance->network->store, TT_SELECT_WEIGHTS);
    return !(nonfinite || instance->has_diverged) ||
           tt_fail(error, TTRAIN_ERROR_DIVERGED, "%s was not written, since %s is not finite", path,
                   nonfinite ? nonfinite->name : "the last run's loss or update");
}

/* ---- Where it starts ---- */

/* The index of the value that is furthest from 0, or of one that is NaN. */
static size_t find_largest_value(const float *values, size_t count) {
    size_t at = 0;
    for (size_t i = 1; i < count && !isnan(values[at]); i++)
        if (!(fabsf(values[i]) <= fabsf(values[at])))
            at = i;
    return at;
}

static bool has_singularity(const tt_spec_entry *entry) {
    static const char *const types[] = {"sqrt", "rsqrt", "log", "div", "pow"};
    for (size_t i = 0; entry && entry->layer && i < TT_COUNT(types); i++)
        if (strcmp(entry->layer->type, types[i]) == 0)
            return true;
    return false;
}

/* The last layer that has this name, or a dotted prefix of it; or NULL. */
static const tt_spec_entry *find_owning_layer(const tt_spec *spec, const char *name) {
    for (size_t i = spec->entry_count; name && i-- > (size_t)spec->input_count;) {
        size_t length = strlen(spec->entries[i].name);
        if (strncmp(name, spec->entries[i].name, length) == 0 &&
            (name[length] == '\0' || name[length] == '.'))
            return &spec->entries[i];
    }
    return NULL;
}

/* Where a value stopped being finite. */
typedef struct {
    const tt_node *origin; /* the first node on its way that was not finite; or NULL */
    float size;            /* its largest magnitude, or else that of the origin's inputs */
} value_trace;

static void trace_call(const tt_call *call, value_trace *traces) {
    const tt_node *node = call->node;
    value_trace inherited = {0};
    for (int i = 0; i < node->input_count && !inherited.origin; i++) {
        const value_trace *input =
            node->inputs[i] ? &traces[tt_value_base(node->inputs[i])->id] : NULL;
        if (input && (input->origin || input->size > inherited.size))
            inherited = *input;
    }
    if (!inherited.origin)
        inherited.origin = node;
    node->op->run(call);
    for (int i = 0; i < node->op->output_count; i++) {
        const float *values = call->outputs[i];
        size_t count = values ? tt_value_elements(node->outputs[i]) : 0;
        if (!count || node->outputs[i]->dtype != TT_FLOAT32)
            continue;
        float size = fabsf(values[find_largest_value(values, count)]);
        traces[node->outputs[i]->id] = isfinite(size) ? (value_trace){NULL, size} : inherited;
    }
}

/* It follows what reaches the loss, so an infinity that a later layer masks is not blamed. */
void tt_trace_loss(tt_divergence *divergence, const tt_program *program) {
    value_trace *traces = calloc(program->graph.value_count, sizeof *traces);
    if (!traces)
        return;
    for (size_t i = 0; i < program->plan->phase_start[TT_BACKWARD]; i++)
        trace_call(&program->plan->calls[i], traces);
    value_trace found = traces[tt_value_base(program->loss)->id];
    free(traces);
    if (found.origin)
        divergence->layer = find_owning_layer(divergence->instance->spec, found.origin->label);
    divergence->is_singular = has_singularity(divergence->layer) && found.size < OVERFLOWING_SIZE;
}

void tt_trace_evaluation(tt_divergence *divergence) {
    const tt_runner *runner = divergence->runner;
    for (tt_part part = {0}; tt_runner_next_part(runner, &part);) {
        tt_plan_run(part.program->plan, TT_FORWARD);
        if (!isfinite(tt_program_scalar(part.program, part.program->loss))) {
            tt_trace_loss(divergence, tt_runner_load_part(runner, NULL, part.batch, part.first));
            return;
        }
    }
}

/* The step cannot be run again, but such a gradient has ruined its parameter, and those before it.
 * Through clipping it ruins them all. */
const tt_state *tt_trace_gradient(tt_divergence *divergence) {
    const tt_spec *spec = divergence->instance->spec;
    const tt_store *store = &divergence->instance->network->store;
    const tt_state *last = NULL;
    for (size_t i = 0; isnan(spec->train.clip_grad_norm) && i < store->count; i++)
        if (store->states[i]->kind == TT_STATE_PARAMETER &&
            tt_state_has_non_finite(store->states[i]))
            last = store->states[i];
    const tt_spec_entry *entry = last ? find_owning_layer(spec, last->name) : NULL;
    for (entry = entry ? entry : spec->entries; entry < spec->entries + spec->entry_count; entry++)
        if (!divergence->layer && has_singularity(entry))
            divergence->layer = entry;
    divergence->is_singular = divergence->layer != NULL;
    return last;
}

/* ---- Why ---- */

typedef struct {
    float value;
    size_t row;
    const char *input; /* NULL for the target */
} data_extreme;

static void widen_extreme(data_extreme *extreme, const tt_program *program, tt_value *value,
                          const size_t *rows, const char *input) {
    if (!value || value->dtype != TT_FLOAT32 || value->packing) /* packed floats are masks */
        return;
    const float *values = tt_plan_data(program->plan, value);
    size_t count = tt_value_elements(value), at = find_largest_value(values, count);
    if (!(fabsf(values[at]) <= fabsf(extreme->value)))
        *extreme = (data_extreme){values[at], rows[at / (count / program->rows)], input};
}

/* Images are slow to decode, and one batch shows their scale. */
static data_extreme find_data_extreme(const tt_instance *instance, const tt_runner *runner) {
    data_extreme extreme = {0};
    const tt_reader *fitted_by = instance->fitted ? instance->fitted->reader : NULL;
    size_t rows = fitted_by && fitted_by->gathers_slowly ? runner->batch_size : SIZE_MAX;
    for (tt_part part = {0}; tt_runner_next_part(runner, &part);) {
        const tt_program *program = part.program;
        for (int i = 0; i < instance->spec->input_count; i++)
            widen_extreme(&extreme, program, program->inputs[i], part.rows,
                          instance->spec->inputs[i].name);
        widen_extreme(&extreme, program, program->target, part.rows, NULL);
        if (part.batch * runner->batch_size + part.first + program->rows >= rows)
            break;
    }
    return extreme;
}

static void describe_extreme(const tt_dataset *dataset, data_extreme extreme, tt_error *error) {
    tt_error_append(error, "%s: ", dataset->path);
    if (dataset->reader->row_name)
        tt_error_append(error, "%s %s", dataset->row_title ? dataset->row_title : "line",
                        dataset->reader->row_name(dataset, extreme.row));
    else
        tt_error_append(error, "row %zu (counted from 0)", extreme.row);
    if (extreme.input)
        tt_error_append(error,
                        " has %g in \"%s\" after scaling; correct it, or scale the inputs with "
                        "data.divide_by",
                        extreme.value, extreme.input);
    else
        tt_error_append(error, " gives the target %g; correct it, or scale the targets",
                        extreme.value);
}

void tt_explain_divergence(const tt_divergence *divergence, tt_error *error) {
    const tt_instance *instance = divergence->instance;
    const tt_optimizer_settings *optimizer = &instance->spec->optimizer;
    const tt_spec_entry *layer = divergence->layer;
    data_extreme extreme = find_data_extreme(instance, divergence->runner);
    bool is_wild = !(fabsf(extreme.value) < WILD_SIZE);
    if (divergence->is_singular && !is_wild) {
        tt_error_append(error,
                        "layer \"%s\" (%s) is likely given 0 or less, where it has no finite value "
                        "or gradient; clamp its input, or add a small number to it",
                        layer->name, layer->layer->type);
        return;
    }
    if (is_wild)
        tt_error_append(error, "the data is likely too large");
    else if (divergence->updated)
        tt_error_append(error, "the learning rate (%g%s) is likely too high; lower it (%s)",
                        optimizer->lr, optimizer->group_count ? ", or a group's own" : "",
                        tt_setting_name("optimizer.lr"));
    else
        tt_error_append(error, "the weights, or a number in the spec, are likely too large");
    if (is_wild || fabsf(extreme.value) > UNSCALED_SIZE) {
        tt_error_append(error, is_wild ? ": " : ". The data is large too: ");
        describe_extreme(divergence->runner->data->dataset, extreme, error);
    }
    if (layer && !divergence->is_singular)
        tt_error_append(error, ". It overflows in layer \"%s\" (%s)", layer->name,
                        layer->layer->type);
}
