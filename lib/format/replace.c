#include "format/replace.h"

#include "base/arena.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A temporary is named ".<target's name>.ttrain-<process>-<nonce>.tmp". */
struct tt_replacement {
    tt_arena arena;
    const char *path;      /* as given, for messages */
    const char *target;    /* with links followed */
    const char *folder;    /* the target's, ending in a slash */
    const char *prefix;    /* of its temporaries' names */
    const char *temporary; /* NULL unless ours exists */
    FILE *stream;
};

static bool fail_to_write(const char *path, int number, tt_error *error) {
    return tt_fail_system(error, number, "cannot write %s", path);
}

static int length_of_folder(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Unlike realpath, this follows a link to a file that does not exist yet. */
static bool locate_replaced_file(tt_replacement *replacement, tt_error *error) {
    tt_arena *arena = &replacement->arena;
    const char *target = replacement->path;
    char link[PATH_MAX];
    ssize_t length;
    for (int hops = 0; (length = readlink(target, link, sizeof link)) > 0; hops++) {
        if (hops == 40)
            return fail_to_write(replacement->path, ELOOP, error);
        int kept = link[0] == '/' ? 0 : length_of_folder(target);
        target = tt_arena_print(arena, error, "%.*s%.*s", kept, target, (int)length, link);
        if (!target)
            return false;
    }
    int folder = length_of_folder(target);
    if (target[folder] == '\0')
        return fail_to_write(replacement->path, ENOENT, error);
    /* A long name is cut to leave room for the rest, between two UTF-8 characters. */
    const char *name = target + folder;
    int kept = (int)strnlen(name, 200);
    while (kept > 0 && (name[kept] & 0xc0) == 0x80)
        kept--;
    replacement->target = target;
    replacement->folder = folder ? tt_arena_print(arena, error, "%.*s", folder, target) : "./";
    replacement->prefix = tt_arena_print(arena, error, ".%.*s.ttrain-", kept, name);
    return replacement->folder && replacement->prefix;
}

/* The process that made the temporary of this name, or 0 if it is not one. */
static pid_t owner_of_temporary(const char *name, const char *prefix) {
    size_t length = strlen(prefix);
    if (strncmp(name, prefix, length) != 0 || !isdigit((unsigned char)name[length]))
        return 0;
    char *rest;
    long owner = strtol(name + length, &rest, 10);
    bool fits = owner <= INT_MAX && strcmp(rest + strspn(rest, "-0123456789"), ".tmp") == 0;
    return fits ? (pid_t)owner : 0;
}

/* A writer holds a lock on its temporary, which tells more than a process number: those are used
 * again, and mean nothing in another container. Where there are no locks, the number must do. */
static void clear_stale_temporaries(const tt_replacement *replacement) {
    DIR *listing = opendir(replacement->folder);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        pid_t owner = owner_of_temporary(entry->d_name, replacement->prefix);
        int flags = O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
        int descriptor = owner ? openat(dirfd(listing), entry->d_name, flags) : -1;
        if (descriptor < 0)
            continue;
        if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 ||
            (errno != EWOULDBLOCK && kill(owner, 0) != 0 && errno == ESRCH))
            unlinkat(dirfd(listing), entry->d_name, 0);
        close(descriptor);
    }
    closedir(listing);
}

/* False if another writer took the new file for a stale one before it was locked. */
static bool claim_temporary(int descriptor, const char *path) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return false;
    return access(path, F_OK) == 0;
}

static int create_temporary(tt_replacement *replacement, tt_error *error) {
    int failure = EEXIST;
    for (int attempt = 0; attempt < 100 && failure == EEXIST; attempt++) {
        struct timespec now = {0};
        clock_gettime(CLOCK_REALTIME, &now);
        const char *path =
            tt_arena_print(&replacement->arena, error, "%s%s%ld-%ld.tmp", replacement->folder,
                           replacement->prefix, (long)getpid(), (long)now.tv_nsec + attempt);
        if (!path)
            return -1;
        int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor < 0) {
            failure = errno;
        } else if (claim_temporary(descriptor, path)) {
            replacement->temporary = path;
            return descriptor;
        } else {
            close(descriptor);
        }
    }
    fail_to_write(replacement->path, failure, error);
    return -1;
}

/* Gives the type and permissions of what is at `path`: 0 if nothing is. */
static bool examine_replaced_file(const char *path, mode_t *mode, tt_error *error) {
    struct stat facts;
    *mode = 0;
    if (stat(path, &facts) != 0)
        return errno == ENOENT || fail_to_write(path, errno, error);
    *mode = facts.st_mode;
    if (S_ISDIR(*mode))
        return fail_to_write(path, EISDIR, error);
    return access(path, W_OK) == 0 || fail_to_write(path, errno, error);
}

static bool is_written_directly(mode_t mode) {
    return mode != 0 && !S_ISREG(mode);
}

static bool open_replacement(tt_replacement *replacement, tt_error *error) {
    mode_t mode;
    if (!examine_replaced_file(replacement->path, &mode, error))
        return false;
    if (is_written_directly(mode)) {
        replacement->stream = fopen(replacement->path, "wbe");
        return replacement->stream || fail_to_write(replacement->path, errno, error);
    }
    if (!locate_replaced_file(replacement, error))
        return false;
    clear_stale_temporaries(replacement);
    int descriptor = create_temporary(replacement, error);
    if (descriptor < 0)
        return false;
    if (mode != 0) /* a private file stays private, where the file system has permissions */
        fchmod(descriptor, mode & 0777);
    replacement->stream = fdopen(descriptor, "wb");
    if (replacement->stream)
        return true;
    close(descriptor);
    return tt_fail_memory(error);
}

tt_replacement *tt_replacement_begin(const char *path, tt_error *error) {
    tt_arena arena = {0};
    tt_replacement *replacement = tt_arena_allocate(&arena, 1, sizeof *replacement, error);
    if (!replacement)
        return NULL;
    replacement->arena = arena;
    replacement->path = tt_arena_print(&replacement->arena, error, "%s", path);
    if (replacement->path && open_replacement(replacement, error))
        return replacement;
    tt_replacement_abandon(replacement);
    return NULL;
}

bool tt_replacement_write(tt_replacement *replacement, const void *bytes, size_t size,
                          tt_error *error) {
    return size == 0 || fwrite(bytes, 1, size, replacement->stream) == size ||
           fail_to_write(replacement->path, errno, error);
}

static bool sink_into_replacement(void *context, const void *bytes, size_t size, tt_error *error) {
    return tt_replacement_write(context, bytes, size, error);
}

tt_sink tt_replacement_sink(tt_replacement *replacement) {
    return (tt_sink){sink_into_replacement, replacement};
}

FILE *tt_replacement_stream(tt_replacement *replacement) {
    return replacement->stream;
}

/* These return 0 or an errno value. EINVAL is a file system's way to say that it has no fsync. */
static int sync_descriptor(int descriptor) {
    return fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
}

static int sync_folder(const char *folder) {
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0) /* one may be allowed to write to a folder, but not to read it */
        return errno == EACCES ? 0 : errno;
    int failure = sync_descriptor(descriptor);
    close(descriptor);
    return failure;
}

/* The stream stays open, and so locked, until after the rename. */
static int publish_replacement(tt_replacement *replacement) {
    if (fflush(replacement->stream) != 0)
        return errno;
    if (ferror(replacement->stream))
        return EIO;
    if (!replacement->temporary)
        return 0;
    int failure = sync_descriptor(fileno(replacement->stream));
    if (failure)
        return failure;
    if (rename(replacement->temporary, replacement->target) != 0)
        return errno;
    replacement->temporary = NULL;
    return sync_folder(replacement->folder);
}

bool tt_replacement_commit(tt_replacement *replacement, tt_error *error) {
    int failure = publish_replacement(replacement);
    if (failure)
        fail_to_write(replacement->path, failure, error);
    tt_replacement_abandon(replacement);
    return failure == 0;
}

void tt_replacement_abandon(tt_replacement *replacement) {
    if (!replacement)
        return;
    if (replacement->temporary)
        unlink(replacement->temporary);
    if (replacement->stream)
        fclose(replacement->stream);
    tt_arena arena = replacement->arena;
    tt_arena_free(&arena);
}

bool tt_replacement_finish(tt_replacement *replacement, bool written, tt_error *error) {
    if (written)
        return tt_replacement_commit(replacement, error);
    tt_replacement_abandon(replacement);
    return false;
}

bool tt_replace_file(const char *path, const void *bytes, size_t size, tt_error *error) {
    tt_replacement *replacement = tt_replacement_begin(path, error);
    bool written = replacement && tt_replacement_write(replacement, bytes, size, error);
    return tt_replacement_finish(replacement, written, error);
}

bool tt_replace_probe(const char *path, tt_error *error) {
    mode_t mode;
    if (!examine_replaced_file(path, &mode, error))
        return false;
    if (is_written_directly(mode)) /* opening and closing a pipe would end it for its reader */
        return true;
    tt_replacement *replacement = tt_replacement_begin(path, error);
    bool writable = replacement && tt_replacement_write(replacement, "", 1, error) &&
                    (fflush(replacement->stream) == 0 || fail_to_write(path, errno, error));
    tt_replacement_abandon(replacement);
    return writable;
}
