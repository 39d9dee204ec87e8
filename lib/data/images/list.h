/* Finds the image files that a dataset's paths stand for, and works out which folders are parts,
 * such as train/ and test/, and which are classes. The list lives in the dataset's arena. */
#ifndef TT_DATA_IMAGES_LIST_H
#define TT_DATA_IMAGES_LIST_H

#include "data/dataset.h"
#include "data/images/picture.h"

typedef struct {
    const char *path;
    int32_t folder; /* its class's, in the list's `folders`; -1 outside any */
    bool is_named;  /* by the user, not found in a folder */
    bool is_pipe;
    bool is_in_val; /* a part for validation, beside one for training */

    /* For the reader and the loader to fill. */
    bool failed;
    int32_t label; /* -1 if the model has no class for it */
    tt_row_key pixels_key;
    uint64_t digest; /* of its bytes */
    uint64_t stamp;  /* of its inode, size and times when those were last read */
    tt_picture kept; /* its pixels are NULL unless it is held in memory */
    tt_error *fault; /* why it `failed`, or NULL */
} tt_image_file;

typedef struct {
    tt_image_file *files; /* those of a class's folder are together */
    size_t count;
    tt_dictionary folders; /* the names of the classes' folders; the owner frees it */
    const char *ambiguity; /* if those may not be the classes, the message to refuse them with */
} tt_image_list;

#define TT_EACH_IMAGE(file, list) \
    for (tt_image_file * (file) = (list)->files; (file) < (list)->files + (list)->count; (file)++)

/* `known` has the model's classes, if any. With `takes_validation`, a val/ beside train/ is listed
 * too. The list is not empty. */
bool tt_list_images(tt_dataset *dataset, const tt_dictionary *known, bool takes_validation,
                    tt_image_list *list, tt_error *error);

#endif
