/* WordPiece: the longest token that starts the word, then the longest that goes on from there. A
 * word that cannot be finished in this way, or is too long, is unknown as a whole. */
#include "text/tokenizer/model.h"

#include "text/tokenizer/unicode.h"

bool tt_wordpiece_read(const cJSON *object, tt_word_model *model, tt_error *error) {
    model->continuation = tt_piece_of("##");
    model->longest_word = 100;
    return tt_read_tokenizer_text(object, "continuing_subword_prefix", &model->arena,
                                  &model->continuation, error) &&
           tt_read_tokenizer_count(object, "max_input_chars_per_word", &model->longest_word, error);
}

static bool is_too_long_for_wordpiece(const tt_word_model *model, tt_text_piece word) {
    size_t at = 0;
    for (int32_t count = 0; count < model->longest_word && at < word.length; count++)
        at = tt_char_end(word.text, at);
    return at < word.length;
}

/* Returns -1 if no token fits, and otherwise moves `*at` past it. */
static int32_t take_longest_wordpiece(const tt_word_model *model, tt_text_piece word, size_t *at) {
    size_t start = *at;
    tt_prefix_walk walk =
        tt_prefix_walk_begin(&model->vocabulary, start ? model->continuation : tt_piece_of(""),
                             tt_piece_slice(word, start, word.length));
    int32_t longest = -1;
    for (int32_t id; (id = tt_prefix_walk_next(&walk)) >= 0;) {
        if (!model->is_special[id]) {
            longest = id;
            *at = start + walk.length;
        }
    }
    return longest;
}

bool tt_wordpiece_spell(tt_speller *speller, tt_text_piece word, tt_error *error) {
    if (is_too_long_for_wordpiece(speller->model, word))
        return tt_spell_unknown(speller, word, error);
    size_t first = speller->tokens->count;
    for (size_t at = 0; at < word.length;) {
        size_t origin = tt_piece_origin(word, at);
        int32_t id = take_longest_wordpiece(speller->model, word, &at);
        if (id < 0) {
            speller->tokens->count = first;
            return tt_spell_unknown(speller, word, error);
        }
        if (!tt_token_list_push(speller->tokens, id, origin, error))
            return false;
    }
    return true;
}
