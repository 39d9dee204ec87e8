/* What a published model's files give to text: its tokenizer, and how its makers draw tokens. */
#include "infer/generate.h"

#include "io/encoding.h"

const tt_tokenizer *tt_model_tokenizer(ttrain_model *model, const char *need, tt_error *error) {
    if (model->session.base)
        return tt_hub_tokenizer(model->session.base, error);
    tt_error_set(error, TTRAIN_ERROR_USAGE,
                 "%s has no tokenizer; %s needs a published model's folder, or a run on one",
                 model->session.path, need);
    return NULL;
}

bool tt_encode_text(const tt_tokenizer *tokenizer, const char *text, size_t size, bool special,
                    tt_token_list *tokens, tt_error *error) {
    size_t valid = tt_measure_utf8((tt_bytes){(const uint8_t *)text, size}, NULL);
    if (valid < size)
        return tt_fail(error, TTRAIN_ERROR_DATA, "byte %zu is zero or not UTF-8", valid + 1);
    if (!special)
        return tt_tokenizer_encode_plain(tokenizer, text, size, tokens, error);
    tt_token_list bare = {0};
    bool done = tt_tokenizer_encode(tokenizer, text, size, NULL, 0, &bare, error) &&
                tt_tokenizer_post_process(tokenizer, &bare, NULL, tokens, NULL, error);
    tt_token_list_free(&bare);
    return done;
}

/* Leaves `value` as it is if the key is absent or null. */
static bool read_sampling_number(const cJSON *config, const char *key, double most, double *value,
                                 tt_error *error) {
    const cJSON *item = tt_json_get(config, key);
    if (!item || cJSON_IsNull(item))
        return true;
    if (!cJSON_IsNumber(item) || !(item->valuedouble >= 0 && item->valuedouble <= most))
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s: expected a number from 0 to %g, found %s",
                       key, most, tt_json_describe(item).text);
    *value = item->valuedouble;
    return true;
}

bool tt_suggest_sampling(ttrain_model *model, ttrain_generate_options *options, tt_error *error) {
    static const char file[] = "generation_config.json";
    static const double most = 1e9;
    tt_hub_folder *base = model->session.base;
    const cJSON *config = NULL;
    if (base && !tt_hub_json(base, file, &config, error))
        return false;
    double temperature = 1, top_k = 0, top_p = 1, penalty = 1;
    if (!read_sampling_number(config, "temperature", most, &temperature, error) ||
        !read_sampling_number(config, "top_k", most, &top_k, error) ||
        !read_sampling_number(config, "top_p", 1, &top_p, error) ||
        !read_sampling_number(config, "repetition_penalty", most, &penalty, error))
        return tt_fail_at(error, "%s/%s", tt_hub_folder_path(base), file);
    bool draws = !base || (cJSON_IsTrue(tt_json_get(config, "do_sample")) && top_p > 0);
    options->temperature = draws ? temperature : 0;
    options->top_k = (int64_t)top_k;
    options->top_p = top_p;
    options->repetition_penalty = penalty;
    return true;
}
