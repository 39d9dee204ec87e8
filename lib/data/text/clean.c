/* Gives a text one spelling, whichever system saved it. */
#include "data/text/text.h"
#include "io/spool.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

/* Short, since utf8proc sorts a run of accents in quadratic time. */
enum { TEXT_PIECE = 4096, LONGEST_GRAPHEME = 256 };

static bool continues_character(uint8_t byte) {
    return (byte & 0xc0) == 0x80;
}

static int32_t read_character(tt_bytes text, size_t at) {
    utf8proc_int32_t code;
    utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.size - at), &code);
    return code;
}

/* Where the piece that begins at `start` ends: not inside CRLF, nor before a letter's accents. */
static size_t find_piece_end(tt_bytes text, size_t start, bool is_utf8) {
    size_t end = start + TEXT_PIECE;
    if (end >= text.size)
        return text.size;
    if (!is_utf8)
        return end - (text.data[end - 1] == '\r');
    for (int back = 0; back < 3 && continues_character(text.data[end]); back++)
        end--;
    while (end > start + TEXT_PIECE - LONGEST_GRAPHEME) {
        size_t before = end - 1;
        while (before + 4 > end && continues_character(text.data[before]))
            before--;
        int32_t last = read_character(text, before), next = read_character(text, end);
        if (last < 0 || next < 0 || utf8proc_grapheme_break(last, next))
            break;
        end = before;
    }
    return end;
}

typedef struct {
    tt_bytes text;
    bool normalizes, breaks_at_cr;
    bool differs; /* until it does, nothing is spooled */
    const tt_file *file;
    tt_spool spool;
} text_cleaning;

/* Takes the clean version of the text from `start` to `end`. */
static bool emit_clean_piece(text_cleaning *job, size_t start, size_t end, tt_bytes clean,
                             tt_error *error) {
    const uint8_t *text = job->text.data;
    if (!job->differs && clean.size == end - start && !memcmp(clean.data, text + start, clean.size))
        return true;
    for (size_t done = 0; !job->differs && done < start; done += TT_FILE_STRIDE) {
        if (!tt_spool_write(&job->spool, text + done, TT_MIN(start - done, (size_t)TT_FILE_STRIDE),
                            error))
            return false;
        tt_file_release(job->file);
    }
    job->differs = true;
    return tt_spool_write(&job->spool, clean.data, clean.size, error);
}

static bool clean_text_piece(text_cleaning *job, size_t start, size_t end, tt_error *error) {
    const uint8_t *text = job->text.data;
    uint8_t piece[TEXT_PIECE], all_bits = 0;
    size_t size = 0;
    for (size_t at = start; at < end; at++) {
        all_bits |= text[at];
        if (text[at] != '\r')
            piece[size++] = text[at];
        else if (at + 1 == job->text.size || text[at + 1] != '\n')
            piece[size++] = job->breaks_at_cr ? '\n' : '\r';
    }
    if (!job->normalizes || all_bits < 0x80)
        return emit_clean_piece(job, start, end, (tt_bytes){piece, size}, error);
    utf8proc_uint8_t *composed;
    utf8proc_ssize_t length =
        utf8proc_map(piece, (utf8proc_ssize_t)size, &composed, UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (length < 0)
        return length == UTF8PROC_ERROR_NOMEM
                   ? tt_fail_memory(error)
                   : tt_fail(error, TTRAIN_ERROR_DATA, "%s", utf8proc_errmsg(length));
    bool kept = emit_clean_piece(job, start, end, (tt_bytes){composed, (size_t)length}, error);
    free(composed);
    return kept;
}

static bool clean_file_text(const tt_file *file, bool normalizes, bool breaks_at_cr, tt_bytes *text,
                            tt_file *copy, tt_error *error) {
    *copy = (tt_file){0};
    *text = file->bytes;
    if (text->size >= 3 && memcmp(text->data, "\xef\xbb\xbf", 3) == 0)
        *text = (tt_bytes){text->data + 3, text->size - 3};
    text_cleaning job = {*text, normalizes, breaks_at_cr, .file = file};
    bool cleaned = true;
    for (size_t start = 0, end; cleaned && start < text->size; start = end) {
        end = find_piece_end(*text, start, normalizes);
        cleaned = clean_text_piece(&job, start, end, error);
        tt_file_scanned(file, text->data + start, end - start);
    }
    if (cleaned && job.differs) {
        cleaned = tt_spool_finish(&job.spool, copy, error);
        *text = copy->bytes;
    }
    tt_spool_discard(&job.spool);
    tt_file_release(file);
    return cleaned;
}

bool tt_text_clean(const tt_file *file, bool normalizes, tt_bytes *text, tt_file *copy,
                   tt_error *error) {
    return clean_file_text(file, normalizes, normalizes, text, copy, error);
}

bool tt_text_clean_line_ends(const tt_file *file, tt_bytes *text, tt_file *copy, tt_error *error) {
    return clean_file_text(file, false, true, text, copy, error);
}
