#include "format/unpack.h"

#include "format/file_limits.h"
#include "format/idx.h"
#include "format/npy.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

enum { DEFLATE_MAX_RATIO = 1032, FIRST_UNPACKED_BYTES = 2 * TT_MAX_NPY_HEADER };

typedef struct {
    const tt_file *from;
    tt_bytes packed;
    bool is_gzip;
    uint64_t claimed; /* by a ZIP directory */
    tt_file *to;
    size_t capacity;
    z_stream stream;
} unpacking;

/* How long the whole is by its own first bytes; 0 if they do not say. */
static bool measure_unpacked(const unpacking *job, uint64_t *size, tt_error *error) {
    tt_bytes start = job->to->bytes;
    tt_file_kind kind = tt_file_identify(start);
    *size = kind == TT_FILE_SAFETENSORS ? job->claimed : 0;
    if (kind != TT_FILE_IDX && kind != TT_FILE_NPY)
        return true;
    tt_array array;
    size_t bytes;
    if (!(kind == TT_FILE_IDX ? tt_idx_parse_header : tt_npy_parse_header)(start, &array, error) ||
        !tt_array_measure(&array, &bytes, error))
        return false;
    *size = (uint64_t)(array.data - start.data) + bytes;
    return true;
}

static bool make_room_to_unpack(unpacking *job, tt_error *error) {
    uint64_t size = job->to->bytes.size, whole = 0;
    uint64_t consumed = (uint64_t)(job->stream.next_in - job->packed.data);
    if (size && !measure_unpacked(job, &whole, error))
        return false;
    if ((whole && size > whole) || (!job->is_gzip && size > job->claimed))
        return tt_fail(error, TTRAIN_ERROR_DATA, "damaged: it is longer than its header says");
    if (whole / DEFLATE_MAX_RATIO > job->packed.size)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "truncated: its header says %" PRIu64 " bytes, which %zu cannot unpack to",
                       whole, job->packed.size);
    if (!whole && size > TT_MAX_UNPACKED_FREELY + TT_MAX_UNPACKING_RATIO * consumed)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "it unpacks to over %d times its size; if you trust it, store it unpacked",
                       TT_MAX_UNPACKING_RATIO);
    /* The byte to spare shows whether more follows. */
    uint64_t capacity = whole ? whole + 1 : size + size / 4 + FIRST_UNPACKED_BYTES;
    job->capacity = (size_t)capacity;
    if (tt_file_reserve(job->to, capacity, error))
        return true;
    tt_error_append(error, "; %s, since a plain file need not fit in memory",
                    job->is_gzip ? "run gunzip on it" : "store it unpacked");
    return false;
}

/* A gzip file may be several streams in a row, and zeros may pad it to a block's end. */
static bool gzip_stream_follows(const uint8_t *next, const uint8_t *end) {
    while (next < end && *next == 0)
        next++;
    return next < end;
}

static bool inflate_streams(unpacking *job, tt_error *error) {
    z_stream *stream = &job->stream;
    tt_bytes *unpacked = &job->to->bytes;
    const uint8_t *end = job->packed.data + job->packed.size;
    int status = Z_OK;
    while (status == Z_OK) {
        if (unpacked->size == job->capacity && !make_room_to_unpack(job, error))
            return false;
        const uint8_t *before = stream->next_in;
        stream->avail_in = (uInt)TT_MIN(end - before, TT_FILE_STRIDE);
        stream->next_out = (Bytef *)unpacked->data + unpacked->size;
        stream->avail_out = (uInt)TT_MIN(job->capacity - unpacked->size, (size_t)INT32_MAX);
        status = inflate(stream, Z_NO_FLUSH);
        tt_file_scanned(job->from, before, (size_t)(stream->next_in - before));
        unpacked->size = (size_t)(stream->next_out - unpacked->data);
        if (status == Z_STREAM_END && job->is_gzip && gzip_stream_follows(stream->next_in, end))
            status = inflateReset(stream);
    }
    if (status == Z_MEM_ERROR)
        return tt_fail_memory(error);
    return status == Z_STREAM_END ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   status == Z_BUF_ERROR ? "truncated: the %s stream ends early"
                                         : "damaged: the %s stream fails its checks",
                   job->is_gzip ? "gzip" : "deflate");
}

static bool run_unpacking(unpacking *job, tt_error *error) {
    *job->to = (tt_file){0};
    job->stream.next_in = (Bytef *)job->packed.data;
    if (inflateInit2(&job->stream, job->is_gzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK)
        return tt_fail_memory(error);
    bool unpacked = inflate_streams(job, error);
    inflateEnd(&job->stream);
    tt_file_release(job->from);
    return unpacked && tt_file_reserve(job->to, job->to->bytes.size, error);
}

bool tt_unpack_member(const tt_file *archive, tt_bytes packed, uint64_t size, tt_file *member,
                      tt_error *error) {
    return run_unpacking(&(unpacking){archive, packed, .claimed = size, .to = member}, error);
}

bool tt_file_open_unpacked(tt_file *file, const char *path, tt_error *error) {
    bool piped = strcmp(path, "-") == 0;
    if (!(piped ? tt_file_open_standard_input(file, error) : tt_file_open(file, path, error)))
        return false;
    if (tt_file_identify(file->bytes) != TT_FILE_GZIP)
        return true;
    tt_file packed = *file;
    bool unpacked =
        run_unpacking(&(unpacking){&packed, packed.bytes, .is_gzip = true, .to = file}, error);
    tt_file_close(&packed);
    if (!unpacked)
        tt_file_close(file);
    return unpacked || tt_fail_at(error, "%s", piped ? TT_STANDARD_INPUT : path);
}
