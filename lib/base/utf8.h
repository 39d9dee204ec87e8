/* Checking UTF-8 text. */
#ifndef TT_BASE_UTF8_H
#define TT_BASE_UTF8_H

#include "base/prelude.h"

/* The length of the character at `text`, which ends in a zero; 0 if it is broken or that zero. */
static inline size_t tt_utf8_length(const char *text) {
    static const uint32_t least[] = {0, 1, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    size_t length = *bytes < 0x80 ? 1 : 2U + (*bytes >= 0xe0) + (*bytes >= 0xf0);
    if (length > 1 && (*bytes < 0xc0 || *bytes > 0xf4))
        return 0;
    uint32_t code = length == 1 ? *bytes : *bytes & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (bytes[i] >> 6 != 2)
            return 0;
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    bool is_surrogate = code >= 0xd800 && code < 0xe000;
    return code < least[length] || is_surrogate || code > 0x10ffff ? 0 : length;
}

/* Whether a terminal would obey the character at `text` rather than show it: C0, DEL or C1. */
static inline bool tt_utf8_is_control(const char *text) {
    const uint8_t *bytes = (const uint8_t *)text;
    return *bytes < ' ' || *bytes == 0x7f || (*bytes == 0xc2 && bytes[1] < 0xa0);
}

/* The length of the most whole characters at `text` that fit in `most` bytes, for "%.*s". */
static inline int tt_utf8_prefix(const char *text, int most) {
    int length = 0;
    while (length < most && text[length])
        length++;
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

#endif
