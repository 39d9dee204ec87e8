#include "onnx/import/source.h"

#include "base/size.h"
#include "format/pytorch.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DECODING_STACK = 128 << 10, DECODING_SPARE_BYTES = 64 << 20, MOST_EXTERNAL_FILES = 8192 };

/* protobuf-c recurses for each nested message without a bound, and turns two bytes of a file into
 * hundreds. It allocates at every level, so its allocator is where both are limited. */
typedef struct {
    tt_arena *arena;
    uintptr_t first_frame;
    uint64_t bytes_left;
    tt_error fault;
} decoding_budget;

static void *allocate_for_decoding(void *context, size_t size) {
    decoding_budget *budget = context;
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    uint64_t cost = (uint64_t)size + 16;
    if (TT_MAX(frame, budget->first_frame) - TT_MIN(frame, budget->first_frame) > DECODING_STACK)
        tt_error_set(&budget->fault, TTRAIN_ERROR_DATA, "its messages are nested too deeply");
    else if (cost > budget->bytes_left)
        tt_error_set(&budget->fault, TTRAIN_ERROR_DATA,
                     "it would take far more memory to decode than a model of its size");
    if (budget->fault.status != TTRAIN_OK)
        return NULL;
    budget->bytes_left -= cost;
    return tt_arena_allocate(budget->arena, 1, TT_MAX(size, 1), &budget->fault);
}

static void leave_to_arena(void *context, void *memory) {
    (void)context, (void)memory;
}

static bool decode_model(tt_onnx_source *source, tt_bytes bytes, tt_error *error) {
    if (bytes.size > INT32_MAX)
        return tt_fail(error, TTRAIN_ERROR_DATA, "an ONNX file cannot be larger than 2 GB");
    /* A list of small integers grows eightfold. */
    decoding_budget budget = {&source->arena, (uintptr_t)__builtin_frame_address(0),
                              .bytes_left = DECODING_SPARE_BYTES + 8 * (uint64_t)bytes.size};
    ProtobufCAllocator allocator = {allocate_for_decoding, leave_to_arena, &budget};
    source->model = onnx__model_proto__unpack(&allocator, bytes.size, bytes.data);
    source->bytes = bytes.size;
    if (source->model && source->model->graph)
        return true;
    if (budget.fault.status != TTRAIN_OK)
        return tt_fail(error, budget.fault.status, "%s", budget.fault.message);
    tt_file_kind kind = tt_file_identify(bytes);
    if (kind != TT_FILE_OTHER)
        return tt_fail(error, TTRAIN_ERROR_DATA, "expected an ONNX model, found %s",
                       tt_file_kind_name(kind));
    return tt_fail(error, TTRAIN_ERROR_DATA,
                   "is not an ONNX model, or is one that is damaged or cut short");
}

bool tt_onnx_source_open(tt_onnx_source *source, const char *path, tt_error *error) {
    *source = (tt_onnx_source){.path = path};
    tt_file file;
    if (!tt_file_open(&file, path, error))
        return false;
    bool decoded = tt_check_not_pytorch(&file, path, TT_WANT_ONNX, error) &&
                   (decode_model(source, file.bytes, error) || tt_fail_at(error, "%s", path));
    tt_file_close(&file);
    return decoded;
}

void tt_onnx_source_close(tt_onnx_source *source) {
    for (int32_t i = 0; i < source->external_paths.count; i++)
        tt_file_close(&source->external_files[i]);
    tt_dictionary_free(&source->external_paths);
    tt_arena_free(&source->arena);
    *source = (tt_onnx_source){0};
}

/* By TensorProto.DataType. */
static const struct {
    const char *name;
    bool usable;
    tt_dtype dtype;
} element_types[] = {
    {.name = "undefined"},       {"float", true, TT_FLOAT32},     {"uint8", true, TT_UINT8},
    {"int8", true, TT_INT8},     {"uint16", true, TT_UINT16},     {"int16", true, TT_INT16},
    {"int32", true, TT_INT32},   {"int64", true, TT_INT64},       {.name = "string"},
    {"bool", true, TT_BOOL},     {"float16", true, TT_FLOAT16},   {"double", true, TT_FLOAT64},
    {"uint32", true, TT_UINT32}, {"uint64", true, TT_UINT64},     {.name = "complex64"},
    {.name = "complex128"},      {"bfloat16", true, TT_BFLOAT16},
};

bool tt_onnx_element_dtype(int32_t type, tt_dtype *dtype) {
    bool usable = (size_t)type < TT_COUNT(element_types) && element_types[type].usable;
    *dtype = usable ? element_types[type].dtype : TT_FLOAT32;
    return usable;
}

const char *tt_onnx_element_name(int32_t type) {
    return (size_t)type < TT_COUNT(element_types) ? element_types[type].name
                                                  : "8 bits or fewer, or an unknown type";
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

/* Whether the resolved path `file` lies in the folder that holds `neighbour`. */
static bool lies_beside(const char *file, const char *neighbour) {
    char folder[PATH_MAX], resolved[PATH_MAX];
    int length = snprintf(folder, sizeof folder, "%.*s.", folder_length(neighbour), neighbour);
    if (length >= (int)sizeof folder || !realpath(folder, resolved))
        return false;
    size_t prefix = strlen(resolved);
    return strncmp(file, resolved, prefix) == 0 && (file[prefix] == '/' || prefix == 1);
}

static bool leaves_folder(const char *location) {
    for (const char *part = location; *part; part += strcspn(part, "/"), part += *part == '/')
        if (strncmp(part, "..", 2) == 0 && (!part[2] || part[2] == '/'))
            return true;
    return *location == '/';
}

/* A download cache makes links of both the model and its data, so the folder that the model's link
 * leads to counts too. */
static bool resolve_external(const tt_onnx_source *source, const char *location, char *resolved,
                             tt_error *error) {
    char path[PATH_MAX], model[PATH_MAX];
    int length =
        snprintf(path, sizeof path, "%.*s%s", folder_length(source->path), source->path, location);
    if (!*location || leaves_folder(location) || length >= (int)sizeof path)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "external data must have a relative name inside the model's folder, found "
                       "\"%.200s\"",
                       location);
    struct stat status;
    if (!realpath(path, resolved) || stat(resolved, &status) != 0) {
        tt_error_set_system(error, errno, "cannot open its external data, %s", path);
        tt_error_append(error, "; keep it beside the model");
        return false;
    }
    if (!lies_beside(resolved, source->path) &&
        !(realpath(source->path, model) && lies_beside(resolved, model)))
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "its external data, %s, is a link that leads out of the model's folder",
                       path);
    return S_ISREG(status.st_mode) ||
           tt_fail(error, TTRAIN_ERROR_DATA, "its external data, %s, is not a regular file", path);
}

static const tt_file *open_external(tt_onnx_source *source, const char *location, tt_error *error) {
    char path[PATH_MAX];
    if (!resolve_external(source, location, path, error))
        return NULL;
    int32_t index = tt_dictionary_find(&source->external_paths, path);
    if (index >= 0)
        return &source->external_files[index];
    index = source->external_paths.count;
    if (index == MOST_EXTERNAL_FILES) {
        tt_error_set(error, TTRAIN_ERROR_DATA, "more than %d files of external data", index);
        return NULL;
    }
    tt_file *files =
        tt_arena_grow(&source->arena, source->external_files, (size_t)index, sizeof *files, error);
    if (!files)
        return NULL;
    source->external_files = files;
    files[index] = (tt_file){0};
    if (tt_dictionary_add(&source->external_paths, path, error) < 0 ||
        !tt_file_open(&files[index], path, error))
        return NULL;
    source->bytes += files[index].bytes.size;
    return &files[index];
}

static const char *external_field(const Onnx__TensorProto *tensor, const char *key) {
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (strcmp(tt_onnx_string(tensor->external_data[i]->key), key) == 0)
            return tt_onnx_string(tensor->external_data[i]->value);
    return NULL;
}

/* Leaves `*number` as it is if the key is absent. */
static bool external_number(const Onnx__TensorProto *tensor, const char *key, uint64_t *number,
                            tt_error *error) {
    const char *text = external_field(tensor, key);
    if (!text)
        return true;
    size_t digits = strspn(text, "0123456789");
    if (!digits || digits > 18 || text[digits])
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "expected a number as the %s of its external data, found \"%.40s\"", key,
                       text);
    *number = strtoull(text, NULL, 10);
    return true;
}

static bool attach_external(tt_onnx_source *source, const Onnx__TensorProto *tensor, size_t bytes,
                            tt_array *array, tt_error *error) {
    const char *location = tt_onnx_string(external_field(tensor, "location"));
    uint64_t offset = 0, length = bytes;
    const tt_file *file = open_external(source, location, error);
    if (!file || !external_number(tensor, "offset", &offset, error) ||
        !external_number(tensor, "length", &length, error))
        return false;
    if (offset > file->bytes.size || length > file->bytes.size - offset)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "needs %" PRIu64 " bytes from byte %" PRIu64 " of %s, which has only %zu",
                       length, offset, location, file->bytes.size);
    return tt_array_attach(array, length ? file->bytes.data + offset : (const uint8_t *)"",
                           (size_t)length, error);
}

/* A list holds each narrower type, the 16-bit floats too, in the low bits of a wider one. */
static bool attach_listed(tt_onnx_source *source, const Onnx__TensorProto *tensor, tt_array *array,
                          tt_error *error) {
    const void *items = tensor->int32_data;
    size_t count = tensor->n_int32_data, width = 4, size = tt_dtype_size(array->dtype);
    if (array->dtype == TT_FLOAT32)
        items = tensor->float_data, count = tensor->n_float_data;
    else if (array->dtype == TT_FLOAT64)
        items = tensor->double_data, count = tensor->n_double_data, width = 8;
    else if (array->dtype == TT_INT64)
        items = tensor->int64_data, count = tensor->n_int64_data, width = 8;
    else if (array->dtype == TT_UINT32 || array->dtype == TT_UINT64)
        items = tensor->uint64_data, count = tensor->n_uint64_data, width = 8;
    if (width == size && count)
        return tt_array_attach(array, items, count * size, error);
    uint8_t *narrow = tt_arena_allocate(&source->arena, count + 1, size, error);
    for (size_t i = 0; narrow && i < count; i++)
        memcpy(narrow + i * size, (const uint8_t *)items + i * width, size);
    return narrow && tt_array_attach(array, narrow, count * size, error);
}

bool tt_onnx_source_tensor(tt_onnx_source *source, const Onnx__TensorProto *tensor, tt_array *array,
                           tt_error *error) {
    *array = (tt_array){0};
    (void)tt_onnx_element_dtype(tensor->data_type, &array->dtype);
    if (tensor->n_dims > TT_MAX_RANK)
        return tt_fail(error, TTRAIN_ERROR_DATA, "has %zu axes; at most %d are supported",
                       tensor->n_dims, TT_MAX_RANK);
    for (size_t axis = 0; axis < tensor->n_dims; axis++)
        array->shape.dims[array->shape.rank++] = tensor->dims[axis];
    size_t bytes;
    if (!tt_shape_bytes(&array->shape, array->dtype, &bytes))
        return tt_fail(error, TTRAIN_ERROR_DATA, "has a negative or an impossibly large length");
    if (tensor->segment)
        return tt_fail(error, TTRAIN_ERROR_DATA, "is in segments, which is not supported");
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return attach_external(source, tensor, bytes, array, error);
    if (tensor->has_raw_data && tensor->raw_data.len)
        return tt_array_attach(array, tensor->raw_data.data, tensor->raw_data.len, error);
    return attach_listed(source, tensor, array, error);
}

static bool list_tensor_file(tt_onnx_source *source, const Onnx__TensorProto *tensor,
                             tt_dictionary *names, tt_error *error) {
    if (!tensor || tensor->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return true;
    const char *location = tt_onnx_string(external_field(tensor, "location"));
    return open_external(source, location, error) && tt_dictionary_add(names, location, error) >= 0;
}

static bool list_attribute_files(tt_onnx_source *source, Onnx__NodeProto *const *nodes,
                                 size_t count, tt_dictionary *names, tt_error *error) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < nodes[i]->n_attribute; j++)
            if (!list_tensor_file(source, nodes[i]->attribute[j]->t, names, error))
                return false;
    return true;
}

bool tt_onnx_source_list_external(tt_onnx_source *source, tt_dictionary *names, tt_error *error) {
    const Onnx__ModelProto *model = source->model;
    const Onnx__GraphProto *graph = model->graph;
    bool listed = list_attribute_files(source, graph->node, graph->n_node, names, error);
    for (size_t i = 0; listed && i < graph->n_initializer; i++)
        listed = list_tensor_file(source, graph->initializer[i], names, error);
    for (size_t i = 0; listed && i < model->n_functions; i++)
        listed = list_attribute_files(source, model->functions[i]->node,
                                      model->functions[i]->n_node, names, error);
    return listed || tt_fail_at(error, "%s", source->path);
}
