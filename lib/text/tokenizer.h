/* A published model's tokenizer.json: text to token ids and back, as the `tokenizers` library does
 * it. The file's truncation and padding are ignored, since they are the caller's to decide. A
 * tokenizer never changes once it is read, so threads may share one. */
#ifndef TT_TEXT_TOKENIZER_H
#define TT_TEXT_TOKENIZER_H

#include "base/json.h"
#include "io/contents.h"

typedef struct tt_tokenizer tt_tokenizer;

/* Copies what it needs. Messages name the place in the file, and the caller adds the file. */
tt_tokenizer *tt_tokenizer_parse(tt_bytes json, tt_error *error);

/* The same with the model's tokenizer_config.json, or NULL. As in transformers, that may add
 * tokens, and the tokens to which it gives a role, such as "eos_token", are special. */
tt_tokenizer *tt_tokenizer_parse_configured(tt_bytes json, const cJSON *config, tt_error *error);

/* BERT's tokenizer from the vocab.txt that older models have in place of a tokenizer.json. */
tt_tokenizer *tt_tokenizer_parse_word_list(tt_bytes lines, const cJSON *config, tt_error *error);

void tt_tokenizer_free(tt_tokenizer *tokenizer); /* takes NULL too */

/* ---- The vocabulary ---- */

typedef struct {
    /* As the file spells it, such as "Ġthe". A zero follows it, and it may hold zeros too. NULL for
     * an id that has no token. */
    const char *text;
    size_t length;
    double score;  /* a Unigram model's; otherwise 0 */
    bool is_added; /* it is in "added_tokens" */
    bool is_special;
} tt_token;

int32_t tt_tokenizer_size(const tt_tokenizer *tokenizer);               /* the largest id, plus 1 */
tt_token tt_tokenizer_token(const tt_tokenizer *tokenizer, int32_t id); /* takes any id */
int32_t tt_tokenizer_find(const tt_tokenizer *tokenizer, const char *token); /* -1 if absent */

typedef enum { TT_TOKENIZER_BPE, TT_TOKENIZER_WORDPIECE, TT_TOKENIZER_UNIGRAM } tt_tokenizer_kind;

typedef struct {
    int32_t left, right, merged;
} tt_token_merge;

typedef struct {
    tt_tokenizer_kind kind;
    bool is_byte_level; /* tokens spell bytes in GPT-2's alphabet */
    bool byte_fallback, ignore_merges;
    int32_t unknown;              /* the id for what cannot be spelled, or -1 */
    const tt_token_merge *merges; /* [merge_count], in the file's order */
    size_t merge_count;
} tt_tokenizer_model;

const tt_tokenizer_model *tt_tokenizer_describe(const tt_tokenizer *tokenizer);

/* ---- Encoding ---- */

/* A list that grows. A zeroed one is empty and ready, and setting `count` to 0 empties it. */
typedef struct {
    int32_t *ids;
    /* Only if `keeps_offsets` is set from the start: where each token begins in its text, in bytes.
     * They never decrease within a text, and each is the start of a character. */
    size_t *offsets;
    size_t count, capacity;
    bool keeps_offsets;
} tt_token_list;

bool tt_token_list_push(tt_token_list *list, int32_t id, size_t offset, tt_error *error);
void tt_token_list_free(tt_token_list *list);

typedef struct {
    size_t start, end;
} tt_text_range;

/* Appends the tokens of `text`, which must be UTF-8, and adds none around them. The `plain` ranges
 * are in order and do not overlap. No special token covers a byte of one, except the token for
 * unknown text. Added tokens that are not special match anywhere. */
bool tt_tokenizer_encode(const tt_tokenizer *tokenizer, const char *text, size_t length,
                         const tt_text_range *plain, size_t plain_count, tt_token_list *tokens,
                         tt_error *error);

/* The same for a text that is plain throughout. */
bool tt_tokenizer_encode_plain(const tt_tokenizer *tokenizer, const char *text, size_t length,
                               tt_token_list *tokens, tt_error *error);

/* Appends to `row` the tokens of one text, or of a pair if `second` is not NULL, with those that
 * the post-processor puts around them, as in [CLS] first [SEP] second [SEP]. `types`, unless it is
 * NULL, gets each one's type id. An added token has the offset 0. */
bool tt_tokenizer_post_process(const tt_tokenizer *tokenizer, const tt_token_list *first,
                               const tt_token_list *second, tt_token_list *row,
                               tt_token_list *types, tt_error *error);

/* How many tokens that adds. */
size_t tt_tokenizer_added_count(const tt_tokenizer *tokenizer, bool is_pair);

/* ---- Decoding ---- */

/* Turns ids into text one at a time. The pieces that it gives are valid UTF-8, with U+FFFD for
 * bytes that are not, and together they are the text of all the ids. It borrows the tokenizer. */
typedef struct tt_detokenizer tt_detokenizer;

tt_detokenizer *tt_detokenizer_create(const tt_tokenizer *tokenizer, bool skips_special,
                                      tt_error *error);
void tt_detokenizer_free(tt_detokenizer *detokenizer); /* takes NULL too */

/* `piece` is the text that is now certain, which may be empty. A zero follows it, and it lasts
 * until the next call. An id with no token gives nothing. Some decoders drop the space before a
 * text's first word, so to continue a prompt, push its ids first and ignore their pieces. */
bool tt_detokenizer_push(tt_detokenizer *detokenizer, int32_t id, tt_bytes *piece, tt_error *error);

/* Gives what was held back, such as a character's first bytes, and starts a new text. */
bool tt_detokenizer_finish(tt_detokenizer *detokenizer, tt_bytes *piece, tt_error *error);

/* The whole text of `ids`, which the caller frees. `length` may be NULL. */
char *tt_tokenizer_decode(const tt_tokenizer *tokenizer, const int32_t *ids, size_t count,
                          bool skips_special, size_t *length, tt_error *error);

#endif
