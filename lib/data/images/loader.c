#include "data/images/loader.h"

#include "base/machine.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <zlib.h>

enum { MOST_DECODING_THREADS = 8, STAGED_IMAGE_BYTES = 32 << 20 };

typedef struct {
    size_t kept, metadata; /* the second is for each thread */
    double decoding;       /* for all threads; one may take more if it works alone */
} image_budget;

/* The budget grows in steps, or raising the limit as a refusal asks would raise the need too. */
static image_budget budget_for_images(double memory_limit) {
    if (memory_limit <= 0)
        return (image_budget){32 << 20, 64 << 20, INFINITY};
    return memory_limit < 256 << 20 ? (image_budget){4 << 20, 1 << 20, 12 << 20}
                                    : (image_budget){32 << 20, 8 << 20, 96 << 20};
}

static bool open_listed_file(const tt_image_loader *loader, const tt_image_file *file,
                             tt_file *opened, tt_error *error) {
    if (file != loader->list->files || !loader->first_file->bytes.data)
        return (file->is_named ? tt_file_open : tt_file_open_found)(opened, file->path, error);
    *opened = *loader->first_file;
    return true;
}

static void close_listed_file(const tt_image_loader *loader, tt_file *opened) {
    if (opened->bytes.data == loader->first_file->bytes.data)
        tt_file_release(opened);
    else
        tt_file_close(opened);
}

/* 0 for one that is not there. */
static uint64_t stamp_listed_file(const tt_image_file *file) {
    struct stat status;
    if (stat(file->path, &status) != 0)
        return 0;
    const int64_t facts[] = {(int64_t)status.st_ino, status.st_size,        status.st_mtim.tv_sec,
                             status.st_mtim.tv_nsec, status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    uint64_t stamp = 0;
    for (size_t i = 0; i < TT_COUNT(facts); i++)
        stamp = tt_random_bits(stamp, (uint64_t)facts[i]);
    return stamp;
}

static bool decode_listed_file(const tt_image_loader *loader, tt_image_file *file,
                               tt_picture *picture, tt_error *error) {
    tt_file opened;
    if (!open_listed_file(loader, file, &opened, error))
        return false;
    uint64_t digest = tt_random_bits(opened.bytes.size, tt_file_checksum(&opened, opened.bytes));
    bool made = file->digest && digest != file->digest
                    ? tt_fail(error, TTRAIN_ERROR_DATA, "it has changed since it was first read")
                    : tt_picture_decode_resized(&opened, &loader->transform, loader->allowed_bytes,
                                                picture, error);
    close_listed_file(loader, &opened);
    if (made && !file->digest)
        file->digest = digest;
    return made || tt_fail_at(error, "%s", file->path);
}

/* The pixels are NULL if it failed. */
static tt_picture read_listed_file(const tt_image_loader *loader, tt_image_file *file) {
    tt_picture picture = {0};
    tt_error error;
    if (file->failed || decode_listed_file(loader, file, &picture, &error))
        return picture;
    file->failed = true;
    file->fault = malloc(sizeof error);
    if (file->fault)
        *file->fault = error;
    return picture;
}

bool tt_image_file_fault(const tt_image_file *file, tt_error *error) {
    if (!file->fault)
        return tt_fail_memory(error);
    *error = *file->fault;
    return false;
}

/* Which pictures are kept depends on timing, and changes no result. */
static void decode_and_cache_file(void *context, size_t item) {
    tt_image_loader *loader = context;
    tt_image_file *file = &loader->list->files[item];
    file->stamp = stamp_listed_file(file);
    tt_picture picture = read_listed_file(loader, file);
    size_t bytes = picture.size.width * picture.size.height * loader->transform.channels;
    if (picture.pixels)
        file->pixels_key = (tt_row_key)crc32_z(picture.size.width, picture.pixels, bytes);
    if (picture.pixels && atomic_load(&loader->spent) < loader->kept_bytes &&
        atomic_fetch_add(&loader->spent, bytes) + bytes <= loader->kept_bytes)
        file->kept = picture;
    else
        free(picture.pixels);
}

/* Finds the file that takes the most to decode. A fault in one is left for its decoding to find. A
 * pipe can be read only once, so it gets what the files need, or one thread's share. */
static const char *find_costliest_file(tt_image_loader *loader, double share) {
    const char *largest = loader->list->files->path;
    loader->allowed_bytes = 0;
    TT_EACH_IMAGE (file, loader->list) {
        tt_file opened;
        tt_error ignored;
        double bytes = file->is_pipe ? share : 0;
        if (!file->is_pipe && open_listed_file(loader, file, &opened, &ignored)) {
            bytes = tt_picture_work_bytes(&opened, &loader->transform, &ignored);
            close_listed_file(loader, &opened);
        }
        largest = bytes > loader->allowed_bytes ? file->path : largest;
        loader->allowed_bytes = TT_MAX(loader->allowed_bytes, bytes);
    }
    return largest;
}

static double bytes_of_all_decoders(const tt_image_loader *loader) {
    return (loader->threads + 1) *
           (loader->allowed_bytes + (double)loader->transform.metadata_bytes);
}

/* The thread that waits for the others decodes too, so there may be no others. */
static bool fit_loader_in_limit(tt_image_loader *loader, double limit, tt_error *error) {
    image_budget budget = budget_for_images(limit);
    loader->kept_bytes = budget.kept;
    loader->transform.metadata_bytes = budget.metadata;
    loader->allowed_bytes = INFINITY;
    if (limit <= 0)
        return true;
    const char *largest = find_costliest_file(loader, budget.decoding);
    while (loader->threads && bytes_of_all_decoders(loader) > budget.decoding)
        loader->threads--;
    double kept = TT_MIN((double)budget.kept, (double)loader->list->count * loader->allowed_bytes);
    double bytes = bytes_of_all_decoders(loader) + kept + 2 * (double)loader->row_bytes;
    return tt_check_memory_limit(limit, bytes, error) || tt_fail_at(error, "%s", largest);
}

bool tt_image_loader_open(tt_image_loader *loader, double memory_limit, tt_error *error) {
    const tt_image_transform *transform = &loader->transform;
    loader->row_bytes = transform->channels * transform->size.height * transform->size.width;
    loader->capacity =
        TT_MIN(TT_MAX(STAGED_IMAGE_BYTES / loader->row_bytes, 2), (size_t)TT_MOST_STAGED_IMAGES);
    loader->threads = TT_MIN(TT_MAX(loader->threads, 1), MOST_DECODING_THREADS);
    if (!fit_loader_in_limit(loader, memory_limit, error))
        return false;
    loader->staged = calloc(loader->capacity, loader->row_bytes);
    if (!loader->staged)
        return tt_fail_memory(error);
    loader->background = tt_background_create(loader->threads, error);
    if (!loader->background)
        return false;
    tt_background_start(loader->background, loader->list->count, decode_and_cache_file, loader);
    tt_background_finish(loader->background);
    return true;
}

double tt_image_loader_work_bytes(const tt_image_loader *loader) {
    for (size_t i = 0; isfinite(loader->allowed_bytes) && i < loader->list->count; i++)
        if (!loader->list->files[i].kept.pixels)
            return bytes_of_all_decoders(loader);
    return 0;
}

void tt_image_loader_close(tt_image_loader *loader) {
    tt_background_free(loader->background);
    free(loader->staged);
    for (size_t i = 0; loader->list && i < loader->list->count; i++) {
        free(loader->list->files[i].kept.pixels);
        free(loader->list->files[i].fault);
    }
}

static void stage_image_row(void *context, size_t item) {
    const tt_image_loader *loader = context;
    tt_image_file *file = &loader->list->files[loader->rows[item]];
    uint8_t *to = loader->staged + item * loader->row_bytes;
    uint64_t key = tt_random_bits(loader->epoch_key, loader->rows[item]);
    tt_picture picture = file->kept.pixels ? file->kept : read_listed_file(loader, file);
    if (picture.pixels)
        tt_picture_crop(&picture, &loader->transform, loader->varies ? &key : NULL, to);
    if (!file->kept.pixels)
        free(picture.pixels);
}

void tt_image_loader_request(tt_image_loader *loader, const size_t *rows, size_t count,
                             const tt_batch *batch) {
    if (count == loader->count && batch->varies == loader->varies &&
        batch->epoch_key == loader->epoch_key &&
        memcmp(rows, loader->rows, count * sizeof *rows) == 0)
        return;
    tt_background_cancel(loader->background);
    memcpy(loader->rows, rows, count * sizeof *rows);
    loader->count = count;
    loader->varies = batch->varies;
    loader->epoch_key = batch->epoch_key;
    tt_background_start(loader->background, count, stage_image_row, loader);
}

void tt_image_loader_wait(tt_image_loader *loader) {
    tt_background_finish(loader->background);
}

/* A pipe, and a file that is open already, are never read again. A file that has only been touched
 * still has its digest. */
void tt_image_loader_check(tt_image_loader *loader, size_t row) {
    tt_image_file *file = &loader->list->files[row];
    if (file->is_pipe || (row == 0 && loader->first_file->bytes.data))
        return;
    uint64_t stamp = stamp_listed_file(file);
    if (stamp == file->stamp)
        return;
    tt_image_loader_wait(loader); /* so that no more decode at once than the memory allows */
    file->stamp = stamp;
    free(read_listed_file(loader, file).pixels);
}
