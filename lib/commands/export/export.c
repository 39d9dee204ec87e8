/* Chooses an export by the name of its file or folder. */
#include "commands/export/export.h"

#include "format/safetensors.h"
#include "model/trainable.h"
#include "session/divergence.h"

#include <string.h>
#include <sys/stat.h>

cJSON *tt_merged_spec(tt_instance *instance, tt_error *error) {
    cJSON *document = cJSON_Duplicate(instance->document, true);
    cJSON_DeleteItemFromObjectCaseSensitive(document, "quantize"); /* they are the originals */
    if (document ? tt_remove_adapters(instance->network, document, error) : tt_fail_memory(error))
        return document;
    cJSON_Delete(document);
    return NULL;
}

static bool export_spec(ttrain_model *model, const char *path, tt_error *error) {
    cJSON *document = tt_merged_spec(model->instance, error);
    bool written = document && tt_export_json(document, path, error);
    cJSON_Delete(document);
    return written;
}

static bool export_weights(ttrain_model *model, const char *path, tt_error *error) {
    tt_replacement *file = tt_replacement_begin(path, error);
    bool written = file &&
                   tt_safetensors_write(tt_replacement_sink(file), &model->instance->network->store,
                                        TT_SELECT_MERGED, error) &&
                   tt_hub_folder_check(model->session.base, error);
    return tt_replacement_finish(file, written, error);
}

typedef bool model_exporter(ttrain_model *model, const char *path, tt_error *error);

/* NULL for a name that is not one of these files'. */
static model_exporter *find_file_exporter(const char *path) {
    static const struct {
        const char *extension;
        model_exporter *export;
    } files[] = {{".safetensors", export_weights},
                 {".json", export_spec},
                 {".gguf", tt_export_gguf},
                 {".ttrain", tt_export_standalone}};
    for (size_t i = 0; i < TT_COUNT(files); i++)
        if (tt_has_extension(path, files[i].extension))
            return files[i].export;
    return NULL;
}

/* Models have names such as "Qwen2.5", so only an ending of letters is taken for a file's. */
bool ttrain_names_folder(const char *path) {
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.'), *end = dot ? dot + 1 : "";
    while ((*end | ' ') >= 'a' && (*end | ' ') <= 'z')
        end++;
    return !dot || *end || end == dot + 1;
}

/* Writing over it would end every run that was made from it. */
static bool check_spares_base(const ttrain_model *model, const char *path, tt_error *error) {
    const tt_hub_folder *base = model->session.base;
    tt_arena arena = {0};
    struct stat out, own;
    bool spares = true;
    if (base && stat(path, &out) == 0)
        for (size_t i = 0; spares && i <= tt_hub_entry_count(base); i++) {
            const char *file =
                tt_arena_print(&arena, error, "%s/%s", tt_hub_folder_path(base),
                               i < tt_hub_entry_count(base) ? tt_hub_entry_at(base, i)->name : "");
            spares = file && (stat(file, &own) != 0 || own.st_dev != out.st_dev ||
                              own.st_ino != out.st_ino ||
                              tt_fail(error, TTRAIN_ERROR_USAGE,
                                      "%s belongs to the base model, which its runs need "
                                      "unchanged; give another name",
                                      path));
        }
    tt_arena_free(&arena);
    return spares;
}

/* An infinity that came with the model may go out again. */
static bool prepare_exported_weights(ttrain_model *model, const char *path, tt_error *error) {
    return tt_network_initialize(model->instance->network, error) &&
           (!model->instance->has_diverged ||
            tt_check_weights_are_finite(model->instance, path, error));
}

static bool check_export_path(const char *path, bool replace, tt_error *error) {
    return ttrain_names_folder(path)
               ? tt_check_export_folder(path, &tt_merged_folder, replace, error)
               : tt_check_destination(path, replace, error);
}

static bool export_model(ttrain_model *model, const char *path, bool replace, tt_error *error) {
    bool is_folder = model->session.base && ttrain_names_folder(path);
    model_exporter *export = is_folder ? tt_export_merged : find_file_exporter(path);
    if (!export)
        return tt_fail(
            error, TTRAIN_ERROR_USAGE,
            "%s: expected a name that ends in .safetensors (the weights, for PyTorch), "
            "%s.json (the spec) or .ttrain (a run that stands alone); the ttrain "
            "command also writes .onnx (the model)",
            path, model->session.base ? ".gguf (for llama.cpp), / (a folder for Python), " : "");
    return check_spares_base(model, path, error) && check_export_path(path, replace, error) &&
           tt_model_resolve(model, error) &&
           (export == export_spec ||
            (tt_store_require_floats(&model->instance->network->store, error) &&
             prepare_exported_weights(model, path, error))) &&
           export(model, path, error);
}

ttrain_status ttrain_export(ttrain_model *model, const char *path, bool replace,
                            ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    return tt_status_of(tt_require(model, "model", error) && tt_require(path, "path", error) &&
                            export_model(model, path, replace, error),
                        error);
}

static bool check_adapter_path(const char *path, bool replace, tt_error *error) {
    if (find_file_exporter(path) || tt_has_extension(path, ".onnx"))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: an adapter is a folder for peft, not a %s file; give a folder's name, "
                       "or export the whole model",
                       path, strrchr(path, '.'));
    return tt_check_export_folder(path, &tt_adapter_folder, replace, error);
}

ttrain_status ttrain_check_export_output(const char *path, bool is_adapter, bool replace,
                                         ttrain_error *error) {
    return tt_status_of(is_adapter ? check_adapter_path(path, replace, error)
                                   : check_export_path(path, replace, error),
                        error);
}

ttrain_status ttrain_export_adapter(ttrain_model *model, const char *folder, bool replace,
                                    ttrain_error *error) {
    return tt_status_of(
        check_spares_base(model, folder, error) && check_adapter_path(folder, replace, error) &&
            tt_model_resolve(model, error) && prepare_exported_weights(model, folder, error) &&
            tt_export_adapter(model, folder, error),
        error);
}
