/* "ttrain generate": continues a text or a list of tokens, or answers one message. */
#include "failure.h"
#include "generation.h"
#include "inputs.h"
#include "output/json.h"

#include <stdlib.h>
#include <string.h>

/* Takes what this command prints, and a list as Python prints it. `ids` has room for one in every
 * two characters. */
static bool parse_tokens(const char *text, int32_t *ids, size_t *count, ttrain_error *error) {
    static const char between[] = "[], \t\r\n";
    for (const char *at = text; *(at += strspn(at, between));) {
        size_t length = strcspn(at, between);
        long long id = strtoll(at, NULL, 10);
        if (strspn(at, "0123456789") != length || id > INT32_MAX)
            return wrong_call(error, "--tokens: expected ids such as 464,2068, found \"%.*s\"",
                              (int)length, at);
        ids[(*count)++] = (int32_t)id;
        at += length;
    }
    return *count || wrong_call(error, "--tokens: expected at least one id");
}

static bool print_token(int32_t token, void *context) {
    generation *text = context;
    for (size_t i = 0; !text->has_printed_ids && i < text->request.token_count; i++)
        printf("%s%d", i ? "," : "", (int)text->request.tokens[i]);
    text->has_printed_ids = true;
    printf(",%d", (int)token);
    return fflush(stdout) == 0;
}

static bool continue_tokens(ttrain_model *model, generation *text, ttrain_error *error) {
    const char *list = text->given->text[OPTION_TOKENS];
    int32_t *ids = calloc(strlen(list) / 2 + 1, sizeof *ids);
    if (!ids)
        return out_of_memory(error);
    text->request.tokens = ids;
    text->request.receive_token = text->given->text[OPTION_JSON] ? NULL : print_token;
    bool done = parse_tokens(list, ids, &text->request.token_count, error) &&
                ttrain_generate(model, &text->request, error) == TTRAIN_OK;
    if (!done && text->has_printed_ids)
        putchar('\n');
    free(ids);
    return done;
}

static bool continue_text(ttrain_model *model, generation *text, const char *prompt,
                          ttrain_error *error) {
    text->request.prompt = text->echo = prompt;
    return ttrain_generate(model, &text->request, error) == TTRAIN_OK;
}

static bool answer_message(ttrain_model *model, generation *text, const char *prompt,
                           ttrain_error *error) {
    const char *system = text->given->text[OPTION_SYSTEM];
    const ttrain_message messages[] = {{"system", system}, {"user", prompt}};
    size_t first = system ? 0 : 1;
    return ttrain_chat(model, messages + first, 2 - first, &text->request, error) == TTRAIN_OK;
}

static bool generate(ttrain_model *model, const arguments *given, ttrain_error *error) {
    const char *prompt = given->text[OPTION_PROMPT] ? given->text[OPTION_PROMPT] : "";
    bool has_tokens = given->text[OPTION_TOKENS], is_chat = given->text[OPTION_CHAT];
    generation text;
    bool done =
        prepare_generation(&text, model, given, error) &&
        (has_tokens ? continue_tokens(model, &text, error)
                    : (is_chat ? answer_message : continue_text)(model, &text, prompt, error));
    if (done && given->text[OPTION_JSON]) {
        json_begin("generate");
        json_generation(has_tokens ? NULL : prompt, text.result);
        json_end();
    } else if (done) {
        finish_printing(&text, is_chat);
    }
    return done;
}

static bool check_generate_flags(const arguments *given, ttrain_error *error) {
    if (given->text[OPTION_SYSTEM] && !given->text[OPTION_CHAT])
        return wrong_call(error, "--system needs --chat");
    return !given->text[OPTION_CHAT] || given->text[OPTION_PROMPT] ||
           wrong_call(error, "--chat needs --prompt; \"ttrain chat\" reads standard input");
}

static int run_generate(const arguments *given, ttrain_error *error) {
    inputs opened = {0};
    bool done = check_generate_flags(given, error) && open_inputs(given, &opened, error) &&
                generate(opened.model, given, error);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use generate_options[] = {
    {.id = OPTION_PROMPT},
    {.id = OPTION_CHAT},
    {.id = OPTION_SYSTEM},
    {.id = OPTION_TOKENS},
    {.id = OPTION_STOP_TOKEN},
    {.id = OPTION_LENGTH},
    SAMPLING_OPTIONS,
    {.id = OPTION_SET},
    INIT_OPTIONS,
    {.id = OPTION_LAST},
    {.id = OPTION_BASE},
    ENGINE_OPTIONS,
    {.id = OPTION_QUANTIZE},
    {.id = OPTION_MEMORY_LIMIT},
    {.id = OPTION_JSON},
    {0},
};

const command generate_command = {
    .name = "generate",
    .operand = "RUN",
    .summary = "Continue a text, or token ids, with a language model",
    .options = generate_options,
    .examples = "  ttrain generate run.ttrain --prompt 'ROMEO:' --length 300\n"
                "  ttrain generate run.ttrain --temperature 0.8 --top-k 20 --seed 1\n"
                "  ttrain generate SmolLM2-135M-Instruct --chat --prompt 'What is a fjord?'\n"
                "  ttrain generate distilgpt2.json --init model.safetensors --tokens 464,2068\n",
    .run = run_generate,
};
