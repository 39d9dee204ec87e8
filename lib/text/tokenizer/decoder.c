#include "text/tokenizer/decoder.h"

#include <ctype.h>
#include <stdlib.h>

#define DECODER_REPLACEMENT_CHARACTER "\xef\xbf\xbd"

typedef enum {
    DECODE_BYTE_LEVEL,
    DECODE_BYTE_FALLBACK,
    DECODE_FUSE,
    DECODE_STRIP,
    DECODE_REPLACE,
    DECODE_METASPACE,
    DECODE_WORDPIECE,
    DECODE_JOIN /* with spaces, for a file that has no decoder */
} decoder_kind;

static const char *const decoder_types[] = {"ByteLevel", "ByteFallback", "Fuse",      "Strip",
                                            "Replace",   "Metaspace",    "WordPiece", NULL};

typedef struct tt_decoder_step {
    decoder_kind kind;
    bool follows_fusing;
    tt_pattern pattern;
    tt_text_piece content; /* what Replace writes, what Strip removes, or WordPiece's prefix */
    int32_t start, stop;
    tt_prepend_scheme scheme;
    bool cleans_up;
} decoder_step;

typedef struct tt_decoder_state {
    bool has_begun;
    int32_t stripped;
    tt_piece_buffer held; /* bytes that may be the start of something */
    tt_piece_buffer buffers[2];
    tt_search search;
} decoder_state;

static decoder_step *add_decoder_step(tt_token_decoder *decoder, decoder_kind kind,
                                      tt_error *error) {
    decoder_step *steps =
        tt_arena_grow(&decoder->arena, decoder->steps, decoder->count, sizeof *steps, error);
    if (!steps)
        return NULL;
    decoder->steps = steps;
    steps[decoder->count] = (decoder_step){.kind = kind, .follows_fusing = decoder->is_fused};
    decoder->is_fused |= kind == DECODE_BYTE_LEVEL || kind == DECODE_FUSE;
    return &steps[decoder->count++];
}

static bool read_decoder_settings(decoder_step *step, const cJSON *object, tt_arena *arena,
                                  tt_error *error) {
    switch (step->kind) {
    case DECODE_STRIP:
        return tt_read_tokenizer_char(object, "content", arena, &step->content, error) &&
               tt_read_tokenizer_count(object, "start", &step->start, error) &&
               tt_read_tokenizer_count(object, "stop", &step->stop, error) &&
               (!step->stop || tt_refuse_tokenizer_key(object, "stop", error));
    case DECODE_REPLACE:
        return tt_pattern_read(object, arena, &step->pattern, error) &&
               tt_read_tokenizer_text(object, "content", arena, &step->content, error);
    case DECODE_METASPACE:
        return tt_read_metaspace(object, arena, &step->pattern.literal, &step->scheme, error);
    case DECODE_WORDPIECE:
        step->content = tt_piece_of("##");
        step->cleans_up = true;
        return tt_read_tokenizer_text(object, "prefix", arena, &step->content, error) &&
               tt_read_tokenizer_flag(object, "cleanup", &step->cleans_up, error);
    default:
        return true;
    }
}

static bool read_decoder_step(void *target, int type, const cJSON *object, tt_error *error) {
    tt_token_decoder *decoder = target;
    /* The others would need the whole text before they could give any of it. */
    if (decoder->is_fused && type != DECODE_STRIP && type != DECODE_FUSE)
        return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                       "%s after the tokens have been fused is not supported", decoder_types[type]);
    decoder_step *step = add_decoder_step(decoder, (decoder_kind)type, error);
    return step && read_decoder_settings(step, object, &decoder->arena, error);
}

bool tt_token_decoder_read(const cJSON *root, tt_token_decoder *decoder, tt_error *error) {
    static const tt_tokenizer_part part = {"decoder", "decoders", decoder_types, read_decoder_step};
    if (!tt_tokenizer_setting(root, part.key))
        return add_decoder_step(decoder, DECODE_JOIN, error);
    return tt_read_tokenizer_part(root, &part, decoder, error);
}

void tt_token_decoder_free(tt_token_decoder *decoder) {
    for (size_t i = 0; i < decoder->count; i++)
        tt_pattern_free(&decoder->steps[i].pattern);
    tt_arena_free(&decoder->arena);
}

static bool run_decoder_steps(tt_decoding *decoding, size_t index, tt_text_piece token,
                              tt_error *error);

/* Whether `byte` can follow the first `held.length` bytes of a character. */
static bool can_continue_utf8(tt_text_piece held, uint8_t byte) {
    uint8_t lead = held.length == 1 ? (uint8_t)*held.text : 0;
    return byte >= (lead == 0xe0   ? 0xa0
                    : lead == 0xf0 ? 0x90
                                   : 0x80) &&
           byte <= (lead == 0xed   ? 0x9f
                    : lead == 0xf4 ? 0x8f
                                   : 0xbf);
}

/* A broken character, or a byte that starts none, becomes one U+FFFD. */
static bool decode_one_byte(tt_piece_buffer *held, char byte, tt_piece_buffer *out,
                            tt_error *error) {
    tt_text_piece broken = tt_piece_of(DECODER_REPLACEMENT_CHARACTER);
    if (held->length && !can_continue_utf8(tt_piece_written(held), (uint8_t)byte)) {
        held->length = 0;
        if (!tt_piece_copy(out, broken, error))
            return false;
    }
    if (!held->length && (uint8_t)byte >= 0x80 && ((uint8_t)byte < 0xc2 || (uint8_t)byte > 0xf4))
        return tt_piece_copy(out, broken, error);
    if (!tt_piece_copy(held, (tt_text_piece){.text = &byte, .length = 1}, error))
        return false;
    tt_text_piece character = tt_piece_written(held);
    if (tt_valid_utf8(character.text, character.length) < character.length)
        return true;
    held->length = 0;
    return tt_piece_copy(out, character, error);
}

/* A token with a character outside the alphabet, as an added one may have, stands for itself. */
static bool decode_byte_level(decoder_state *state, tt_text_piece token, tt_error *error) {
    bool is_spelled = true;
    for (size_t at = 0; is_spelled && at < token.length;)
        is_spelled = tt_char_to_byte(tt_char_next(token.text, &at)) >= 0;
    for (size_t at = 0; at < token.length;) {
        int byte = is_spelled ? tt_char_to_byte(tt_char_next(token.text, &at)) : token.text[at++];
        if (!decode_one_byte(&state->held, (char)byte, &state->buffers[0], error))
            return false;
    }
    return true;
}

/* Passes on what a step holds. If a run of byte tokens is not UTF-8, each of them is U+FFFD, so
 * none of it is certain before it ends. */
static bool release_held_bytes(tt_decoding *decoding, size_t index, tt_error *error) {
    tt_text_piece held = tt_piece_written(&decoding->states[index].held);
    decoding->states[index].held.length = 0;
    if (held.length && tt_valid_utf8(held.text, held.length) == held.length)
        return run_decoder_steps(decoding, index + 1, held, error);
    bool is_one_character = decoding->decoder->steps[index].kind == DECODE_BYTE_LEVEL;
    for (size_t i = 0; i < (is_one_character ? TT_MIN(held.length, 1) : held.length); i++)
        if (!run_decoder_steps(decoding, index + 1, tt_piece_of(DECODER_REPLACEMENT_CHARACTER),
                               error))
            return false;
    return true;
}

static bool decode_byte_fallback(tt_decoding *decoding, size_t index, tt_text_piece token,
                                 tt_error *error) {
    if (token.length != strlen("<0xFF>") || !tt_piece_starts_with(token, tt_piece_of("<0x")) ||
        !isxdigit((uint8_t)token.text[3]) || !isxdigit((uint8_t)token.text[4]) ||
        token.text[5] != '>')
        return release_held_bytes(decoding, index, error) &&
               run_decoder_steps(decoding, index + 1, token, error);
    char byte = (char)strtol(token.text + 3, NULL, 16);
    return tt_piece_copy(&decoding->states[index].held, (tt_text_piece){.text = &byte, .length = 1},
                         error);
}

static tt_text_piece strip_decoded_start(const decoder_step *step, decoder_state *state,
                                         tt_text_piece token) {
    if (!step->follows_fusing)
        state->stripped = 0;
    for (; state->stripped < step->start && tt_piece_starts_with(token, step->content);
         state->stripped++)
        token = tt_piece_slice(token, step->content.length, token.length);
    if (token.length)
        state->stripped = step->start;
    return token;
}

/* Undoes the spaces that splitting put around English punctuation, within the one token. */
static bool clean_up_wordpiece(decoder_state *state, tt_error *error) {
    static const char *const changes[][2] = {
        {" .", "."},   {" ?", "?"},     {" !", "!"},    {" ,", ","},
        {" ' ", "'"},  {" n't", "n't"}, {" 'm", "'m"},  {" do not", " don't"},
        {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};
    for (size_t i = 0; i < TT_COUNT(changes); i++) {
        tt_pattern pattern = {.literal = tt_piece_of(changes[i][0])};
        tt_piece_buffer before = state->buffers[0];
        state->buffers[0] = state->buffers[1];
        state->buffers[1] = before;
        tt_piece_buffer_reset(&state->buffers[0], before.length);
        if (!tt_pattern_replace(&pattern, tt_piece_of(changes[i][1]), tt_piece_written(&before),
                                &state->search, &state->buffers[0], error))
            return false;
    }
    return true;
}

/* Writes what a token becomes to the state's first buffer. */
static bool rewrite_decoded_token(const decoder_step *step, decoder_state *state,
                                  tt_text_piece token, tt_error *error) {
    tt_piece_buffer *out = &state->buffers[0];
    bool is_first = !state->has_begun;
    state->has_begun = true;
    switch (step->kind) {
    case DECODE_BYTE_LEVEL:
        return decode_byte_level(state, token, error);
    case DECODE_STRIP:
        return tt_piece_copy(out, strip_decoded_start(step, state, token), error);
    case DECODE_REPLACE:
        return tt_pattern_replace(&step->pattern, step->content, token, &state->search, out, error);
    case DECODE_METASPACE:
        return tt_pattern_replace(
            &step->pattern, tt_piece_of(is_first && step->scheme != TT_PREPEND_NEVER ? "" : " "),
            token, &state->search, out, error);
    case DECODE_WORDPIECE:
    case DECODE_JOIN:
        if (!is_first && step->content.text && tt_piece_starts_with(token, step->content))
            token = tt_piece_slice(token, step->content.length, token.length);
        else if (!is_first && !tt_piece_copy(out, tt_piece_of(" "), error))
            return false;
        return tt_piece_copy(out, token, error) &&
               (!step->cleans_up || clean_up_wordpiece(state, error));
    default:
        return tt_piece_copy(out, token, error);
    }
}

static bool append_decoded_text(tt_decoding *decoding, tt_text_piece piece, tt_error *error) {
    char *text = tt_growing_reserve(&decoding->text, decoding->length + piece.length + 1, 1, error);
    if (!text)
        return false;
    memcpy(text + decoding->length, piece.text, piece.length);
    decoding->length += piece.length;
    text[decoding->length] = '\0';
    return true;
}

static bool run_decoder_steps(tt_decoding *decoding, size_t index, tt_text_piece token,
                              tt_error *error) {
    if (index == decoding->decoder->count)
        return append_decoded_text(decoding, token, error);
    const decoder_step *step = &decoding->decoder->steps[index];
    decoder_state *state = &decoding->states[index];
    if (step->kind == DECODE_BYTE_FALLBACK)
        return decode_byte_fallback(decoding, index, token, error);
    tt_piece_buffer_reset(&state->buffers[0], decoding->bytes_pushed);
    return rewrite_decoded_token(step, state, token, error) &&
           run_decoder_steps(decoding, index + 1, tt_piece_written(&state->buffers[0]), error);
}

static bool prepare_decoding(tt_decoding *decoding, tt_error *error) {
    if (!decoding->states)
        decoding->states = calloc(decoding->decoder->count + 1, sizeof *decoding->states);
    return decoding->states ? append_decoded_text(decoding, tt_piece_of(""), error)
                            : tt_fail_memory(error);
}

bool tt_decoding_push(tt_decoding *decoding, tt_text_piece token, tt_error *error) {
    decoding->bytes_pushed += token.length;
    return prepare_decoding(decoding, error) && run_decoder_steps(decoding, 0, token, error);
}

bool tt_decoding_finish(tt_decoding *decoding, tt_error *error) {
    if (!prepare_decoding(decoding, error))
        return false;
    for (size_t i = 0; i < decoding->decoder->count; i++) {
        if (!release_held_bytes(decoding, i, error))
            return false;
        decoding->states[i].has_begun = false;
        decoding->states[i].stripped = 0;
    }
    decoding->bytes_pushed = 0;
    return true;
}

void tt_decoding_free(tt_decoding *decoding) {
    for (size_t i = 0; decoding->states && i < decoding->decoder->count; i++) {
        decoder_state *state = &decoding->states[i];
        tt_piece_buffer_free(&state->held);
        tt_piece_buffer_free(&state->buffers[0]);
        tt_piece_buffer_free(&state->buffers[1]);
        tt_search_free(&state->search);
    }
    free(decoding->states);
    free(decoding->text.data);
}
