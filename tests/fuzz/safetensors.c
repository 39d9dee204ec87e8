/* The parts are the files of a model's folder, which is given as starting weights. The first byte
 * picks what else is asked for. */
#include "fuzz/parts.h"

#include <sys/stat.h>

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    return fuzz_mutate_json(bytes, size, room, seed);
}

static void write_folder(const fuzz_parts *parts) {
    static const char *const paths[] = {
        "init/model.safetensors", "init/model.safetensors.index.json", "init/1.safetensors",
        "init/2.safetensors",     "init/adapter_model.safetensors",    "init/adapter_config.json"};
    mkdir(fuzz_path("init"), 0700);
    for (size_t i = 0; i < TT_COUNT(paths); i++)
        fuzz_write(fuzz_find(parts, paths[i] + sizeof "init"), paths[i], false);
}

static void step_once(ttrain_model *model) {
    ttrain_tensor batch[] = {{"x", (int32_t[]){0, 1, 2, 1}, TTRAIN_INT32, 2, {2, 2}},
                             {"y", (int32_t[]){2, 0}, TTRAIN_INT32, 1, {2}}};
    ttrain_set_training(model, true);
    if (fuzz_ok(ttrain_forward(model, batch, 2, NULL, NULL, &fuzz_error)) &&
        fuzz_ok(ttrain_backward(model, NULL, 0, &fuzz_error)))
        fuzz_ok(ttrain_step(model, &fuzz_error));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static const char spec[] =
        "{\"format\": 1, \"inputs\": {\"x\": {\"shape\": [2], \"dtype\": \"int64\"}}, \"layers\": ["
        "{\"type\": \"embedding\", \"name\": \"a.ids\", \"num_embeddings\": 3, "
        "\"embedding_dim\": 2}, {\"type\": \"batch_norm1d\", \"name\": \"a.LayerNorm\"},"
        "{\"type\": \"mean\", \"dim\": 1},"
        "{\"type\": \"linear\", \"name\": \"a.fc\", \"out_features\": 2},"
        "{\"type\": \"linear\", \"name\": \"tied\", \"out_features\": 3, \"bias\": false, "
        "\"share\": \"a.ids\"}],"
        "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"sgd\"}}";
    static const char *const overrides[] = {"train.seed=1", "train.freeze=[\"a.ids\"]",
                                            "lora={\"rank\": 1, \"match\": [\"a.fc\"]}",
                                            "train.freeze=[\"a.LayerNorm\"]"};
    fuzz_parts parts = fuzz_split(bytes, size);
    if (!parts.count)
        return 0;
    write_folder(&parts);
    fuzz_free_parts(&parts);
    ttrain_model_options options = fuzz_options();
    options.init = fuzz_path("init");
    options.overrides = &overrides[bytes[0] % TT_COUNT(overrides)];
    options.override_count = 1;
    options.reinit = (const char *[]){"a.fc"};
    options.reinit_count = (bytes[0] & 4) != 0;
    options.init_prefix = bytes[0] & 8 ? "b=a" : NULL;
    ttrain_model *model;
    if (fuzz_ok(ttrain_model_open_memory(&model, spec, sizeof spec, &options, &fuzz_error)))
        step_once(model);
    ttrain_model_free(model);
    return 0;
}
