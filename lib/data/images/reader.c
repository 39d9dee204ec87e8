/* Reads JPEG and PNG files, a folder to a class. It fits the classes' names, and "transparency":
 * "ground", without which a model was trained with transparency dropped. */
#include "data/feed.h"
#include "data/images/loader.h"
#include "data/images/steps.h"
#include "data/readers.h"
#include "format/image.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    tt_image_list list; /* once bound, a file for each row */
    tt_image_classes classes;
    tt_image_loader loader;
    tt_feed feed; /* scales the loader's staged rows */
    bool is_channels_last, has_target;
    tt_dtype target_dtype;
} image_data;

static bool read_fitted_transparency(image_data *images, const tt_data_context *context,
                                     tt_error *error) {
    const cJSON *way = tt_fitted_get(context->fitted, "transparency");
    images->loader.transform.drops_transparency = context->fitted && !way;
    return !way || (cJSON_IsString(way) && strcmp(way->valuestring, "ground") == 0) ||
           tt_fail(error, TTRAIN_ERROR_CHECKPOINT,
                   "%s: data.json: transparency: expected \"ground\", found %s",
                   context->fitted_file, tt_json_describe(way).text);
}

tt_fitted *tt_fitted_for_images(bool drops_transparency, tt_error *error) {
    tt_fitted *fitted = tt_fitted_create(&tt_reader_images, error);
    if (!fitted || drops_transparency ||
        tt_json_put(fitted->own, "transparency", cJSON_CreateString("ground"), error))
        return fitted;
    tt_fitted_free(fitted);
    return NULL;
}

static bool record_fitted_images(tt_dataset *dataset, tt_error *error) {
    const image_data *images = dataset->state;
    const tt_dictionary *classes = &images->classes.names;
    tt_fitted *fitted = dataset->fitted =
        tt_fitted_for_images(images->loader.transform.drops_transparency, error);
    if (!fitted)
        return false;
    if (!classes->count)
        return true;
    tt_arena *arena = tt_fitted_add_target(fitted, error);
    return arena && tt_text_list_copy(&fitted->target.labels, 0, classes->words,
                                      (size_t)classes->count, arena, error);
}

static bool load_images(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    image_data *images = dataset->state;
    tt_image_classes *classes = &images->classes;
    if (!tt_images_available(error))
        return tt_fail_at(error, "%s", dataset->path);
    if (dataset->labels && tt_dataset_wants_target(dataset))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: an image's class is its folder's name, so %s does not apply",
                       dataset->path, tt_setting_name("labels"));
    images->loader.threads = context->threads;
    bool takes_validation = context->share == 0 && !context->validated_elsewhere;
    return read_fitted_transparency(images, context, error) &&
           tt_image_classes_read(classes, context, error) &&
           tt_list_images(dataset, &classes->names, takes_validation, &images->list, error) &&
           tt_image_classes_match(classes, dataset, context, &images->list, error) &&
           (classes->are_numbers || record_fitted_images(dataset, error));
}

static void unload_images(tt_dataset *dataset) {
    image_data *images = dataset->state;
    tt_image_loader_close(&images->loader);
    tt_dictionary_free(&images->classes.names);
    tt_dictionary_free(&images->list.folders);
}

static bool measure_images(const tt_dataset *dataset, tt_data_size size, int64_t *value,
                           tt_error *error) {
    if (size != TT_SIZE_CLASSES)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s: images do not supply \"$%s\"; their model's input has a shape such as "
                       "[3, 64, 64]",
                       dataset->path, tt_data_vars[size]);
    const image_data *images = dataset->state;
    *value = images->classes.are_numbers ? images->list.folders.count : images->classes.names.count;
    if (*value == 1)
        return tt_fail_data(dataset, error,
                            "only one folder in it has images; a classifier needs two or more");
    return (*value && !tt_dataset_wants_target(dataset)) ||
           tt_image_classes_check(dataset, &images->list, error);
}

static bool is_channel_count(int64_t length) {
    return length == 1 || length == 3;
}

static bool has_channels_last(const tt_shape *shape) {
    return shape->rank == 3 && !is_channel_count(shape->dims[0]) &&
           is_channel_count(shape->dims[2]);
}

/* Returns [channels, height, width]. A flat input stands for a square. The shape is left as it is
 * if it cannot be an image's. */
static tt_shape as_image_shape(tt_shape shape) {
    if (has_channels_last(&shape))
        return TT_SHAPE(shape.dims[2], shape.dims[0], shape.dims[1]);
    for (int64_t channels = 1; shape.rank == 1 && channels <= 3; channels += 2) {
        int64_t side = (int64_t)sqrt((double)shape.dims[0] / (double)channels);
        if (channels * side * side == shape.dims[0])
            return TT_SHAPE(channels, side, side);
    }
    return shape.rank == 2 ? tt_shape_insert(&shape, 0, 1) : shape;
}

static bool choose_image_transform(const tt_dataset *dataset, const tt_signature *signature,
                                   tt_image_transform *transform, tt_error *error) {
    const tt_data_settings *settings = &dataset->settings;
    const tt_port *port = signature->inputs;
    tt_shape shape = as_image_shape(port->shape);
    if (signature->input_count != 1 || port->dtype != TT_FLOAT32 || shape.rank != 3 ||
        !is_channel_count(shape.dims[0]))
        return tt_fail(
            error, TTRAIN_ERROR_SPEC,
            "%s: images need a model with one float input, of shape [3, height, width] "
            "or [height, width, 3], or with 1 for grey; this one has %d, and \"%s\" is %s %s",
            dataset->path, signature->input_count, port->name, tt_dtype_name(port->dtype),
            tt_shape_format(&port->shape).text);
    if (settings->resize != TT_UNSET && settings->resize < TT_MIN(shape.dims[1], shape.dims[2]))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "data.resize is %" PRId64 ", too small to crop %s from; raise it or set it "
                       "to null",
                       settings->resize, tt_shape_format(&shape).text);
    if (settings->crop_padding && !settings->random_crop && dataset->purpose == TTRAIN_FOR_TRAINING)
        tt_dataset_say(dataset, true, "data.crop_padding does nothing without data.random_crop");
    transform->channels = (size_t)shape.dims[0];
    transform->size = (tt_extent){(size_t)shape.dims[2], (size_t)shape.dims[1]};
    transform->settings = settings;
    return true;
}

/* The feed measures its range on a black row and a white one. */
static bool bind_image_feed(tt_dataset *dataset, const tt_port *port, tt_error *error) {
    image_data *images = dataset->state;
    const tt_image_loader *loader = &images->loader;
    memset(loader->staged, 255, loader->row_bytes);
    tt_field field = {dataset->path,
                      {.dtype = TT_UINT8,
                       .shape = TT_SHAPE(2, (int64_t)loader->row_bytes),
                       .data = loader->staged}};
    tt_port image = *port;
    image.shape = as_image_shape(port->shape);
    if (!tt_feed_bind(&images->feed, &field, &image, &dataset->settings, &dataset->arena, error))
        return false;
    images->feed.field.array.shape.dims[0] = (int64_t)loader->capacity;
    dataset->ranges[0] = images->feed.range;
    return true;
}

static bool bind_images(tt_dataset *dataset, const tt_signature *signature, tt_error *error) {
    image_data *images = dataset->state;
    tt_image_loader *loader = &images->loader;
    images->has_target = signature->has_target && tt_dataset_wants_target(dataset);
    images->target_dtype = signature->target.dtype;
    if (!images->has_target && dataset->fitted)
        tt_fitted_drop_target(dataset->fitted);
    dataset->row_title = "file";
    loader->list = &images->list;
    loader->first_file = &dataset->file;
    images->is_channels_last = has_channels_last(&signature->inputs->shape);
    if (!choose_image_transform(dataset, signature, &loader->transform, error) ||
        (images->has_target &&
         !tt_label_images(&images->classes, dataset, &signature->target, &images->list, error)) ||
        !tt_image_loader_open(loader, dataset->memory_limit, error) ||
        !bind_image_feed(dataset, signature->inputs, error) ||
        !tt_drop_unusable_images(dataset, &images->list, images->has_target, error) ||
        !tt_split_images(dataset, &images->list, error))
        return false;
    dataset->gather_bytes = tt_image_loader_work_bytes(loader);
    dataset->gather_row_bytes = (double)loader->row_bytes;
    return dataset->purpose != TTRAIN_FOR_TRAINING || !images->has_target ||
           tt_image_classes_describe(&images->classes, dataset, &images->list, error);
}

static void scale_staged_image(const image_data *images, size_t slot, float *to) {
    const tt_feed *feed = &images->feed;
    if (!images->is_channels_last) {
        tt_feed_gather(feed, &slot, 1, to);
        return;
    }
    size_t channels = images->loader.transform.channels, area = feed->row_size / channels;
    const uint8_t *from = images->loader.staged + slot * feed->row_size;
    for (size_t channel = 0; channel < channels; channel++) {
        const float *table = feed->byte_table + 256 * (channel % feed->channels);
        for (size_t i = 0; i < area; i++)
            to[i * channels + channel] = table[*from++];
    }
}

static void note_lost_image(tt_dataset *dataset, const tt_image_file *file) {
    if (file->failed && dataset->fault.status == TTRAIN_OK)
        tt_image_file_fault(file, &dataset->fault);
}

static void gather_image_pixels(tt_dataset *dataset, const size_t *rows, size_t count,
                                const tt_batch *batch) {
    image_data *images = dataset->state;
    tt_image_loader *loader = &images->loader;
    float *to = batch->inputs[0];
    for (size_t done = 0; done < count;) {
        size_t length = TT_MIN(loader->capacity, count - done);
        tt_image_loader_request(loader, rows + done, length, batch);
        tt_image_loader_wait(loader);
        for (size_t slot = 0; slot < length; slot++, done++) {
            scale_staged_image(images, slot, to + done * loader->row_bytes);
            note_lost_image(dataset, &images->list.files[rows[done]]);
        }
    }
    if (batch->upcoming)
        tt_image_loader_request(loader, rows + count, TT_MIN(loader->capacity, batch->upcoming),
                                batch);
}

/* For rows whose pixels are not asked for, since what follows from them has been kept. */
static void check_unread_images(tt_dataset *dataset, const size_t *rows, size_t count) {
    image_data *images = dataset->state;
    for (size_t i = 0; i < count; i++) {
        tt_image_loader_check(&images->loader, rows[i]);
        note_lost_image(dataset, &images->list.files[rows[i]]);
    }
}

static void gather_images(tt_dataset *dataset, const size_t *rows, size_t count,
                          const tt_batch *batch) {
    const image_data *images = dataset->state;
    if (batch->inputs[0])
        gather_image_pixels(dataset, rows, count, batch);
    else
        check_unread_images(dataset, rows, count);
    for (size_t i = 0; images->has_target && batch->target && i < count; i++) {
        int32_t label = TT_MAX(images->list.files[rows[i]].label, 0);
        if (images->target_dtype == TT_INT32)
            ((int32_t *)batch->target)[i] = label;
        else
            ((float *)batch->target)[i] = (float)label;
    }
}

static bool images_are_augmented(const tt_dataset *dataset) {
    return dataset->settings.random_crop || dataset->settings.random_flip;
}

static uint64_t digest_images(const tt_dataset *dataset, bool of_targets) {
    return tt_digest_images(&((const image_data *)dataset->state)->list, of_targets);
}

static const char *name_image_row(const tt_dataset *dataset, size_t row) {
    return ((const image_data *)dataset->state)->list.files[row].path;
}

static tt_data_claim claim_images(const tt_dataset *dataset) {
    bool is_image = tt_is_image(dataset->file.bytes) || tt_is_image_name(dataset->path);
    return dataset->is_folder || is_image ? TT_CLAIM_BY_FILE : TT_CLAIM_NONE;
}

const tt_reader tt_reader_images = {
    .name = "images",
    .claim = claim_images,
    .settings = (const char *const[]){"resize", "stretch", "random_crop", "random_flip", NULL},
    .settings_only_augment = true,
    .reads_binary_files = true,
    .takes_several_paths = true,
    .gathers_slowly = true,
    .refits_new_layers = true,
    .state_size = sizeof(image_data),
    .load = load_images,
    .measure = measure_images,
    .bind = bind_images,
    .gather = gather_images,
    .varies = images_are_augmented,
    .digest = digest_images,
    .row_name = name_image_row,
    .unload = unload_images,
};
