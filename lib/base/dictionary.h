/* Numbers distinct strings from 0, in the order in which they are added. A zeroed tt_dictionary is
 * empty and ready. It copies its words, and owns them until tt_dictionary_free. */
#ifndef TT_BASE_DICTIONARY_H
#define TT_BASE_DICTIONARY_H

#include "base/arena.h"

typedef struct {
    const char **words; /* [count]; the list moves as it grows, but the words do not */
    int32_t count;

    struct tt_dictionary_slot *slots;
    size_t capacity;
    uint64_t key;
    tt_arena arena;
} tt_dictionary;

/* -1 if the word is absent. */
int32_t tt_dictionary_find(const tt_dictionary *dictionary, const char *word);

/* The word's number, which is the former `count` if it is new; -1 on failure. */
int32_t tt_dictionary_add(tt_dictionary *dictionary, const char *word, tt_error *error);

void tt_dictionary_free(tt_dictionary *dictionary);

#endif
