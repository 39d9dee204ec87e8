/* Generating and chatting with a published model, through the public header alone. */
#include "base/utf8.h"
#include "support/expect.h"
#include "support/files.h"
#include "support/hub_folder.h"
#include "ttrain.h"

#include <stdio.h>

#define assert_ok(call) assert_succeeds((call) == TTRAIN_OK)

static ttrain_error error;
static ttrain_model *model;
static const ttrain_generation *result;

static void open_model(void) {
    ttrain_model_free(model);
    ttrain_model_options options = {sizeof options, .threads = 1};
    assert_ok(ttrain_model_open(&model, "tiny", &options, &error));
}

static void set_up(void) {
    scratch_enter();
    write_hub_folder("tiny", (hub_model){.is_untied = true});
    open_model();
}

static void tear_down(void) {
    ttrain_model_free(model);
    scratch_leave();
}

TestSuite(text_api, .init = set_up, .fini = tear_down);

static ttrain_generate_options drawing(int64_t length) {
    return (ttrain_generate_options){.size = sizeof(ttrain_generate_options),
                                     .length = length,
                                     .temperature = 1,
                                     .result = &result};
}

typedef struct {
    char text[1024];
    size_t size, tokens, most_tokens;
} stream;

static bool take_text(const char *text, size_t size, void *context) {
    stream *seen = context;
    for (size_t at = 0, length; at < size; at += length)
        cr_assert((length = text[at] ? tt_utf8_length(text + at) : 1), "a piece is not UTF-8");
    cr_assert(size && !text[size] && seen->size + size < sizeof seen->text);
    memcpy(seen->text + seen->size, text, size);
    seen->size += size;
    return true;
}

static bool take_token(int32_t token, void *context) {
    (void)token;
    stream *seen = context;
    return ++seen->tokens != seen->most_tokens;
}

Test(text_api, random_bytes_are_streamed_as_the_text_of_their_tokens) {
    stream seen = {0};
    ttrain_generate_options options = drawing(100);
    options.prompt = "the \xc3\xa9";
    options.receive_text = take_text;
    options.receive_token = take_token;
    options.context = &seen;
    assert_ok(ttrain_generate(model, &options, &error));
    cr_assert(result->token_count == seen.tokens && seen.tokens > 20);
    cr_assert(result->prompt_token_count == 4 && result->prompt_tokens[1] == ' ');
    cr_assert(result->text_size == seen.size && !memcmp(result->text, seen.text, seen.size + 1));
    const char *text;
    size_t size;
    assert_ok(
        ttrain_decode_tokens(model, result->tokens, seen.tokens, false, &text, &size, &error));
    cr_assert(size == seen.size && !memcmp(text, seen.text, size));
    cr_assert(memmem(text, size, "\xef\xbf\xbd", 3), "the model should have broken a character");
}

static bool stop_now(void *context) {
    (void)context;
    return true;
}

Test(text_api, a_text_says_why_it_ends) {
    ttrain_generate_options options = drawing(8);
    assert_ok(ttrain_generate(model, &options, &error));
    cr_assert(result->ending == TTRAIN_TEXT_LENGTH && result->token_count == 8);
    cr_assert(result->prompt_token_count == 1, "an empty prompt is the start token");

    options.stop_tokens = &(int32_t){result->tokens[0]};
    options.stop_token_count = 1;
    assert_ok(ttrain_generate(model, &options, &error));
    cr_assert(result->ending == TTRAIN_TEXT_STOP_TOKEN && result->token_count == 1);
    cr_assert_str_empty(result->text);

    options = drawing(8);
    options.receive_token = take_token;
    options.context = &(stream){.most_tokens = 3};
    assert_ok(ttrain_generate(model, &options, &error));
    cr_assert(result->ending == TTRAIN_TEXT_CANCELLED && result->token_count == 3);
    options.should_stop = stop_now;
    assert_ok(ttrain_generate(model, &options, &error));
    cr_assert(result->ending == TTRAIN_TEXT_CANCELLED && result->token_count == 0);

    char prompt[HUB_CONTEXT + 1] = {0};
    options = drawing(8);
    options.prompt = memset(prompt, 'x', HUB_CONTEXT - 3);
    assert_ok(ttrain_generate(model, &options, &error));
    cr_assert(result->ending == TTRAIN_TEXT_CONTEXT && result->token_count == 3);
    memset(prompt, 'x', HUB_CONTEXT);
    assert_refused(!ttrain_generate(model, &options, &error), TTRAIN_ERROR_DATA, "leaves no room");
}

Test(text_api, the_generation_config_gives_stop_tokens_and_defaults) {
    ttrain_generate_options options = drawing(8);
    assert_ok(ttrain_generate(model, &options, &error));
    char config[200];
    snprintf(config, sizeof config,
             "{\"eos_token_id\": [1, %d], \"do_sample\": true, \"temperature\": 0.5, \"top_k\": 7,"
             " \"top_p\": null, \"repetition_penalty\": 1.25}",
             (int)result->tokens[2]);
    assert_ok(ttrain_suggest_sampling(model, &options, &error));
    cr_assert(options.temperature == 0 && options.top_k == 0 && options.repetition_penalty == 1);

    write_text("tiny/generation_config.json", config);
    open_model();
    options = drawing(8);
    assert_ok(ttrain_generate(model, &options, &error));
    cr_assert(result->ending == TTRAIN_TEXT_STOP_TOKEN && result->token_count == 3);
    assert_ok(ttrain_suggest_sampling(model, &options, &error));
    cr_assert(options.temperature == 0.5 && options.top_k == 7 && options.top_p == 1 &&
              options.repetition_penalty == 1.25);

    write_text("tiny/generation_config.json", "{\"top_p\": 2}");
    open_model();
    assert_refused(!ttrain_suggest_sampling(model, &options, &error), TTRAIN_ERROR_SPEC,
                   "generation_config.json: top_p: expected a number from 0 to 1, found 2");
}

Test(text_api, only_a_prompt_spells_special_tokens) {
    static const char typed[] = "a<|im_end|>";
    const int32_t *tokens;
    const char *text;
    size_t count;
    assert_ok(ttrain_encode_text(model, typed, strlen(typed), true, &tokens, &count, &error));
    cr_assert(count == 2 && tokens[1] == HUB_IM_END);
    assert_ok(ttrain_decode_tokens(model, tokens, count, true, &text, NULL, &error));
    cr_assert_str_eq(text, typed);
    assert_ok(ttrain_encode_text(model, text, strlen(text), false, &tokens, &count, &error));
    cr_assert(count == strlen(typed));

    ttrain_generate_options options = drawing(1);
    assert_ok(ttrain_chat(model, &(ttrain_message){"user", typed}, 1, &options, &error));
    size_t ends = 0;
    for (size_t i = 0; i < result->prompt_token_count; i++)
        ends += result->prompt_tokens[i] == HUB_IM_END;
    cr_assert(ends == 1, "only the template's own");
}

static const ttrain_message CHAT[] = {
    {"system", "Be brief."},
    {"user", "How far is it from here to the sea, along the river?"},
    {"assistant", "About as far as it was yesterday, and all of it downhill."},
    {"user", "And back?"},
    {"assistant", "A good deal further, or so it will seem to you."},
    {"user", "Thanks."},
};

/* Answers the first four messages. */
static size_t answer_and_compare(const int32_t *expected) {
    ttrain_generate_options options = drawing(12);
    assert_ok(ttrain_chat(model, CHAT, 4, &options, &error));
    cr_assert(result->token_count == 12);
    return memcmp(result->tokens, expected, 12 * sizeof *expected) != 0;
}

Test(text_api, a_chat_is_read_once_for_as_long_as_the_weights_stay) {
    int32_t fresh[12] = {0};
    answer_and_compare(fresh);
    cr_assert(result->reused_tokens == 0);
    memcpy(fresh, result->tokens, sizeof fresh);

    ttrain_forget_chat(model);
    ttrain_generate_options options = drawing(3);
    assert_ok(ttrain_chat(model, CHAT, 2, &options, &error));
    size_t first_turn = result->prompt_token_count;
    cr_assert(result->reused_tokens == 0);
    cr_assert(!answer_and_compare(fresh) && result->reused_tokens == first_turn);

    float weights[HUB_WIDTH] = {1, -2, 3};
    assert_ok(ttrain_set_parameter(model, "model.layers.0.input_layernorm.weight", weights,
                                   HUB_WIDTH, &error));
    answer_and_compare(fresh);
    cr_assert(result->reused_tokens == 0);
}

Test(text_api, a_chat_that_outgrows_the_context_loses_its_oldest_turns) {
    ttrain_generate_options options = drawing(2);
    assert_ok(ttrain_chat(model, CHAT, 6, &options, &error));
    cr_assert(result->dropped_messages == 0 && result->prompt_token_count > HUB_CONTEXT * 3 / 4);

    options = drawing(100);
    assert_ok(ttrain_chat(model, CHAT, 6, &options, &error));
    cr_assert(result->dropped_messages == 4);
    const char *text;
    assert_ok(ttrain_decode_tokens(model, result->prompt_tokens, result->prompt_token_count, false,
                                   &text, NULL, &error));
    cr_assert_str_eq(text, "system\nBe brief.\nuser\nThanks.\nassistant\n");
}

Test(text_api, wrong_calls_are_refused) {
    ttrain_generate_options options = drawing(1);
    assert_refused(!ttrain_chat(model, CHAT, 0, &options, &error), TTRAIN_ERROR_USAGE,
                   "at least one message");
    assert_refused(!ttrain_chat(model, &(ttrain_message){"user", NULL}, 1, &options, &error),
                   TTRAIN_ERROR_USAGE, "message 1 has no content");
    assert_refused(!ttrain_chat(model, &(ttrain_message){"user", "a\xff"}, 1, &options, &error),
                   TTRAIN_ERROR_DATA, "byte 2 of its content is not UTF-8");
    options.prompt = "a\xff";
    assert_refused(!ttrain_chat(model, CHAT, 2, &options, &error), TTRAIN_ERROR_USAGE,
                   "takes no \"prompt\"");
    assert_refused(!ttrain_generate(model, &options, &error), TTRAIN_ERROR_DATA,
                   "the prompt: byte 2");
    options.top_p = 1.5;
    assert_refused(!ttrain_generate(model, &options, &error), TTRAIN_ERROR_USAGE, "up to 1");
    options = (ttrain_generate_options){sizeof options, .prompt = "a"};
    assert_refused(!ttrain_generate(model, &options, &error), TTRAIN_ERROR_USAGE, "\"result\"");
}
