/* A language model's rows. What is scored goes by a token's place in its row, and never by its id.
 * The first token of a row has nothing to be predicted from. */
#include "data/tokens/encoder.h"
#include "text/conversation.h"

#include <stdlib.h>
#include <string.h>

/* A running text has no length of its own, and memory grows with a row's. */
enum { USUAL_PASSAGE_TOKENS = 512 };

/* How much of a running text is tokenized at a time. Its rows depend on this. */
enum { PASSAGE_CHUNK_BYTES = 1 << 17 };

/* Cuts or refuses a row that is too long. */
static bool emit_scored_row(tt_row_encoder *encoder, tt_token_row row, bool *scored,
                            tt_error *error) {
    if (!tt_check_row_length(encoder, row.count, error))
        return false;
    row.cut = row.count - TT_MIN(row.count, encoder->limit);
    row.count -= row.cut;
    scored[0] = false;
    row.scored = scored;
    return tt_emit_row(encoder, &row, error);
}

/* Of the encoder's first list of rows. */
static bool emit_row_scored_from(tt_row_encoder *encoder, size_t first, size_t line,
                                 tt_error *error) {
    const tt_token_list *tokens = &encoder->rows[0];
    if (tokens->count >= encoder->scored_capacity) {
        free(encoder->scored);
        encoder->scored = malloc(2 * tokens->count + 1);
        encoder->scored_capacity = encoder->scored ? 2 * tokens->count + 1 : 0;
        if (!encoder->scored)
            return tt_fail_memory(error);
    }
    for (size_t i = 0; i < tokens->count; i++)
        encoder->scored[i] = i >= first;
    return emit_scored_row(encoder, (tt_token_row){line, tokens->ids, .count = tokens->count},
                           encoder->scored, error);
}

static bool append_token_ids(tt_token_list *to, const int32_t *ids, size_t count, tt_error *error) {
    for (size_t i = 0; i < count; i++)
        if (!tt_token_list_push(to, ids[i], 0, error))
            return false;
    return true;
}

static bool begin_language_row(tt_row_encoder *encoder, tt_error *error) {
    encoder->rows[0].count = 0;
    return append_token_ids(&encoder->rows[0], encoder->start.ids, encoder->start.count, error);
}

/* ---- Passages ---- */

static bool begin_passages(tt_row_encoder *encoder, size_t limit, size_t line, tt_error *error) {
    encoder->passage_limit = TT_MAX(limit, encoder->start.count + 2);
    encoder->passage_line = line;
    encoder->passages = 0;
    return begin_language_row(encoder, error);
}

static bool emit_passage(tt_row_encoder *encoder, tt_error *error) {
    encoder->passages++;
    return emit_row_scored_from(encoder, encoder->start.count, encoder->passage_line, error);
}

/* A passage begins with the model's start tokens, or else with the last token of the one before, so
 * that every token is scored once. */
static bool add_passage_token(tt_row_encoder *encoder, int32_t id, size_t line, tt_error *error) {
    tt_token_list *row = &encoder->rows[0];
    if (row->count == encoder->passage_limit) {
        int32_t last = row->ids[row->count - 1];
        if (!emit_passage(encoder, error) || !begin_language_row(encoder, error) ||
            (!row->count && !tt_token_list_push(row, last, 0, error)))
            return false;
        encoder->passage_line = line;
    }
    return tt_token_list_push(row, id, 0, error);
}

/* Where the text spells the model's start or end token, or NULL. */
static const char *find_spelled_token(const tt_row_encoder *encoder, const char *text,
                                      size_t size) {
    const int32_t ids[] = {encoder->settings->eos, encoder->settings->bos};
    for (size_t i = 0; i < TT_COUNT(ids) && !encoder->dataset->settings.special_tokens; i++) {
        tt_token token = tt_tokenizer_token(encoder->tokenizer, ids[i]);
        const char *found = token.is_special ? memmem(text, size, token.text, token.length) : NULL;
        if (found)
            return found;
    }
    return NULL;
}

static bool is_passage_space(uint8_t byte) {
    return byte <= ' ' || byte >= 0x80;
}

/* A chunk ends where no tokenizer joins what is on either side: after a lone line break, or failing
 * that before a lone space. */
static size_t find_chunk_end(tt_bytes text, size_t start) {
    size_t end = start + PASSAGE_CHUNK_BYTES, space = 0, line = 0;
    if (end >= text.size)
        return text.size;
    for (size_t at = end - 1; at > end - PASSAGE_CHUNK_BYTES / 2; at--) {
        bool is_lone = !is_passage_space(text.data[at - 1]) && !is_passage_space(text.data[at + 1]);
        if (is_lone && text.data[at] == '\n')
            return at + 1;
        if (!space && is_lone && text.data[at] == ' ')
            space = at;
        if (!line && text.data[at] == '\n' && text.data[at + 1] > ' ')
            line = at + 1;
    }
    while ((text.data[end] & 0xc0) == 0x80)
        end--;
    return space ? space : line ? line : end;
}

static size_t count_line_breaks(const char *text, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += text[i] == '\n';
    return count;
}

/* The first `known` bytes only show a tokenizer that this is not the start of a text, where some
 * put a space. It moves `line` to the chunk's end. */
static bool add_passage_chunk(tt_row_encoder *encoder, const char *chunk, size_t known, size_t size,
                              size_t *line, tt_error *error) {
    tt_token_list *tokens = &encoder->located;
    if (!tt_encode_row_text(encoder, chunk, size, tokens, error))
        return false;
    const char *spelled = find_spelled_token(encoder, chunk + known, size - known);
    if (spelled)
        tt_tally_row(encoder, &encoder->spelling_special,
                     *line + count_line_breaks(chunk + known, (size_t)(spelled - chunk) - known));
    size_t first = 0, counted = known;
    while (first < tokens->count && tokens->offsets[first] < known)
        first++;
    if (first && (first == tokens->count || tokens->offsets[first] > known))
        return add_passage_chunk(encoder, chunk + known, 0, size - known, line, error);
    for (size_t i = first; i < tokens->count; counted = tokens->offsets[i++]) {
        *line += count_line_breaks(chunk + counted, tokens->offsets[i] - counted);
        if (!add_passage_token(encoder, tokens->ids[i], *line, error))
            return false;
    }
    *line += count_line_breaks(chunk + counted, size - counted);
    return true;
}

bool tt_encode_passages(tt_row_encoder *encoder, tt_bytes text, const tt_file *file, size_t line,
                        tt_error *error) {
    bool has_limit = encoder->dataset->settings.max_tokens != TT_UNSET;
    size_t limit =
        has_limit ? encoder->limit : TT_MIN(encoder->limit, (size_t)USUAL_PASSAGE_TOKENS);
    if (!begin_passages(encoder, limit, line, error))
        return false;
    for (size_t start = 0, end; start < text.size; start = end) {
        size_t known = start && text.data[start - 1] == '\n';
        end = find_chunk_end(text, start);
        if (!add_passage_chunk(encoder, (const char *)text.data + start - known, known,
                               end - start + known, &line, error))
            return false;
        tt_file_scanned(file, text.data + start, end - start);
    }
    return encoder->rows[0].count <= TT_MAX(encoder->start.count, 1) ||
           emit_passage(encoder, error);
}

/* ---- Records ---- */

/* A text that was rendered beforehand may have its own start and end tokens. */
static size_t count_own_start_tokens(const tt_row_encoder *encoder, const tt_token_list *tokens) {
    const tt_token_list *start = &encoder->start;
    bool has_them = start->count && tokens->count >= start->count &&
                    memcmp(tokens->ids, start->ids, start->count * sizeof *start->ids) == 0;
    return has_them ? start->count : 0;
}

static bool append_end_token(const tt_row_encoder *encoder, tt_token_list *tokens, size_t offset,
                             tt_error *error) {
    int32_t end = encoder->settings->eos;
    bool has_it = encoder->dataset->settings.special_tokens && tokens->count &&
                  tokens->ids[tokens->count - 1] == end;
    return end < 0 || has_it || tt_token_list_push(tokens, end, offset, error);
}

/* An empty text keeps its row among the predictions. Without a start token, its end token is
 * predicted from the one that would end the text before it. */
static bool fill_empty_document(tt_row_encoder *encoder, tt_token_list *tokens, size_t line,
                                tt_error *error) {
    tt_tally_row(encoder, &encoder->blank, line);
    return encoder->start.count || !tokens->count ||
           tt_token_list_push(tokens, encoder->settings->eos, 0, error);
}

bool tt_encode_document(tt_row_encoder *encoder, const char *text, size_t line, tt_error *error) {
    tt_token_list *tokens = &encoder->texts[0];
    size_t size = strlen(text);
    if (!size && !encoder->predicts) {
        tt_tally_row(encoder, &encoder->unscored, line);
        return true;
    }
    if (!tt_encode_row_text(encoder, text, size, tokens, error) ||
        !append_end_token(encoder, tokens, size, error) ||
        (!size && !fill_empty_document(encoder, tokens, line, error)) ||
        !begin_passages(encoder, encoder->limit, line, error))
        return false;
    encoder->key = tt_key_of_tokens(0, tokens->ids, tokens->count);
    if (find_spelled_token(encoder, text, size))
        tt_tally_row(encoder, &encoder->spelling_special, line);
    for (size_t i = count_own_start_tokens(encoder, tokens); i < tokens->count; i++)
        if (!add_passage_token(encoder, tokens->ids[i], line, error))
            return false;
    if (encoder->passages)
        tt_tally_row(encoder, &encoder->split, line);
    return emit_passage(encoder, error);
}

/* The first token that covers a byte from `offset` on, in a text of `size` bytes. */
static size_t find_token_reaching(const tt_token_list *tokens, size_t offset, size_t size) {
    size_t at = 0;
    while (at < tokens->count && tokens->offsets[at] < offset)
        at++;
    if (at && (at < tokens->count ? tokens->offsets[at] : size) > offset)
        for (size_t start = tokens->offsets[at - 1]; at && tokens->offsets[at - 1] == start;)
            at--;
    return at;
}

/* They are encoded in one piece, as the model will meet them. */
static bool encode_completion(tt_row_encoder *encoder, const tt_conversation *conversation,
                              size_t line, tt_error *error) {
    tt_token_list *tokens = &encoder->located;
    size_t prompt = strlen(conversation->prompt), size = prompt + strlen(conversation->text);
    char *whole = malloc(size + 1);
    if (!whole)
        return tt_fail_memory(error);
    memcpy(whole, conversation->prompt, prompt);
    memcpy(whole + prompt, conversation->text, size - prompt + 1);
    bool encoded = tt_encode_row_text(encoder, whole, size, tokens, error);
    if (find_spelled_token(encoder, whole, size))
        tt_tally_row(encoder, &encoder->spelling_special, line);
    free(whole);
    if (!encoded)
        return false;
    encoder->key = tt_key_of_tokens(0, tokens->ids, tokens->count);
    size_t own = count_own_start_tokens(encoder, tokens);
    size_t first = TT_MAX(find_token_reaching(tokens, prompt, size), own) - own;
    return append_end_token(encoder, tokens, size, error) && begin_language_row(encoder, error) &&
           (!tokens->count ||
            append_token_ids(&encoder->rows[0], tokens->ids + own, tokens->count - own, error)) &&
           emit_row_scored_from(encoder, encoder->start.count + first, line, error);
}

static size_t measure_chat_text(const cJSON *item) {
    size_t bytes = cJSON_IsString(item) ? strlen(item->valuestring) : 1;
    for (const cJSON *child = item->child; child; child = child->next)
        bytes += measure_chat_text(child);
    return bytes;
}

/* Many templates know nothing of tools. The first chat that has some shows whether this one does.
 */
static bool try_chat_without_tools(tt_row_encoder *encoder, const tt_chat_format *format,
                                   tt_chat chat, const char *rendered, tt_error *error) {
    if (encoder->has_tried_tools || !chat.tools || !chat.tools->child)
        return true;
    encoder->has_tried_tools = true;
    chat.tools = NULL;
    tt_chat_tokens tokens;
    tt_error fault = {0}; /* which only shows that the template needs them */
    if (!tt_chat_encode(format, &chat, &tokens, &fault))
        return fault.status != TTRAIN_ERROR_MEMORY || (*error = fault, false);
    if (strcmp(tokens.text, rendered) == 0)
        tt_dataset_warn(encoder->dataset, "left out \"%s\", which the chat template ignores",
                        "tools");
    tt_chat_tokens_free(&tokens);
    return true;
}

static bool encode_chat_row(tt_row_encoder *encoder, const tt_chat *chat, size_t line,
                            tt_error *error) {
    const tt_chat_format *format = tt_hub_chat_format(encoder->context->base, error);
    tt_chat_tokens tokens;
    if (!format || !tt_check_encoding_memory(encoder, measure_chat_text(chat->messages), error) ||
        !tt_chat_encode(format, chat, &tokens, error))
        return false;
    encoder->key = tt_key_of_tokens(0, tokens.ids, tokens.count);
    tt_token_row row = {line, tokens.ids, tokens.count, .rendered = tokens.text};
    bool emitted = tokens.count
                       ? try_chat_without_tools(encoder, format, *chat, tokens.text, error) &&
                             emit_scored_row(encoder, row, tokens.scored, error)
                       : tt_fail(error, TTRAIN_ERROR_DATA, "the chat template gives no token");
    tt_chat_tokens_free(&tokens);
    return emitted;
}

static bool encode_conversation(tt_row_encoder *encoder, tt_conversation *conversation, size_t line,
                                tt_error *error) {
    if (conversation->kind == TT_CONVERSATION_TEXT)
        return tt_encode_document(encoder, conversation->text, line, error);
    tt_answer_count answers = {0};
    if (!encoder->predicts && !tt_conversation_skip_empty_answers(conversation, &answers, error))
        return false;
    if (answers.empty)
        tt_tally_row(encoder, answers.filled ? &encoder->empty_answer : &encoder->unscored, line);
    if (answers.empty && !answers.filled)
        return true;
    return conversation->kind == TT_CONVERSATION_CHAT
               ? encode_chat_row(encoder, &conversation->chat, line, error)
               : encode_completion(encoder, conversation, line, error);
}

bool tt_encode_record(tt_row_encoder *encoder, const cJSON *record, size_t line, tt_error *error) {
    tt_conversation conversation;
    if (!tt_conversation_read(record, encoder->settings->chat_template != NULL, &conversation,
                              error))
        return false;
    bool ok = true;
    for (const cJSON *member = record->child; ok && member; member = member->next)
        ok = !tt_conversation_leaves_out(&conversation, member) ||
             tt_note_unread_field(encoder, member->string, error);
    ok = ok && encode_conversation(encoder, &conversation, line, error);
    tt_conversation_free(&conversation);
    return ok;
}
