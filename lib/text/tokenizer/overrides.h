/* The settings of tokenizer_config.json that overrule tokenizer.json in transformers. They do not
 * include add_bos_token and add_eos_token, which it ignores where there is a tokenizer.json. */
#ifndef TT_TEXT_TOKENIZER_OVERRIDES_H
#define TT_TEXT_TOKENIZER_OVERRIDES_H

#include "base/json.h"

/* Whether the config's class takes tokenizer.json as it is, and has no default tokens. */
bool tt_is_generic_tokenizer(const cJSON *config);

/* Changes the normalizer and the pre-tokenizer in tokenizer.json's tree. `config` may be NULL. */
bool tt_override_tokenizer(cJSON *root, const cJSON *config, tt_error *error);

#endif
