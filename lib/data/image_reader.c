/* Reads JPEG and PNG files, a folder to a class. It fits only the classes' names. */
#include "base/dictionary.h"
#include "base/random.h"
#include "base/utf8.h"
#include "data/feed.h"
#include "data/image_loader.h"
#include "data/readers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { KEPT_PICTURE_BYTES = 32 << 20, MOST_NAMED_FAULTS = 20 };

typedef struct {
    tt_image_list list; /* once bound, a file for each row */
    tt_dictionary classes;
    bool lacks_names; /* the model was trained on numbered classes */
    int threads;
    tt_image_loader loader;
    tt_feed feed; /* scales the loader's staged rows */
    bool has_target;
    tt_dtype target_dtype;
} image_data;

static bool recall_image_classes(image_data *images, const tt_data_context *context,
                                 tt_error *error) {
    const cJSON *labels = tt_json_get(tt_json_get(context->fitted, "target"), "labels");
    for (const cJSON *label = labels ? labels->child : NULL; label; label = label->next) {
        if (!cJSON_IsString(label) || tt_dictionary_find(&images->classes, label->valuestring) >= 0)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "%s: data.json: target.labels must be distinct names",
                           context->fitted_file);
        if (tt_dictionary_add(&images->classes, label->valuestring, error) < 0)
            return false;
    }
    return true;
}

static bool record_image_classes(tt_dataset *dataset, tt_error *error) {
    const tt_dictionary *classes = &((const image_data *)dataset->state)->classes;
    dataset->fitted = cJSON_CreateObject();
    if (!dataset->fitted)
        return tt_fail_memory(error);
    if (!tt_json_put(dataset->fitted, "type", cJSON_CreateString(tt_data_kinds[TT_IMAGES]), error))
        return false;
    return !classes->count ||
           (tt_json_put(dataset->fitted, "target", cJSON_CreateObject(), error) &&
            tt_json_put(tt_json_get(dataset->fitted, "target"), "labels",
                        cJSON_CreateStringArray(classes->words, classes->count), error));
}

static bool learn_image_class(image_data *images, const tt_image_file *file, tt_error *error) {
    for (const char *rest = file->class_name; *rest; rest += tt_utf8_length(rest))
        if (!tt_utf8_length(rest))
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "%s: the name of its class's folder is not UTF-8; rename the folder",
                           file->path);
    return tt_dictionary_add(&images->classes, file->class_name, error) >= 0;
}

static bool load_images(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    image_data *images = dataset->state;
    if (!tt_images_available(error))
        return tt_fail_at(error, "%s", dataset->path);
    if (dataset->labels && tt_dataset_wants_target(dataset))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s: an image's class is its folder's name, so --labels does not apply",
                       dataset->path);
    bool takes_validation = context->share == 0 && !context->validated_elsewhere;
    if (!tt_list_images(dataset, takes_validation, &images->list, error) ||
        !recall_image_classes(images, context, error))
        return false;
    images->threads = context->threads;
    images->lacks_names = !context->fitted && !context->may_fit;
    bool learns = !images->classes.count || context->extends;
    for (size_t i = 0; learns && i < images->list.count; i++) {
        const tt_image_file *file = &images->list.files[i];
        if (file->class_name && !file->is_held_out && !learn_image_class(images, file, error))
            return false;
    }
    tt_dataset_compare_spellings(dataset, &images->classes, (ttrain_names){0});
    return images->lacks_names || record_image_classes(dataset, error);
}

static void unload_images(tt_dataset *dataset) {
    image_data *images = dataset->state;
    tt_image_loader_close(&images->loader);
    tt_dictionary_free(&images->classes);
}

static bool refuse_classless_images(const tt_dataset *dataset, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s: images need a folder for each class, such as photos/cat and photos/dog; "
                   "give the folder that holds those",
                   dataset->path);
}

static bool image_variable(const tt_dataset *dataset, const cJSON *document, const char *name,
                           int64_t *value, tt_error *error) {
    (void)document;
    if (strcmp(name, "classes") != 0)
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s: images do not supply \"$%s\"; their model's input has a shape such as "
                       "[3, 64, 64]",
                       dataset->path, name);
    *value = ((const image_data *)dataset->state)->classes.count;
    if (*value == 1)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: only one folder in it has images; a classifier needs two or more",
                       dataset->path);
    return *value || refuse_classless_images(dataset, error);
}

/* A flat input stands for a square. The shape is left as it is if it cannot be an image's. */
static tt_shape as_image_shape(tt_shape shape) {
    for (int64_t channels = 1; shape.rank == 1 && channels <= 3; channels += 2) {
        int64_t side = (int64_t)sqrt((double)shape.dims[0] / (double)channels);
        if (channels * side * side == shape.dims[0])
            return TT_SHAPE(channels, side, side);
    }
    return shape.rank == 2 ? tt_shape_insert(&shape, 0, 1) : shape;
}

static bool frame_images(const tt_dataset *dataset, const tt_signature *signature,
                         tt_framing *framing, tt_error *error) {
    const tt_data_settings *settings = &dataset->settings;
    const tt_port *port = signature->inputs;
    tt_shape shape = as_image_shape(port->shape);
    if (signature->input_count != 1 || port->dtype != TT_FLOAT32 || shape.rank != 3 ||
        (shape.dims[0] != 1 && shape.dims[0] != 3))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s: images need a model with one float input, of shape [3, height, width] "
                       "or [1, height, width]; this one has %d, and \"%s\" is %s %s",
                       dataset->path, signature->input_count, port->name,
                       tt_dtype_name(port->dtype), tt_shape_format(&port->shape).text);
    if (settings->resize != TT_UNSET && settings->resize < TT_MIN(shape.dims[1], shape.dims[2]))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "data.resize is %" PRId64 ", too small to crop %s from; raise it or set it "
                       "to null",
                       settings->resize, tt_shape_format(&shape).text);
    if (settings->crop_padding && !settings->random_crop && dataset->purpose == TT_DATA_TRAIN)
        tt_dataset_say(dataset, true, "data.crop_padding does nothing without data.random_crop");
    *framing = (tt_framing){
        (size_t)shape.dims[0], {(size_t)shape.dims[2], (size_t)shape.dims[1]}, settings};
    return true;
}

static bool has_numbered_classes(const tt_dictionary *classes) {
    for (int32_t i = 0; i < classes->count; i++) {
        const char *name = classes->words[i];
        if (name[strspn(name, "0123456789")] || strlen(name) > 9)
            return false;
    }
    return true;
}

static bool refuse_image_class(const tt_dataset *dataset, const tt_image_file *file,
                               tt_error *error) {
    tt_dataset_compare_spellings(dataset, &((const image_data *)dataset->state)->classes,
                                 (ttrain_names){&file->class_name, 1});
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "%s: \"%s\" is not among the classes of the training data; to add classes, "
                   "train with --continue or again from the spec",
                   file->path, file->class_name);
}

/* Leaves out the files that are in no class's folder. */
static bool label_images(tt_dataset *dataset, const tt_port *target, tt_error *error) {
    image_data *images = dataset->state;
    bool is_binary = target->dtype == TT_FLOAT32 && target->zero_to_one;
    if (tt_shape_elements(&target->shape) != 1 || (target->dtype != TT_INT32 && !is_binary))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s: an image's target is one class, which this model's loss does not take; "
                       "use cross_entropy on an output of \"$classes\" numbers",
                       dataset->path);
    int64_t limit = is_binary ? 2 : target->limit;
    bool by_number = images->lacks_names && has_numbered_classes(&images->classes);
    if (images->lacks_names && !by_number)
        tt_dataset_say(dataset, true,
                       "the model has no names for its classes, so %s's folders count from 0 in "
                       "the order of their names",
                       dataset->path);
    size_t count = 0;
    for (size_t i = 0; i < images->list.count; i++) {
        tt_image_file file = images->list.files[i];
        if (!file.class_name)
            continue;
        file.label = by_number ? (int32_t)strtol(file.class_name, NULL, 10)
                               : tt_dictionary_find(&images->classes, file.class_name);
        if (file.label < 0)
            return refuse_image_class(dataset, &file, error);
        if (limit && file.label >= limit)
            return tt_fail(error, TTRAIN_ERROR_DATA,
                           "%s: \"%s\" is class %d, counted from 0, but the model has %" PRId64
                           "; size its last layer with \"$classes\"",
                           file.path, file.class_name, file.label, limit);
        images->list.files[count++] = file;
    }
    if (count && count < images->list.count)
        tt_dataset_say(dataset, true, "%s: left out images that are in no class's folder: %zu",
                       dataset->path, images->list.count - count);
    images->list.count = count;
    return count || refuse_classless_images(dataset, error);
}

/* A lack of memory is not the file's fault, and would make the rows depend on the machine. */
static bool drop_damaged_images(tt_dataset *dataset, tt_error *error) {
    tt_image_list *list = &((image_data *)dataset->state)->list;
    size_t damaged = 0, count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const tt_image_file *file = &list->files[i];
        if (file->failed &&
            (file->is_named || !file->fault || file->fault->status == TTRAIN_ERROR_MEMORY ||
             ++damaged == list->count))
            return tt_image_file_fault(file, error);
        if (file->failed && damaged <= MOST_NAMED_FAULTS)
            tt_dataset_say(dataset, true, "%s; it is left out", file->fault->message);
    }
    if (damaged > MOST_NAMED_FAULTS)
        tt_dataset_say(dataset, true, "%s: in all, %zu images cannot be read and are left out",
                       dataset->path, damaged);
    for (size_t i = 0; i < list->count; i++) {
        if (list->files[i].failed)
            free(list->files[i].fault);
        else
            list->files[count++] = list->files[i];
    }
    dataset->rows = list->count = count;
    return true;
}

/* The same share of each class. One with a single image keeps it for training. */
static bool hold_out_by_class(tt_dataset *dataset, tt_error *error) {
    const tt_image_list *list = &((image_data *)dataset->state)->list;
    for (size_t first = 0, end = 0; first < list->count; first = end) {
        while (end < list->count && list->files[end].label == list->files[first].label)
            end++;
        if (end - first == 1)
            continue;
        tt_subset kept, held;
        uint64_t seed = tt_random_bits(dataset->seed, (uint64_t)list->files[first].label);
        if (!tt_subset_split(end - first, dataset->share, seed, &kept, &held, error))
            return false;
        for (size_t i = 0; i < held.count; i++)
            list->files[first + held.rows[i]].is_held_out = true;
        tt_subset_free(&kept);
        tt_subset_free(&held);
    }
    return true;
}

static bool split_images(tt_dataset *dataset, tt_error *error) {
    const tt_image_list *list = &((image_data *)dataset->state)->list;
    if ((dataset->share != 0 && !hold_out_by_class(dataset, error)) ||
        !tt_subset_all(list->count, &dataset->used, error) ||
        !tt_subset_all(list->count, &dataset->held_out, error))
        return false;
    dataset->used.count = dataset->held_out.count = 0;
    for (size_t row = 0; row < list->count; row++) {
        tt_subset *part = list->files[row].is_held_out ? &dataset->held_out : &dataset->used;
        part->rows[part->count++] = row;
    }
    if (dataset->share != 0 && !dataset->held_out.count)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: holding out a share takes a class with at least 2 images",
                       dataset->path);
    return dataset->used.count ||
           tt_fail(error, TTRAIN_ERROR_DATA, "%s: no image is left to train on", dataset->path);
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
    if (!images->has_target)
        cJSON_DeleteItemFromObjectCaseSensitive(dataset->fitted, "target");
    dataset->row_title = "file";
    loader->list = &images->list;
    loader->first_file = dataset->file.bytes;
    loader->budget = KEPT_PICTURE_BYTES;
    if (!frame_images(dataset, signature, &loader->framing, error) ||
        (images->has_target && !label_images(dataset, &signature->target, error)) ||
        !tt_image_loader_open(loader, images->threads, error) ||
        !bind_image_feed(dataset, signature->inputs, error) ||
        !drop_damaged_images(dataset, error) || !split_images(dataset, error))
        return false;
    dataset->gather_bytes = tt_image_loader_work_bytes(loader);
    dataset->gather_row_bytes = (double)loader->row_bytes;
    if (dataset->purpose == TT_DATA_TRAIN && images->has_target)
        tt_dataset_say(dataset, false, "%s: %zu images in %d classes", dataset->path, dataset->rows,
                       images->classes.count);
    return true;
}

static void report_lost_image(tt_dataset *dataset, tt_image_file *file) {
    tt_image_file_fault(file, &dataset->fault);
    if (!file->was_reported)
        tt_dataset_say(dataset, true, "%s; a black image takes its place", dataset->fault.message);
    file->was_reported = true;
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
            tt_feed_gather(&images->feed, &slot, 1, to + done * loader->row_bytes);
            if (images->list.files[rows[done]].failed)
                report_lost_image(dataset, &images->list.files[rows[done]]);
        }
    }
    if (batch->upcoming)
        tt_image_loader_request(loader, rows + count, TT_MIN(loader->capacity, batch->upcoming),
                                batch);
}

static void gather_images(tt_dataset *dataset, const size_t *rows, size_t count,
                          const tt_batch *batch) {
    const image_data *images = dataset->state;
    if (batch->inputs[0])
        gather_image_pixels(dataset, rows, count, batch);
    for (size_t i = 0; images->has_target && batch->target && i < count; i++) {
        int32_t label = images->list.files[rows[i]].label;
        if (images->target_dtype == TT_INT32)
            ((int32_t *)batch->target)[i] = label;
        else
            ((float *)batch->target)[i] = (float)label;
    }
}

static uint64_t digest_images(const tt_dataset *dataset, bool of_targets) {
    const tt_image_list *list = &((const image_data *)dataset->state)->list;
    uint64_t key = 0;
    for (size_t i = 0; i < list->count; i++)
        key = tt_random_bits(key,
                             of_targets ? (uint64_t)list->files[i].label : list->files[i].digest);
    return key;
}

static const char *name_image_row(const tt_dataset *dataset, size_t row) {
    return ((const image_data *)dataset->state)->list.files[row].path;
}

const tt_reader tt_reader_images = {
    .state_size = sizeof(image_data),
    .load = load_images,
    .variable = image_variable,
    .bind = bind_images,
    .gather = gather_images,
    .digest = digest_images,
    .row_name = name_image_row,
    .unload = unload_images,
};
