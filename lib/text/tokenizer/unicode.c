#include "text/tokenizer/unicode.h"

#include "io/encoding.h"

#include <stdlib.h>
#include <utf8proc.h>

/* Characters for which some version of Unicode gives another answer than `tokenizers`, whose parts
 * range from version 8 to the newest. A row replaces all that utf8proc would say. */
typedef struct {
    int32_t first, last;
    int32_t traits;
    int32_t to_lower;     /* added to the code */
    int32_t for_patterns; /* 0 for the character itself */
} char_correction;

#define P TT_CHAR_PUNCTUATION
#define A TT_CHAR_ACCENT
#define M TT_CHAR_MARK
#define C TT_CHAR_CONTROL
#define N TT_CHAR_NUMERIC
#define W TT_CHAR_WORD
#define I TT_CHAR_INERT
#define J TT_CHAR_JOINS
static const char_correction char_corrections[] = {
#include "text/tokenizer/corrections.inc"
};
#undef P
#undef A
#undef M
#undef C
#undef N
#undef W
#undef I
#undef J

static int compare_with_correction(const void *key, const void *row) {
    int32_t code = *(const int32_t *)key;
    const char_correction *correction = row;
    return code < correction->first ? -1 : code > correction->last;
}

static const char_correction *find_correction(int32_t code) {
    if (code < char_corrections[0].first)
        return NULL;
    return bsearch(&code, char_corrections, TT_COUNT(char_corrections), sizeof *char_corrections,
                   compare_with_correction);
}

static int derive_traits(int32_t code) {
    switch (utf8proc_category(code)) {
    case UTF8PROC_CATEGORY_LU:
    case UTF8PROC_CATEGORY_LL:
    case UTF8PROC_CATEGORY_LT:
    case UTF8PROC_CATEGORY_LM:
    case UTF8PROC_CATEGORY_LO:
        return TT_CHAR_WORD;
    case UTF8PROC_CATEGORY_MN:
        return TT_CHAR_WORD | TT_CHAR_MARK | TT_CHAR_ACCENT;
    case UTF8PROC_CATEGORY_MC:
    case UTF8PROC_CATEGORY_ME:
        return TT_CHAR_WORD | TT_CHAR_MARK;
    case UTF8PROC_CATEGORY_ND:
    case UTF8PROC_CATEGORY_NL:
        return TT_CHAR_WORD | TT_CHAR_NUMERIC;
    case UTF8PROC_CATEGORY_NO:
        return TT_CHAR_NUMERIC;
    case UTF8PROC_CATEGORY_PC:
        return TT_CHAR_WORD | TT_CHAR_PUNCTUATION;
    case UTF8PROC_CATEGORY_PD:
    case UTF8PROC_CATEGORY_PS:
    case UTF8PROC_CATEGORY_PE:
    case UTF8PROC_CATEGORY_PI:
    case UTF8PROC_CATEGORY_PF:
    case UTF8PROC_CATEGORY_PO:
        return TT_CHAR_PUNCTUATION;
    case UTF8PROC_CATEGORY_ZS:
    case UTF8PROC_CATEGORY_ZL:
    case UTF8PROC_CATEGORY_ZP:
        return TT_CHAR_SPACE;
    case UTF8PROC_CATEGORY_CC:
        return TT_CHAR_CONTROL |
               ((code >= '\t' && code <= '\r') || code == 0x85 ? TT_CHAR_SPACE : 0);
    case UTF8PROC_CATEGORY_CF:
    case UTF8PROC_CATEGORY_CO:
        return TT_CHAR_CONTROL;
    case UTF8PROC_CATEGORY_CN:
        return TT_CHAR_INERT;
    default:
        return code < 0x80 ? TT_CHAR_PUNCTUATION : 0;
    }
}

bool tt_char_is(int32_t code, tt_char_trait trait) {
    const char_correction *correction = find_correction(code);
    return (correction ? correction->traits : derive_traits(code)) & (int)trait;
}

int32_t tt_char_lower(int32_t code) {
    const char_correction *correction = find_correction(code);
    return correction ? code + correction->to_lower : utf8proc_tolower(code);
}

bool tt_char_breaks_grapheme(int32_t before, int32_t code, int32_t *state) {
    enum { GRAVE_ACCENT = 0x300 };
    return utf8proc_grapheme_break_stateful(
        tt_char_is(before, TT_CHAR_JOINS) ? GRAVE_ACCENT : before,
        tt_char_is(code, TT_CHAR_JOINS) ? GRAVE_ACCENT : code, state);
}

int32_t tt_char_for_patterns(int32_t code) {
    const char_correction *correction = find_correction(code);
    return correction && correction->for_patterns ? correction->for_patterns : code;
}

size_t tt_char_write(int32_t code, char bytes[4]) {
    return (size_t)utf8proc_encode_char(code, (utf8proc_uint8_t *)bytes);
}

size_t tt_valid_utf8(const char *text, size_t length) {
    size_t at = 0;
    for (; at < length; at++) {
        at += tt_measure_utf8((tt_bytes){(const uint8_t *)text + at, length - at}, NULL);
        if (at == length || text[at])
            break;
    }
    return at;
}

/* The bytes that Latin-1 does not print are numbered from U+0100: those up to the space, those from
 * DEL to the no-break space, and the soft hyphen. */
int32_t tt_byte_to_char(uint8_t byte) {
    if (byte <= ' ')
        return 0x100 + byte;
    if (byte >= 0x7f && byte <= 0xa0)
        return 0x121 + byte - 0x7f;
    return byte == 0xad ? 0x143 : byte;
}

int tt_char_to_byte(int32_t code) {
    if (code < 0x100)
        return tt_byte_to_char((uint8_t)code) == code ? code : -1;
    if (code < 0x143)
        return code < 0x121 ? code - 0x100 : code - 0x121 + 0x7f;
    return code == 0x143 ? 0xad : -1;
}
