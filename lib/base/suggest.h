/* Finds what a mistyped word was meant to be. Offer each word that would have fitted, then add the
 * verdict to the error. The words are borrowed. */
#ifndef TT_BASE_SUGGEST_H
#define TT_BASE_SUGGEST_H

#include "base/error.h"

enum { TT_SUGGESTION_LISTED = 16 };

/* Start with {.typed = word}. */
typedef struct {
    const char *typed;
    const char *nearest;
    size_t distance, count;
    const char *listed[TT_SUGGESTION_LISTED];
} tt_suggestion;

/* True if `word` is exactly what was typed. */
bool tt_suggestion_offer(tt_suggestion *suggestion, const char *word);

/* Appends `; did you mean "x"?`, or where no word is near and they are few, the list of them. */
void tt_suggestion_append(const tt_suggestion *suggestion, tt_error *error);

#endif
