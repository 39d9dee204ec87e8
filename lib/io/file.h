/* Opening a file to read it whole, watching it, and closing it. */
#ifndef TT_IO_FILE_H
#define TT_IO_FILE_H

#include "io/contents.h"

bool tt_is_regular_file(const char *path);

/* Maps a regular file read-only, so that it may be larger than memory, and reads a pipe or a
 * terminal to its end, into a spool. It refuses other devices. The message names the path. */
bool tt_file_open(tt_file *file, const char *path, tt_error *error);

/* The same for a path that the user did not give, as one in an index: only a regular file, since a
 * pipe could be waited on for ever. */
bool tt_file_open_found(tt_file *file, const char *path, tt_error *error);

/* The same as tt_file_open, with a watch on a regular file. "-" is standard input. */
#define TT_STANDARD_INPUT "standard input"
bool tt_file_open_watched(tt_file *file, const char *path, tt_error *error);

/* The same as tt_file_open_found, with a watch that reads nothing until tt_file_hash asks. A new
 * time of modification is a change to it, since the bytes may have been others for a while. */
bool tt_file_open_lasting(tt_file *file, const char *path, tt_error *error);

void tt_file_close(tt_file *file);

/* A watch tells whether a mapped file still holds what it did when it was opened. It follows the
 * file and not its name, so one that is renamed, deleted or replaced by a rename has not changed.
 * Nor has one whose times alone are new. */
typedef enum {
    TT_WATCH_START, /* as TT_WATCH_TIMES, but the file may have grown */
    TT_WATCH_TIMES, /* reads the file only if its size or times are new */
    TT_WATCH_BYTES  /* always reads it, since a write through a shared mapping may leave no trace */
} tt_watch_depth;

/* Gives a mapped file its watch, which takes the descriptor even if this fails. Until the watch has
 * read the file, it takes any sign of a change for one. */
bool tt_watch_begin(tt_file *file, int descriptor, const char *path, bool is_lasting,
                    tt_error *error);
void tt_watch_end(struct tt_watch *watch);

/* True for a file with no watch. Once it has failed it always does, and the file's bytes are all
 * zeros, so that reading past a new end raises no SIGBUS. The message names the file. */
bool tt_watch_check(const tt_file *file, tt_watch_depth depth, tt_error *error);

/* The XXH64 of the bytes that it was opened with. A watch reads them once, and brings none of their
 * pages into the process. */
bool tt_file_hash(const tt_file *file, uint64_t *hash, tt_error *error);

#endif
