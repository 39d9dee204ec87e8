/* Turns each kind of prompt into ids, and finds how long a text the model can take. */
#include "infer/generate.h"

#include "io/encoding.h"
#include "session/sizes.h"

#include <stdlib.h>
#include <string.h>

/* For a model that sets no limit of its own. */
enum { LONGEST_TOKEN_WINDOW = 8192 };

static void settle_length(tt_generation_job *job, int64_t fallback) {
    if (!job->options.length)
        job->options.length = fallback;
}

/* ---- Bytes ---- */

static int32_t first_known_byte(const tt_generation_job *job) {
    int32_t byte = 0;
    while (byte < job->decoder.text.limit && !job->known_bytes.has[byte])
        byte++;
    return byte;
}

static bool add_prompt_bytes(tt_generation_job *job, tt_bytes prompt, tt_error *error) {
    const tt_session *session = &job->model->session;
    const bool *known = job->known_bytes.has;
    bool warned = false;
    for (size_t i = 0; i < prompt.size; i++) {
        uint8_t byte = prompt.data[i];
        if (byte >= job->decoder.text.limit)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "the prompt: position %zu: byte %d is beyond the %d ids of %s", i + 1,
                           byte, job->decoder.text.limit, session->path);
        if (!known[byte] && !warned)
            tt_warn(session,
                    "the prompt: position %zu: byte %d is not in the training text, so the "
                    "model has not learnt it",
                    i + 1, byte);
        warned |= !known[byte];
        if (!tt_generation_add_prompt_id(job, byte, error))
            return false;
    }
    int32_t start = known[TT_TEXT_FILLER] ? TT_TEXT_FILLER : first_known_byte(job);
    return prompt.size || tt_generation_add_prompt_id(job, start, error);
}

/* A prompt that is no UTF-8, such as earlier output that ends inside a character, stays as it is.
 */
static bool read_prompt_bytes(tt_generation_job *job, tt_error *error) {
    const char *given = job->options.prompt ? job->options.prompt : "";
    tt_file file = {{(const uint8_t *)given, strlen(given)}, .borrowed = true}, copy;
    bool normalizes = tt_text_is_normalized(job->model->instance->fitted) &&
                      tt_measure_utf8(file.bytes, NULL) == file.bytes.size;
    tt_bytes prompt;
    if (!tt_text_clean(&file, normalizes, &prompt, &copy, error))
        return tt_fail_at(error, "the prompt");
    bool added = add_prompt_bytes(job, prompt, error);
    tt_file_close(&copy);
    return added;
}

static bool refuse_text_prompt(const tt_instance *instance, tt_error *error) {
    tt_language_model text;
    if (!tt_describe_language_model(&instance->network->signature, &text, error))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s was not trained on a text file, so it cannot write text",
                       instance->session->path);
    return tt_fail(error, TTRAIN_ERROR_USAGE,
                   "%s was not trained on a text file, and ttrain lacks the tokenizer for its %d "
                   "ids; open a published model's folder in place of the spec, or encode the "
                   "prompt yourself and give the ids as %s ID,ID,...",
                   instance->session->path, text.limit, tt_setting_name("tokens"));
}

/* Weights from a safetensors file do not say which bytes they have learnt. */
bool tt_prompt_with_bytes(tt_generation_job *job, tt_error *error) {
    const tt_instance *instance = job->model->instance;
    bool is_fitted = tt_fitted_to_text(instance->fitted);
    if (!is_fitted && (instance->fitted || !tt_settings_ask_for_text(&instance->spec->data)))
        return refuse_text_prompt(instance, error);
    memset(&job->known_bytes, true, sizeof job->known_bytes);
    if (!tt_describe_byte_model(&instance->network->signature, &job->decoder.text, error) ||
        (is_fitted && !tt_text_known_bytes(instance->fitted, &job->known_bytes, error)))
        return tt_fail_at(error, "%s", instance->session->path);
    if (first_known_byte(job) == job->decoder.text.limit)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                       "%s: data.json: \"bytes\" has none that the model predicts",
                       instance->session->path);
    job->writes_bytes = true;
    job->decoder.filler = TT_TEXT_FILLER;
    settle_length(job, TT_DEFAULT_GENERATED_BYTES);
    return read_prompt_bytes(job, error);
}

/* ---- Ids ---- */

/* Where the spec leaves the length open, the window is as long as the whole text, or else the
 * longest that the layers take, such as a table of positions. */
static bool widen_token_window(tt_generation_job *job, tt_error *error) {
    const tt_instance *instance = job->model->instance;
    const tt_spec *spec = instance->spec;
    tt_language_model *widest = &job->decoder.text;
    double needed = (double)job->options.token_count + (double)job->options.length - 1;
    size_t most = spec->open_axes[0] ? (size_t)TT_MIN(needed, LONGEST_TOKEN_WINDOW) : 0;
    for (size_t length = most; widest->window < most; length = (widest->window + most + 1) / 2) {
        tt_port input = spec->inputs[0];
        input.shape.dims[0] = (int64_t)length;
        tt_signature signature;
        bool built =
            tt_network_describe(instance->network, &input, spec->output, &signature, error);
        if (!built && error->status != TTRAIN_ERROR_SPEC)
            return false;
        tt_language_model text;
        if (built && tt_describe_language_model(&signature, &text, error))
            *widest = text;
        else
            most = length - 1;
    }
    return true;
}

/* A published model states its context, and its text ends there. */
static bool describe_published_model(tt_generation_job *job, tt_error *error) {
    const tt_instance *instance = job->model->instance;
    tt_language_model *text = &job->decoder.text;
    if (!tt_describe_language_model(&instance->network->signature, text, error))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s does not predict the next token, so it cannot write text",
                       instance->session->path);
    int64_t stated = tt_size_var(instance->document, "context");
    job->context = (size_t)(stated > 0 ? TT_MIN(stated, TT_MAX_LENGTH) : LONGEST_TOKEN_WINDOW);
    if (instance->spec->open_axes[0]) {
        text->window = job->context;
        text->every_position = true;
    }
    job->context = TT_MIN(job->context, text->window);
    return true;
}

static bool describe_model_of_ids(tt_generation_job *job, tt_error *error) {
    const tt_instance *instance = job->model->instance;
    tt_language_model *text = &job->decoder.text;
    if (instance->session->base)
        return describe_published_model(job, error);
    if (!tt_describe_language_model(&instance->network->signature, text, error))
        return tt_fail_at(error, "%s", instance->session->path);
    if (tt_fitted_to_text(instance->fitted))
        job->decoder.filler = TT_MIN(TT_TEXT_FILLER, text->limit - 1);
    return widen_token_window(job, error);
}

bool tt_prompt_with_ids(tt_generation_job *job, tt_error *error) {
    settle_length(job, TT_DEFAULT_GENERATED_IDS);
    bool done = describe_model_of_ids(job, error);
    for (size_t i = 0; done && i < job->options.token_count; i++)
        done = tt_generation_add_prompt_id(job, job->options.tokens[i], error);
    return done;
}

/* ---- A tokenizer's text ---- */

bool tt_prepare_for_tokenizer(tt_generation_job *job, bool chat, tt_error *error) {
    settle_length(job, TT_DEFAULT_GENERATED_TEXT_TOKENS);
    tt_hub_folder *base = job->model->session.base;
    if (base && !describe_published_model(job, error))
        return false;
    const tt_tokenizer *tokenizer = tt_model_tokenizer(job->model, chat ? "a chat" : "text", error);
    return tokenizer && (job->detokenizer = tt_detokenizer_create(tokenizer, true, error)) &&
           tt_hub_stops(base, chat, &job->stops, error);
}

/* The new text is decoded after the prompt, since a token's text may depend on what comes before.
 */
static bool detokenize_prompt(tt_generation_job *job, const tt_tokenizer *tokenizer,
                              tt_error *error) {
    size_t *left = &job->prompt_bytes_to_come;
    char *whole = tt_tokenizer_decode(tokenizer, job->ids, job->count, true, left, error);
    bool done = whole != NULL;
    free(whole);
    for (size_t i = 0; done && i < job->count; i++) {
        tt_bytes piece = {0};
        done = tt_detokenizer_push(job->detokenizer, job->ids[i], &piece, error);
        *left -= TT_MIN(*left, piece.size);
    }
    return done;
}

static bool start_empty_text(tt_generation_job *job, tt_error *error) {
    const tt_hub_text_settings *settings = tt_hub_text(job->model->session.base, error);
    if (settings && settings->bos < 0)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s has no token that starts a text, so it needs a %s",
                       job->model->session.path, tt_setting_name("prompt"));
    return settings && tt_generation_add_prompt_id(job, settings->bos, error);
}

bool tt_prompt_with_text(tt_generation_job *job, tt_error *error) {
    if (!tt_prepare_for_tokenizer(job, false, error))
        return false;
    const tt_tokenizer *tokenizer = tt_hub_tokenizer(job->model->session.base, error);
    const char *prompt = job->options.prompt ? job->options.prompt : "";
    tt_token_list tokens = {0};
    bool done = tt_encode_text(tokenizer, prompt, strlen(prompt), true, &tokens, error) ||
                tt_fail_at(error, "the prompt");
    for (size_t i = 0; done && i < tokens.count; i++)
        done = tt_generation_add_prompt_id(job, tokens.ids[i], error);
    tt_token_list_free(&tokens);
    return done && (job->count || start_empty_text(job, error)) &&
           detokenize_prompt(job, tokenizer, error);
}
