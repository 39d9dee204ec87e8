/* Reads one record of a language model's data, in any of these layouts:
 *
 *   {"messages": [{"role": ..., "content": ...}, ...], "tools": [...]}
 *   {"conversations": [{"from": ..., "value": ...}, ...], "system": ...}     ShareGPT
 *   {"prompt": ..., "completion": ...}                      two strings, or lists of messages
 *   {"instruction": ..., "input": ..., "output": ...}       Alpaca
 *   {"text": ...}
 *
 * Other keys, such as an id or a source, are ignored. */
#ifndef TT_TEXT_CONVERSATION_H
#define TT_TEXT_CONVERSATION_H

#include "text/chat.h"

typedef enum {
    TT_CONVERSATION_CHAT,       /* `chat` is set, and has an answer to score */
    TT_CONVERSATION_COMPLETION, /* `prompt` is context, and `text` follows it directly */
    TT_CONVERSATION_TEXT        /* `text` is all, and `prompt` is "" */
} tt_conversation_kind;

typedef struct {
    tt_conversation_kind kind;
    tt_chat chat;
    const char *prompt, *text;
    cJSON *storage; /* of the above */
} tt_conversation;

/* For a model that `has_template`, a prompt and its completion, or an Alpaca record, become a
 * user's message and its answer. Errors give the place within the record, and the caller adds the
 * file and the line. After a success, free the conversation; it does not refer to the record. */
bool tt_conversation_read(const cJSON *record, bool has_template, tt_conversation *conversation,
                          tt_error *error);
void tt_conversation_free(tt_conversation *conversation);

#endif
