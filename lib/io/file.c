#include "io/file.h"

#include "io/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool tt_is_regular_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool fail_to_read(int number, const char *path, tt_error *error) {
    tt_error_set_system(error, number, "cannot read %s", path);
    tt_error_set_subject(error, path);
    return false;
}

static bool read_descriptor_to_end(int descriptor, const char *path, tt_file *file,
                                   tt_error *error) {
    tt_spool spool = {0};
    uint8_t piece[TT_SPOOL_PIECE];
    bool whole = true;
    for (ssize_t got; whole && (got = read(descriptor, piece, sizeof piece)) != 0;)
        if (got < 0)
            whole = errno == EINTR || fail_to_read(errno, path, error);
        else
            whole =
                tt_spool_write(&spool, piece, (size_t)got, error) || tt_fail_at(error, "%s", path);
    whole = whole && (tt_spool_finish(&spool, file, error) || tt_fail_at(error, "%s", path));
    tt_spool_discard(&spool);
    return whole;
}

typedef enum { FILE_FOUND, FILE_LASTING, FILE_NAMED, FILE_WATCHED } file_origin;

/* A device such as /dev/zero has no end, and nor have some files of /proc, whose size is 0. Sets
 * `in_place` if it is the descriptor's own file that is mapped. */
static bool load_descriptor(int descriptor, const char *path, bool is_named, tt_file *file,
                            bool *in_place, tt_error *error) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return fail_to_read(errno, path, error);
    if (S_ISDIR(facts.st_mode))
        return fail_to_read(EISDIR, path, error);
    bool is_device = S_ISBLK(facts.st_mode) || (S_ISCHR(facts.st_mode) && !isatty(descriptor));
    if (is_device || (!is_named && !S_ISREG(facts.st_mode)))
        return tt_fail(error, TTRAIN_ERROR_IO, "cannot read %s: it is a %s, not a file", path,
                       S_ISFIFO(facts.st_mode) ? "pipe" : "device");
    if (!S_ISREG(facts.st_mode) || facts.st_size == 0)
        return is_named ? read_descriptor_to_end(descriptor, path, file, error)
                        : tt_spool_finish(&(tt_spool){0}, file, error);
    if ((uint64_t)facts.st_size > PTRDIFF_MAX)
        return fail_to_read(EFBIG, path, error);
    void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) /* ENODEV: a file system that cannot map */
        return errno == ENODEV ? read_descriptor_to_end(descriptor, path, file, error)
                               : fail_to_read(errno, path, error);
    *file = (tt_file){{data, (size_t)facts.st_size}, .mapped = true};
    *in_place = true;
    return true;
}

/* Takes the descriptor, or -1 with errno set. */
static bool load_opened_file(tt_file *file, int descriptor, const char *path, file_origin origin,
                             tt_error *error) {
    *file = (tt_file){0};
    if (descriptor < 0)
        return fail_to_read(errno, path, error);
    bool in_place = false;
    bool is_named = origin == FILE_NAMED || origin == FILE_WATCHED;
    bool loaded = load_descriptor(descriptor, path, is_named, file, &in_place, error);
    if (in_place && (origin == FILE_WATCHED || origin == FILE_LASTING))
        loaded = tt_watch_begin(file, descriptor, path, origin == FILE_LASTING, error);
    else
        close(descriptor);
    if (!loaded)
        tt_file_close(file);
    return loaded;
}

bool tt_file_open(tt_file *file, const char *path, tt_error *error) {
    return load_opened_file(file, open(path, O_RDONLY | O_CLOEXEC), path, FILE_NAMED, error);
}

static int open_without_waiting(const char *path) {
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

bool tt_file_open_found(tt_file *file, const char *path, tt_error *error) {
    return load_opened_file(file, open_without_waiting(path), path, FILE_FOUND, error);
}

bool tt_file_open_lasting(tt_file *file, const char *path, tt_error *error) {
    return load_opened_file(file, open_without_waiting(path), path, FILE_LASTING, error);
}

bool tt_file_open_watched(tt_file *file, const char *path, tt_error *error) {
    bool piped = strcmp(path, "-") == 0;
    return load_opened_file(
        file, piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC),
        piped ? TT_STANDARD_INPUT : path, FILE_WATCHED, error);
}

void tt_file_close(tt_file *file) {
    tt_watch_end(file->watch);
    if (file->mapped)
        munmap((void *)file->bytes.data, file->bytes.size);
    else if (!file->borrowed)
        free((void *)file->bytes.data);
    *file = (tt_file){0};
}
