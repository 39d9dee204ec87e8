/* Decodes JPEG and PNG files, through libjpeg, libspng and libexif. A tt_image owns its pixels,
 * which the caller releases with free(). Messages do not name the file. A build with
 * TTRAIN_NO_IMAGES needs none of those libraries, and decodes nothing. */
#ifndef TT_FORMAT_IMAGE_H
#define TT_FORMAT_IMAGE_H

#include "format/file.h"

typedef struct {
    size_t width, height;
} tt_extent;

typedef struct {
    size_t channels; /* 1 for grey, 3 for RGB */
    size_t side;     /* a JPEG may come reduced, as long as both sides keep this many pixels */
    uint64_t max_pixels;
} tt_image_request;

typedef struct {
    uint8_t *pixels; /* [size.height, size.width, channels] */
    size_t channels;
    tt_extent size;
    tt_extent full;   /* the size in the file: `size` is this over `reduction`, rounded up */
    size_t reduction; /* 1, 2, 4 or 8 */
    int orientation;  /* EXIF's, from 1 to 8; it has not been applied */
} tt_image;

/* By the first bytes alone. */
bool tt_is_image(tt_bytes bytes);

/* By the extension, in either case. */
bool tt_is_image_name(const char *path);

/* Fails in a build without images. */
bool tt_images_available(tt_error *error);

/* Transparency is dropped. Damage is TTRAIN_ERROR_DATA, and leaves nothing to free. */
bool tt_image_decode(tt_bytes bytes, const tt_image_request *request, tt_image *image,
                     tt_error *error);

#endif
