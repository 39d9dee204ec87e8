/* Changes to JSON that leave it well formed. They work on the text, so that the JSON may lie among
 * other bytes, and they take a value to be whatever follows a key or starts a list's item. */
#include "fuzz/support.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t room);

typedef struct {
    size_t start, end;
} text_span;

typedef struct {
    uint8_t *bytes;
    size_t size, room;
    uint64_t key, draws;
} mutation;

static size_t draw_below(mutation *change, size_t bound) {
    return (size_t)(tt_random_bits(change->key, change->draws++) % bound);
}

static size_t find_value_end(const mutation *change, size_t at) {
    int depth = 0;
    for (bool quoted = false; at < change->size; at++) {
        uint8_t c = change->bytes[at];
        if (quoted && c == '\\')
            at++;
        else if (c == '"')
            quoted = !quoted;
        else if (!quoted && (c == '[' || c == '{'))
            depth++;
        else if (!quoted && (c == ']' || c == '}' ? depth-- == 0 : c == ',' && depth == 0))
            return at;
    }
    return change->size;
}

/* What follows the next of `marks` from a random place: a value, or a key with its value. */
static text_span pick_span(mutation *change, const char *marks) {
    size_t at = draw_below(change, change->size);
    for (size_t left = change->size; left; left--, at = (at + 1) % change->size)
        if (change->bytes[at] && strchr(marks, change->bytes[at]))
            return (text_span){at + 1, find_value_end(change, at + 1)};
    return (text_span){0, 0};
}

static size_t replace_span(mutation *change, text_span span, const void *text, size_t length) {
    size_t size = change->size - (span.end - span.start) + length;
    void *copy = size <= change->room ? malloc(length + 1) : NULL;
    if (!copy)
        return change->size;
    memcpy(copy, text, length);
    memmove(change->bytes + span.start + length, change->bytes + span.end, change->size - span.end);
    memcpy(change->bytes + span.start, copy, length);
    free(copy);
    return size;
}

size_t fuzz_mutate_json(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    static const char *const values[] = {
        "0",     "1",          "2",          "3",          "7",
        "-1",    "0.5",        "1e-320",     "1e38",       "-1e308",
        "65536", "2147483647", "2147483648", "4294967297", "9007199254740991",
        "null",  "true",       "false",      "\"\"",       "\"x\"",
        "[]",    "[0]",        "[null]",     "[1, 1]",     "[\"a\", \"a\"]",
        "[[]]",  "[{}]",       "{}",         "{\"a\": 1}", "\"\\u001b%s\""};
    mutation change = {bytes, size, room, seed, 0};
    if (size == 0 || draw_below(&change, 2))
        return LLVMFuzzerMutate(bytes, size, room);
    size_t kind = draw_below(&change, 6);
    text_span span = pick_span(&change, kind < 4 ? ":[" : ",");
    if (kind < 3) {
        const char *value = values[draw_below(&change, TT_COUNT(values))];
        return replace_span(&change, span, value, strlen(value));
    }
    if (kind == 3) {
        text_span other = pick_span(&change, ":[");
        return replace_span(&change, span, bytes + other.start, other.end - other.start);
    }
    span.start -= span.start > 0; /* with its comma, an item can be dropped or repeated */
    if (kind == 4)
        return replace_span(&change, span, "", 0);
    return replace_span(&change, (text_span){span.end, span.end}, bytes + span.start,
                        span.end - span.start);
}
