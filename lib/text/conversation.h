/* Reads one record of a language model's data, in any of these layouts:
 *
 *   {"messages": [{"role": ..., "content": ...}, ...], "tools": [...]}
 *   {"conversations": [{"from": ..., "value": ...}, ...], "system": ...}     ShareGPT
 *   {"prompt": ..., "completion": ...}                      two strings, or lists of messages
 *   {"instruction": ..., "input": ..., "output": ...}       Alpaca
 *   {"instruction": ..., "context": ..., "response": ...}   Dolly
 *   {"text": ...}
 *
 * Other keys, such as an id or a source, are ignored. An answer is not scored if it has
 * "weight": 0, "train": false or a like flag of another trainer. */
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
    const char *keys[8]; /* those that the layout reads, and then NULL */
    cJSON *storage;      /* of the above */
} tt_conversation;

/* For a model that `has_template`, a prompt and its completion, or an Alpaca record, become a
 * user's message and its answer. Errors give the place within the record, and the caller adds the
 * file and the line. After a success, free the conversation; it does not refer to the record. */
bool tt_conversation_read(const cJSON *record, bool has_template, tt_conversation *conversation,
                          tt_error *error);
void tt_conversation_free(tt_conversation *conversation);

/* Whether a member of the record holds something that the conversation has not read. */
bool tt_conversation_leaves_out(const tt_conversation *conversation, const cJSON *member);

typedef struct {
    size_t empty, filled;
} tt_answer_count;

/* Counts the answers to score of a chat or a completion. A chat's empty ones become context, since
 * they would teach a model to say nothing. */
bool tt_conversation_skip_empty_answers(tt_conversation *conversation, tt_answer_count *count,
                                        tt_error *error);

#endif
