/* Finds the image files that a dataset's paths stand for, in an order that depends on their names
 * alone. The list lives in the dataset's arena. */
#ifndef TT_DATA_IMAGE_LIST_H
#define TT_DATA_IMAGE_LIST_H

#include "data/dataset.h"
#include "data/picture.h"

typedef struct {
    const char *path;
    const char *class_name; /* NULL outside any class's folder */
    bool is_named;          /* by the user, not found in a folder */
    bool is_held_out;

    /* For the reader and the loader to fill. */
    int32_t label;
    uint64_t digest;
    tt_picture kept; /* its pixels are NULL unless it is held in memory */
    tt_error *fault; /* why it could not be read, or NULL */
    bool failed, was_reported;
    double work_bytes; /* of its picture */
} tt_image_file;

typedef struct {
    tt_image_file *files; /* those of a class's folder are together */
    size_t count;
} tt_image_list;

/* With `takes_validation`, a val/ beside train/ is listed too, as held out. The list is not empty.
 */
bool tt_list_images(tt_dataset *dataset, bool takes_validation, tt_image_list *list,
                    tt_error *error);

#endif
