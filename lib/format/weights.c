#include "format/weights.h"

#include "format/growth.h"
#include "format/safetensors.h"
#include "format/state_load.h"
#include "graph/adapter.h"

#include <string.h>

static bool add_to_name_list(tt_arena *arena, tt_name_list *list, const char *name,
                             tt_error *error) {
    const char **names = tt_arena_grow(arena, list->names, list->count, sizeof *names, error);
    const char *copy = tt_arena_print(arena, error, "%s", name);
    if (!names || !copy)
        return false;
    list->names = names;
    list->names[list->count++] = copy;
    return true;
}

static bool check_tensor_fits(const tt_array *array, const tt_store *store, const tt_state *state,
                              tt_error *error) {
    if (!tt_shape_equal(&array->shape, &state->shape) &&
        !tt_state_outgrew(store, state, &array->shape))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s is %s in the file, but %s in the model",
                       state->name, tt_shape_format(&array->shape).text,
                       tt_shape_format(&state->shape).text);
    /* Integers for a weight are quantised, and mean nothing without their scales. */
    if (tt_dtype_is_float(state->dtype) && !tt_dtype_is_float(array->dtype))
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "%s is %s in the file, but %s in the model",
                       state->name, tt_dtype_name(array->dtype), tt_dtype_name(state->dtype));
    return true;
}

/* Under its own name, or else under the first of its aliases that the file has. */
static const tt_named_array *find_state_tensor(const tt_safetensors *file, const tt_store *store,
                                               const tt_state *state) {
    const tt_named_array *tensor = tt_safetensors_find(file, state->name);
    for (size_t i = 0; i < store->alias_count && !tensor; i++)
        if (store->aliases[i].state == state)
            tensor = tt_safetensors_find(file, store->aliases[i].name);
    return tensor;
}

static bool tensors_are_equal(const tt_array *first, const tt_array *second) {
    bool equal = first->dtype == second->dtype && tt_shape_equal(&first->shape, &second->shape);
    size_t bytes = tt_shape_elements(&first->shape) * tt_dtype_size(first->dtype);
    for (size_t done = 0; equal && done < bytes; done += TT_FILE_STRIDE) {
        equal = memcmp(first->data + done, second->data + done,
                       TT_MIN(bytes - done, (size_t)TT_FILE_STRIDE)) == 0;
        tt_file_release(first->file);
    }
    return equal;
}

/* A state_dict repeats a shared tensor under each name. One that differs stays unused. */
static void mark_tensor_copies(const tt_safetensors *file, const tt_store *store, bool *used) {
    for (size_t i = 0; i < store->alias_count; i++) {
        const tt_named_array *copy = tt_safetensors_find(file, store->aliases[i].name);
        if (!copy)
            continue;
        const tt_array *loaded = &find_state_tensor(file, store, store->aliases[i].state)->array;
        if (tensors_are_equal(&copy->array, loaded))
            used[copy - file->tensors] = true;
    }
}

/* A file with none of the adapters' factors holds the model that they are new to. */
static bool predates_adapters(const tt_safetensors *file, const tt_store *store) {
    for (size_t i = 0; i < store->count; i++)
        if (tt_state_is_factor(store->states[i]) &&
            tt_safetensors_find(file, store->states[i]->name))
            return false;
    return true;
}

/* Fills the report with what loading would do. */
static bool match_tensors(const tt_safetensors *file, const tt_store *store, tt_selection selection,
                          tt_weights_report *report, tt_error *error) {
    tt_arena *arena = &report->arena;
    bool *used = tt_arena_allocate(arena, file->count + 1, sizeof *used, error);
    if (!used)
        return false;
    if (selection == TT_SELECT_WEIGHTS && predates_adapters(file, store))
        selection = TT_SELECT_MERGED;
    for (size_t i = 0; i < store->count; i++) {
        const tt_state *state = store->states[i];
        if (!tt_selection_has(selection, state))
            continue;
        const tt_named_array *tensor = find_state_tensor(file, store, state);
        if (tensor && !check_tensor_fits(&tensor->array, store, state, error))
            return false;
        if (tensor)
            used[tensor - file->tensors] = true;
        if (!add_to_name_list(arena, tensor ? &report->loaded : &report->missing, state->name,
                              error))
            return false;
    }
    mark_tensor_copies(file, store, used);
    for (size_t i = 0; i < file->count; i++)
        if (!used[i] && !add_to_name_list(arena, &report->unused, file->tensors[i].name, error))
            return false;
    return true;
}

/* Decides from a report whether to load. */
typedef bool weights_rule(const tt_weights_report *report, tt_error *error);

static bool require_all_weights(const tt_weights_report *report, tt_error *error) {
    if (report->missing.count)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it lacks the model's %s",
                       report->missing.names[0]);
    if (report->unused.count)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it holds %s, which the model lacks",
                       report->unused.names[0]);
    return true;
}

static bool require_some_weights(const tt_weights_report *report, tt_error *error) {
    if (report->loaded.count || !report->missing.count)
        return true;
    tt_error_set(error, TTRAIN_ERROR_CHECKPOINT, "it has none of the model's tensors, such as %s",
                 report->missing.names[0]);
    if (report->unused.count)
        tt_error_append(error, "; its names are like %s, so name the spec's layers to match",
                        report->unused.names[0]);
    return false;
}

static bool load_tensors(const tt_file *source, tt_bytes bytes, tt_store *store,
                         tt_selection selection, weights_rule *rule, tt_weights_report *report,
                         tt_error *error) {
    tt_safetensors file;
    if (!tt_safetensors_parse(bytes, &file, error))
        return false;
    for (size_t i = 0; i < file.count; i++)
        file.tensors[i].array.file = source;
    bool loaded = match_tensors(&file, store, selection, report, error) && rule(report, error);
    for (size_t i = 0; i < store->count && loaded; i++) {
        const tt_named_array *tensor = find_state_tensor(&file, store, store->states[i]);
        if (tensor && tt_selection_has(selection, store->states[i]))
            loaded = tt_state_load(store->states[i], &tensor->array, error);
    }
    tt_safetensors_free(&file);
    return loaded;
}

static bool load_checkpoint_tensors(tt_checkpoint *checkpoint, const char *member, tt_store *store,
                                    weights_rule *rule, tt_weights_report *report,
                                    tt_error *error) {
    tt_selection selection =
        strcmp(member, TT_MEMBER_OPTIMIZER) == 0 ? TT_SELECT_OPTIMIZER : TT_SELECT_WEIGHTS;
    tt_bytes bytes;
    return tt_checkpoint_bytes(checkpoint, member, &bytes, error) &&
           (load_tensors(tt_checkpoint_file(checkpoint), bytes, store, selection, rule, report,
                         error) ||
            tt_fail_at(error, "%s: %s", tt_checkpoint_path(checkpoint), member));
}

bool tt_weights_restore(tt_checkpoint *checkpoint, const char *member, tt_store *store,
                        tt_error *error) {
    tt_weights_report report = {0};
    bool loaded =
        load_checkpoint_tensors(checkpoint, member, store, require_all_weights, &report, error);
    tt_arena_free(&report.arena);
    return loaded;
}

static bool import_open_weights(tt_file *file, const char *path, tt_store *store,
                                tt_weights_report *report, tt_error *error) {
    tt_file_kind kind = tt_file_identify(file->bytes);
    if (kind == TT_FILE_SAFETENSORS)
        return load_tensors(file, file->bytes, store, TT_SELECT_WEIGHTS, require_some_weights,
                            report, error) ||
               tt_fail_at(error, "%s", path);
    if (kind != TT_FILE_ZIP && kind != TT_FILE_PICKLE)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: expected a safetensors file or a checkpoint, found %s", path,
                       file->bytes.size ? tt_file_kind_name(kind) : "an empty file");
    tt_checkpoint *checkpoint = tt_checkpoint_adopt(file, path, error);
    bool loaded = checkpoint &&
                  load_checkpoint_tensors(checkpoint, tt_checkpoint_preferred_weights(checkpoint),
                                          store, require_some_weights, report, error);
    tt_checkpoint_close(checkpoint);
    return loaded;
}

bool tt_weights_import(const char *path, tt_store *store, tt_weights_report *report,
                       tt_error *error) {
    *report = (tt_weights_report){0};
    tt_file file;
    bool loaded =
        tt_file_open(&file, path, error) && import_open_weights(&file, path, store, report, error);
    tt_file_close(&file);
    if (!loaded) {
        tt_arena_free(&report->arena);
        *report = (tt_weights_report){0};
    }
    return loaded;
}
