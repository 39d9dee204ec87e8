/* Rows from plain text. */
#include "base/random.h"
#include "data/text/text.h"
#include "data/tokens/sources.h"
#include "io/encoding.h"
#include "io/file_limits.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    tt_bytes bytes;      /* UTF-8, whose lines end in LF */
    const tt_file *file; /* that they lie in: the dataset's, or else the copy */
    tt_file copy;
    size_t counted, line; /* an offset, and its line */
} plain_text;

/* Quick for offsets that rise. */
static size_t find_plain_line(plain_text *text, size_t offset) {
    if (offset < text->counted || !text->line) {
        text->counted = 0;
        text->line = 1;
    }
    for (; text->counted < offset; text->counted++) {
        if (text->counted % TT_FILE_STRIDE == 0)
            tt_file_release(text->file);
        text->line += text->bytes.data[text->counted] == '\n';
    }
    return text->line;
}

/* The caller closes the copy, even after a failure. */
static bool open_plain_text(const tt_dataset *dataset, plain_text *text, tt_error *error) {
    if (!tt_text_clean_line_ends(&dataset->file, &text->bytes, &text->copy, error))
        return false;
    text->file = text->copy.bytes.data ? &text->copy : &dataset->file;
    size_t valid = tt_measure_utf8(text->bytes, text->file);
    if (valid == text->bytes.size)
        return true;
    (void)tt_fail_not_utf8(text->bytes.data[valid], error);
    return tt_fail_at(error, "line %zu", find_plain_line(text, valid));
}

/* ---- A running text ---- */

/* Moves the edge of a span on to where a word ends, or at least a character. */
static size_t align_span_edge(tt_bytes text, size_t edge) {
    enum { LONGEST_WORD = 32 };
    for (size_t at = edge; edge && at < TT_MIN(edge + LONGEST_WORD, text.size); at++)
        if (text.data[at] <= ' ' && text.data[at - 1] > ' ')
            return at;
    while (edge < text.size && (text.data[edge] & 0xc0) == 0x80)
        edge++;
    return edge;
}

static bool encode_text_spans(tt_token_load *load, plain_text *text, tt_spans spans,
                              tt_subset *rows, tt_error *error) {
    size_t first = load->data->store.row_count;
    for (size_t i = 0; i < spans.count; i++) {
        size_t start = align_span_edge(text->bytes, spans.items[i].start);
        size_t end = align_span_edge(text->bytes, spans.items[i].end);
        if (start < end &&
            !tt_encode_passages(&load->encoder, (tt_bytes){text->bytes.data + start, end - start},
                                text->file, find_plain_line(text, start), error))
            return false;
    }
    *rows = tt_subset_range(first, load->data->store.row_count - first);
    return true;
}

/* The text is divided before it is tokenized, so that held-out text stays so wherever it moves. */
static bool encode_running_text(tt_token_load *load, plain_text *text, tt_error *error) {
    enum { LEAST_TEXT_BYTES = 4 };
    tt_dataset *dataset = load->dataset;
    tt_text_split *split = &load->data->split;
    if (text->bytes.size < LEAST_TEXT_BYTES)
        return tt_fail_data(dataset, error, "expected at least %d bytes of text, found %zu",
                            LEAST_TEXT_BYTES, text->bytes.size);
    uint64_t digest = tt_random_bits(text->bytes.size, tt_file_checksum(text->file, text->bytes));
    if (!tt_split_text(dataset, &(tt_text_to_split){text->bytes, text->file, digest, 1}, split,
                       error))
        return false;
    load->data->is_divided = true;
    if (!encode_text_spans(load, text, split->used, &dataset->used, error) ||
        !encode_text_spans(load, text, split->held_out, &dataset->held_out, error))
        return tt_fail_at(error, "%s", dataset->path);
    size_t repeats = text->bytes.size - tt_spans_size(split->used) - tt_spans_size(split->held_out);
    if (repeats)
        tt_dataset_note(dataset, "left out %zu bytes that repeat the held-out text", repeats);
    return true;
}

bool tt_tokens_read_passages(tt_token_load *load, tt_error *error) {
    plain_text text = {0};
    bool read = open_plain_text(load->dataset, &text, error)
                    ? encode_running_text(load, &text, error)
                    : tt_fail_at(error, "%s", load->dataset->path);
    tt_file_close(&text.copy);
    return read;
}

/* ---- Lines ---- */

static bool encode_plain_line(tt_token_load *load, tt_bytes bytes, size_t line, tt_error *error) {
    bool is_language = load->data->model == TT_MODEL_LANGUAGE;
    if (is_language && !bytes.size && !load->encoder.predicts)
        return true;
    if (bytes.size > TT_MAX_RECORD_BYTES)
        return tt_fail(error, TTRAIN_ERROR_DATA, "this line is longer than %d MiB",
                       TT_MAX_RECORD_BYTES >> 20);
    if (!tt_check_encoding_memory(&load->encoder, bytes.size, error))
        return false;
    char *text = strndup((const char *)bytes.data, bytes.size);
    if (!text)
        return tt_fail_memory(error);
    bool encoded = is_language ? tt_encode_document(&load->encoder, text, line, error)
                               : tt_encode_sentences(&load->encoder,
                                                     &(tt_sentences){line, .first = text}, error);
    free(text);
    return encoded;
}

/* An encoder owes each line an answer, but for the empty ones that end the file. */
static bool encode_plain_lines(tt_token_load *load, const plain_text *text, tt_error *error) {
    tt_bytes rest = text->bytes;
    while (rest.size && (rest.data[rest.size - 1] == '\n' || rest.data[rest.size - 1] == '\x1a'))
        rest.size--;
    for (size_t line = 1; rest.size; line++) {
        const uint8_t *end = memchr(rest.data, '\n', TT_MIN(rest.size, TT_MAX_RECORD_BYTES + 1U));
        size_t size = end ? (size_t)(end - rest.data) : rest.size, passed = size + (end != NULL);
        if (!encode_plain_line(load, (tt_bytes){rest.data, size}, line, error))
            return tt_fail_at(error, "line %zu", line);
        tt_file_scanned(text->file, rest.data, passed);
        rest = (tt_bytes){rest.data + passed, rest.size - passed};
    }
    return true;
}

bool tt_tokens_read_lines(tt_token_load *load, tt_error *error) {
    plain_text text = {0};
    bool read =
        open_plain_text(load->dataset, &text, error) && encode_plain_lines(load, &text, error);
    tt_file_close(&text.copy);
    return read || tt_fail_at(error, "%s", load->dataset->path);
}
