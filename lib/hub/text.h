/* What a published model's files say about text. Each result is made at the first call for it, and
 * belongs to the folder. */
#ifndef TT_HUB_TEXT_H
#define TT_HUB_TEXT_H

#include "hub/folder.h"
#include "text/chat.h"

/* tokenizer.json, with those settings of tokenizer_config.json that change the ids. */
const tt_tokenizer *tt_hub_tokenizer(tt_hub_folder *folder, tt_error *error);

typedef struct {
    int32_t bos, eos, pad;     /* each -1 if the model has none */
    const char *chat_template; /* the source of the default one, or NULL */
} tt_hub_text_settings;

const tt_hub_text_settings *tt_hub_text(tt_hub_folder *folder, tt_error *error);

/* For a model with no template, this fails with advice. */
const tt_chat_format *tt_hub_chat_format(tt_hub_folder *folder, tt_error *error);

typedef struct {
    const int32_t *ids;
    size_t count;
} tt_hub_stop_tokens;

/* The tokens that end generation: the end tokens of generation_config.json, config.json and the
 * tokenizer, and for a `chat` the template's end marker too. */
bool tt_hub_stops(tt_hub_folder *folder, bool chat, tt_hub_stop_tokens *stops, tt_error *error);

#endif
