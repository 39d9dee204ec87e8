#include "text/tokenizer/forms.h"

#include "text/tokenizer/settings.h"
#include "text/tokenizer/unicode.h"

/* False if `text` is not base64. */
static bool decode_base64(const char *text, uint8_t *bytes, size_t *size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    uint32_t bits = 0;
    int held = 0;
    for (*size = 0; *text && *text != '='; text++) {
        const char *digit = strchr(digits, *text);
        if (!digit)
            return false;
        bits = (bits & 0xffff) << 6 | (uint32_t)(digit - digits);
        held += 6;
        if (held >= 8) {
            held -= 8;
            bytes[(*size)++] = (uint8_t)(bits >> held);
        }
    }
    return text[strspn(text, "=")] == '\0';
}

static uint32_t read_charsmap_word(const uint8_t *bytes) {
    return bytes[0] | (uint32_t)bytes[1] << 8 | (uint32_t)bytes[2] << 16 | (uint32_t)bytes[3] << 24;
}

/* The bytes are the trie's size, the trie and the replacements. */
bool tt_charsmap_read(const char *base64, tt_arena *arena, tt_charsmap *map, tt_error *error) {
    uint8_t *bytes = tt_arena_allocate(arena, strlen(base64) / 4 * 3 + 4, 1, error);
    size_t size;
    if (!bytes)
        return false;
    if (!decode_base64(base64, bytes, &size))
        return tt_fail_tokenizer(error, "not base64");
    size_t trie_bytes = read_charsmap_word(bytes);
    if (size < 4 || trie_bytes > size - 4 || trie_bytes % 4)
        return tt_fail_tokenizer(error, "damaged or cut short");
    *map = (tt_charsmap){bytes + 4, trie_bytes / 4, (const char *)bytes + 4 + trie_bytes,
                         size - 4 - trie_bytes};
    return tt_valid_utf8(map->replacements, map->replacement_bytes) == map->replacement_bytes ||
           tt_fail_tokenizer(error, "its replacements are not UTF-8");
}

/* Outside the array it gives a unit that has no label and no value. */
static uint32_t charsmap_unit(const tt_charsmap *map, uint32_t index) {
    return index < map->unit_count ? read_charsmap_word(map->units + 4 * (size_t)index)
                                   : UINT32_MAX;
}

static uint32_t charsmap_children(uint32_t index, uint32_t unit) {
    return index ^ (unit >> 10 << (unit & 0x200 ? 8 : 0));
}

/* The replacement for the shortest key that `text` starts with, or NULL. */
static const char *look_up_in_charsmap(const tt_charsmap *map, tt_text_piece text) {
    const uint32_t has_value = 0x100, is_value = 0x80000000;
    uint32_t index = charsmap_children(0, charsmap_unit(map, 0));
    for (size_t i = 0; i < text.length && text.text[i]; i++) {
        uint8_t label = (uint8_t)text.text[i];
        uint32_t unit = charsmap_unit(map, index ^ label);
        if ((unit & (is_value | 0xff)) != label)
            break;
        index = charsmap_children(index ^ label, unit);
        if (unit & has_value) {
            uint32_t offset = charsmap_unit(map, index) & ~is_value;
            bool is_whole =
                offset < map->replacement_bytes && (map->replacements[offset] & 0xc0) != 0x80;
            return is_whole ? map->replacements + offset : NULL;
        }
    }
    return NULL;
}

/* `tokenizers` looks a short grapheme up whole, and otherwise each of its characters. */
static bool map_grapheme(const tt_charsmap *map, tt_text_piece grapheme, tt_piece_buffer *out,
                         tt_error *error) {
    enum { LONGEST_WHOLE = 5 };
    const char *whole =
        grapheme.length <= LONGEST_WHOLE ? look_up_in_charsmap(map, grapheme) : NULL;
    if (whole)
        return tt_piece_put(out, tt_piece_of(whole), tt_piece_origin(grapheme, 0), error);
    for (size_t at = 0; at < grapheme.length;) {
        tt_text_piece character = tt_piece_slice(grapheme, at, tt_char_end(grapheme.text, at));
        const char *mapped = look_up_in_charsmap(map, character);
        if (!tt_piece_put(out, mapped ? tt_piece_of(mapped) : character,
                          tt_piece_origin(character, 0), error))
            return false;
        at += character.length;
    }
    return true;
}

bool tt_charsmap_apply(const tt_charsmap *map, tt_text_piece text, tt_piece_buffer *out,
                       tt_error *error) {
    size_t start = 0;
    int32_t before = 0, state = 0;
    for (size_t at = 0, next = 0; at < text.length; at = next) {
        int32_t code = tt_char_next(text.text, &next);
        if (at && tt_char_breaks_grapheme(before, code, &state)) {
            if (!map_grapheme(map, tt_piece_slice(text, start, at), out, error))
                return false;
            start = at;
            state = 0;
        }
        before = code;
    }
    return map_grapheme(map, tt_piece_slice(text, start, text.length), out, error);
}
