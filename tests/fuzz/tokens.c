/* The first byte picks a model and a file's name, and the rest is text data that is loaded for
 * training and gathered. After a form feed may come later data, which is read as that was fitted.
 */
#include "data/loading.h"
#include "fuzz/support.h"
#include "hub/folder.h"

#include <stdlib.h>
#include <string.h>

#define IDS(name) "\"" name "\": {\"shape\": [null], \"dtype\": \"int64\"}"
#define SPEC(inputs, loss, data)                                                                 \
    "{\"format\": 1, \"inputs\": {" IDS("input_ids") inputs "}, \"loss\": {\"type\": " loss "}," \
                                                            "\"data\": {\"context\": 24" data "}}"
#define MASKED "," IDS("attention_mask")
#define CLASSES "\"cross_entropy\""

enum { CONTEXT = 24, VOCABULARY = 8 };

static const char *const specs[] = {
    SPEC("", CLASSES, ""),
    SPEC("", CLASSES, ", \"max_tokens\": 6, \"truncate\": true, \"special_tokens\": true"),
    SPEC("", CLASSES, ", \"text\": \"text\", \"target\": \"kind\""),
    SPEC("", CLASSES, ", \"layout\": \"lines\""),
    SPEC(MASKED, CLASSES, ", \"target\": \"kind\""),
    SPEC(MASKED "," IDS("token_type_ids"), CLASSES,
         ", \"text\": [2, 3], \"target\": 1, \"truncate\": true"),
    SPEC(MASKED, "\"mse\"", ", \"text\": \"text\", \"target\": \"size\""),
    SPEC(MASKED "," IDS("pair_input_ids"), "\"contrastive\", \"target\": \"pair\"",
         ", \"text\": \"text,kind\""),
};

static const char *write_model_file(const char *name, const char *text) {
    return fuzz_file(name, text, strlen(text));
}

static tt_hub_folder *open_base(void) {
    write_model_file(
        "tokenizer.json",
        "{\"added_tokens\": [{\"id\": 0, \"content\": \"<s>\", \"special\": true},"
        "{\"id\": 1, \"content\": \"</s>\", \"special\": true}], \"post_processor\": {\"type\": "
        "\"BertProcessing\", \"cls\": [\"<s>\", 0], \"sep\": [\"</s>\", 1]}, \"model\": {\"type\": "
        "\"BPE\", \"unk_token\": \"?\", \"fuse_unk\": true, \"merges\": [\"a b\"], \"vocab\": "
        "{\"<s>\": 0, \"</s>\": 1, \"?\": 2, \"a\": 3, \"b\": 4, \"ab\": 5, \" \": 6, \"\\n\": "
        "7}}}");
    write_model_file("tokenizer_config.json",
                     "{\"eos_token\": \"</s>\", \"chat_template\": \"{% for m in messages %}<s>"
                     "{{ m.role[0] }} {{ m.content }}</s>{% endfor %}"
                     "{% if add_generation_prompt %}<s>a {% endif %}\"}");
    write_model_file("sentence_bert_config.json",
                     "{\"max_seq_length\": 9, \"do_lower_case\": true}");
    char *path = strdup(write_model_file("config.json", "{}"));
    *strrchr(path, '/') = '\0';
    tt_hub_folder *base = tt_hub_folder_open(path, &fuzz_error);
    fuzz_require(base ? TTRAIN_OK : fuzz_error.status);
    free(path);
    return base;
}

static bool bind_rows(tt_dataset *dataset) {
    const tt_spec_needs *needs = dataset->needs;
    bool wants_target = tt_dataset_wants_target(dataset);
    tt_signature signature = {.input_count = wants_target ? needs->input_count : 1,
                              .has_target = wants_target && needs->has_target,
                              .target = needs->target};
    for (int i = 0; i < signature.input_count; i++)
        signature.inputs[i] = (tt_port){needs->inputs[i].name, needs->inputs[i].shape,
                                        .limit = VOCABULARY, .dtype = TT_INT32};
    if (!tt_dataset_complete_shapes(dataset, signature.inputs, signature.input_count, &fuzz_error))
        return false;
    signature.target.shape = needs->input_count == 1 ? signature.inputs[0].shape : TT_SHAPE(1);
    signature.target.limit = VOCABULARY;
    return tt_dataset_bind(dataset, &signature, &fuzz_error);
}

static void gather_rows(tt_dataset *dataset) {
    int32_t inputs[3][CONTEXT], targets[CONTEXT];
    tt_batch batch = {{inputs[0], inputs[1], inputs[2]}, .target = targets};
    for (size_t row = 0; row < dataset->rows; row++) {
        size_t length = dataset->reader->length(dataset, row, 0);
        if (length < 1 || length > CONTEXT)
            abort();
        dataset->reader->gather(dataset, &row, 1, &batch);
    }
    tt_dataset_fingerprint(dataset);
    if (!dataset->used.count ||
        dataset->used.count + dataset->held_out.count + dataset->unknown.count != dataset->rows)
        abort();
}

/* NULL if it is refused. */
static tt_dataset *read_rows(const char *path, ttrain_purpose purpose, const char *spec,
                             tt_data_context context) {
    context.may_fit = context.trains = purpose == TTRAIN_FOR_TRAINING;
    context.share = context.trains ? context.share : 0;
    tt_dataset *dataset =
        tt_dataset_open(&(tt_data_request){path, .purpose = purpose}, &fuzz_error);
    bool read = dataset && load_for_spec(dataset, spec, context, &fuzz_error) &&
                dataset->reader == &tt_reader_tokens && bind_rows(dataset);
    if (read) {
        gather_rows(dataset);
        return dataset;
    }
    fuzz_ok(fuzz_error.status);
    tt_dataset_close(dataset);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    static tt_hub_folder *base;
    if (size == 0)
        return 0;
    base = base ? base : open_base();
    const char *spec = specs[bytes[0] % TT_COUNT(specs)];
    tt_data_context context = {
        .base = base, .spec_file = "model", .fitted_file = "run", .share = bytes[0] & 8 ? 0.3 : 0};
    const uint8_t *end = bytes + size, *feed = memchr(bytes + 1, '\f', size - 1);
    const char *path = fuzz_file(bytes[0] & 16 ? "first" : "first.csv", bytes + 1,
                                 (size_t)((feed ? feed : end) - bytes - 1));
    tt_dataset *first = read_rows(path, TTRAIN_FOR_TRAINING, spec, context);
    if (first && feed) {
        path = fuzz_file("later", feed + 1, (size_t)(end - feed - 1));
        context.fitted = first->fitted;
        tt_dataset_close(read_rows(path, TTRAIN_FOR_PREDICTION, spec, context));
        tt_dataset_close(read_rows(path, TTRAIN_FOR_EVALUATION, spec, context));
        context.trained_rows = tt_row_set_bytes(&first->trained);
        context.extends = true;
        tt_dataset_close(read_rows(path, TTRAIN_FOR_TRAINING, spec, context));
    }
    tt_dataset_close(first);
    return 0;
}
