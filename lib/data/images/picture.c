#include "data/images/picture.h"

#include "base/arena.h"
#include "base/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Weights are fixed-point numbers, so that sums are exact. */
enum { RESAMPLE_BITS = 22 };

static double triangle_filter(double x) {
    return TT_MAX(1 - x, 0);
}

/* Keys's cubic, with a = -0.5 as in Pillow. */
static double cubic_filter(double x) {
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

/* A filter weighs a pixel by its distance, and is 0 from `support` on. */
typedef struct {
    double (*height)(double distance);
    double support;
} resampling_filter;

static const resampling_filter resampling_filters[] = {
    [TT_BILINEAR] = {triangle_filter, 1}, [TT_BICUBIC] = {cubic_filter, 2}};

/* One axis of a resize. Each result is a weighted sum of a run of source pixels. */
typedef struct {
    size_t from, to; /* lengths */
    double span;     /* of the image in source pixels, the last of which may stand for less */
    const resampling_filter *filter;
    size_t taps; /* the longest run */
    struct source_run {
        size_t first, count;
    } * runs;         /* [to] */
    int32_t *weights; /* [to, taps] */
} resampling;

static resampling plan_resampling(size_t from, size_t to, double span,
                                  const resampling_filter *filter) {
    double taps = 2 * filter->support * TT_MAX(span / (double)to, 1) + 2;
    return (resampling){from, to, span, filter, .taps = (size_t)TT_MIN(taps, (double)from)};
}

static double resampling_bytes(const resampling *axis) {
    return (double)axis->to * (sizeof *axis->runs + (double)axis->taps * sizeof *axis->weights);
}

/* The filter is stretched to the step between results, if that is over a pixel, which is what
 * antialiases. Returns how many pixels, from `first`, make up the result at `position`. */
static size_t compute_filter_weights(const resampling *axis, size_t position, size_t *first,
                                     int32_t *weights) {
    double step = axis->span / (double)axis->to, stretch = TT_MAX(step, 1);
    double radius = axis->filter->support * stretch;
    double centre = ((double)position + 0.5) * step, total = 0;
    *first = (size_t)TT_MAX(centre - radius + 0.5, 0);
    size_t end = TT_MIN((size_t)(centre + radius + 0.5), axis->from);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = *first; i < end; i++) {
            double height = axis->filter->height(fabs((double)i + 0.5 - centre) / stretch);
            if (pass == 0)
                total += height;
            else
                weights[i - *first] =
                    (int32_t)(height / total * (1 << RESAMPLE_BITS) + copysign(0.5, height));
        }
    }
    return end - *first;
}

static bool prepare_resampling(resampling *axis, tt_arena *arena, tt_error *error) {
    axis->runs = tt_arena_allocate(arena, axis->to, sizeof *axis->runs, error);
    axis->weights = tt_arena_allocate(arena, axis->to, axis->taps * sizeof *axis->weights, error);
    if (!axis->runs || !axis->weights)
        return false;
    for (size_t i = 0; i < axis->to; i++)
        axis->runs[i].count =
            compute_filter_weights(axis, i, &axis->runs[i].first, axis->weights + i * axis->taps);
    return true;
}

/* Makes up to 3 neighbouring results in one pass, which is faster than one at a time. */
static inline void sum_weighted_run(const uint8_t *run, size_t stride, const int32_t *weights,
                                    size_t count, size_t results, uint8_t *to) {
    int32_t sums[3] = {0};
    for (size_t tap = 0; tap < count; tap++) {
#pragma GCC unroll 3
        for (size_t i = 0; i < results; i++)
            sums[i] += weights[tap] * run[tap * stride + i];
    }
#pragma GCC unroll 3
    for (size_t i = 0; i < results; i++)
        to[i] = (uint8_t)TT_MIN((TT_MAX(sums[i], 0) + (1 << (RESAMPLE_BITS - 1))) >> RESAMPLE_BITS,
                                255);
}

/* Resamples from [axis->from, inner] to [axis->to, inner]. */
static void resample_axis(const resampling *axis, const uint8_t *from, size_t inner, uint8_t *to) {
    if (axis->span == (double)axis->to) {
        memcpy(to, from, axis->to * inner);
        return;
    }
    for (size_t position = 0; position < axis->to; position++) {
        const int32_t *weights = axis->weights + position * axis->taps;
        const uint8_t *run = from + axis->runs[position].first * inner;
        size_t count = axis->runs[position].count;
        size_t i = 0;
        for (; i + 3 <= inner; i += 3, to += 3)
            sum_weighted_run(run + i, inner, weights, count, 3, to);
        for (; i < inner; i++, to++)
            sum_weighted_run(run + i, inner, weights, count, 1, to);
    }
}

/* EXIF's orientations 5 to 8 exchange the axes. */
static tt_extent orient_extent(tt_extent size, int orientation) {
    return orientation >= 5 ? (tt_extent){size.height, size.width} : size;
}

/* Fills the picture from `pixels`, which are [height, width, channels] as the file has them. */
static void turn_upright(const uint8_t *pixels, size_t channels, int turn, tt_picture *picture) {
    tt_extent stored = orient_extent(picture->size, turn);
    bool from_right = turn == 2 || turn == 3 || turn == 7 || turn == 8;
    bool from_bottom = turn == 3 || turn == 4 || turn == 6 || turn == 7;
    size_t area = picture->size.width * picture->size.height;
    for (size_t y = 0; y < picture->size.height; y++) {
        for (size_t x = 0; x < picture->size.width; x++) {
            size_t column = turn >= 5 ? y : x, row = turn >= 5 ? x : y;
            column = from_right ? stored.width - 1 - column : column;
            row = from_bottom ? stored.height - 1 - row : row;
            const uint8_t *pixel = pixels + (row * stored.width + column) * channels;
            for (size_t channel = 0; channel < channels; channel++)
                picture->pixels[channel * area + y * picture->size.width + x] = pixel[channel];
        }
    }
}

/* This is no more than can be addressed at 4 bytes each, whatever a stranger's spec allows. */
static uint64_t most_picture_pixels(const tt_image_transform *transform) {
    return (uint64_t)TT_MIN(transform->settings->max_pixels, PTRDIFF_MAX / 4);
}

/* What a picture must cover. */
static tt_extent least_picture_size(const tt_image_transform *transform) {
    size_t side = transform->settings->resize == TT_UNSET ? 0 : (size_t)transform->settings->resize;
    return (tt_extent){TT_MAX(transform->size.width, side), TT_MAX(transform->size.height, side)};
}

/* The side that sticks out is rounded down, as torchvision's is. */
static bool choose_picture_size(const tt_image *image, int orientation,
                                const tt_image_transform *transform, tt_extent *size,
                                tt_error *error) {
    tt_extent upright = orient_extent(image->full, orientation);
    tt_extent least = least_picture_size(transform);
    uint64_t width = least.width, height = least.height;
    if (!transform->settings->stretch) {
        width = TT_MAX(width, (uint64_t)least.height * upright.width / upright.height);
        height = TT_MAX(height, (uint64_t)least.width * upright.height / upright.width);
    }
    *size = (tt_extent){(size_t)width, (size_t)height};
    /* Rows are resized first, while the image still has all of them. */
    double halfway = (double)orient_extent(*size, orientation).width * (double)image->size.height;
    return TT_MAX((double)width * (double)height, halfway) <=
               (double)most_picture_pixels(transform) ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "resized from %zu x %zu, it would have more pixels than data.max_pixels allows",
                   upright.width, upright.height);
}

/* Each row is resized as it is decoded, and the columns at the end, unless those come first. */
typedef struct {
    const tt_image_transform *transform;
    tt_picture *picture;
    double allowed_bytes, work_bytes;
    int orientation; /* 0 to take the header's */
    resampling across, down;
    bool down_first;
    uint8_t *rows; /* [down.from, row_bytes]: of across.to pixels, or with `down_first` all */
    size_t row_count, row_bytes;
    tt_arena arena; /* all but the picture's pixels */
} picture_job;

/* Pixels are rounded after each axis, so the order shows in them. Pillow 13 starts with the height
 * if that loses over twice as many pixels as the width. A JPEG that its decoder has reduced is not
 * Pillow's in any case. */
static bool resizes_down_first(const picture_job *job, const tt_image *image) {
    if (job->transform->settings->resize_order != TT_RESIZE_AS_PILLOW || image->reduction > 1 ||
        (double)job->across.from * (double)job->down.to >
            (double)most_picture_pixels(job->transform))
        return false;
    tt_extent from = orient_extent(image->full, job->orientation), to = job->picture->size;
    double lost_height = (double)from.height - (double)to.height;
    bool height_first = lost_height > TT_MAX(2 * ((double)from.width - (double)to.width), 0);
    return height_first != (job->orientation >= 5);
}

static bool plan_picture(void *context, const tt_image *image, tt_error *error) {
    picture_job *job = context;
    tt_picture *picture = job->picture;
    job->orientation = job->orientation ? job->orientation : image->orientation;
    if (!choose_picture_size(image, job->orientation, job->transform, &picture->size, error))
        return false;
    tt_extent size = orient_extent(picture->size, job->orientation);
    double reduction = (double)image->reduction;
    const resampling_filter *filter = &resampling_filters[job->transform->settings->interpolation];
    job->across = plan_resampling(image->size.width, size.width,
                                  (double)image->full.width / reduction, filter);
    job->down = plan_resampling(image->size.height, size.height,
                                (double)image->full.height / reduction, filter);
    job->down_first = resizes_down_first(job, image);
    job->row_bytes = (job->down_first ? image->size.width : size.width) * job->transform->channels;
    double picture_bytes =
        (double)size.width * (double)size.height * (double)job->transform->channels;
    size_t held_rows = image->size.height + (job->down_first ? size.height : 0);
    job->work_bytes = image->work_bytes + resampling_bytes(&job->across) +
                      resampling_bytes(&job->down) + (double)job->row_bytes * (double)held_rows +
                      2 * picture_bytes;
    return true;
}

static bool begin_picture(void *context, const tt_image *image, tt_error *error) {
    picture_job *job = context;
    if (!plan_picture(job, image, error))
        return false;
    if (job->work_bytes > job->allowed_bytes)
        return tt_fail(error, TTRAIN_ERROR_MEMORY, "decoding it takes more memory than %s leaves",
                       tt_setting_name("memory_limit"));
    return (job->rows = tt_arena_allocate(&job->arena, job->down.from, job->row_bytes, error)) &&
           prepare_resampling(&job->across, &job->arena, error) &&
           prepare_resampling(&job->down, &job->arena, error);
}

static void take_picture_row(void *context, const uint8_t *pixels) {
    picture_job *job = context;
    uint8_t *row = job->rows + job->row_count++ * job->row_bytes;
    if (job->down_first)
        memcpy(row, pixels, job->row_bytes);
    else
        resample_axis(&job->across, pixels, job->transform->channels, row);
}

static bool finish_picture(picture_job *job, tt_error *error) {
    tt_picture *picture = job->picture;
    size_t channels = job->transform->channels, row_bytes = job->across.to * channels;
    uint8_t *resized = tt_arena_allocate(&job->arena, job->down.to, row_bytes, error);
    uint8_t *lowered = job->down_first
                           ? tt_arena_allocate(&job->arena, job->down.to, job->row_bytes, error)
                           : resized;
    if (!resized || !lowered || !(picture->pixels = calloc(job->down.to, row_bytes)))
        return tt_fail_memory(error);
    resample_axis(&job->down, job->rows, job->row_bytes, lowered);
    for (size_t y = 0; job->down_first && y < job->down.to; y++)
        resample_axis(&job->across, lowered + y * job->row_bytes, channels,
                      resized + y * row_bytes);
    turn_upright(resized, channels, job->orientation, picture);
    return true;
}

static tt_image_request request_for_picture(const tt_image_transform *transform) {
    tt_extent least = least_picture_size(transform);
    /* JPEG's own reduction is coarse, so it leaves the last halving to the filter. */
    return (tt_image_request){transform->channels, 2 * TT_MAX(least.width, least.height),
                              most_picture_pixels(transform), transform->metadata_bytes,
                              transform->drops_transparency ? TT_BACKDROP_NONE : TT_BACKDROP_WHITE};
}

double tt_picture_work_bytes(const tt_file *file, const tt_image_transform *transform,
                             tt_error *error) {
    tt_image_request request = request_for_picture(transform);
    tt_image image;
    tt_picture picture = {0};
    picture_job job = {transform, .picture = &picture};
    if (!tt_image_decode(file, &request, &(tt_image_sink){plan_picture, NULL, &job}, &image, error))
        return 0;
    /* A PNG may say only after its pixels that it lies on its side. */
    double bytes = job.work_bytes;
    job.orientation = image.orientation >= 5 ? 1 : 5;
    (void)plan_picture(&job, &image, error);
    return TT_MAX(bytes, job.work_bytes);
}

/* The backdrop and the orientation are guessed, and the file is decoded again if that was wrong. */
bool tt_picture_decode_resized(const tt_file *file, const tt_image_transform *transform,
                               double allowed_bytes, tt_picture *picture, tt_error *error) {
    tt_image_request request = request_for_picture(transform);
    tt_image image = {0};
    *picture = (tt_picture){0};
    bool going = true;
    for (int pass = 0; going && !picture->pixels; pass++) {
        picture_job job = {transform, picture, allowed_bytes, .orientation = image.orientation};
        tt_image_sink sink = {begin_picture, take_picture_row, &job};
        going = tt_image_decode(file, &request, &sink, &image, error);
        bool guessed = image.backdrop == request.backdrop && image.orientation == job.orientation;
        if (going && (guessed || pass > 0))
            going = finish_picture(&job, error);
        request.backdrop = image.backdrop;
        tt_arena_free(&job.arena);
    }
    return going;
}

/* Where a crop starts on an axis with `spare` pixels. */
static int64_t choose_crop_start(size_t spare, const tt_data_settings *settings,
                                 const uint64_t *key, uint64_t axis) {
    if (!key || !settings->random_crop)
        return (int64_t)(spare / 2 +
                         (settings->crop_rounding == TT_CROP_TO_EVEN && spare % 4 == 3));
    uint64_t places = spare + 2 * (uint64_t)settings->crop_padding + 1;
    return (int64_t)(tt_random_bits(*key, axis) % places) - settings->crop_padding;
}

void tt_picture_crop(const tt_picture *picture, const tt_image_transform *transform,
                     const uint64_t *key, uint8_t *to) {
    const tt_data_settings *settings = transform->settings;
    int64_t left = choose_crop_start(picture->size.width - transform->size.width, settings, key, 0);
    int64_t top =
        choose_crop_start(picture->size.height - transform->size.height, settings, key, 1);
    bool flips = key && settings->random_flip && tt_random_bits(*key, 2) % 2;
    int64_t width = (int64_t)transform->size.width, height = (int64_t)transform->size.height;
    int64_t columns = (int64_t)picture->size.width, rows = (int64_t)picture->size.height;
    int64_t first = TT_MAX(-left, 0), end = TT_MIN(width, columns - left);
    for (int64_t channel = 0; channel < (int64_t)transform->channels; channel++) {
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
