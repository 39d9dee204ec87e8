/* Applying the user's PATH=VALUE overrides to a spec. */
#ifndef TT_SESSION_OVERRIDES_H
#define TT_SESSION_OVERRIDES_H

#include "session/session.h"

/* It notes in the session what a document does not show. A published model whose arithmetic they
 * change loses its var "class", since that class would no longer compute it. */
bool tt_apply_overrides(tt_session *session, cJSON *document, ttrain_names overrides,
                        tt_error *error);

#endif
