/* Turns a table, a log or a text into UTF-8, through iconv. The encoding is the
 * one that a byte order mark gives, or else the one that the user names. A file that is all UTF-8
 * overrules a Western European name. */
#ifndef TT_IO_ENCODING_H
#define TT_IO_ENCODING_H

#include "io/file.h"

/* In place of an encoding's name: the file is no text, and is taken as it is. */
#define TT_RAW_BYTES "bytes"

/* `encoding` may be NULL. `decoded` stays empty if the file needs no decoding; otherwise the caller
 * closes it. Messages do not name the file. */
bool tt_decode(const tt_file *file, const char *encoding, tt_file *decoded, tt_error *error);

/* How many of the bytes, from the first, are UTF-8 with no zero. They lie in `file`, or it is NULL.
 */
size_t tt_measure_utf8(tt_bytes bytes, const tt_file *file);

/* Fails, with advice and no place, for the byte at which that stopped. */
bool tt_fail_not_utf8(uint8_t byte, tt_error *error);

#endif
