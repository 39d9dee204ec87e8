#include "api/model.h"

#include "format/safetensors.h"

#include <stdlib.h>
#include <string.h>

static bool export_spec(ttrain_model *model, const char *path, tt_error *error) {
    char *text = tt_json_print(model->document, true, error);
    if (!text)
        return false;
    size_t length = strlen(text);
    text[length] = '\n'; /* in place of the terminator */
    bool written = tt_replace_file(path, text, length + 1, error);
    free(text);
    return written;
}

static bool export_weights(ttrain_model *model, const char *path, tt_error *error) {
    return tt_network_initialize(model->network, error) &&
           tt_safetensors_save(path, &model->network->store, error);
}

static bool export_model(ttrain_model *model, const char *path, bool replace, tt_error *error) {
    static const struct {
        const char *extension;
        bool (*write)(ttrain_model *model, const char *path, tt_error *error);
    } formats[] = {{".safetensors", export_weights}, {".json", export_spec}};
    for (size_t i = 0; i < TT_COUNT(formats); i++)
        if (tt_has_extension(path, formats[i].extension))
            return tt_check_destination(path, replace, error) &&
                   tt_model_settle(model, NULL, error) && formats[i].write(model, path, error);
    return tt_fail(
        error, TTRAIN_ERROR_USAGE,
        "%s: expected a name that ends in .safetensors (the weights) or .json (the spec)", path);
}

ttrain_status ttrain_export(ttrain_model *model, const char *path, bool replace,
                            ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    return tt_status_of(tt_require(model, "model", error) && tt_require(path, "path", error) &&
                            export_model(model, path, replace, error),
                        error);
}
