#include "spec/spec.h"

#include "spec/document.h"
#include "spec/vars.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    int64_t format;
    const char *name;
    int64_t quantize;
    const cJSON *vars, *inputs, *data, *blocks, *layers, *loss, *optimizer, *schedule, *train,
        *lora;
} spec_sections;

static const char *const quantize_choices[] = {"none", "int8", "int4", NULL};
static const int quantize_choice_bits[] = {0, 8, 4};

const tt_option tt_spec_options[] = {
    {TT_INT(spec_sections, format), .fallback = "1", .range = TT_POSITIVE,
     .help = "The version of the spec format."},
    {TT_STRING(spec_sections, name), .fallback = "\"model\"",
     .help = "The model's name, which also names its checkpoint by default."},
    {TT_OBJECT(spec_sections, vars), .fallback = "null",
     .help = "Named values, used as \"$name\" wherever a value may stand."},
    {TT_OBJECT(spec_sections, inputs), .help = "The model's inputs, by name."},
    {TT_OBJECT(spec_sections, data), .fallback = "null", .help = "How files become tensors."},
    {TT_OBJECT(spec_sections, blocks), .fallback = "null",
     .help = "Named sub-networks, each usable as a layer's type."},
    {TT_LIST(spec_sections, layers), .help = "The layers, in order. The last is the output."},
    {TT_ANY(spec_sections, loss), .fallback = "null", .help = "What training minimises."},
    {TT_ANY(spec_sections, optimizer), .fallback = "null", .help = "How weights are updated."},
    {TT_ANY(spec_sections, schedule), .fallback = "null",
     .help = "How the learning rate changes over a run."},
    {TT_OBJECT(spec_sections, train), .fallback = "null", .help = "The settings of a run."},
    {TT_OBJECT(spec_sections, lora), .fallback = "null",
     .help = "Low-rank adapters, which train in place of the model's own parameters."},
    {TT_CHOICE(spec_sections, quantize), .fallback = "\"none\"", .choices = quantize_choices,
     .help = "Computes with the frozen weights of linear layers as integers, which is faster and "
             "takes less memory."},
    {0},
};

static bool read_section(tt_spec *spec, const cJSON *object, const char *place,
                         const tt_option *table, void *values, tt_error *error) {
    return tt_options_read(object, place, &(tt_option_target){table, values}, 1, &spec->arena,
                           error);
}

static bool find_loss_entries(tt_spec *spec, tt_error *error) {
    const tt_loss_keys *keys = &spec->needs->loss_keys;
    spec->loss_input = spec->output;
    spec->loss_target = TT_NO_ENTRY;
    if (keys->input && !tt_spec_find(spec, keys->input, &spec->loss_input, error))
        return tt_fail_at(error, "loss.input");
    if (keys->target && !tt_spec_find(spec, keys->target, &spec->loss_target, error))
        return tt_fail_at(error, "loss.target");
    return tt_find_loss_input_scale(spec, error);
}

static void take_first_stage(tt_spec *spec, const tt_spec_needs *needs) {
    spec->input_count = needs->input_count;
    for (int i = 0; i < needs->input_count; i++) {
        const tt_input_need *input = &needs->inputs[i];
        spec->inputs[i] = (tt_port){input->name, input->example, .dtype = input->dtype};
        spec->open_axes[i] = input->open_axes;
    }
    spec->loss = needs->loss;
    spec->loss_options = needs->loss_options;
    spec->loss_is_summed = needs->loss_is_summed;
    spec->loss_repeats_activation = needs->loss_keys.repeats_activation;
    spec->train = needs->train;
    spec->data = needs->data;
}

static bool read_lora_settings(tt_spec *spec, const cJSON *object, tt_error *error) {
    if (!tt_json_get(object, "match"))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "lora.match: missing; name the layers to adapt there, or with %s GLOB",
                       tt_setting_name("lora.match"));
    return read_section(spec, object, "lora", tt_lora_options, &spec->lora, error) &&
           (spec->lora.match.count ||
            tt_fail(error, TTRAIN_ERROR_SPEC, "lora.match: expected at least one glob"));
}

/* The document with its vars replaced. Blocks stay as written until their arguments are known. */
static cJSON *substitute_sections(tt_spec *spec, const cJSON *document, tt_error *error) {
    const cJSON *vars = tt_json_get(document, "vars");
    tt_bindings bindings = {cJSON_IsObject(vars) ? vars : NULL, .copied = &spec->expanded_size};
    cJSON *sections = cJSON_CreateObject();
    if (!tt_json_push(spec->expanded, sections, error))
        return NULL;
    for (const cJSON *section = document->child; section; section = section->next) {
        const char *key = section->string;
        if (tt_is_remark(key))
            continue;
        bool as_written = strcmp(key, "blocks") == 0 || strcmp(key, "vars") == 0;
        cJSON *copy = as_written ? cJSON_Duplicate(section, true)
                                 : tt_substitute(section, &bindings, key, error);
        if ((!copy && !as_written) || !tt_json_put(sections, key, copy, error))
            return NULL;
    }
    return sections;
}

static bool read_spec_sections(tt_spec *spec, const cJSON *document, tt_error *error) {
    if (!tt_document_check_format(document, error) || !tt_document_check(document, error))
        return false;
    const cJSON *root = substitute_sections(spec, document, error);
    spec_sections sections;
    if (!root || !tt_document_check_format(root, error) || /* which a var may have given */
        !read_section(spec, root, "", tt_spec_options, &sections, error) ||
        !(spec->needs = tt_spec_needs_read(document, error)))
        return false;
    spec->name = sections.name;
    spec->quantized_bits = quantize_choice_bits[sections.quantize];
    take_first_stage(spec, spec->needs);
    return tt_expand_layers(spec, sections.layers, sections.blocks, sections.vars, error) &&
           (!sections.loss || find_loss_entries(spec, error)) &&
           (!sections.optimizer ||
            tt_optimizer_read(sections.optimizer, &spec->optimizer, &spec->arena, error)) &&
           (!sections.schedule ||
            tt_schedule_read(sections.schedule, &spec->schedule, &spec->arena, error)) &&
           (!sections.lora || read_lora_settings(spec, sections.lora, error));
}

tt_spec *tt_spec_read(const cJSON *document, const char *file, tt_error *error) {
    tt_spec *spec = calloc(1, sizeof *spec);
    if (!spec || !(spec->expanded = cJSON_CreateArray()))
        (void)tt_fail_memory(error);
    else if ((spec->file = tt_arena_print(&spec->arena, error, "%s", file)) &&
             read_spec_sections(spec, document, error))
        return spec;
    tt_error_locate(error, "%s", file);
    tt_spec_free(spec);
    return NULL;
}

void tt_spec_free(tt_spec *spec) {
    if (!spec)
        return;
    cJSON_Delete(spec->expanded);
    tt_spec_needs_release(spec->needs);
    tt_dictionary_free(&spec->names);
    tt_arena_free(&spec->arena);
    free(spec);
}

bool tt_spec_inputs_of(const tt_spec *spec, size_t entry, unsigned *inputs, tt_error *error) {
    unsigned *of_entry = calloc(entry + 1, sizeof *of_entry);
    if (!of_entry)
        return tt_fail_memory(error);
    for (size_t i = 0; i <= entry; i++) {
        of_entry[i] = spec->entries[i].layer ? 0 : 1U << i;
        for (int j = 0; j < spec->entries[i].input_count; j++)
            of_entry[i] |= of_entry[spec->entries[i].inputs[j]];
    }
    *inputs = of_entry[entry];
    free(of_entry);
    return true;
}
