/* The Unigram model: of all the ways to spell a word, the one whose scores have the highest sum. */
#include "text/tokenizer/model.h"

#include "io/file_limits.h"
#include "text/tokenizer/unicode.h"

#include <math.h>

static bool scan_token_and_score(tt_scanner *scanner, void *target, tt_error *error) {
    enum { UNKNOWN_PENALTY = 10 }; /* below the least score, as in SentencePiece */
    tt_word_model *model = target;
    char text[TT_MAX_TOKEN_BYTES];
    tt_text_piece token = {.text = text};
    int32_t id = model->vocabulary.size;
    double *scores = tt_growing_reserve(&model->scores, (size_t)id + 1, sizeof *scores, error);
    if (!scores || !tt_scan_expect(scanner, '[', error) ||
        !tt_scan_string(scanner, text, sizeof text, &token.length, error) ||
        !tt_scan_expect(scanner, ',', error) || !tt_scan_number(scanner, &scores[id], error))
        return false;
    model->unknown_score = TT_MIN(model->unknown_score, scores[id] - UNKNOWN_PENALTY);
    return (tt_token_table_add(&model->vocabulary, token, id, error) ||
            tt_scan_locate(scanner, error)) &&
           tt_scan_expect(scanner, ']', error);
}

bool tt_unigram_read(const cJSON *object, tt_scanner vocab, tt_word_model *model, tt_error *error) {
    model->unknown_score = INFINITY;
    if (!tt_scan_each(&vocab, '[', scan_token_and_score, model, error))
        return tt_fail_at(error, "vocab");
    return tt_read_tokenizer_count(object, "unk_id", &model->about.unknown, error) &&
           (model->about.unknown < model->vocabulary.size ||
            tt_fail_tokenizer_key(object, "unk_id", "the id of a token", error));
}

/* The best spelling of the word up to a byte, by its last token. */
typedef struct {
    double score;
    int32_t id;      /* -1 for an unknown character */
    uint32_t length; /* 0 while there is none */
} unigram_node;

/* Of equal spellings the first stays, which is the one with the longest last token. */
static void offer_unigram_token(unigram_node *from, size_t length, int32_t id, double score) {
    unigram_node *to = from + length;
    if (!to->length || from->score + score > to->score)
        *to = (unigram_node){from->score + score, id, (uint32_t)length};
}

static void find_best_spellings(const tt_word_model *model, tt_text_piece word,
                                unigram_node *nodes) {
    const double *scores = model->scores.data;
    memset(nodes, 0, (word.length + 1) * sizeof *nodes);
    for (size_t at = 0, next; at < word.length; at = next) {
        tt_prefix_walk walk = tt_prefix_walk_begin(&model->vocabulary, tt_piece_of(""),
                                                   tt_piece_slice(word, at, word.length));
        bool is_known = false;
        next = tt_char_end(word.text, at);
        for (int32_t id; (id = tt_prefix_walk_next(&walk)) >= 0;) {
            if (!model->is_special[id]) {
                offer_unigram_token(&nodes[at], walk.length, id, scores[id]);
                is_known |= at + walk.length == next;
            }
        }
        if (!is_known)
            offer_unigram_token(&nodes[at], next - at, -1, model->unknown_score);
    }
}

/* Moves each token of the best spelling from the node at its end to that at its start, and fuses
 * neighbouring unknown characters. */
static void reverse_best_spelling(unigram_node *nodes, size_t length) {
    unigram_node token = nodes[length];
    for (size_t end = length; end > 0;) {
        size_t start = end - token.length;
        unigram_node before = nodes[start];
        if (start > 0 && token.id < 0 && before.id < 0) {
            token.length += before.length;
        } else {
            nodes[start] = token;
            token = before;
            end = start;
        }
    }
}

static bool spell_unknown_run(tt_speller *speller, tt_text_piece text, tt_error *error) {
    if (!tt_can_spell_bytes(speller->model, text))
        return tt_spell_unknown(speller, text, error);
    for (size_t i = 0; i < text.length; i++)
        if (!tt_token_list_push(speller->tokens, speller->model->byte_tokens[(uint8_t)text.text[i]],
                                tt_piece_origin(text, i), error))
            return false;
    return true;
}

bool tt_unigram_spell(tt_speller *speller, tt_text_piece word, tt_error *error) {
    unigram_node *nodes =
        tt_growing_reserve(&speller->nodes, word.length + 1, sizeof *nodes, error);
    if (!nodes)
        return false;
    find_best_spellings(speller->model, word, nodes);
    reverse_best_spelling(nodes, word.length);
    for (size_t at = 0; at < word.length; at += nodes[at].length) {
        tt_text_piece text = tt_piece_slice(word, at, at + nodes[at].length);
        if (nodes[at].id < 0 ? !spell_unknown_run(speller, text, error)
                             : !tt_token_list_push(speller->tokens, nodes[at].id,
                                                   tt_piece_origin(text, 0), error))
            return false;
    }
    return true;
}
