/* vocab.txt has a token on each line, and tokenizer_config.json has the rest. This writes the
 * tokenizer.json that they stand for. */
#include "text/tokenizer.h"

#include "io/encoding.h"
#include "io/file_limits.h"
#include "text/tokenizer/settings.h"

#include <stdio.h>
#include <stdlib.h>

enum { LISTED_UNK, LISTED_CLS, LISTED_SEP, LISTED_PAD, LISTED_MASK, LISTED_ROLE_COUNT };

static const char *const listed_roles[LISTED_ROLE_COUNT][2] = {{"unk_token", "[UNK]"},
                                                               {"cls_token", "[CLS]"},
                                                               {"sep_token", "[SEP]"},
                                                               {"pad_token", "[PAD]"},
                                                               {"mask_token", "[MASK]"}};

typedef struct {
    FILE *json;
    tt_text_piece roles[LISTED_ROLE_COUNT];
    int ids[LISTED_ROLE_COUNT]; /* -1 until the token is found */
} word_list_writer;

/* `before` is JSON, and `text` becomes a string after it. */
static void write_listed_token(FILE *json, const char *before, tt_text_piece text) {
    fprintf(json, "%s\"", before);
    for (size_t i = 0; i < text.length; i++) {
        uint8_t c = (uint8_t)text.text[i];
        if (c < ' ' || c == '"' || c == '\\')
            fprintf(json, "\\u%04x", c);
        else
            fputc(c, json);
    }
    fputc('"', json);
}

/* Each token keeps its line, so that a message about one gives the right number. */
static void write_listed_vocabulary(word_list_writer *writer, tt_text_piece lines) {
    fputs("{\"model\": {\"type\": \"WordPiece\", \"vocab\": {", writer->json);
    for (int id = 0; lines.length && id <= TT_MAX_TOKENS; id++) {
        const char *end = memchr(lines.text, '\n', lines.length);
        tt_text_piece token =
            tt_piece_slice(lines, 0, end ? (size_t)(end - lines.text) : lines.length);
        lines = tt_piece_slice(lines, token.length + (end != NULL), lines.length);
        token.length -= token.length && token.text[token.length - 1] == '\r';
        write_listed_token(writer->json, id ? ",\n" : "", token);
        fprintf(writer->json, ": %d", id);
        for (int role = 0; role < LISTED_ROLE_COUNT; role++)
            if (token.length == writer->roles[role].length &&
                tt_piece_starts_with(token, writer->roles[role]))
                writer->ids[role] = id;
    }
    write_listed_token(writer->json, "}, \"unk_token\": ", writer->roles[LISTED_UNK]);
    fputs("}", writer->json);
}

static bool write_listed_roles(const word_list_writer *writer, tt_error *error) {
    for (int role = 0; role < LISTED_ROLE_COUNT; role++) {
        if (writer->ids[role] < 0 && role <= LISTED_SEP)
            return tt_fail_tokenizer(error, "no line has the %s \"%s\"", listed_roles[role][0],
                                     writer->roles[role].text);
        if (writer->ids[role] >= 0)
            write_listed_token(writer->json,
                               role ? "}, {\"special\": true, \"content\": "
                                    : ", \"added_tokens\": [{\"special\": true, \"content\": ",
                               writer->roles[role]);
    }
    fprintf(writer->json,
            "}], \"post_processor\": {\"type\": \"BertProcessing\", \"cls\": [\"\", %d], "
            "\"sep\": [\"\", %d]}",
            writer->ids[LISTED_CLS], writer->ids[LISTED_SEP]);
    return true;
}

static bool write_listed_steps(FILE *json, const cJSON *config, tt_error *error) {
    bool lowers = true, spaces_ideographs = true, splits = true;
    bool ok = tt_read_tokenizer_flag(config, "do_lower_case", &lowers, error), strips = lowers;
    if (!ok || !tt_read_tokenizer_flag(config, "strip_accents", &strips, error) ||
        !tt_read_tokenizer_flag(config, "tokenize_chinese_chars", &spaces_ideographs, error) ||
        !tt_read_tokenizer_flag(config, "do_basic_tokenize", &splits, error))
        return false;
    if (!splits)
        return tt_refuse_tokenizer_key(config, "do_basic_tokenize", error);
    /* Others, such as the one for Japanese, have a vocab.txt too. */
    static const char *const classes[] = {"BertTokenizer", "BertTokenizerFast",
                                          "DistilBertTokenizer", "DistilBertTokenizerFast", NULL};
    int known_class = 0;
    if (!tt_read_tokenizer_word(config, "tokenizer_class", classes, &known_class, error))
        return false;
    fprintf(json,
            ", \"normalizer\": {\"type\": \"BertNormalizer\", \"lowercase\": %s, "
            "\"strip_accents\": %s, \"handle_chinese_chars\": %s}, \"pre_tokenizer\": "
            "{\"type\": \"BertPreTokenizer\"}, \"decoder\": {\"type\": \"WordPiece\"}}",
            lowers ? "true" : "false", strips ? "true" : "false",
            spaces_ideographs ? "true" : "false");
    return true;
}

static bool write_listed_tokenizer(FILE *json, tt_bytes file, const cJSON *config,
                                   tt_error *error) {
    word_list_writer writer = {.json = json};
    for (int role = 0; role < LISTED_ROLE_COUNT; role++) {
        const char *text = tt_configured_token(tt_json_get(config, listed_roles[role][0]));
        writer.roles[role] = tt_piece_of(text ? text : listed_roles[role][1]);
        writer.ids[role] = -1;
    }
    size_t valid = tt_measure_utf8(file, NULL);
    if (valid < file.size)
        return tt_fail_tokenizer(error, "not text in UTF-8 at byte %zu", valid + 1);
    tt_text_piece lines = {.text = (const char *)file.data, .length = file.size};
    if (tt_piece_starts_with(lines, tt_piece_of("\xef\xbb\xbf")))
        lines = tt_piece_slice(lines, 3, lines.length);
    write_listed_vocabulary(&writer, lines);
    return write_listed_roles(&writer, error) &&
           (write_listed_steps(json, config, error) || tt_fail_at(error, "tokenizer_config.json"));
}

tt_tokenizer *tt_tokenizer_parse_word_list(tt_bytes lines, const cJSON *config, tt_error *error) {
    char *text = NULL;
    size_t length = 0;
    FILE *json = open_memstream(&text, &length);
    bool ok = json ? write_listed_tokenizer(json, lines, config, error) : tt_fail_memory(error);
    if (json) {
        bool is_whole = !ferror(json);
        is_whole &= fclose(json) == 0 && text;
        ok = ok && (is_whole || tt_fail_memory(error));
    }
    tt_tokenizer *tokenizer =
        ok ? tt_tokenizer_parse_configured((tt_bytes){(const uint8_t *)text, length}, config, error)
           : NULL;
    free(text);
    return tokenizer;
}
