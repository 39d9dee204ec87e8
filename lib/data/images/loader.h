/* Decodes a list's images on threads of its own, ahead of their use. It holds one batch of rows and
 * as many pictures as a fixed budget allows; the others are decoded each time. It borrows the list,
 * and owns what it leaves in the files' `kept` and `fault`. Zeroed, it can be closed. */
#ifndef TT_DATA_IMAGES_LOADER_H
#define TT_DATA_IMAGES_LOADER_H

#include "data/images/list.h"
#include "thread/background.h"

#include <stdatomic.h>

enum { TT_MOST_STAGED_IMAGES = 1024 };

typedef struct {
    tt_image_list *list;
    tt_image_transform transform;
    const tt_file *first_file; /* not empty if the list's first is open already */
    int threads;               /* that decode beside the caller's; opening may change it */

    /* The rest is the loader's own. */
    tt_background *background;
    size_t kept_bytes; /* the most for pictures that are kept */
    atomic_size_t spent;
    double allowed_bytes; /* for each to decode with; infinite without a memory limit */
    uint8_t *staged;      /* [capacity, row_bytes] */
    size_t capacity, row_bytes;
    size_t rows[TT_MOST_STAGED_IMAGES], count; /* being staged */
    bool varies;
    uint64_t epoch_key;
} tt_image_loader;

/* Reads every file once, which sets its `digest` and `pixels_key`, or `failed`. `capacity` is 2
 * or more. Under a memory limit it reads the headers first, and fails if one cannot fit. */
bool tt_image_loader_open(tt_image_loader *loader, double memory_limit, tt_error *error);
void tt_image_loader_close(tt_image_loader *loader);

/* What decoding may take of a memory limit while rows are staged: nothing if all are kept. */
double tt_image_loader_work_bytes(const tt_image_loader *loader);

/* Begins to stage up to `capacity` rows, unless they are under way. */
void tt_image_loader_request(tt_image_loader *loader, const size_t *rows, size_t count,
                             const tt_batch *batch);

/* Waits until they are in `staged`. A file that can no longer be read is `failed`, and is not
 * staged. */
void tt_image_loader_wait(tt_image_loader *loader);

/* Makes a file `failed` if it has vanished or changed. That takes one system call, unless its size
 * or times are new. */
void tt_image_loader_check(tt_image_loader *loader, size_t row);

/* Sets the error to why a file `failed`, and returns false. */
bool tt_image_file_fault(const tt_image_file *file, tt_error *error);

#endif
