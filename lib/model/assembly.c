#include "model/assembly.h"

#include "layers/axes.h"
#include "ops/arithmetic.h"

#include <string.h>

/* "model.json: blocks.down.layers[0].stride (conv2d stage2.conv1): ..." */
static void locate_failure(const tt_assembly *assembly, const char *place, const char *type,
                           const char *name) {
    const char *option = assembly->builder.refused_option;
    tt_error_locate(&assembly->graph->error, "%s: %s%s%s (%s%s%s)", assembly->network->spec->file,
                    place, option ? "." : "", option ? option : "", type, *name ? " " : "", name);
}

/* Checks the values from id `first` on, so that whatever reads them can compute with their sizes. A
 * gradient has the shape of its value, and needs no check. */
static void limit_new_values(tt_builder *builder, size_t first) {
    const tt_graph *graph = builder->graph;
    if (builder->declaring && graph->value_count > TT_MAX_TENSORS)
        tt_refuse(builder, NULL, "the model has more than %d weights and results", TT_MAX_TENSORS);
    for (size_t id = first; id < graph->value_count && !tt_graph_failed(graph); id++) {
        const tt_shape *shape = &graph->values[id]->shape;
        int64_t elements = (int64_t)tt_shape_elements(shape), longest = 0;
        for (int axis = 0; axis < shape->rank; axis++)
            longest = TT_MAX(longest, shape->dims[axis]);
        if (elements > TT_MAX_ELEMENTS || longest > TT_MAX_LENGTH)
            tt_refuse(builder, NULL,
                      "a tensor of shape %s is too large; the limits are %lld along an axis, and "
                      "2^40 elements",
                      tt_shape_format(shape).text, (long long)TT_MAX_LENGTH);
    }
}

static tt_value *add_rows_input(const tt_builder *builder, const tt_port *port,
                                const tt_packing *packing) {
    tt_shape shape =
        tt_shape_insert(&port->shape, 0, packing ? (int64_t)packing->capacity : builder->rows);
    if (packing)
        shape.dims[1] = 1;
    tt_value *value = tt_graph_input(builder->graph, &shape, port->dtype);
    value->packing = packing;
    return value;
}

static tt_tensor assemble_input(tt_assembly *assembly, size_t index) {
    tt_builder *builder = &assembly->builder;
    const tt_port *port = &assembly->inputs[index];
    for (int axis = 0; axis < port->shape.rank; axis++)
        if (port->shape.dims[axis] < 0)
            return tt_refuse(builder, NULL,
                             "a length comes from the data; without data, give it as "
                             "inputs.%s.shape[%d]",
                             port->name, axis);
    return (tt_tensor){
        add_rows_input(builder, port, assembly->packings ? assembly->packings[index] : NULL),
        TT_ROW_MAJOR};
}

/* The layer that `entry` shares with, the one that that shares with, and so on. */
static tt_strings list_shared_layers(tt_graph *graph, const tt_spec *spec,
                                     const tt_spec_entry *entry) {
    const char **names = NULL;
    int count = 0;
    for (size_t i = entry->shares; i; i = spec->entries[i].shares) {
        names = tt_arena_grow(&graph->arena, names, (size_t)count, sizeof *names, &graph->error);
        if (!names)
            return (tt_strings){0};
        names[count++] = spec->entries[i].name;
    }
    return (tt_strings){count, names};
}

static tt_tensor assemble_layer(tt_assembly *assembly, const tt_spec_entry *entry) {
    tt_builder *builder = &assembly->builder;
    const tt_spec *spec = assembly->network->spec;
    tt_graph *graph = assembly->graph;
    tt_tensor *inputs =
        tt_arena_allocate(&graph->arena, (size_t)entry->input_count, sizeof *inputs, &graph->error);
    builder->shares_with = list_shared_layers(graph, spec, entry);
    if (!inputs || tt_graph_failed(graph))
        return (tt_tensor){0};
    for (int i = 0; i < entry->input_count; i++) {
        inputs[i] = assembly->tensors[entry->inputs[i]];
        if (inputs[i].value->dtype != TT_FLOAT32 &&
            !(entry->layer->integer_inputs >> TT_MIN(i, 31) & 1))
            return tt_refuse(builder, NULL, "expected float32, but \"%s\" is int64",
                             spec->entries[entry->inputs[i]].name);
    }
    const tt_node *before = graph->last;
    tt_tensor output =
        tt_build_layer(builder, entry->layer, entry->options, inputs, entry->input_count);
    if (assembly->packings)
        tt_check_packed_layer(builder, before, output);
    if (entry->shares && builder->own_states && !builder->shared_states)
        return tt_refuse(builder, "share",
                         "\"%s\" has none of the parameters that this layer needs",
                         spec->entries[entry->shares].name);
    return output;
}

static void summarize_entry(const tt_assembly *assembly, size_t entry, const tt_node *before) {
    tt_layer_summary *summary = &assembly->network->summaries[entry];
    summary->shape = tt_tensor_shape(assembly->tensors[entry]);
    summary->parameters = assembly->builder.new_parameters;
    for (const tt_node *node = assembly->graph->last; node != before; node = node->previous)
        summary->flops += node->op->flops ? node->op->flops(node) : 0;
}

static bool lacks_an_input(const tt_assembly *assembly, size_t index) {
    const tt_spec_entry *entry = &assembly->network->spec->entries[index];
    bool lacks = !entry->layer && assembly->inputs[index].absent;
    for (int i = 0; i < entry->input_count; i++)
        lacks |= !assembly->tensors[entry->inputs[i]].value;
    return lacks;
}

void tt_assemble_layers(tt_assembly *assembly) {
    const tt_spec *spec = assembly->network->spec;
    tt_graph *graph = assembly->graph;
    assembly->tensors =
        tt_arena_allocate(&graph->arena, spec->entry_count, sizeof(tt_tensor), &graph->error);
    tt_builder *builder = &assembly->builder;
    *builder = (tt_builder){.graph = graph,
                            .store = &assembly->network->store,
                            .rows = assembly->rows,
                            .training = assembly->training,
                            .declaring = assembly->declaring,
                            .signature = assembly->signature,
                            .model_inputs = assembly->tensors,
                            .joins_rows = assembly->joins_rows};
    for (size_t i = 0; i < spec->entry_count && !tt_graph_failed(graph); i++) {
        if (lacks_an_input(assembly, i))
            continue;
        const tt_spec_entry *entry = &spec->entries[i];
        const tt_node *before = graph->last;
        size_t first_value = graph->value_count;
        tt_begin_layer(builder, entry->name);
        assembly->tensors[i] =
            entry->layer ? assemble_layer(assembly, entry) : assemble_input(assembly, i);
        limit_new_values(builder, first_value);

        bool is_numbered = strspn(entry->name, "0123456789") == strlen(entry->name);
        if (tt_graph_failed(graph))
            locate_failure(assembly, entry->place, entry->layer ? entry->layer->type : "input",
                           is_numbered ? "" : entry->name);
        else if (assembly->declaring)
            summarize_entry(assembly, i, before);
    }
}

tt_value *tt_assembled_output(tt_assembly *assembly, size_t entry) {
    tt_graph *graph = assembly->graph;
    if (tt_graph_failed(graph))
        return tt_graph_fail(graph, &graph->error);
    const tt_spec *spec = assembly->network->spec;
    tt_builder *builder = &assembly->builder;
    tt_begin_layer(builder, spec->entries[entry].name);
    tt_value *value = tt_in_layout(builder, assembly->tensors[entry], TT_ROW_MAJOR);
    tt_shape shape = value->shape;
    if (shape.rank > 0 && shape.dims[0] == 1 && assembly->rows > 1) {
        shape.dims[0] = assembly->rows; /* it comes from parameters and constants alone */
        value = tt_broadcast(graph, value, &shape);
        limit_new_values(builder, value->id);
        if (tt_graph_failed(graph))
            locate_failure(assembly, spec->entries[entry].place, "output", "");
    }
    if (!tt_graph_failed(graph) && !value->packing &&
        (value->shape.rank == 0 || value->shape.dims[0] != assembly->rows))
        tt_error_set(&graph->error, TTRAIN_ERROR_SPEC,
                     "%s: %s: an output must keep the batch as its first axis, but this one is %s "
                     "for a batch of %lld",
                     spec->file, spec->entries[entry].place, tt_shape_format(&value->shape).text,
                     (long long)assembly->rows);
    return value;
}

static const char *spec_dtype_name(tt_dtype dtype) {
    return dtype == TT_FLOAT32 ? "float32" : "int64";
}

static tt_loss_values build_loss(tt_assembly *assembly, tt_value *input, tt_value *target) {
    const tt_spec *spec = assembly->network->spec;
    tt_builder *builder = &assembly->builder;
    tt_begin_layer(builder, "loss");
    tt_shape row = tt_shape_remove(&input->shape, 0);
    tt_port port = spec->loss->target(spec->loss_options, &row);
    tt_tensor given = assembly->tensors[spec->loss_input];
    tt_shape wanted = tt_shape_insert(&port.shape, 0, tt_row_count(builder, given));
    port.name = "y";

    if (input->dtype != TT_FLOAT32)
        tt_refuse(builder, "input", "expected float32, found int64");
    else if (target && (target->dtype != port.dtype || !tt_shape_equal(&target->shape, &wanted)))
        tt_refuse(builder, "target", "expected %s %s, found %s %s", spec_dtype_name(port.dtype),
                  tt_shape_format(&wanted).text, spec_dtype_name(target->dtype),
                  tt_shape_format(&target->shape).text);
    else if (!target && spec->loss->needs_named_target)
        tt_refuse(
            builder, "target",
            "missing; this loss compares two layers, so name them as \"input\" and \"target\"");
    else if (!target)
        target = assembly->target = add_rows_input(builder, &port, given.value->packing);
    if (tt_graph_failed(assembly->graph))
        return (tt_loss_values){0};

    if (assembly->signature && assembly->target) {
        assembly->signature->has_target = true;
        assembly->signature->target = port;
    } else if (!assembly->target && port.limit) {
        tt_limit_ids(builder, target, port.limit);
    }
    size_t first_value = assembly->graph->value_count;
    tt_loss_values values = spec->loss->build(builder, spec->loss_options, input, target);
    limit_new_values(builder, first_value);
    return values;
}

tt_loss_values tt_assemble_loss(tt_assembly *assembly) {
    const tt_spec *spec = assembly->network->spec;
    tt_graph *graph = assembly->graph;
    tt_value *input = tt_recover_loss_scores(assembly);
    tt_value *target =
        spec->loss_target == TT_NO_ENTRY ? NULL : tt_assembled_output(assembly, spec->loss_target);
    if (!tt_graph_failed(graph)) {
        tt_loss_values values = build_loss(assembly, input, target);
        if (!tt_graph_failed(graph))
            return values;
        locate_failure(assembly, "loss", spec->loss->type, "");
    }
    tt_value *placeholder = tt_graph_fail(graph, &graph->error);
    return (tt_loss_values){placeholder, placeholder, placeholder, placeholder};
}
