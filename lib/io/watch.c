/* Tells whether a mapped file has changed since it was opened. */
#include "io/file.h"

#include "base/xxh64.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WATCHED_PIECE = 32 << 10, WATCHED_AT_ONCE_BYTES = 256 << 20 };

struct tt_watch {
    int descriptor;
    struct stat facts; /* when the bytes were last found the same */
    uint64_t digest;
    bool has_digest, has_changed;
    bool is_lasting; /* see tt_file_open_lasting */
    char path[];
};

/* It reads through the descriptor, which brings no page into the process and survives a file that
 * shrinks. */
static bool digest_watched_file(const struct tt_watch *watch, size_t size, uint64_t *digest,
                                tt_error *error) {
    uint8_t piece[WATCHED_PIECE];
    tt_xxh64 hash = tt_xxh64_begin();
    for (size_t done = 0;; done += sizeof piece) {
        size_t wanted = TT_MIN(size - done, sizeof piece), got = 0;
        for (ssize_t more = 1; more && got < wanted; got += (size_t)TT_MAX(more, 0)) {
            more = pread(watch->descriptor, piece + got, wanted - got, (off_t)(done + got));
            if (more < 0 && errno != EINTR)
                return tt_fail_system(error, errno, "cannot read %s", watch->path);
        }
        if (got < sizeof piece) {
            *digest = tt_xxh64_finish(&hash, piece, got);
            return true;
        }
        tt_xxh64_add(&hash, piece, got);
    }
}

bool tt_watch_begin(tt_file *file, int descriptor, const char *path, bool is_lasting,
                    tt_error *error) {
    size_t length = strlen(path) + 1;
    struct tt_watch *watch = calloc(1, sizeof *watch + length);
    if (!watch) {
        close(descriptor);
        return tt_fail_memory(error);
    }
    file->watch = watch;
    watch->descriptor = descriptor;
    memcpy(watch->path, path, length);
    if (fstat(descriptor, &watch->facts) != 0)
        return tt_fail_system(error, errno, "cannot read %s", path);
    /* A large array may yet be refused by its header, so it is not read through before it is used.
     */
    watch->has_digest = !is_lasting && (file->bytes.size < WATCHED_AT_ONCE_BYTES ||
                                        tt_file_identify(file->bytes) == TT_FILE_OTHER);
    watch->is_lasting = is_lasting;
    return !watch->has_digest ||
           digest_watched_file(watch, file->bytes.size, &watch->digest, error);
}

void tt_watch_end(struct tt_watch *watch) {
    if (watch)
        close(watch->descriptor);
    free(watch);
}

/* The time of change moves with every write, and no call can put it back. */
static bool file_seems_untouched(const struct stat *before, const struct stat *now) {
    return before->st_size == now->st_size && before->st_ctim.tv_sec == now->st_ctim.tv_sec &&
           before->st_ctim.tv_nsec == now->st_ctim.tv_nsec;
}

static bool file_was_written(const struct stat *before, const struct stat *now) {
    return before->st_size != now->st_size || before->st_mtim.tv_sec != now->st_mtim.tv_sec ||
           before->st_mtim.tv_nsec != now->st_mtim.tv_nsec;
}

static bool compare_watched_file(const tt_file *file, tt_watch_depth depth, tt_error *error) {
    struct tt_watch *watch = file->watch;
    struct stat now;
    if (fstat(watch->descriptor, &now) != 0)
        return tt_fail_system(error, errno, "cannot read %s", watch->path);
    watch->has_changed = watch->is_lasting && file_was_written(&watch->facts, &now);
    if (watch->has_changed)
        return true;
    if (!watch->has_digest) {
        /* Deleting a file, or renaming another over it, moves its time of change too. */
        if (watch->is_lasting && watch->facts.st_nlink != now.st_nlink)
            watch->facts = now;
        watch->has_changed = !file_seems_untouched(&watch->facts, &now);
        if (watch->has_changed || depth < (watch->is_lasting ? TT_WATCH_BYTES : TT_WATCH_TIMES))
            return true;
        watch->has_digest = digest_watched_file(watch, file->bytes.size, &watch->digest, error);
        return watch->has_digest;
    }
    uint64_t size = (uint64_t)now.st_size, digest = watch->digest;
    bool is_resized = depth == TT_WATCH_START ? size < file->bytes.size : size != file->bytes.size;
    if (!is_resized && (depth == TT_WATCH_BYTES || !file_seems_untouched(&watch->facts, &now)) &&
        !digest_watched_file(watch, file->bytes.size, &digest, error))
        return false;
    watch->facts = now;
    watch->has_changed = is_resized || digest != watch->digest;
    return true;
}

bool tt_watch_check(const tt_file *file, tt_watch_depth depth, tt_error *error) {
    if (!file->watch)
        return true;
    if (!file->watch->has_changed && !compare_watched_file(file, depth, error))
        return false;
    if (!file->watch->has_changed)
        return true;
    (void)mmap((void *)file->bytes.data, file->bytes.size, PROT_READ,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s changed while it was in use; to replace a file safely, write a new one and "
                   "rename it over the old",
                   file->watch->path);
}

bool tt_file_hash(const tt_file *file, uint64_t *hash, tt_error *error) {
    if (!file->watch) {
        tt_xxh64 state = tt_xxh64_begin();
        *hash = tt_xxh64_finish(&state, file->bytes.data, file->bytes.size);
        return true;
    }
    bool known = (file->watch->has_digest || tt_watch_check(file, TT_WATCH_BYTES, error)) &&
                 tt_watch_check(file, TT_WATCH_TIMES, error);
    *hash = file->watch->digest;
    return known;
}
