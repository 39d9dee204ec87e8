#include "generation.h"

#include "output/json.h"

#include <unistd.h>

static void print_echo(generation *text) {
    for (; *text->echo; text->echo++)
        put_byte(&text->out, (uint8_t)*text->echo);
}

/* A reader never gets a part of a character. */
static bool print_byte(uint8_t byte, void *context) {
    generation *text = context;
    print_echo(text);
    put_byte(&text->out, byte);
    bool continues = (byte & 0xc0) == 0x80 && text->bytes_to_come;
    text->bytes_to_come =
        continues ? text->bytes_to_come - 1 : (byte >= 0xc0) + (byte >= 0xe0) + (byte >= 0xf0);
    return (text->bytes_to_come || fflush(stdout) == 0) && !ferror(stdout);
}

static void take_sampling_flags(const arguments *given, ttrain_generate_options *request) {
    const char *const *has = given->text;
    /* These would mean nothing to a model that takes the likeliest. */
    if (request->temperature == 0 && (has[OPTION_TOP_K] || has[OPTION_TOP_P] || has[OPTION_SEED]))
        request->temperature = 1;
    if (has[OPTION_TEMPERATURE])
        request->temperature = given->number[OPTION_TEMPERATURE];
    if (has[OPTION_TOP_K])
        request->top_k = (int64_t)given->number[OPTION_TOP_K];
    if (has[OPTION_TOP_P])
        request->top_p = given->number[OPTION_TOP_P];
    if (has[OPTION_REPETITION_PENALTY])
        request->repetition_penalty = given->number[OPTION_REPETITION_PENALTY];
}

bool prepare_generation(generation *text, ttrain_model *model, const arguments *given,
                        ttrain_error *error) {
    bool has_stop = given->text[OPTION_STOP_TOKEN] && given->number[OPTION_STOP_TOKEN] <= INT32_MAX;
    *text = (generation){
        .given = given,
        .request = {.size = sizeof text->request,
                    .length = (int64_t)given->number[OPTION_LENGTH],
                    .seed = (uint64_t)given->number[OPTION_SEED],
                    .receive = given->text[OPTION_JSON] ? NULL : print_byte,
                    .context = text,
                    .result = &text->result,
                    .stop_tokens = &text->stop_token,
                    .stop_token_count = has_stop},
        .stop_token = has_stop ? (int32_t)given->number[OPTION_STOP_TOKEN] : -1,
        .echo = "",
        .out = {stdout, .is_terminal = isatty(STDOUT_FILENO)},
    };
    if (ttrain_suggest_sampling(model, &text->request, error) != TTRAIN_OK)
        return false;
    take_sampling_flags(given, &text->request);
    return true;
}

void finish_printing(generation *text, bool is_answer) {
    const ttrain_generation *result = text->result;
    print_echo(text);
    if (is_answer || text->out.is_terminal || text->request.token_count)
        put_byte(&text->out, '\n');
    fflush(stdout);
    if (result->ending == TTRAIN_TEXT_CONTEXT)
        fprintf(stderr, "the text ends here, since it fills the model's context of %zu tokens\n",
                result->prompt_token_count + result->token_count);
    else if (result->ending == TTRAIN_TEXT_LENGTH && is_answer && !text->given->text[OPTION_LENGTH])
        fprintf(stderr, "the answer was cut at %zu tokens; --length allows more\n",
                result->token_count);
    else if (result->ending == TTRAIN_TEXT_STOP_TOKEN && !is_answer && !text->request.token_count &&
             !result->text_size)
        fputs("the model ended the text at once; to have a chat model answer it, add --chat\n",
              stderr);
}

static void json_tokens(const char *key, const int32_t *ids, size_t count) {
    json_open(key, '[');
    for (size_t i = 0; i < count; i++)
        json_integer(NULL, ids[i]);
    json_close(']');
}

void json_generation(const char *prompt, const ttrain_generation *result) {
    static const char *const reasons[] = {[TTRAIN_TEXT_LENGTH] = "length",
                                          [TTRAIN_TEXT_STOP_TOKEN] = "stop_token",
                                          [TTRAIN_TEXT_CONTEXT] = "context",
                                          [TTRAIN_TEXT_CANCELLED] = "cancelled"};
    if (prompt)
        json_string("prompt", prompt);
    json_string("reason", reasons[result->ending]);
    json_tokens("prompt_tokens", result->prompt_tokens, result->prompt_token_count);
    json_tokens("tokens", result->tokens, result->token_count);
    if (prompt) {
        json_bytes("text", result->text, result->text_size);
        json_integer("bytes", (int64_t)result->text_size);
    }
}
