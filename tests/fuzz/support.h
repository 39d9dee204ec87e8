/* What the fuzzers share. A broken promise aborts, which libFuzzer reports with its input. */
#ifndef TESTS_FUZZ_SUPPORT_H
#define TESTS_FUZZ_SUPPORT_H

#include "base/prelude.h"
#include "ttrain_tools.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* A path in a scratch folder, which lasts as long as the process. `name` is one of a few. */
const char *fuzz_path(const char *name);

/* Writes that file, and returns its path. The library reads it into the heap, where ASan sees a
 * byte too many, since the fuzzers' files cannot be mapped. */
const char *fuzz_file(const char *name, const void *bytes, size_t size);

/* Every call's error goes here. */
extern ttrain_error fuzz_error;

/* Whether the call succeeded. A refusal must have a message, and must not be an internal error. */
bool fuzz_ok(ttrain_status status);

/* For a call that must succeed. */
void fuzz_require(ttrain_status status);

/* One thread, and listeners that read every byte that they are given. */
ttrain_model_options fuzz_options(void);

/* Whether the model can be planned, and a step is small enough to take thousands of them. */
bool fuzz_is_small(ttrain_model *model);

/* The text of a spec that ends in a linear layer, and one to put before that if it takes ids. */
#define FUZZ_SPEC(input, layer, outputs, loss, data)                                            \
    "{\"format\": 1, \"inputs\": {\"x\": " input "}, \"data\": {" data "}, \"layers\": [" layer \
    "{\"type\": \"flatten\"}, {\"type\": \"linear\", \"out_features\": \"" outputs "\"}],"      \
    "\"loss\": {\"type\": \"" loss "\"}, \"optimizer\": {\"type\": \"sgd\"},"                   \
    "\"train\": {\"batch_size\": 16, \"epochs\": 1}}"
#define FUZZ_EMBEDDING \
    "{\"type\": \"embedding\", \"num_embeddings\": \"$vocab\", \"embedding_dim\": 2},"

/* NULL if it is refused. */
ttrain_data *fuzz_open_data(const char *path, const char *labels, ttrain_purpose purpose);

/* Predicts and evaluates. */
void fuzz_apply(ttrain_model *model, const char *path, const char *labels);

/* Trains to the spec's end, or for a few steps. Returns whether that succeeded. */
bool fuzz_train(ttrain_model *model, const char *path, const char *labels,
                ttrain_train_options options);

/* For a target's LLVMFuzzerCustomMutator, if its inputs hold JSON: half of the changes replace or
 * remove a whole value, and so get past the parser. */
size_t fuzz_mutate_json(uint8_t *bytes, size_t size, size_t room, unsigned seed);
size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed);

#endif
