/* Writes a published language model for llama.cpp, as the "gguf" section of its family's file says:
 *
 *   architecture     llama.cpp's name for the family
 *   lacks            for a key of the config, whether llama.cpp would not follow its value
 *   metadata, reals  the keys under the architecture's name: whole numbers, and others
 *   rope             Llama 3's scaling, which GGUF holds as a divisor for each frequency
 *   tensors          for each layer, with "*" for a block's number, its name in GGUF; or an object
 *                    with that "name", and a number to "add" and then multiply by ("times"), or
 *                    the "heads" whose halves llama.cpp rotates as neighbours */
#include "commands/export/export.h"

#include "format/gguf.h"
#include "hub/architecture.h"
#include "ops/attention.h"

#include <stdio.h>
#include <string.h>

/* Where a tensor's values come from. Without a state, it holds the divisors of the rope. */
typedef struct {
    tt_state state; /* as it is stored, which for a linear layer is GGUF's [out, in] */
    tt_adapter adapter;
    size_t heads;
    float add, times;
} gguf_source;

typedef struct {
    const cJSON *section;
    tt_arena arena;
    tt_gguf_tensor *tensors;
    gguf_source *sources;
    size_t count;
    int32_t vocabulary_size;
    tt_rotary rope;
} gguf_export;

static double number_or(const cJSON *object, const char *key, double otherwise) {
    const cJSON *number = tt_json_get(object, key);
    return cJSON_IsNumber(number) ? number->valuedouble : otherwise;
}

/* Where output `index` of `count` lies in the model, whose heads rotate their two halves. */
static size_t half_rotated_index(size_t index, size_t count, size_t heads) {
    size_t width = heads ? count / heads : 1, within = index % width;
    return index - within + within / 2 + within % 2 * (width / 2);
}

static void read_gguf_row(size_t index, size_t row, float *values, void *context) {
    const gguf_export *export = context;
    const tt_gguf_tensor *tensor = &export->tensors[index];
    const gguf_source *source = &export->sources[index];
    size_t columns = tensor->columns;
    if (tensor->rows) {
        size_t first = half_rotated_index(row, tensor->rows, source->heads) * columns;
        tt_state_read_merged(&source->state, first, columns, values);
        return;
    }
    tt_rotary unscaled = {.pairs = export->rope.pairs, .theta = export->rope.theta};
    for (size_t i = 0; i < columns; i++)
        if (source->state.name) {
            tt_state_read(&source->state, half_rotated_index(i, columns, source->heads), 1,
                          &values[i]);
            values[i] = (values[i] + source->add) * source->times;
        } else {
            values[i] = (float)(tt_rotary_rate(&unscaled, i) / tt_rotary_rate(&export->rope, i));
        }
}

/* Finds the section's entry for a tensor, and its name in GGUF. */
static const char *name_gguf_tensor(gguf_export *export, const char *name, const cJSON **entry,
                                    tt_error *error) {
    const char *part = strrchr(name, '.'), *number = name;
    while (number < part && !(number[0] == '.' && number[1] >= '0' && number[1] <= '9'))
        number++;
    int digits = number < part ? (int)strspn(++number, "0123456789") : 0;
    char layer[TT_MAX_NAME_BYTES + 2];
    snprintf(layer, sizeof layer, "%.*s%s%.*s", (int)(number - name), name, digits ? "*" : "",
             (int)(part - number) - digits, number + digits);
    *entry = tt_json_get(tt_json_get(export->section, "tensors"), layer);
    const char *renamed =
        cJSON_GetStringValue(cJSON_IsObject(*entry) ? tt_json_get(*entry, "name") : *entry);
    if (!renamed) {
        tt_error_set(error, TTRAIN_ERROR_UNSUPPORTED, "GGUF has no place for %s", name);
        return NULL;
    }
    return digits ? tt_arena_print(&export->arena, error, "blk.%.*s.%s%s", digits, number, renamed,
                                   part)
                  : tt_arena_print(&export->arena, error, "%s%s", renamed, part);
}

static bool list_gguf_state(gguf_export *export, const tt_state *state, tt_error *error) {
    const cJSON *entry;
    const char *name = name_gguf_tensor(export, state->name, &entry, error);
    if (!name)
        return false;
    gguf_source *source = &export->sources[export->count];
    *source = (gguf_source){.state = *state,
                            .heads = (size_t)number_or(entry, "heads", 0),
                            .add = (float)number_or(entry, "add", 0),
                            .times = (float)number_or(entry, "times", 1)};
    source->state.shape = tt_state_stored_shape(state);
    source->state.permuted = false;
    tt_state_carry_adapter(&source->state, &source->adapter);
    const tt_shape *shape = &source->state.shape;
    export->tensors[export->count++] =
        (tt_gguf_tensor){name, shape->rank > 1 ? (size_t)shape->dims[0] : 0, tt_shape_last(shape)};
    if (strcmp(name, "token_embd.weight") == 0)
        export->vocabulary_size = (int32_t)shape->dims[0];
    return true;
}

static bool list_gguf_tensors(gguf_export *export, const tt_store *store, tt_error *error) {
    export->tensors =
        tt_arena_allocate(&export->arena, store->count + 1, sizeof *export->tensors, error);
    export->sources =
        tt_arena_allocate(&export->arena, store->count + 1, sizeof *export->sources, error);
    if (!export->tensors || !export->sources)
        return false;
    for (size_t i = 0; i < store->count; i++)
        if (tt_selection_has(TT_SELECT_MERGED, store->states[i]) &&
            !list_gguf_state(export, store->states[i], error))
            return false;
    const cJSON *rope = tt_json_get(export->section, "rope");
    if (!rope)
        return true;
    export->rope = (tt_rotary){
        .pairs = (int64_t)number_or(rope, "pairs", 0),
        .theta = number_or(rope, "theta", 0),
        .scaling = {number_or(rope, "factor", 1), number_or(rope, "context", 0),
                    number_or(rope, "low_freq_factor", 1), number_or(rope, "high_freq_factor", 4)}};
    export->tensors[export->count++] =
        (tt_gguf_tensor){"rope_freqs.weight", 0, (size_t) export->rope.pairs};
    return true;
}

static bool put_family_keys(gguf_export *export, const char *group, const char *architecture,
                            cJSON *into, tt_error *error) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, tt_json_get(export->section, group)) {
        const char *key =
            tt_arena_print(&export->arena, error, "%s.%s", architecture, entry->string);
        if (!key || !tt_json_put(into, key, cJSON_Duplicate(entry, true), error))
            return false;
    }
    return true;
}

static bool describe_gguf_model(gguf_export *export, const ttrain_model *model, cJSON *metadata,
                                cJSON *reals, tt_error *error) {
    enum { MOSTLY_FLOAT16 = 1 };
    const char *architecture = cJSON_GetStringValue(tt_json_get(export->section, "architecture"));
    if (!architecture)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "only a language model is exported as GGUF; a name without an ending gives "
                       "a folder for Python");
    const cJSON *lack;
    cJSON_ArrayForEach (lack, tt_json_get(export->section, "lacks"))
        if (cJSON_IsTrue(lack))
            return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                           "llama.cpp's %s would not follow this model's %s", architecture,
                           lack->string);
    return list_gguf_tensors(export, &model->instance->network->store, error) &&
           ((cJSON_AddStringToObject(metadata, "general.architecture", architecture) &&
             cJSON_AddStringToObject(metadata, "general.name", model->instance->spec->name) &&
             cJSON_AddNumberToObject(metadata, "general.file_type", MOSTLY_FLOAT16) && reals) ||
            tt_fail_memory(error)) &&
           put_family_keys(export, "metadata", architecture, metadata, error) &&
           put_family_keys(export, "reals", architecture, reals, error);
}

static bool write_gguf_file(const char *path, const tt_gguf *file, const tt_hub_folder *base,
                            tt_error *error) {
    tt_replacement *replacement = tt_replacement_begin(path, error);
    bool written = replacement && tt_gguf_write(tt_replacement_sink(replacement), file, error) &&
                   tt_hub_folder_check(base, error);
    return tt_replacement_finish(replacement, written, error);
}

bool tt_export_gguf(ttrain_model *model, const char *path, tt_error *error) {
    tt_hub_folder *base = model->session.base;
    cJSON *section = tt_published_class(model, "GGUF", error)
                         ? tt_architecture_section(base, "gguf", error)
                         : NULL;
    if (!section)
        return false;
    gguf_export export = {.section = section};
    cJSON *metadata = cJSON_CreateObject(), *reals = cJSON_CreateObject();
    bool written =
        (describe_gguf_model(&export, model, metadata, reals, error) ||
         tt_fail_at(error, "%s", model->session.path)) &&
        tt_describe_gguf_vocabulary(base, export.vocabulary_size, metadata, reals, error) &&
        write_gguf_file(
            path, &(tt_gguf){metadata, reals, export.tensors, export.count, read_gguf_row, &export},
            base, error);
    cJSON_Delete(metadata);
    cJSON_Delete(reals);
    cJSON_Delete(section);
    tt_arena_free(&export.arena);
    return written;
}
