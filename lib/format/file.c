#include "format/file.h"

#include "base/size.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

typedef struct {
    uint8_t *data;
    size_t size, capacity;
} growing_bytes;

/* How many more bytes one call may add, after making room; 0 if there is no memory. */
static size_t make_room_for_bytes(growing_bytes *buffer) {
    if (buffer->size == buffer->capacity) {
        size_t capacity;
        if (!tt_size_add(buffer->size, buffer->size / 2 + 65536, &capacity))
            return 0;
        uint8_t *data = realloc(buffer->data, capacity);
        if (!data)
            return 0;
        buffer->data = data;
        buffer->capacity = capacity;
    }
    return TT_MIN(buffer->capacity - buffer->size, (size_t)INT_MAX);
}

static tt_file file_from_buffer(const growing_bytes *buffer) {
    uint8_t *fitted = realloc(buffer->data, TT_MAX(buffer->size, 1));
    return (tt_file){.bytes = {fitted ? fitted : buffer->data, buffer->size}};
}

/* These two return 0 or an errno value. */
static int read_descriptor_to_end(int descriptor, tt_file *file) {
    growing_bytes buffer = {0};
    for (;;) {
        size_t room = make_room_for_bytes(&buffer);
        ssize_t got = room ? read(descriptor, buffer.data + buffer.size, room) : -1;
        int failure = room ? errno : ENOMEM;
        if (got == 0) {
            *file = file_from_buffer(&buffer);
            return 0;
        }
        if (got > 0) {
            buffer.size += (size_t)got;
        } else if (failure != EINTR) {
            free(buffer.data);
            return failure;
        }
    }
}

static int load_descriptor(int descriptor, tt_file *file) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0)
        return errno;
    if (!S_ISREG(facts.st_mode) || facts.st_size == 0)
        return read_descriptor_to_end(descriptor, file);
    if ((uint64_t)facts.st_size > PTRDIFF_MAX)
        return EFBIG;
    void *data = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (data == MAP_FAILED) /* ENODEV: a file system that cannot map */
        return errno == ENODEV ? read_descriptor_to_end(descriptor, file) : errno;
    *file = (tt_file){{data, (size_t)facts.st_size}, .mapped = true};
    return 0;
}

/* Takes the descriptor, or -1 with errno set. */
static bool load_opened_file(tt_file *file, int descriptor, const char *path, tt_error *error) {
    *file = (tt_file){0};
    if (descriptor < 0)
        return tt_fail_system(error, errno, "cannot read %s", path);
    int failure = load_descriptor(descriptor, file);
    close(descriptor);
    if (failure == ENOMEM)
        return tt_fail(error, TTRAIN_ERROR_MEMORY, "%s: out of memory", path);
    return failure == 0 || tt_fail_system(error, failure, "cannot read %s", path);
}

bool tt_file_open(tt_file *file, const char *path, tt_error *error) {
    return load_opened_file(file, open(path, O_RDONLY | O_CLOEXEC), path, error);
}

bool tt_file_open_unpacked(tt_file *file, const char *path, tt_error *error) {
    bool piped = strcmp(path, "-") == 0;
    path = piped ? "standard input" : path;
    if (!(piped ? load_opened_file(file, fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), path, error)
                : tt_file_open(file, path, error)))
        return false;
    return tt_file_identify(file->bytes) != TT_FILE_GZIP || tt_file_gunzip(file, error) ||
           tt_fail_at(error, "%s", path);
}

/* Returns zlib's last status. A gzip file may be several streams in a row. */
static int inflate_gzip_streams(z_stream *stream, const tt_file *from, growing_bytes *to) {
    const uint8_t *end = from->bytes.data + from->bytes.size;
    stream->next_in = (Bytef *)from->bytes.data;
    int status = Z_OK;
    while (status == Z_OK) {
        stream->avail_out = (uInt)make_room_for_bytes(to);
        if (stream->avail_out == 0)
            return Z_MEM_ERROR;
        stream->next_out = to->data + to->size;
        stream->avail_in = (uInt)TT_MIN(end - stream->next_in, TT_FILE_STRIDE);
        status = inflate(stream, Z_NO_FLUSH);
        tt_file_release(from);
        to->size = (size_t)(stream->next_out - to->data);
        if (status == Z_STREAM_END && stream->next_in != end)
            status = inflateReset(stream);
    }
    return status;
}

bool tt_file_gunzip(tt_file *file, tt_error *error) {
    z_stream stream = {0};
    if (inflateInit2(&stream, 16 + MAX_WBITS) != Z_OK)
        return tt_fail_memory(error);
    growing_bytes buffer = {0};
    int status = inflate_gzip_streams(&stream, file, &buffer);
    inflateEnd(&stream);
    if (status == Z_STREAM_END) {
        tt_file_close(file);
        *file = file_from_buffer(&buffer);
        return true;
    }
    free(buffer.data);
    if (status == Z_MEM_ERROR)
        return tt_fail(error, TTRAIN_ERROR_MEMORY,
                       "out of memory while unpacking; run gunzip on it, since a plain file need "
                       "not fit in memory");
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   status == Z_BUF_ERROR ? "truncated: the gzip stream ends early"
                                         : "damaged: the gzip stream fails its checks");
}

bool tt_file_maps(const tt_file *file, const void *byte) {
    return file && file->mapped && (uintptr_t)byte - (uintptr_t)file->bytes.data < file->bytes.size;
}

void tt_file_release(const tt_file *file) {
    if (file && file->mapped)
        madvise((void *)file->bytes.data, file->bytes.size, MADV_DONTNEED);
}

void tt_file_scanned(const tt_file *file, const void *from, size_t size) {
    if ((uintptr_t)from % TT_FILE_STRIDE + size >= TT_FILE_STRIDE && tt_file_maps(file, from))
        tt_file_release(file);
}

uint32_t tt_file_checksum(const tt_file *file, tt_bytes bytes) {
    uLong checksum = 0;
    for (size_t done = 0; done < bytes.size; done += TT_FILE_STRIDE) {
        checksum =
            crc32_z(checksum, bytes.data + done, TT_MIN(bytes.size - done, (size_t)TT_FILE_STRIDE));
        tt_file_release(file);
    }
    return (uint32_t)checksum;
}

void tt_file_close(tt_file *file) {
    if (file->mapped)
        munmap((void *)file->bytes.data, file->bytes.size);
    else if (!file->borrowed)
        free((void *)file->bytes.data);
    *file = (tt_file){0};
}

static bool bytes_hold_at(tt_bytes bytes, size_t offset, const char *magic, size_t length) {
    return bytes.size >= offset + length && memcmp(bytes.data + offset, magic, length) == 0;
}

tt_file_kind tt_file_identify(tt_bytes bytes) {
    /* First, because it starts with a length, which can look like any of the others. */
    if (bytes_hold_at(bytes, 4, "\0\0\0\0{", 5))
        return TT_FILE_SAFETENSORS;
    if (bytes_hold_at(bytes, 0, "\x1f\x8b", 2))
        return TT_FILE_GZIP;
    if (bytes_hold_at(bytes, 0, "PK\3\4", 4) || bytes_hold_at(bytes, 0, "PK\5\6", 4))
        return TT_FILE_ZIP;
    if (bytes_hold_at(bytes, 0, "\x93NUMPY", 6))
        return TT_FILE_NPY;
    if (bytes.size < 3)
        return TT_FILE_OTHER;
    if (bytes_hold_at(bytes, 0, "\0\0", 2) && bytes.data[2] >= 0x08 && bytes.data[2] <= 0x0e)
        return TT_FILE_IDX;
    if (bytes.data[0] == 0x80 && bytes.data[1] >= 2 && bytes.data[1] <= 5)
        return TT_FILE_PICKLE;
    return TT_FILE_OTHER;
}

const char *tt_file_kind_name(tt_file_kind kind) {
    static const char *const names[] = {
        [TT_FILE_OTHER] = "a file of another kind",
        [TT_FILE_GZIP] = "a gzip file",
        [TT_FILE_ZIP] = "a ZIP archive",
        [TT_FILE_NPY] = "a NumPy array",
        [TT_FILE_IDX] = "an IDX array",
        [TT_FILE_SAFETENSORS] = "a safetensors file",
        [TT_FILE_PICKLE] = "a Python pickle",
    };
    return names[kind];
}
