/* Scores the token that follows a text. A model that tt_cut_into_pieces accepts reads only what its
 * cache lacks. Any other reads the whole text each time. Both ways give the same bits. */
#ifndef TT_INFER_DECODER_H
#define TT_INFER_DECODER_H

#include "data/text/text.h"
#include "session/model.h"

typedef struct {
    /* For the caller to set. The rest starts as zeros. */
    tt_instance *instance;
    tt_language_model text; /* whose window is the longest text */
    int32_t filler;         /* for the part of a window that has no text */
    tt_key_cache *cache;    /* borrowed, and may hold an earlier text; NULL to do without */
    bool (*should_stop)(void *context); /* optional */
    void *context;

    /* With a cache. */
    tt_program *stepper; /* takes one token, and gives the scores */
    tt_program *reader;  /* takes a piece, and only fills the cache; or NULL */
    size_t longest_piece;
    tt_scratch arena;

    /* Without. */
    tt_program *window; /* the instance's */
    size_t window_length;
} tt_decoder;

/* Under a memory limit this must come first. It fails unless a text of `longest` ids fits, so that
 * a limit is refused before anything is written. */
bool tt_decoder_reserve(tt_decoder *decoder, size_t longest, tt_error *error);

/* How many of the first ids it would not read again. */
size_t tt_decoder_known(const tt_decoder *decoder, const int32_t *ids, size_t count);

/* `count` is from 1 to the window. The scores last until the next call, and are NULL if it was
 * asked to stop. */
bool tt_decoder_score(tt_decoder *decoder, const int32_t *ids, size_t count, const float **scores,
                      tt_error *error);

/* Frees all but the cache. */
void tt_decoder_end(tt_decoder *decoder);

#endif
