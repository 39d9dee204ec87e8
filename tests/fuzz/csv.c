/* The first byte picks a model, and the rest is a table that it trains on. After a form feed may
 * come a later table, which it predicts, evaluates and then continues on. */
#include "fuzz/support.h"

#include <string.h>

#define TABLE(loss, data) FUZZ_SPEC("{\"shape\": [\"$features\"]}", "", "$classes", loss, data)
#define SERIES(loss, data) FUZZ_SPEC("{\"shape\": [\"$features\", 3]}", "", "$classes", loss, data)
#define EVENTS(data)                                                                               \
    FUZZ_SPEC("{\"shape\": [3], \"dtype\": \"int64\"}", FUZZ_EMBEDDING, "$vocab", "cross_entropy", \
              data)

static const char *const specs[] = {
    TABLE("cross_entropy", "\"target\": \"kind\""),
    TABLE("mse", "\"target\": [1, 2]"),
    TABLE("binary_cross_entropy_with_logits", "\"target\": 1, \"ignore\": 2, \"numeric\": 3"),
    TABLE("cross_entropy", "\"target\": 1, \"divide_by\": 2"), /* numbers as they are */
    SERIES("cross_entropy", "\"target\": 1, \"recording\": 2, \"window_label\": \"majority\""),
    SERIES("mse", "\"target\": 1, \"stride\": 2, \"categorical\": 2"),
    EVENTS("\"user\": 1, \"item\": 2, \"time\": 3, \"exclude_seen\": true"),
    EVENTS("\"item\": \"item\""),
};

static void use_later_table(const char *run, const char *table, ttrain_train_options training) {
    ttrain_model_options options = fuzz_options();
    ttrain_model *model;
    fuzz_require(ttrain_model_open(&model, run, &options, &fuzz_error));
    if (model) {
        fuzz_apply(model, table, NULL);
        fuzz_train(model, table, NULL, training);
    }
    ttrain_model_free(model);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size == 0)
        return 0;
    const char *spec = specs[bytes[0] % TT_COUNT(specs)], *run = fuzz_path("run.ttrain");
    double share = bytes[0] & 8 ? 0.3 : 0;
    const uint8_t *end = bytes + size, *feed = memchr(bytes + 1, '\f', size - 1);
    const char *table =
        fuzz_file("first.csv", bytes + 1, (size_t)((feed ? feed : end) - bytes - 1));

    ttrain_model_options options = fuzz_options();
    ttrain_model *model;
    fuzz_require(ttrain_model_open_memory(&model, spec, strlen(spec), &options, &fuzz_error));
    bool trained =
        fuzz_train(model, table, NULL,
                   (ttrain_train_options){
                       .out = feed ? run : NULL, .replace = true, .validation_share = share});
    ttrain_model_free(model);
    if (trained && feed)
        use_later_table(
            run, fuzz_file("later.csv", feed + 1, (size_t)(end - feed - 1)),
            (ttrain_train_options){.out = run, .extend = true, .validation_share = share});
    return 0;
}
