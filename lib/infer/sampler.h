/* Chooses a token by its scores, as transformers does: the repetition penalty, the temperature,
 * top-k and then top-p. A choice takes time in proportion to the vocabulary, and depends only on
 * the scores, the seed and its position. */
#ifndef TT_INFER_SAMPLER_H
#define TT_INFER_SAMPLER_H

#include "infer/likeliest.h"

/* It borrows the options and `allowed`. */
typedef struct {
    const ttrain_generate_options *options;
    int32_t limit;       /* ids are below this */
    const bool *allowed; /* [limit], with at least one; NULL for all */
    bool *seen;          /* [limit]: the caller sets those that the penalty is for */
    struct tt_token_choice *choices;
    tt_likeliest powers;
} tt_sampler;

/* Completes a sampler that has its first three fields. */
bool tt_sampler_create(tt_sampler *sampler, tt_arena *arena, tt_error *error);

/* -1 if the scores give no distribution. Among equals the lower id ranks first. */
int32_t tt_sampler_draw(tt_sampler *sampler, const float *scores, uint64_t position);

#endif
