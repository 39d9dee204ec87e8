/* The public calls that generate text, and that turn it into tokens and back. */
#include "api/arguments.h"
#include "infer/generate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool copy_generate_options(ttrain_generate_options *copy,
                                  const ttrain_generate_options *options, tt_error *error) {
    if (!tt_copy_options(copy, sizeof *copy, options, error))
        return false;
    bool receives =
        copy->token_count ? copy->receive_token != NULL : copy->receive || copy->receive_text;
    if (!(receives || copy->result) || (copy->token_count && (!copy->tokens || copy->prompt)))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "give \"receive\", or else \"tokens\" and \"receive_token\" without "
                       "\"prompt\"; \"receive_text\" or \"result\" may take the callback's place");
    if (copy->length < 0 || copy->top_k < 0 || !(copy->temperature >= 0) ||
        isinf(copy->temperature))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "\"length\", \"top_k\" and \"temperature\" must be finite and not negative");
    if (!(copy->top_p >= 0 && copy->top_p <= 1))
        return tt_fail(error, TTRAIN_ERROR_USAGE, "%s: expected a share up to 1, found %g",
                       tt_setting_name("top_p"), copy->top_p);
    double penalty = copy->repetition_penalty;
    if (penalty != 0 && !(penalty >= 1e-9 && penalty <= 1e9))
        return tt_fail(error, TTRAIN_ERROR_USAGE, "%s: expected 1e-9 to 1e9, found %g",
                       tt_setting_name("repetition_penalty"), penalty);
    return !copy->stop_token_count || tt_require(copy->stop_tokens, "stop_tokens", error);
}

ttrain_status ttrain_suggest_sampling(ttrain_model *model, ttrain_generate_options *options,
                                      ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    size_t least = offsetof(ttrain_generate_options, repetition_penalty) + sizeof(double);
    bool done = tt_require(model, "model", error) && tt_require(options, "options", error) &&
                (options->size >= least ||
                 tt_fail(error, TTRAIN_ERROR_USAGE, "set the options' \"size\" to their sizeof")) &&
                tt_suggest_sampling(model, options, error);
    return tt_status_of(done, error);
}

ttrain_status ttrain_generate(ttrain_model *model, const ttrain_generate_options *options,
                              ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    ttrain_generate_options copy;
    bool done = tt_require(model, "model", error) && copy_generate_options(&copy, options, error) &&
                tt_generate(model, &copy, error);
    return tt_status_of(done, error);
}

ttrain_status ttrain_chat(ttrain_model *model, const ttrain_message *messages, size_t count,
                          const ttrain_generate_options *options, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    ttrain_generate_options copy;
    bool done = tt_require(model, "model", error) &&
                (count || tt_fail(error, TTRAIN_ERROR_USAGE, "expected at least one message")) &&
                tt_require(messages, "messages", error) &&
                copy_generate_options(&copy, options, error) &&
                (!(copy.prompt || copy.token_count) ||
                 tt_fail(error, TTRAIN_ERROR_USAGE, "a chat takes no \"prompt\" or \"tokens\"")) &&
                tt_answer_chat(model, messages, count, &copy, error);
    return tt_status_of(done, error);
}

void ttrain_forget_chat(ttrain_model *model) {
    if (model)
        tt_key_cache_free(&model->chat);
}

/* Copies `size` bytes and adds a zero, in place of the model's last result. */
static const void *keep_text_result(ttrain_model *model, const void *data, size_t size,
                                    tt_error *error) {
    tt_arena arena = {0};
    void *copy = tt_arena_allocate(&arena, size + 1, 1, error);
    if (!copy)
        return NULL;
    if (size)
        memcpy(copy, data, size);
    tt_arena_free(&model->text);
    model->text = arena;
    return copy;
}

ttrain_status ttrain_encode_text(ttrain_model *model, const char *text, size_t size, bool special,
                                 const int32_t **tokens, size_t *count, ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    if (!tt_require(model, "model", error) || !tt_require(text, "text", error) ||
        !tt_require((void *)tokens, "tokens", error) || !tt_require(count, "count", error))
        return error->status;
    const tt_tokenizer *tokenizer = tt_model_tokenizer(model, "encoding text", error);
    tt_token_list list = {0};
    bool done = tokenizer &&
                (tt_encode_text(tokenizer, text, size, special, &list, error) ||
                 tt_fail_at(error, "the text")) &&
                (*tokens = keep_text_result(model, list.ids, list.count * sizeof *list.ids, error));
    *count = done ? list.count : 0;
    tt_token_list_free(&list);
    return tt_status_of(done, error);
}

ttrain_status ttrain_decode_tokens(ttrain_model *model, const int32_t *tokens, size_t count,
                                   bool special, const char **text, size_t *size,
                                   ttrain_error *error) {
    error = TT_ERROR_OR_SPARE(error);
    if (!tt_require(model, "model", error) || (count && !tt_require(tokens, "tokens", error)) ||
        !tt_require((void *)text, "text", error))
        return error->status;
    const tt_tokenizer *tokenizer = tt_model_tokenizer(model, "decoding tokens", error);
    size_t length = 0;
    char *decoded =
        tokenizer ? tt_tokenizer_decode(tokenizer, tokens, count, !special, &length, error) : NULL;
    bool done = decoded && (*text = keep_text_result(model, decoded, length, error));
    if (size)
        *size = done ? length : 0;
    free(decoded);
    return tt_status_of(done, error);
}
