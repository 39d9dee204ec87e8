#include "data/picture.h"

#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Weights are fixed-point numbers, so that sums are exact. */
enum { RESAMPLE_BITS = 22 };

/* One axis of a resize, over pixels laid out as [outer, length, inner]. */
typedef struct {
    size_t outer, inner;
    size_t from, to; /* lengths */
    double span;     /* of the image in source pixels, the last of which may stand for less */
} resampling;

/* A triangle as wide as the step between results, and at least a pixel, which is what antialiases.
 * Returns how many pixels, from `first`, make up the result at `position`. */
static size_t weigh_source_pixels(const resampling *axis, size_t position, size_t *first,
                                  int32_t *weights) {
    double step = axis->span / (double)axis->to, radius = TT_MAX(step, 1);
    double centre = ((double)position + 0.5) * step, total = 0;
    *first = (size_t)TT_MAX(centre - radius + 0.5, 0);
    size_t end = TT_MIN((size_t)(centre + radius + 0.5), axis->from);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = *first; i < end; i++) {
            double height = TT_MAX(1 - fabs((double)i + 0.5 - centre) / radius, 0);
            if (pass == 0)
                total += height;
            else
                weights[i - *first] = (int32_t)(height / total * (1 << RESAMPLE_BITS) + 0.5);
        }
    }
    return end - *first;
}

static void resample_position(const resampling *axis, const uint8_t *from, const int32_t *weights,
                              size_t count, uint8_t *to) {
    size_t inner = axis->inner;
    for (size_t line = 0; line < axis->outer; line++) {
        for (size_t i = 0; i < inner; i++) {
            int32_t sum = 1 << (RESAMPLE_BITS - 1);
            for (size_t tap = 0; tap < count; tap++)
                sum += weights[tap] * from[(line * axis->from + tap) * inner + i];
            to[line * axis->to * inner + i] = (uint8_t)TT_MIN(sum >> RESAMPLE_BITS, 255);
        }
    }
}

/* Replaces the pixels. */
static bool resample_axis(uint8_t **pixels, const resampling *axis, tt_error *error) {
    if (axis->span == (double)axis->to)
        return true;
    uint8_t *result = calloc(axis->to, axis->outer * axis->inner);
    int32_t *weights = calloc(axis->from, sizeof *weights);
    if (!result || !weights) {
        free(result);
        free(weights);
        return tt_fail_memory(error);
    }
    for (size_t position = 0; position < axis->to; position++) {
        size_t first, count = weigh_source_pixels(axis, position, &first, weights);
        resample_position(axis, *pixels + first * axis->inner, weights, count,
                          result + position * axis->inner);
    }
    free(weights);
    free(*pixels);
    *pixels = result;
    return true;
}

static bool resize_image(tt_image *image, tt_extent size, tt_error *error) {
    double reduction = (double)image->reduction;
    resampling across = {image->size.height, image->channels, image->size.width, size.width,
                         (double)image->full.width / reduction};
    resampling down = {1, size.width * image->channels, image->size.height, size.height,
                       (double)image->full.height / reduction};
    image->size = size;
    return resample_axis(&image->pixels, &across, error) &&
           resample_axis(&image->pixels, &down, error);
}

/* EXIF's orientations 5 to 8 exchange the axes. */
static tt_extent turn_extent(tt_extent size, int orientation) {
    return orientation >= 5 ? (tt_extent){size.height, size.width} : size;
}

static void turn_upright(const tt_image *image, tt_picture *picture) {
    int turn = image->orientation;
    bool from_right = turn == 2 || turn == 3 || turn == 7 || turn == 8;
    bool from_bottom = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    size_t area = picture->size.width * picture->size.height;
    for (size_t y = 0; y < picture->size.height; y++) {
        for (size_t x = 0; x < picture->size.width; x++) {
            size_t column = turn >= 5 ? y : x, row = turn >= 5 ? x : y;
            column = from_right ? image->size.width - 1 - column : column;
            row = from_bottom ? image->size.height - 1 - row : row;
            const uint8_t *pixel =
                image->pixels + (row * image->size.width + column) * image->channels;
            for (size_t channel = 0; channel < image->channels; channel++)
                picture->pixels[channel * area + y * picture->size.width + x] = pixel[channel];
        }
    }
}

/* No more than can be addressed at 4 bytes each, whatever a stranger's spec allows. */
static uint64_t most_picture_pixels(const tt_framing *framing) {
    return (uint64_t)TT_MIN(framing->settings->max_pixels, PTRDIFF_MAX / 4);
}

/* What a picture must cover. */
static tt_extent least_picture_size(const tt_framing *framing) {
    size_t side = framing->settings->resize == TT_UNSET ? 0 : (size_t)framing->settings->resize;
    return (tt_extent){TT_MAX(framing->size.width, side), TT_MAX(framing->size.height, side)};
}

/* The side that sticks out is rounded down, as torchvision's is. */
static bool choose_picture_size(const tt_image *image, const tt_framing *framing, tt_extent *size,
                                tt_error *error) {
    tt_extent upright = turn_extent(image->full, image->orientation);
    tt_extent least = least_picture_size(framing);
    uint64_t width = least.width, height = least.height;
    if (!framing->settings->stretch) {
        width = TT_MAX(width, (uint64_t)least.height * upright.width / upright.height);
        height = TT_MAX(height, (uint64_t)least.width * upright.height / upright.width);
    }
    *size = (tt_extent){(size_t)width, (size_t)height};
    /* Rows are resized first, while the image still has all of them. */
    double halfway =
        (double)turn_extent(*size, image->orientation).width * (double)image->size.height;
    return TT_MAX((double)width * (double)height, halfway) <=
               (double)most_picture_pixels(framing) ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "resized from %zu x %zu, it would have more pixels than data.max_pixels allows",
                   upright.width, upright.height);
}

bool tt_picture_make(tt_bytes file, const tt_framing *framing, tt_picture *picture,
                     tt_error *error) {
    tt_extent least = least_picture_size(framing);
    /* JPEG's own reduction is coarse, so it leaves the last halving to the filter. */
    tt_image_request request = {framing->channels, 2 * TT_MAX(least.width, least.height),
                                most_picture_pixels(framing)};
    tt_image image;
    *picture = (tt_picture){0};
    bool decoded = tt_image_decode(file, &request, &image, error);
    if (decoded)
        picture->work_bytes = (double)file.size + 2 * (double)image.size.width *
                                                      (double)image.size.height *
                                                      (double)image.channels;
    if (decoded && choose_picture_size(&image, framing, &picture->size, error) &&
        resize_image(&image, turn_extent(picture->size, image.orientation), error)) {
        picture->pixels =
            calloc(TT_MAX(picture->size.width * picture->size.height, 1), image.channels);
        if (picture->pixels)
            turn_upright(&image, picture);
        else
            (void)tt_fail_memory(error);
    }
    free(image.pixels);
    return picture->pixels != NULL;
}

/* Where a crop starts on an axis with `spare` pixels. A centre's half goes to the even side, as in
 * torchvision. */
static int64_t choose_crop_start(size_t spare, const tt_data_settings *settings,
                                 const uint64_t *key, uint64_t axis) {
    if (!key || !settings->random_crop)
        return (int64_t)(spare / 2 + (spare % 4 == 3));
    uint64_t places = spare + 2 * (uint64_t)settings->crop_padding + 1;
    return (int64_t)(tt_random_bits(*key, axis) % places) - settings->crop_padding;
}

void tt_picture_crop(const tt_picture *picture, const tt_framing *framing, const uint64_t *key,
                     uint8_t *to) {
    const tt_data_settings *settings = framing->settings;
    int64_t left = choose_crop_start(picture->size.width - framing->size.width, settings, key, 0);
    int64_t top = choose_crop_start(picture->size.height - framing->size.height, settings, key, 1);
    bool flips = key && settings->random_flip && tt_random_bits(*key, 2) % 2;
    int64_t width = (int64_t)framing->size.width, height = (int64_t)framing->size.height;
    int64_t columns = (int64_t)picture->size.width, rows = (int64_t)picture->size.height;
    int64_t first = TT_MAX(-left, 0), end = TT_MIN(width, columns - left);
    for (int64_t channel = 0; channel < (int64_t)framing->channels; channel++) {
        for (int64_t y = top; y < top + height; y++, to += width) {
            memset(to, 0, (size_t)width);
            if (y < 0 || y >= rows)
                continue;
            const uint8_t *line = picture->pixels + (channel * rows + y) * columns;
            for (int64_t x = first; x < end; x++)
                to[flips ? width - 1 - x : x] = line[left + x];
        }
    }
}
