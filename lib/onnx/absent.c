/* Stands in for the rest of this folder in a build with ONNX=no: each function of ttrain_tools.h
 * that needs protobuf-c fails, and says why. */
#include "base/error.h"

#include "ttrain_tools.h"

static ttrain_status refuse_without_onnx(const char *path, ttrain_error *error) {
    tt_error_set(error, TTRAIN_ERROR_UNSUPPORTED,
                 "%s: this build has no ONNX support, since it was made with ONNX=no or without "
                 "protobuf-c; run \"make setup\" and build it again",
                 path);
    return error->status;
}

ttrain_status ttrain_export_onnx(ttrain_model *model, const char *path, bool replace,
                                 ttrain_error *error) {
    (void)model, (void)replace;
    return refuse_without_onnx(path, error);
}

ttrain_status ttrain_import(const char *path, const ttrain_import_options *options,
                            const ttrain_model_options *for_model, ttrain_error *error) {
    (void)options, (void)for_model;
    return refuse_without_onnx(path, error);
}

ttrain_status ttrain_list_external_data(const char *path,
                                        void (*found)(const char *name, void *context),
                                        void *context, ttrain_error *error) {
    (void)found, (void)context;
    return refuse_without_onnx(path, error);
}
