#include "data/tokens/encoder.h"

#include "base/machine.h"
#include "base/random.h"
#include "data/table/table.h"

#include <inttypes.h>
#include <stdlib.h>

static bool read_sentence_settings(tt_row_encoder *encoder, tt_error *error) {
    const cJSON *config;
    int64_t length;
    if (!tt_hub_json(encoder->context->base, "sentence_bert_config.json", &config, error))
        return false;
    if (tt_json_integer(tt_json_get(config, "max_seq_length"), &length) && length > 0)
        encoder->sentence_limit = (size_t)TT_MIN(length, INT32_MAX);
    encoder->lowers_case = cJSON_IsTrue(tt_json_get(config, "do_lower_case"));
    return true;
}

/* A row that the model can take is read whole. One that is to be cut anyway is cut where
 * sentence-transformers would cut it, so that the two agree. */
static bool choose_row_limit(tt_row_encoder *encoder, tt_error *error) {
    const tt_data_settings *settings = &encoder->dataset->settings;
    int64_t context = settings->context == TT_UNSET ? INT32_MAX : settings->context;
    encoder->limit = (size_t)(settings->max_tokens == TT_UNSET ? context : settings->max_tokens);
    if (settings->max_tokens == TT_UNSET && settings->truncate && encoder->sentence_limit)
        encoder->limit = TT_MIN(encoder->limit, encoder->sentence_limit);
    if (settings->max_tokens > context)
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s is %" PRId64 ", but %s takes at most %" PRId64 " tokens in a row",
                       tt_setting_name("data.max_tokens"), settings->max_tokens,
                       encoder->context->spec_file, context);
    size_t least = tt_tokenizer_added_count(encoder->tokenizer, true) + 2;
    return encoder->limit >= least ||
           tt_fail(error, TTRAIN_ERROR_USAGE,
                   "a row of %zu token%s has no room for text; give %s at least %zu",
                   encoder->limit, tt_plural(encoder->limit), tt_setting_name("data.max_tokens"),
                   least);
}

/* They are those that the post-processor puts before a text, here one of a made-up token. */
static bool find_start_tokens(tt_row_encoder *encoder, tt_error *error) {
    tt_token_list *start = &encoder->start, text = {.ids = (int32_t[]){INT32_MAX}, .count = 1};
    if (!tt_tokenizer_post_process(encoder->tokenizer, &text, NULL, start, NULL, error))
        return false;
    size_t count = 0;
    while (count < start->count && start->ids[count] != INT32_MAX)
        count++;
    start->count = count;
    return count + 2 <= encoder->limit ||
           tt_fail(error, TTRAIN_ERROR_DATA, "%s: its tokenizer starts every text with %zu tokens",
                   encoder->context->spec_file, count);
}

bool tt_row_encoder_open(tt_row_encoder *encoder, const tt_dataset *dataset,
                         const tt_data_context *context, tt_token_store *store, tt_error *error) {
    *encoder = (tt_row_encoder){.dataset = dataset, .context = context, .store = store};
    encoder->predicts = !tt_dataset_wants_target(dataset) && !context->preview;
    encoder->located.keeps_offsets = true;
    return (encoder->tokenizer = tt_hub_tokenizer(context->base, error)) &&
           (encoder->settings = tt_hub_text(context->base, error)) &&
           read_sentence_settings(encoder, error) && choose_row_limit(encoder, error) &&
           find_start_tokens(encoder, error);
}

void tt_row_encoder_close(tt_row_encoder *encoder) {
    for (int i = 0; i < 2; i++) {
        tt_token_list_free(&encoder->texts[i]);
        tt_token_list_free(&encoder->rows[i]);
    }
    tt_token_list_free(&encoder->located);
    tt_token_list_free(&encoder->types);
    tt_token_list_free(&encoder->start);
    tt_dictionary_free(&encoder->unread);
    free(encoder->scored);
}

bool tt_check_encoding_memory(const tt_row_encoder *encoder, size_t text_bytes, tt_error *error) {
    enum { SHORT_TEXT = 1 << 14, BYTES_A_BYTE = 32 };
    return text_bytes < SHORT_TEXT ||
           tt_check_memory_limit(encoder->dataset->memory_limit, BYTES_A_BYTE * (double)text_bytes,
                                 error);
}

bool tt_encode_row_text(tt_row_encoder *encoder, const char *text, size_t length,
                        tt_token_list *tokens, tt_error *error) {
    tt_text_range whole = {0, length};
    size_t plain_count = length && !encoder->dataset->settings.special_tokens;
    tokens->count = 0;
    return tt_check_encoding_memory(encoder, length, error) &&
           tt_tokenizer_encode(encoder->tokenizer, text, length, &whole, plain_count, tokens,
                               error);
}

tt_row_key tt_key_of_tokens(tt_row_key before, const int32_t *ids, size_t count) {
    uint64_t hash = tt_random_bits(before, count);
    for (size_t i = 0; i < count; i++)
        hash = tt_random_bits(hash, (uint64_t)ids[i]);
    return (tt_row_key)hash;
}

bool tt_check_row_length(const tt_row_encoder *encoder, size_t count, tt_error *error) {
    const tt_data_settings *settings = &encoder->dataset->settings;
    const char *limit = tt_setting_name("data.max_tokens"), *cut = tt_setting_name("data.truncate");
    if (count <= encoder->limit || settings->truncate)
        return true;
    if (settings->max_tokens == TT_UNSET || settings->max_tokens == settings->context)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "this row has %zu tokens, but the model takes at most %zu; shorten it, or "
                       "give %s to cut the end off such rows",
                       count, encoder->limit, cut);
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "this row has %zu tokens, but %s is %zu; raise that, or give %s to cut the end "
                   "off such rows",
                   count, limit, encoder->limit, cut);
}

bool tt_emit_row(tt_row_encoder *encoder, const tt_token_row *row, tt_error *error) {
    size_t scored = 0, end = row->scored ? 0 : row->count;
    for (size_t i = 0; row->scored && i < row->count; i++) {
        scored += row->scored[i];
        end = row->scored[i] ? i + 1 : end;
    }
    if (row->cut)
        tt_tally_row(encoder, &encoder->cut, row->line);
    if (end) {
        encoder->row_count++;
        encoder->token_count += row->count + row->pair_count;
        encoder->longest = TT_MAX(encoder->longest, TT_MAX(row->count, row->pair_count));
        encoder->scored_count += scored;
    } else {
        tt_tally_row(encoder, &encoder->unscored, row->line);
    }
    if (encoder->context->preview)
        return encoder->context->preview(row, encoder->context->context, error);
    tt_token_row kept = *row;
    kept.count = end; /* what follows the last scored token changes nothing */
    return !end || tt_token_store_add(encoder->store, encoder->dataset, &kept, encoder->key, error);
}

enum { MOST_UNREAD_NAMES = 8 };

bool tt_note_unread_field(tt_row_encoder *encoder, const char *name, tt_error *error) {
    return encoder->predicts || encoder->unread.count > MOST_UNREAD_NAMES ||
           tt_dictionary_add(&encoder->unread, name, error) >= 0;
}

static void report_unread_fields(const tt_row_encoder *encoder) {
    const tt_dictionary *unread = &encoder->unread;
    tt_error names = {0};
    for (int32_t i = 0; i < TT_MIN(unread->count, MOST_UNREAD_NAMES); i++)
        tt_error_append(&names, "%s\"%.60s\"", i ? ", " : "", unread->words[i]);
    if (unread->count)
        tt_dataset_note(encoder->dataset, "left out %s%s, which the model does not get",
                        names.message, unread->count > MOST_UNREAD_NAMES ? " and more" : "");
}

static tt_row_place place_tally(tt_row_tally tally) {
    return tt_place_rows(tally.count, tally.line, tally.record);
}

void tt_row_encoder_report(const tt_row_encoder *encoder) {
    const tt_dataset *dataset = encoder->dataset;
    tt_row_tally cut = encoder->cut, unscored = encoder->unscored, split = encoder->split,
                 past = encoder->past_sentence_limit, special = encoder->spelling_special,
                 blank = encoder->blank, empty = encoder->empty_answer;
    report_unread_fields(encoder);
    if (cut.count)
        tt_dataset_warn(dataset, "cut %zu row%s to %zu tokens, %s", cut.count, tt_plural(cut.count),
                        encoder->limit, place_tally(cut).text);
    if (unscored.count)
        tt_dataset_warn(dataset, "left out %zu row%s with no token to score, %s", unscored.count,
                        tt_plural(unscored.count), place_tally(unscored).text);
    if (empty.count)
        tt_dataset_warn(dataset, "an empty answer is not scored in %zu chat%s, %s", empty.count,
                        tt_plural(empty.count), place_tally(empty).text);
    if (blank.count)
        tt_dataset_warn(dataset, "the text is empty in %zu row%s, %s", blank.count,
                        tt_plural(blank.count), place_tally(blank).text);
    if (split.count)
        tt_dataset_note(dataset, "split %zu long text%s into rows of %zu tokens, %s", split.count,
                        tt_plural(split.count), encoder->limit, place_tally(split).text);
    if (past.count && dataset->settings.max_tokens == TT_UNSET)
        tt_dataset_note(dataset,
                        "read %zu long row%s whole, %s; sentence-transformers stops at %zu tokens, "
                        "and so does %s",
                        past.count, tt_plural(past.count), place_tally(past).text,
                        encoder->sentence_limit, tt_setting_name("data.truncate"));
    if (special.count)
        tt_dataset_warn(dataset,
                        "%s spells out a special token, which is read as ordinary text; for "
                        "the token itself, give %s data.special_tokens=true",
                        tt_place_row(special.line, special.record).text,
                        tt_setting_name("the override"));
}
