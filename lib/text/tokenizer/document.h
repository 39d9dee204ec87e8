/* tokenizer.json as a tree, but for the model's "vocab" and "merges", which are read as they are
 * scanned. In a tree they would take five times the file's size, and could not hold \u0000. */
#ifndef TT_TEXT_TOKENIZER_DOCUMENT_H
#define TT_TEXT_TOKENIZER_DOCUMENT_H

#include "io/contents.h"
#include "text/tokenizer/settings.h"

/* A place in the file's text. The functions below skip white space first, and their messages start
 * with the line and the column. */
typedef struct {
    const char *file;
    const char *at, *end; /* NULL for a list that the file lacks */
} tt_scanner;

typedef struct {
    cJSON *root; /* the two lists are empty in it */
    tt_scanner vocab, merges;
} tt_tokenizer_document;

/* The scanners borrow `json`, and the caller deletes the root. */
bool tt_tokenizer_document_read(tt_bytes json, tt_tokenizer_document *document, tt_error *error);

/* Steps over `c` if it is next. The second fails if it is not. */
bool tt_scan_take(tt_scanner *scanner, char c);
bool tt_scan_expect(tt_scanner *scanner, char c, tt_error *error);

/* Calls `read` at each item of the list or object that `opening` starts. */
typedef bool tt_scan_item(tt_scanner *scanner, void *target, tt_error *error);
bool tt_scan_each(tt_scanner *scanner, char opening, tt_scan_item *read, void *target,
                  tt_error *error);

/* Writes a string of at most `capacity` bytes to `text`, with no zero after it. */
bool tt_scan_string(tt_scanner *scanner, char *text, size_t capacity, size_t *length,
                    tt_error *error);

/* Rounds as `tokenizers` does, which is not always to the nearest double. */
bool tt_scan_number(tt_scanner *scanner, double *number, tt_error *error);

/* Puts the scanner's line and column in front of the message, and returns false. */
bool tt_scan_locate(const tt_scanner *scanner, tt_error *error);
#define tt_fail_scan(scanner, error, ...)                                                       \
    (tt_error_set(error, TTRAIN_ERROR_CHECKPOINT, __VA_ARGS__), tt_scan_locate(scanner, error), \
     false)

#endif
