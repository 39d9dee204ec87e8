/* A session's quantised weights: where their copies come from, and which setting a run has. */
#ifndef TT_SESSION_QUANTIZE_H
#define TT_SESSION_QUANTIZE_H

#include "session/session.h"

/* Comes before steps run, once the states have their values. Gives each quantised state that lacks
 * its copy one: from the cached file if it is still the base's, and in memory if it is not or if no
 * file can be written. The bytes are the same either way. */
bool tt_quantize_weights(const tt_session *session, const tt_store *store, tt_error *error);

/* A resumed run on a published model keeps its setting, whatever the model's default, unless an
 * override gives one. `resumed` is that run's spec, or NULL for a new run. */
bool tt_inherit_quantization(const tt_session *session, cJSON *document, const cJSON *resumed,
                             tt_error *error);

#endif
