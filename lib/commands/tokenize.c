/* Shows the rows that a model's tokenizer makes of some data. It needs no weights. */
#include "data/tokens/tokens.h"
#include "hub/text.h"
#include "session/model.h"

#include <string.h>

typedef struct {
    const tt_session *session;
    const ttrain_tokenize_options *options;
    ttrain_token_totals *totals;
    tt_detokenizer *decoder; /* NULL until a row's pieces are needed */
} token_preview;

static void pass_on_preview_message(const char *message, bool is_warning, void *context) {
    tt_say(((const token_preview *)context)->session, is_warning, "%s", message);
}

static bool keep_token_piece(tt_bytes piece, ttrain_token_piece *kept, tt_arena *arena,
                             tt_error *error) {
    char *text = tt_arena_allocate(arena, piece.size + 1, 1, error);
    if (text && piece.size)
        memcpy(text, piece.data, piece.size);
    *kept = (ttrain_token_piece){text, piece.size};
    return text != NULL;
}

static bool decode_token_pieces(token_preview *preview, ttrain_token_text *text, tt_arena *arena,
                                tt_error *error) {
    if (!preview->decoder) {
        const tt_tokenizer *tokenizer = tt_hub_tokenizer(preview->session->base, error);
        if (!tokenizer || !(preview->decoder = tt_detokenizer_create(tokenizer, false, error)))
            return false;
    }
    ttrain_token_piece *pieces = tt_arena_allocate(arena, text->count + 1, sizeof *pieces, error);
    tt_bytes piece;
    for (size_t i = 0; pieces && i < text->count; i++)
        if (!tt_detokenizer_push(preview->decoder, text->ids[i], &piece, error) ||
            !keep_token_piece(piece, &pieces[i], arena, error))
            return false;
    text->pieces = pieces;
    return pieces && tt_detokenizer_finish(preview->decoder, &piece, error) &&
           keep_token_piece(piece, &pieces[text->count], arena, error);
}

static bool preview_token_row(const tt_token_row *row, void *context, tt_error *error) {
    token_preview *preview = context;
    ttrain_token_row shown = {.line = row->line,
                              .text = {.ids = row->ids, .count = row->count},
                              .pair = {.ids = row->pair, .count = row->pair_count},
                              .scored = row->scored,
                              .types = row->types,
                              .cut = row->cut,
                              .rendered = row->rendered,
                              .target = row->target};
    for (size_t i = 0; row->scored && i < row->count; i++)
        shown.scored_count += row->scored[i];
    ttrain_token_totals *totals = preview->totals;
    totals->rows++;
    totals->tokens += row->count + row->pair_count;
    totals->scored += shown.scored_count;
    totals->cut_rows += row->cut > 0;
    if (TT_MAX(row->count, row->pair_count) > totals->longest) {
        totals->longest = TT_MAX(row->count, row->pair_count);
        totals->longest_line = row->line;
    }
    tt_arena arena = {0};
    bool decoded =
        !preview->options->decodes || (decode_token_pieces(preview, &shown.text, &arena, error) &&
                                       decode_token_pieces(preview, &shown.pair, &arena, error));
    if (decoded)
        preview->options->receive(&shown, preview->options->context);
    tt_arena_free(&arena);
    return decoded;
}

static bool preview_token_data(token_preview *preview, const tt_instance *instance,
                               tt_spec_needs *needs, tt_dataset *dataset, tt_error *error) {
    const tt_session *session = preview->session;
    if (!session->base || !tt_needs_ids(needs))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s has no tokenizer; give a published model of text, or a run that was "
                       "trained from one",
                       session->path);
    if (dataset->is_folder || tt_file_identify(dataset->file.bytes) != TT_FILE_OTHER)
        return tt_fail_data(dataset, error, "expected text to tokenize, found %s",
                            dataset->is_folder
                                ? "a folder"
                                : tt_file_kind_name(tt_file_identify(dataset->file.bytes)));
    tt_data_context context = {.needs = needs,
                               .base = session->base,
                               .spec_file = session->path,
                               .fitted = instance->fitted,
                               .fitted_file = session->path,
                               .threads = 1,
                               .memory_limit = session->memory_limit,
                               .say = pass_on_preview_message,
                               .preview = preview_token_row,
                               .context = preview};
    return tt_dataset_load(dataset, &context, error) &&
           (dataset->reader == &tt_reader_tokens ||
            tt_fail_data(dataset, error, "it is read as \"%s\" data, which has no tokens",
                         dataset->reader->name));
}

ttrain_status ttrain_tokenize(ttrain_model *model, ttrain_data *data,
                              const ttrain_tokenize_options *options, ttrain_token_totals *totals,
                              ttrain_error *error) {
    token_preview preview = {.session = &model->session, .options = options, .totals = totals};
    *totals = (ttrain_token_totals){0};
    tt_spec_needs *needs = tt_spec_needs_read(model->instance->document, error);
    bool shown = needs ? preview_token_data(&preview, model->instance, needs, data->dataset, error)
                       : tt_fail_at(error, "%s", model->session.path);
    tt_dataset_unload(data->dataset);
    tt_detokenizer_free(preview.decoder);
    tt_spec_needs_release(needs);
    return tt_status_of(shown, error);
}
