#include "format/words.h"

#include <stdlib.h>

struct tt_indexed_word {
    const char *word;
    int32_t number;
};

static int lower_ascii_letter(char c) {
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : (uint8_t)c;
}

static int compare_in_any_case(const char *a, const char *b) {
    for (; *a && lower_ascii_letter(*a) == lower_ascii_letter(*b); a++)
        b++;
    return lower_ascii_letter(*a) - lower_ascii_letter(*b);
}

bool tt_equal_in_any_case(const char *a, const char *b) {
    return compare_in_any_case(a, b) == 0;
}

static int compare_indexed_words(const void *first, const void *second) {
    const struct tt_indexed_word *a = first, *b = second;
    int order = compare_in_any_case(a->word, b->word);
    return order ? order : a->number - b->number;
}

bool tt_case_index_make(tt_case_index *index, const tt_dictionary *words, tt_arena *arena,
                        tt_error *error) {
    size_t count = (size_t)words->count;
    struct tt_indexed_word *sorted = tt_arena_allocate(arena, count, sizeof *sorted, error);
    if (!sorted)
        return false;
    for (int32_t i = 0; i < words->count; i++)
        sorted[i] = (struct tt_indexed_word){words->words[i], i};
    qsort(sorted, count, sizeof *sorted, compare_indexed_words);
    *index = (tt_case_index){sorted, count};
    return true;
}

int32_t tt_find_in_any_case(const tt_dictionary *words, const tt_case_index *index,
                            const char *word) {
    int32_t found = tt_dictionary_find(words, word);
    if (found >= 0)
        return found;
    for (size_t low = 0, high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = compare_in_any_case(index->words[middle].word, word);
        found = order == 0 ? index->words[middle].number : found;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return found;
}

bool tt_find_case_twins(const tt_case_index *index, const char *twins[2]) {
    for (size_t i = 1; i < index->count; i++) {
        twins[0] = index->words[i - 1].word;
        twins[1] = index->words[i].word;
        if (tt_equal_in_any_case(twins[0], twins[1]))
            return true;
    }
    return false;
}

/* What NFD splits off: U+0300 to U+036F, the vowels of Hangul from U+1161, and kana's voicing. */
static bool is_separate_accent(const char *text) {
    const uint8_t *at = (const uint8_t *)text;
    return at[0] == 0xcc || (at[0] == 0xcd && at[1] < 0xb0) ||
           (at[0] == 0xe1 && at[1] == 0x85 && at[2] > 0xa0) ||
           (at[0] == 0xe3 && at[1] == 0x82 && (at[2] == 0x99 || at[2] == 0x9a));
}

typedef struct {
    uint64_t plain; /* a hash of the ASCII characters that have no accent */
    bool is_ascii, is_decomposed;
} word_spelling;

static word_spelling examine_spelling(const char *word) {
    word_spelling spelling = {.is_ascii = true};
    for (; *word; word++) {
        bool is_ascii = (uint8_t)*word < 0x80;
        spelling.is_ascii &= is_ascii;
        spelling.is_decomposed |= is_separate_accent(word);
        if (is_ascii && !is_separate_accent(word + 1))
            spelling.plain = spelling.plain * 257 + (uint8_t)*word;
    }
    return spelling;
}

static const char *word_of_either(ttrain_names first, ttrain_names second, size_t i) {
    return i < first.count ? first.names[i] : second.names[i - first.count];
}

const char *tt_find_two_spellings(ttrain_names first, ttrain_names second) {
    enum { MOST_TRIED = 64 };
    struct {
        const char *word;
        uint64_t plain;
    } tried[MOST_TRIED];
    size_t count = 0, total = first.count + second.count;
    for (size_t i = 0; i < total && count < MOST_TRIED; i++) {
        word_spelling spelling = examine_spelling(word_of_either(first, second, i));
        tried[count].word = word_of_either(first, second, i);
        tried[count].plain = spelling.plain;
        count += spelling.is_decomposed;
    }
    for (size_t i = 0; count && i < total; i++) {
        word_spelling spelling = examine_spelling(word_of_either(first, second, i));
        for (size_t j = 0; !spelling.is_ascii && !spelling.is_decomposed && j < count; j++)
            if (tried[j].plain == spelling.plain)
                return tried[j].word;
    }
    return NULL;
}
