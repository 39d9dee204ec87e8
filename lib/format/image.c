#include "format/image.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static bool is_jpeg_file(tt_bytes bytes) {
    return bytes.size >= 3 && memcmp(bytes.data, "\xff\xd8\xff", 3) == 0;
}

bool tt_is_image(tt_bytes bytes) {
    return is_jpeg_file(bytes) ||
           (bytes.size >= 8 && memcmp(bytes.data, "\x89PNG\r\n\x1a\n", 8) == 0);
}

bool tt_is_image_name(const char *path) {
    static const char *const extensions[] = {".jpg", ".jpeg", ".jpe", ".jfif", ".png"};
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < TT_COUNT(extensions); i++)
        if (strcasecmp(dot, extensions[i]) == 0)
            return true;
    return false;
}

#ifdef TTRAIN_NO_IMAGES

bool tt_images_available(tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "this build cannot read images, since it was made with TTRAIN_NO_IMAGES, or "
                   "from ttrain.c without TTRAIN_IMAGES");
}

bool tt_image_decode(tt_bytes bytes, const tt_image_request *request, tt_image *image,
                     tt_error *error) {
    (void)bytes;
    (void)request;
    *image = (tt_image){0};
    return tt_images_available(error);
}

#else

#include <jpeglib.h>

#include <errno.h>
#include <jerror.h>
#include <libexif/exif-data.h>
#include <setjmp.h>
#include <spng.h>

/* What a JPEG has, and libexif expects, in front of EXIF data. */
static const char exif_prefix[6] = "Exif\0";

bool tt_images_available(tt_error *error) {
    (void)error;
    return true;
}

/* Leaves the image upright if the data holds no valid orientation. */
static bool read_exif_orientation(const uint8_t *data, size_t size, tt_image *image,
                                  tt_error *error) {
    errno = 0; /* libexif drops what it has no memory for, and only malloc says so */
    ExifData *exif = exif_data_new();
    if (!exif)
        return tt_fail_memory(error);
    exif_data_unset_option(exif, EXIF_DATA_OPTION_FOLLOW_SPECIFICATION);
    exif_data_load_data(exif, data, (unsigned)size);
    bool lacks_memory = errno == ENOMEM;
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2) {
        int value = exif_get_short(entry->data, exif_data_get_byte_order(exif));
        image->orientation = value >= 1 && value <= 8 ? value : 1;
    }
    exif_data_unref(exif);
    return !lacks_memory || tt_fail_memory(error);
}

static bool check_pixel_count(tt_extent size, const tt_image_request *request, tt_error *error) {
    return (uint64_t)size.width * size.height <= request->max_pixels ||
           tt_fail(error, TTRAIN_ERROR_DATA,
                   "%zu x %zu pixels are more than data.max_pixels allows", size.width,
                   size.height);
}

static bool allocate_pixels(tt_image *image, tt_error *error) {
    image->pixels = calloc(image->size.height, image->size.width * image->channels);
    return image->pixels || tt_fail_memory(error);
}

typedef struct {
    struct jpeg_decompress_struct decoder;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    tt_error *error;
} jpeg_reading;

static void escape_from_jpeg(j_common_ptr decoder) {
    jpeg_reading *reading = decoder->client_data;
    char cause[JMSG_LENGTH_MAX];
    decoder->err->format_message(decoder, cause);
    if (decoder->err->msg_code == JERR_OUT_OF_MEMORY)
        (void)tt_fail_memory(reading->error);
    else
        tt_error_set(reading->error, TTRAIN_ERROR_DATA, "cannot decode this JPEG: %s", cause);
    longjmp(reading->escape, 1);
}

/* After most warnings libjpeg makes up the pixels that it lacks. These lose none, and cameras
 * cause them. */
static void judge_jpeg_message(j_common_ptr decoder, int level) {
    int code = decoder->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_NOT_SEQUENTIAL && code != JWRN_ADOBE_XFORM)
        escape_from_jpeg(decoder);
}

/* Each scan passes over the whole image, so a small file of many could take hours. */
static void limit_jpeg_scans(j_common_ptr decoder) {
    enum { MOST_JPEG_SCANS = 500 };
    jpeg_reading *reading = decoder->client_data;
    if (reading->decoder.input_scan_number <= MOST_JPEG_SCANS)
        return;
    tt_error_set(reading->error, TTRAIN_ERROR_DATA, "this JPEG has over %d scans", MOST_JPEG_SCANS);
    longjmp(reading->escape, 1);
}

static bool read_jpeg_orientation(jpeg_saved_marker_ptr marker, tt_image *image, tt_error *error) {
    for (; marker; marker = marker->next)
        if (marker->data_length > sizeof exif_prefix &&
            memcmp(marker->data, exif_prefix, sizeof exif_prefix) == 0)
            return read_exif_orientation(marker->data, marker->data_length, image, error);
    return true;
}

static bool read_jpeg_pixels(jpeg_reading *reading, tt_bytes bytes, const tt_image_request *request,
                             tt_image *image) {
    j_decompress_ptr decoder = &reading->decoder;
    if (setjmp(reading->escape))
        return false;
    jpeg_create_decompress(decoder);
    decoder->progress = &reading->progress;
    jpeg_mem_src(decoder, bytes.data, bytes.size);
    jpeg_save_markers(decoder, JPEG_APP0 + 1, 0xffff);
    jpeg_read_header(decoder, TRUE);
    image->full = (tt_extent){decoder->image_width, decoder->image_height};
    if (!check_pixel_count(image->full, request, reading->error) ||
        !read_jpeg_orientation(decoder->marker_list, image, reading->error))
        return false;

    while (image->reduction < 8 &&
           TT_MIN(image->full.width, image->full.height) / (2 * image->reduction) >= request->side)
        image->reduction *= 2;
    decoder->scale_num = 1;
    decoder->scale_denom = (unsigned)image->reduction;
    decoder->dct_method = JDCT_ISLOW; /* the one that is the same on every CPU */
    decoder->out_color_space = decoder->num_components == 4 ? JCS_CMYK : JCS_RGB;
    jpeg_start_decompress(decoder);
    image->size = (tt_extent){decoder->output_width, decoder->output_height};
    image->channels = (size_t)decoder->output_components;
    if (!allocate_pixels(image, reading->error))
        return false;
    while (decoder->output_scanline < decoder->output_height) {
        JSAMPROW row =
            image->pixels + decoder->output_scanline * image->size.width * image->channels;
        jpeg_read_scanlines(decoder, &row, 1);
    }
    return true;
}

static bool decode_jpeg_file(tt_bytes bytes, const tt_image_request *request, tt_image *image,
                             tt_error *error) {
    jpeg_reading reading = {.progress.progress_monitor = limit_jpeg_scans, .error = error};
    reading.decoder.err = jpeg_std_error(&reading.errors);
    reading.decoder.client_data = &reading;
    reading.errors.error_exit = escape_from_jpeg;
    reading.errors.emit_message = judge_jpeg_message;
    bool decoded = read_jpeg_pixels(&reading, bytes, request, image);
    jpeg_destroy_decompress(&reading.decoder);
    return decoded;
}

/* libspng reports zlib's lack of memory as damage, so errno must have been cleared. */
static bool check_png_status(int status, tt_error *error) {
    if (status == SPNG_EMEM || (status != SPNG_OK && errno == ENOMEM))
        return tt_fail_memory(error);
    return status == SPNG_OK ||
           tt_fail(error, TTRAIN_ERROR_DATA, "cannot decode this PNG: %s", spng_strerror(status));
}

static bool read_png_orientation(spng_ctx *decoder, tt_image *image, tt_error *error) {
    struct spng_exif exif;
    int status = spng_get_exif(decoder, &exif);
    if (status != SPNG_OK)
        return status != SPNG_EMEM || tt_fail_memory(error);
    uint8_t *data = malloc(sizeof exif_prefix + exif.length);
    if (!data)
        return tt_fail_memory(error);
    memcpy(data, exif_prefix, sizeof exif_prefix);
    memcpy(data + sizeof exif_prefix, exif.data, exif.length);
    bool done = read_exif_orientation(data, sizeof exif_prefix + exif.length, image, error);
    free(data);
    return done;
}

static bool read_png_pixels(spng_ctx *decoder, tt_bytes bytes, const tt_image_request *request,
                            tt_image *image, tt_error *error) {
    enum { PNG_METADATA_BYTES = 64 << 20 };
    struct spng_ihdr header;
    size_t size;
    spng_set_chunk_limits(decoder, PNG_METADATA_BYTES, PNG_METADATA_BYTES);
    if (!check_png_status(spng_set_png_buffer(decoder, bytes.data, bytes.size), error) ||
        !check_png_status(spng_get_ihdr(decoder, &header), error))
        return false;
    image->size = image->full = (tt_extent){header.width, header.height};
    image->channels = 3;
    return check_pixel_count(image->full, request, error) &&
           check_png_status(spng_decoded_image_size(decoder, SPNG_FMT_RGB8, &size), error) &&
           allocate_pixels(image, error) &&
           check_png_status(spng_decode_image(decoder, image->pixels, size, SPNG_FMT_RGB8, 0),
                            error) &&
           read_png_orientation(decoder, image, error);
}

static bool decode_png_file(tt_bytes bytes, const tt_image_request *request, tt_image *image,
                            tt_error *error) {
    errno = 0;
    spng_ctx *decoder = spng_ctx_new(0);
    if (!decoder)
        return tt_fail_memory(error);
    bool decoded = read_png_pixels(decoder, bytes, request, image, error);
    spng_ctx_free(decoder);
    return decoded;
}

/* In place, from RGB or from CMYK, which JPEG files hold inverted. Grey is BT.601's luma. */
static void reduce_image_channels(tt_image *image, size_t channels) {
    const uint8_t *from = image->pixels;
    uint8_t *to = image->pixels;
    for (size_t left = image->size.width * image->size.height; left; left--) {
        uint8_t rgb[3];
        for (size_t i = 0; i < 3; i++)
            rgb[i] = image->channels == 4 ? (uint8_t)((from[i] * from[3] + 127) / 255) : from[i];
        if (channels == 1)
            *to = (uint8_t)((19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16);
        else
            memcpy(to, rgb, sizeof rgb);
        from += image->channels;
        to += channels;
    }
    image->channels = channels;
}

bool tt_image_decode(tt_bytes bytes, const tt_image_request *request, tt_image *image,
                     tt_error *error) {
    *image = (tt_image){.reduction = 1, .orientation = 1};
    if (!tt_is_image(bytes))
        return tt_fail(error, TTRAIN_ERROR_DATA, "this is %s",
                       bytes.size ? "neither a JPEG nor a PNG" : "an empty file");
    if (!(is_jpeg_file(bytes) ? decode_jpeg_file : decode_png_file)(bytes, request, image, error)) {
        free(image->pixels);
        image->pixels = NULL;
        return false;
    }
    if (image->channels != request->channels)
        reduce_image_channels(image, request->channels);
    return true;
}

#endif
