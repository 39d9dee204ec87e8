/* The file's "model": a vocabulary, and the way in which it spells a word. */
#ifndef TT_TEXT_TOKENIZER_MODEL_H
#define TT_TEXT_TOKENIZER_MODEL_H

#include "text/tokenizer.h"
#include "text/tokenizer/document.h"
#include "text/tokenizer/table.h"

typedef struct {
    tt_tokenizer_model about;
    tt_token_table vocabulary;
    /* [vocabulary.size]. A word is spelled as if the special tokens were not in the vocabulary. */
    bool *is_special;
    int32_t byte_tokens[256]; /* <0x00> to <0xFF>, or -1 */

    tt_arena arena;

    /* BPE */
    bool names_unknown; /* if not, what cannot be spelled is dropped */
    bool fuses_unknown;
    tt_growing merges;
    uint32_t *merge_slots; /* a rank plus 1, or 0 */
    int merge_slot_bits;
    uint64_t merge_key;

    /* WordPiece */
    tt_text_piece continuation;
    int32_t longest_word; /* in characters */

    /* Unigram */
    tt_growing scores; /* a double for each token */
    double unknown_score;
} tt_word_model;

bool tt_word_model_read(const tt_tokenizer_document *document, tt_word_model *model,
                        tt_error *error);
void tt_word_model_free(tt_word_model *model);

/* Memory that serves one word after another. */
typedef struct {
    const tt_word_model *model;
    tt_token_list *tokens;
    tt_growing nodes, queue;
} tt_speller;

/* Appends the word's tokens. `speller` is a tt_speller. */
bool tt_spell_word(void *speller, tt_text_piece word, tt_error *error);
void tt_speller_free(tt_speller *speller);

/* ---- For the three kinds ---- */

bool tt_bpe_read(const cJSON *object, tt_scanner merges, tt_word_model *model, tt_error *error);
bool tt_bpe_spell(tt_speller *speller, tt_text_piece word, tt_error *error);
bool tt_unigram_read(const cJSON *object, tt_scanner vocab, tt_word_model *model, tt_error *error);
bool tt_unigram_spell(tt_speller *speller, tt_text_piece word, tt_error *error);
bool tt_wordpiece_read(const cJSON *object, tt_word_model *model, tt_error *error);
bool tt_wordpiece_spell(tt_speller *speller, tt_text_piece word, tt_error *error);

static inline bool tt_is_ordinary_token(const tt_word_model *model, int32_t id) {
    return id >= 0 && !model->is_special[id];
}

/* Whether the model falls back on bytes, and has a token for each of these. */
bool tt_can_spell_bytes(const tt_word_model *model, tt_text_piece text);

/* Appends the token for unknown text, or says that the vocabulary lacks one. */
bool tt_spell_unknown(tt_speller *speller, tt_text_piece text, tt_error *error);

#endif
