/* Names and labels that a reader would take for the same, though their bytes differ. */
#ifndef TT_FORMAT_WORDS_H
#define TT_FORMAT_WORDS_H

#include "base/dictionary.h"

/* Whatever the case of their ASCII letters. */
bool tt_equal_in_any_case(const char *a, const char *b);

/* A dictionary's words, sorted without regard to case. It lives in an arena, and is made again
 * after the dictionary has grown. Zeroed, it is empty. */
typedef struct {
    struct tt_indexed_word *words;
    size_t count;
} tt_case_index;

bool tt_case_index_make(tt_case_index *index, const tt_dictionary *words, tt_arena *arena,
                        tt_error *error);

/* The number of the word, or else of the first that differs only in case, or -1. */
int32_t tt_find_in_any_case(const tt_dictionary *words, const tt_case_index *index,
                            const char *word);

/* Gives two words that differ only in case, if there are any. */
bool tt_find_case_twins(const tt_case_index *index, const char *twins[2]);

static inline ttrain_names tt_words_of(const tt_dictionary *words) {
    return (ttrain_names){words->words, (size_t)words->count};
}

/* Among both lists, a word whose accents are characters of their own (Unicode's NFD) while another
 * looks like the same word without that (NFC); or NULL. They are never merged, since that takes
 * Unicode's tables, so the user is told with TT_TWO_SPELLINGS. */
const char *tt_find_two_spellings(ttrain_names first, ttrain_names second);

#define TT_TWO_SPELLINGS                                                                          \
    "\"%s\" seems to be spelt both with separate accents (Unicode NFD) and without (NFC), which " \
    "count as different; save everything in one form"

#endif
