/* "ttrain generate": continues a text or a list of tokens. */
#include "failure.h"
#include "inputs.h"
#include "output/json.h"
#include "output/plain.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    byte_output bytes;
    const char *prompt; /* until it is printed, with the first byte */
} text_output;

static bool receive_byte(uint8_t byte, void *context) {
    text_output *out = context;
    for (; *out->prompt; out->prompt++)
        put_byte(&out->bytes, (uint8_t)*out->prompt);
    put_byte(&out->bytes, byte);
    return fflush(out->bytes.stream) == 0 && !ferror(out->bytes.stream);
}

static bool generate_plain(ttrain_model *model, ttrain_generate_options request,
                           ttrain_error *error) {
    text_output out = {{stdout, .is_terminal = isatty(STDOUT_FILENO)}, request.prompt};
    request.context = &out;
    if (ttrain_generate(model, &request, error) != TTRAIN_OK)
        return false;
    if (out.bytes.is_terminal)
        put_byte(&out.bytes, '\n');
    return true;
}

static bool generate_json(ttrain_model *model, ttrain_generate_options request,
                          ttrain_error *error) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return out_of_memory(error);
    text_output out = {{.stream = stream}, .prompt = ""};
    request.context = &out;
    bool done = ttrain_generate(model, &request, error) == TTRAIN_OK, whole = !ferror(stream);
    whole &= fclose(stream) == 0 && text;
    done = done && (whole || out_of_memory(error));
    if (done) {
        json_begin("generate");
        json_string("prompt", request.prompt);
        json_bytes("text", text, size);
        json_integer("bytes", (int64_t)size);
        json_end();
    }
    free(text);
    return done;
}

typedef struct {
    int32_t *ids;
    size_t count;
} token_list;

typedef struct {
    token_list prompt, drawn;
    int64_t stop; /* -1 for none */
    bool is_json, lost_one;
} token_output;

static bool add_token(token_list *list, int32_t id) {
    int32_t *ids = realloc(list->ids, (list->count + 1) * sizeof *ids);
    if (!ids)
        return false;
    list->ids = ids;
    ids[list->count++] = id;
    return true;
}

/* Takes what this command prints, and a list as Python prints it. */
static bool parse_tokens(const char *text, token_list *list, ttrain_error *error) {
    static const char between[] = "[], \t\r\n";
    for (const char *at = text; *(at += strspn(at, between));) {
        size_t length = strcspn(at, between);
        long long id = strtoll(at, NULL, 10);
        if (strspn(at, "0123456789") != length || id > INT32_MAX)
            return wrong_call(error, "--tokens: expected ids such as 464,2068, found \"%.*s\"",
                              (int)length, at);
        if (!add_token(list, (int32_t)id))
            return out_of_memory(error);
        at += length;
    }
    return list->count || wrong_call(error, "--tokens: expected at least one id");
}

static bool receive_token(int32_t token, void *context) {
    token_output *out = context;
    if (!out->is_json) {
        for (size_t i = 0; !out->drawn.count && i < out->prompt.count; i++)
            printf("%s%d", i ? "," : "", (int)out->prompt.ids[i]);
        printf(",%d", (int)token);
    }
    out->lost_one = !add_token(&out->drawn, token);
    return !out->lost_one && fflush(stdout) == 0 && token != out->stop;
}

static void print_token_list(const char *key, const token_list *list) {
    json_open(key, '[');
    for (size_t i = 0; i < list->count; i++)
        json_integer(NULL, list->ids[i]);
    json_close(']');
}

static bool generate_tokens(ttrain_model *model, ttrain_generate_options request,
                            const arguments *given, ttrain_error *error) {
    token_output out = {
        .stop = given->text[OPTION_STOP_TOKEN] ? (int64_t)given->number[OPTION_STOP_TOKEN] : -1,
        .is_json = given->text[OPTION_JSON] != NULL,
    };
    bool done = parse_tokens(given->text[OPTION_TOKENS], &out.prompt, error);
    request.tokens = out.prompt.ids;
    request.token_count = out.prompt.count;
    request.receive_token = receive_token;
    request.context = &out;
    done = done && ttrain_generate(model, &request, error) == TTRAIN_OK &&
           (!out.lost_one || out_of_memory(error));
    if (out.drawn.count && !out.is_json)
        putchar('\n');
    if (done && out.is_json) {
        json_begin("generate");
        print_token_list("prompt_tokens", &out.prompt);
        print_token_list("tokens", &out.drawn);
        json_end();
    }
    free(out.prompt.ids);
    free(out.drawn.ids);
    return done;
}

static bool generate_text(ttrain_model *model, ttrain_generate_options request,
                          const arguments *given, ttrain_error *error) {
    if (given->text[OPTION_STOP_TOKEN])
        return wrong_call(error, "--stop-token needs --tokens");
    request.prompt = given->text[OPTION_PROMPT] ? given->text[OPTION_PROMPT] : "";
    request.receive = receive_byte;
    return (given->text[OPTION_JSON] ? generate_json : generate_plain)(model, request, error);
}

static int run_generate(const arguments *given, ttrain_error *error) {
    ttrain_generate_options request = {
        .size = sizeof request,
        .length = (int64_t)given->number[OPTION_LENGTH],
        .temperature = given->text[OPTION_TEMPERATURE] ? given->number[OPTION_TEMPERATURE] : 1,
        .top_k = (int64_t)given->number[OPTION_TOP_K],
        .seed = (uint64_t)given->number[OPTION_SEED],
    };
    inputs opened;
    bool done = open_inputs(given, &opened, error) &&
                (given->text[OPTION_TOKENS] ? generate_tokens
                                            : generate_text)(opened.model, request, given, error);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use generate_options[] = {
    {.id = OPTION_PROMPT},
    {.id = OPTION_TOKENS},
    {.id = OPTION_STOP_TOKEN},
    {.id = OPTION_LENGTH},
    {.id = OPTION_TEMPERATURE},
    {.id = OPTION_TOP_K},
    {.id = OPTION_SEED, .help = "the same seed gives the same text (default: 0)"},
    {.id = OPTION_SET},
    INIT_OPTIONS,
    {.id = OPTION_LAST},
    {.id = OPTION_BASE},
    ENGINE_OPTIONS,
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
                "  ttrain generate distilgpt2.json --init model.safetensors --tokens 464,2068\n",
    .run = run_generate,
};
