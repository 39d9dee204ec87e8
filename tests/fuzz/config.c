/* The parts are a published model's configs. Its weights are one tensor, so a model that opens is
 * only resolved, to train and to predict. The first byte picks an override. */
#include "fuzz/parts.h"

#include <sys/stat.h>

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    return fuzz_mutate_json(bytes, size, room, seed);
}

static void write_folder(const fuzz_parts *parts) {
    static const char *const paths[] = {"hub/config.json", "hub/preprocessor_config.json",
                                        "hub/modules.json", "hub/1_Pooling/config.json",
                                        "hub/model.safetensors"};
    mkdir(fuzz_path("hub"), 0700);
    mkdir(fuzz_path("hub/1_Pooling"), 0700);
    for (size_t i = 0; i < TT_COUNT(paths); i++)
        fuzz_write(fuzz_find(parts, paths[i] + sizeof "hub"), paths[i], false);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char *const overrides[] = {"train.seed=1", "lora=null", "vars.classes=3",
                                            "train.train_only=[\"*\"]"};
    fuzz_parts parts = fuzz_split(bytes, size);
    if (!parts.count)
        return 0;
    write_folder(&parts);
    fuzz_free_parts(&parts);
    ttrain_model_options options = fuzz_options();
    options.overrides = &overrides[bytes[0] % TT_COUNT(overrides)];
    options.override_count = 1;
    ttrain_model *model;
    const ttrain_parameter *parameter;
    if (fuzz_ok(ttrain_model_open(&model, fuzz_path("hub"), &options, &fuzz_error)) &&
        (bytes[0] & 4 || fuzz_ok(ttrain_model_resolve(model, NULL, &fuzz_error))))
        fuzz_ok(ttrain_parameter_at(model, 0, &parameter, &fuzz_error));
    ttrain_model_free(model);
    return 0;
}
