#include "inputs.h"
#include "json.h"
#include "text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct {
    FILE *stream;
    const char *prompt; /* until it is printed, with the first byte */
    bool is_terminal;
    unsigned char held[5]; /* the start of a character, for a terminal; it ends with a zero */
    size_t held_count;
} text_output;

static void release_character(text_output *out) {
    const unsigned char *held = out->held;
    bool is_control = control_length((const char *)held) && held[0] != '\n' && held[0] != '\t';
    if (out->held_count)
        fputs(is_control || !character_length(held) ? "?" : (const char *)held, out->stream);
    memset(out->held, 0, sizeof out->held);
    out->held_count = 0;
}

/* A terminal gets whole characters, with "?" for what it would act on or cannot show. */
static void put_byte(text_output *out, uint8_t byte) {
    if (!out->is_terminal) {
        fputc(byte, out->stream);
        return;
    }
    if ((byte & 0xc0) != 0x80)
        release_character(out);
    out->held[out->held_count++] = byte;
    if (character_length(out->held) || out->held_count == sizeof out->held - 1)
        release_character(out);
}

static bool receive_byte(uint8_t byte, void *context) {
    text_output *out = context;
    for (; *out->prompt; out->prompt++)
        put_byte(out, (uint8_t)*out->prompt);
    put_byte(out, byte);
    return fflush(out->stream) == 0 && !ferror(out->stream);
}

static bool generate_plain(ttrain_model *model, ttrain_generate_options request,
                           ttrain_error *error) {
    text_output out = {stdout, request.prompt, .is_terminal = isatty(STDOUT_FILENO)};
    request.context = &out;
    if (ttrain_generate(model, &request, error) != TTRAIN_OK)
        return false;
    if (out.is_terminal)
        put_byte(&out, '\n');
    return true;
}

static bool generate_json(ttrain_model *model, ttrain_generate_options request,
                          ttrain_error *error) {
    char *text = NULL;
    size_t size = 0;
    text_output out = {open_memstream(&text, &size), .prompt = ""};
    if (!out.stream)
        return out_of_memory(error);
    request.context = &out;
    bool done = ttrain_generate(model, &request, error) == TTRAIN_OK, whole = !ferror(out.stream);
    whole &= fclose(out.stream) == 0 && text;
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

static int run_generate(const arguments *given, ttrain_error *error) {
    ttrain_generate_options request = {
        .size = sizeof request,
        .prompt = given->text[OPTION_PROMPT] ? given->text[OPTION_PROMPT] : "",
        .length = (int64_t)given->number[OPTION_LENGTH],
        .temperature = given->text[OPTION_TEMPERATURE] ? given->number[OPTION_TEMPERATURE] : 1,
        .top_k = (int64_t)given->number[OPTION_TOP_K],
        .seed = (uint64_t)given->number[OPTION_SEED],
        .receive = receive_byte,
    };
    inputs opened;
    bool done =
        open_inputs(given, &opened, error) &&
        (given->text[OPTION_JSON] ? generate_json : generate_plain)(opened.model, request, error);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use generate_options[] = {
    {.id = OPTION_PROMPT},
    {.id = OPTION_LENGTH},
    {.id = OPTION_TEMPERATURE},
    {.id = OPTION_TOP_K},
    {.id = OPTION_SEED, .help = "the same seed gives the same text (default: 0)"},
    {.id = OPTION_SET},
    {.id = OPTION_LAST},
    ENGINE_OPTIONS,
    {.id = OPTION_JSON},
    {0},
};

const command generate_command = {
    .name = "generate",
    .operand = "RUN",
    .summary = "Write text with a model that was trained on text",
    .options = generate_options,
    .examples = "  ttrain generate run.ttrain --prompt 'ROMEO:' --length 300\n"
                "  ttrain generate run.ttrain --temperature 0.8 --top-k 20 --seed 1\n",
    .run = run_generate,
};
