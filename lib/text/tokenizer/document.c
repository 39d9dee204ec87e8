#include "text/tokenizer/document.h"

#include "base/scalar_math.h"
#include "io/encoding.h"
#include "io/file_limits.h"
#include "text/tokenizer/unicode.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

bool tt_scan_locate(const tt_scanner *scanner, tt_error *error) {
    size_t line = 1, column = 1;
    for (const char *at = scanner->file; at < scanner->at; at++) {
        line += *at == '\n';
        column = *at == '\n' ? 1 : column + ((*at & 0xc0) != 0x80);
    }
    return error->status != TTRAIN_ERROR_MEMORY &&
           tt_fail_at(error, "line %zu, column %zu", line, column);
}

/* The next byte, or 0 at the end. The text has no zeros of its own. */
static char peek_scanner(const tt_scanner *scanner) {
    return (char)(scanner->at < scanner->end ? *scanner->at : 0);
}

static bool take_scanned_byte(tt_scanner *scanner, char c) {
    bool is_next = peek_scanner(scanner) == c;
    scanner->at += is_next;
    return is_next;
}

static void skip_scanned_spaces(tt_scanner *scanner) {
    for (char c; (c = peek_scanner(scanner)) == ' ' || c == '\n' || c == '\r' || c == '\t';)
        scanner->at++;
}

bool tt_scan_take(tt_scanner *scanner, char c) {
    skip_scanned_spaces(scanner);
    return take_scanned_byte(scanner, c);
}

bool tt_scan_expect(tt_scanner *scanner, char c, tt_error *error) {
    return tt_scan_take(scanner, c) || tt_fail_scan(scanner, error, "expected '%c'", c);
}

bool tt_scan_each(tt_scanner *scanner, char opening, tt_scan_item *read, void *target,
                  tt_error *error) {
    char closing = opening == '[' ? ']' : '}';
    if (!tt_scan_expect(scanner, opening, error))
        return false;
    if (tt_scan_take(scanner, closing))
        return true;
    do {
        if (!read(scanner, target, error))
            return false;
    } while (tt_scan_take(scanner, ','));
    return tt_scan_expect(scanner, closing, error);
}

/* The four digits after \u, or -1. */
static int32_t scan_code_unit(tt_scanner *scanner) {
    int32_t unit = 0;
    for (int i = 0; i < 4; i++, scanner->at++) {
        char c = peek_scanner(scanner);
        if (!isxdigit((unsigned char)c))
            return -1;
        unit = unit * 16 + (c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
    }
    return unit;
}

/* The character that a backslash begins, or -1. */
static int32_t scan_escape(tt_scanner *scanner) {
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (size_t i = 0; letters[i]; i++)
        if (take_scanned_byte(scanner, letters[i]))
            return meanings[i];
    int32_t high = take_scanned_byte(scanner, 'u') ? scan_code_unit(scanner) : -1;
    if (high < 0xd800 || high >= 0xe000)
        return high;
    if (high >= 0xdc00 || !take_scanned_byte(scanner, '\\') || !take_scanned_byte(scanner, 'u'))
        return -1;
    int32_t low = scan_code_unit(scanner);
    return low >= 0xdc00 && low < 0xe000 ? 0x10000 + ((high - 0xd800) << 10) + low - 0xdc00 : -1;
}

bool tt_scan_string(tt_scanner *scanner, char *text, size_t capacity, size_t *length,
                    tt_error *error) {
    if (!tt_scan_take(scanner, '"'))
        return tt_fail_scan(scanner, error, "expected a string");
    for (*length = 0; !take_scanned_byte(scanner, '"');) {
        char bytes[4] = {peek_scanner(scanner)};
        size_t count = 1;
        if ((uint8_t)*bytes < ' ')
            return tt_fail_scan(scanner, error, "a control character in a string, or no end to it");
        scanner->at++;
        if (*bytes == '\\') {
            int32_t code = scan_escape(scanner);
            if (code < 0)
                return tt_fail_scan(scanner, error, "this escape stands for no character");
            count = tt_char_write(code, bytes);
        }
        if (count > capacity - *length)
            return tt_fail_scan(scanner, error, "a token is too long; the limit is %d bytes",
                                TT_MAX_TOKEN_BYTES);
        for (size_t i = 0; i < count; i++)
            text[(*length)++] = bytes[i];
    }
    return true;
}

/* Adds digits to `value` while it can hold them. False if there are none. */
static bool scan_digits(tt_scanner *scanner, uint64_t *value, int64_t *kept, int64_t *dropped) {
    for (*kept = *dropped = 0; isdigit((unsigned char)peek_scanner(scanner)); scanner->at++) {
        uint64_t digit = (uint64_t)(*scanner->at - '0');
        bool fits = !*dropped && *value <= (UINT64_MAX - digit) / 10;
        *value = fits ? *value * 10 + digit : *value;
        ++*(fits ? kept : dropped);
    }
    return *kept || *dropped;
}

bool tt_scan_number(tt_scanner *scanner, double *number, tt_error *error) {
    bool is_negative = tt_scan_take(scanner, '-');
    uint64_t digits = 0, written_exponent = 0;
    int64_t kept, dropped;
    bool is_number = scan_digits(scanner, &digits, &kept, &dropped);
    int64_t exponent = dropped;
    if (is_number && take_scanned_byte(scanner, '.')) {
        is_number = scan_digits(scanner, &digits, &kept, &dropped);
        exponent -= kept;
    }
    if (is_number && (take_scanned_byte(scanner, 'e') || take_scanned_byte(scanner, 'E'))) {
        int sign = !take_scanned_byte(scanner, '+') && take_scanned_byte(scanner, '-') ? -1 : 1;
        is_number = scan_digits(scanner, &written_exponent, &kept, &dropped);
        exponent += sign * (int64_t)TT_MIN(written_exponent, INT32_MAX);
    }
    if (!is_number)
        return tt_fail_scan(scanner, error, "expected a number");
    double scale = exponent ? tt_power(10, exponent < 0 ? -exponent : exponent) : 1;
    *number = exponent < 0 ? (double)digits / scale : (double)digits * scale;
    *number = is_negative ? -*number : *number;
    return isfinite(*number) || tt_fail_scan(scanner, error, "the number is too large");
}

/* Steps over a value without checking it, which the parser of that part of the file does. */
static void skip_scanned_value(tt_scanner *scanner) {
    size_t depth = 0;
    bool quoted = false;
    for (char c; (c = peek_scanner(scanner)); scanner->at++) {
        if (quoted && c == '\\' && scanner->at + 1 < scanner->end)
            scanner->at++;
        else if (c == '"')
            quoted = !quoted;
        else if (quoted)
            continue;
        else if (c == '[' || c == '{')
            depth++;
        else if (!depth && (c == ',' || c == ':' || c == ']' || c == '}'))
            return;
        else if (c == ']' || c == '}')
            depth--;
    }
}

/* Moves to the value of `key`, a quoted word, in the object that is next. */
static bool scan_to_key(tt_scanner *scanner, const char *key) {
    for (bool more = tt_scan_take(scanner, '{'); more; more = tt_scan_take(scanner, ',')) {
        skip_scanned_spaces(scanner);
        tt_text_piece rest = {.text = scanner->at, .length = (size_t)(scanner->end - scanner->at)};
        skip_scanned_value(scanner);
        if (tt_scan_take(scanner, ':') && tt_piece_starts_with(rest, tt_piece_of(key)))
            return true;
        skip_scanned_value(scanner);
    }
    return false;
}

static tt_scanner find_model_list(tt_scanner scanner, const char *key) {
    if (!scan_to_key(&scanner, "\"model\"") || !scan_to_key(&scanner, key))
        return (tt_scanner){0};
    skip_scanned_spaces(&scanner);
    tt_scanner list = scanner;
    skip_scanned_value(&scanner);
    list.end = scanner.at;
    return peek_scanner(&list) == '[' || peek_scanner(&list) == '{' ? list : (tt_scanner){0};
}

/* Writes an empty list that ends in the same line as `list`, and returns its end. */
static char *write_hollow_list(char *to, const tt_scanner *list) {
    *to++ = '[';
    for (const char *at = list->at; at < list->end; at++)
        if (*at == '\n')
            *to++ = '\n';
    *to++ = ']';
    return to;
}

/* The pages of `copy` that nothing is written to take no memory. */
static cJSON *parse_around_lists(tt_scanner file, const tt_scanner *const lists[2],
                                 tt_error *error) {
    char *copy = malloc((size_t)(file.end - file.at) + 4), *to = copy;
    if (!copy) {
        (void)tt_fail_memory(error);
        return NULL;
    }
    for (int i = 0; i < 2; i++) {
        if (lists[i]->at) {
            size_t before = (size_t)(lists[i]->at - file.at);
            to = write_hollow_list((char *)memcpy(to, file.at, before) + before, lists[i]);
            file.at = lists[i]->end;
        }
    }
    size_t rest = (size_t)(file.end - file.at);
    memcpy(to, file.at, rest);
    cJSON *root = tt_json_parse_within(copy, (size_t)(to - copy) + rest, TT_MAX_JSON_VALUES,
                                       TTRAIN_ERROR_CHECKPOINT, error);
    free(copy);
    return root;
}

bool tt_tokenizer_document_read(tt_bytes json, tt_tokenizer_document *document, tt_error *error) {
    if (json.size > TT_MAX_TOKENIZER_BYTES)
        return tt_fail_tokenizer(error, "has %zu bytes; the limit is %d", json.size,
                                 TT_MAX_TOKENIZER_BYTES);
    if (!json.size)
        return tt_fail_tokenizer(error, "expected JSON, found nothing");
    const char *text = (const char *)json.data;
    size_t mark = json.size >= 3 && memcmp(text, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    tt_scanner file = {text + mark, text + tt_measure_utf8(json, NULL), text + json.size};
    if (file.at < file.end)
        return tt_fail_scan(&file, error, "JSON must be text in UTF-8");
    file.at = file.file;

    tt_scanner *vocab = &document->vocab, *merges = &document->merges;
    *vocab = find_model_list(file, "\"vocab\"");
    *merges = find_model_list(file, "\"merges\"");
    bool merges_lead = vocab->at && merges->at && merges->at < vocab->at;
    const tt_scanner *const lists[] = {merges_lead ? merges : vocab, merges_lead ? vocab : merges};
    document->root = parse_around_lists(file, lists, error);
    return document->root;
}
