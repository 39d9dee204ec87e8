#include "session/call.h"

#include "io/file.h"
#include "io/replace.h"

#include <string.h>
#include <strings.h>

bool tt_has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

bool tt_check_destination(const char *path, bool replace, tt_error *error) {
    if (!replace && tt_is_regular_file(path))
        return tt_fail(error, TTRAIN_ERROR_EXISTS, "%s exists already", path);
    return tt_replace_probe(path, error);
}

bool tt_check_checkpoint_name(const char *out, tt_error *error) {
    static const char *const others[] = {".safetensors", ".json", ".onnx", ".gguf", ".pt",
                                         ".pth",         ".npy",  ".npz",  ".csv",  ".svg"};
    for (size_t i = 0; out && i < TT_COUNT(others); i++)
        if (tt_has_extension(out, others[i]))
            return tt_fail(error, TTRAIN_ERROR_USAGE,
                           "%s: this writes a checkpoint, not a %s file; end the name in "
                           ".ttrain, and \"%s\" then gives the other formats",
                           out, others[i], tt_setting_name("ttrain_export"));
    return true;
}
