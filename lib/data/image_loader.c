#include "data/image_loader.h"

#include "base/random.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* Every decoding thread may hold a whole photo. */
enum { MOST_DECODING_THREADS = 8, STAGED_IMAGE_BYTES = 32 << 20 };

static bool decode_listed_file(const tt_image_loader *loader, tt_image_file *file,
                               tt_picture *picture, tt_error *error) {
    tt_file opened = {0};
    bool is_open = file == loader->list->files && loader->first_file.data;
    if (!is_open &&
        !(file->is_named ? tt_file_open : tt_file_open_found)(&opened, file->path, error))
        return false;
    tt_bytes bytes = is_open ? loader->first_file : opened.bytes;
    uint64_t digest = tt_random_bits(bytes.size, crc32_z(0, bytes.data, bytes.size));
    bool made = file->digest && digest != file->digest
                    ? tt_fail(error, TTRAIN_ERROR_DATA, "it has changed since it was first read")
                    : tt_picture_make(bytes, &loader->framing, picture, error);
    tt_file_close(&opened);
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
static void check_listed_file(void *context, size_t item) {
    tt_image_loader *loader = context;
    tt_image_file *file = &loader->list->files[item];
    tt_picture picture = read_listed_file(loader, file);
    file->work_bytes = picture.work_bytes;
    size_t bytes = picture.size.width * picture.size.height * loader->framing.channels;
    if (picture.pixels && atomic_load(&loader->spent) < loader->budget &&
        atomic_fetch_add(&loader->spent, bytes) + bytes <= loader->budget)
        file->kept = picture;
    else
        free(picture.pixels);
}

bool tt_image_loader_open(tt_image_loader *loader, int threads, tt_error *error) {
    const tt_framing *framing = &loader->framing;
    loader->row_bytes = framing->channels * framing->size.height * framing->size.width;
    loader->capacity =
        TT_MIN(TT_MAX(STAGED_IMAGE_BYTES / loader->row_bytes, 2), (size_t)TT_MOST_STAGED_IMAGES);
    loader->staged = calloc(loader->capacity, loader->row_bytes);
    if (!loader->staged)
        return tt_fail_memory(error);
    loader->threads = TT_MIN(TT_MAX(threads, 1), MOST_DECODING_THREADS);
    loader->background = tt_background_create(loader->threads, error);
    if (!loader->background)
        return false;
    tt_background_start(loader->background, loader->list->count, check_listed_file, loader);
    tt_background_finish(loader->background);
    return true;
}

double tt_image_loader_work_bytes(const tt_image_loader *loader) {
    double most = 0;
    bool decodes = false;
    for (size_t i = 0; i < loader->list->count; i++) {
        most = TT_MAX(most, loader->list->files[i].work_bytes);
        decodes |= !loader->list->files[i].kept.pixels;
    }
    return decodes ? most * loader->threads : 0;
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
        tt_picture_crop(&picture, &loader->framing, loader->varies ? &key : NULL, to);
    else
        memset(to, 0, loader->row_bytes);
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
