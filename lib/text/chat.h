/* Turns a chat into a model's tokens, through the model's own template. The text and the ids are
 * those of transformers' apply_chat_template, except that no text of a message or of a tool becomes
 * a special token. */
#ifndef TT_TEXT_CHAT_H
#define TT_TEXT_CHAT_H

#include "base/json.h"
#include "text/tokenizer.h"

typedef struct tt_chat_format tt_chat_format;

/* The format borrows `tokenizer`, and copies the rest. */
typedef struct {
    const tt_tokenizer *tokenizer;
    const char *name;          /* of the template's file, for messages */
    const char *template;      /* Jinja */
    const char *tool_template; /* for chats that have tools; NULL if it is the same */
    const cJSON *variables;    /* an object: bos_token and the like */
    const int32_t *stops;      /* [stop_count] tokens that end an answer */
    size_t stop_count;
} tt_chat_settings;

tt_chat_format *tt_chat_format_new(const tt_chat_settings *settings, tt_error *error);
void tt_chat_format_free(tt_chat_format *format);

/* The special token with which the template ends an answer, or -1 if it has none. */
int32_t tt_chat_end_marker(const tt_chat_format *format);

bool tt_chat_is_role(const char *role);       /* system, user, assistant or tool */
bool tt_chat_is_answer(const cJSON *message); /* the assistant's */
bool tt_chat_is_scored(const cJSON *message); /* an answer whose "weight" is not 0 */

/* A message's content is a string or a list of text parts. The parts are joined for a template that
 * does not take them. */
typedef struct {
    const cJSON *messages;      /* a list of objects, each with a role and content */
    const cJSON *tools;         /* a list, or NULL */
    size_t first_scored;        /* answers before this message are only context */
    bool add_generation_prompt; /* end with the header of an answer to come */
} tt_chat;

typedef struct {
    char *text; /* as rendered */
    size_t count;
    int32_t *ids; /* [count] */
    bool *scored; /* [count]: the tokens of each answer and its end marker, but not its header */
} tt_chat_tokens;

/* Takes time in proportion to the chat. After a success, free the tokens. */
bool tt_chat_encode(const tt_chat_format *format, const tt_chat *chat, tt_chat_tokens *tokens,
                    tt_error *error);
void tt_chat_tokens_free(tt_chat_tokens *tokens);

#endif
