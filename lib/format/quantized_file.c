#include "format/quantized_file.h"

#include "base/json.h"
#include "base/size.h"
#include "base/xxh64.h"
#include "compute/quantized.h"
#include "io/file_limits.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char QUANTIZED_MAGIC[8] = {'t', 't', 'r', 'a', 'i', 'n', '-', 'q'};

enum { QUANTIZED_HEADER_START = 16, QUANTIZED_HASH_DIGITS = 16 };

uint64_t tt_quantized_file_span(const tt_named_array *tensor) {
    const tt_array *array = &tensor->array;
    const int64_t *dims = array->shape.dims;
    if (tensor->quantized_bits)
        return tt_quantized_size((size_t)dims[tensor->is_transposed],
                                 (size_t)dims[!tensor->is_transposed], tensor->quantized_bits);
    return tt_round_up(tt_dtype_bytes(array->dtype, tt_shape_elements(&array->shape)),
                       TT_ALIGNMENT);
}

/* ---- Writing ---- */

static bool describe_replaced_file(cJSON *list, const tt_replaced_file *file, tt_error *error) {
    char hash[QUANTIZED_HASH_DIGITS + 1];
    snprintf(hash, sizeof hash, "%016" PRIx64, file->hash);
    cJSON *item = cJSON_CreateObject();
    return tt_json_push(list, item, error) &&
           tt_json_put(item, "name", cJSON_CreateString(file->name), error) &&
           tt_json_put(item, "size", cJSON_CreateNumber((double)file->size), error) &&
           tt_json_put(item, "xxh64", cJSON_CreateString(hash), error);
}

static bool describe_listed_tensor(cJSON *list, const tt_named_array *tensor, tt_error *error) {
    const tt_shape *shape = &tensor->array.shape;
    double dims[TT_MAX_RANK] = {0};
    for (int axis = 0; axis < shape->rank; axis++)
        dims[axis] = (double)shape->dims[axis];
    cJSON *item = cJSON_CreateObject();
    return tt_json_push(list, item, error) &&
           tt_json_put(item, "name", cJSON_CreateString(tensor->name), error) &&
           tt_json_put(item, "dtype", cJSON_CreateString(tt_dtype_name(tensor->array.dtype)),
                       error) &&
           tt_json_put(item, "shape", cJSON_CreateDoubleArray(dims, shape->rank), error) &&
           tt_json_put(item, "bits", cJSON_CreateNumber(tensor->quantized_bits), error) &&
           tt_json_put(item, "transposed", cJSON_CreateBool(tensor->is_transposed), error);
}

static char *print_quantized_header(const tt_quantized_contents *contents, tt_error *error) {
    cJSON *root = cJSON_CreateObject();
    bool described = cJSON_AddNumberToObject(root, "version", TT_QUANTIZED_VERSION);
    cJSON *files = cJSON_AddArrayToObject(root, "files");
    cJSON *tensors = cJSON_AddArrayToObject(root, "tensors");
    described = (described && files && tensors) || tt_fail_memory(error);
    for (size_t i = 0; described && i < contents->file_count; i++)
        described = describe_replaced_file(files, &contents->files[i], error);
    for (size_t i = 0; described && i < contents->tensors.count; i++)
        described = describe_listed_tensor(tensors, &contents->tensors.tensors[i], error);
    char *text = described ? tt_json_print(root, false, error) : NULL;
    cJSON_Delete(root);
    return text;
}

bool tt_quantized_file_header(tt_quantized_contents *contents, tt_bytes *header, tt_error *error) {
    char *text = print_quantized_header(contents, error);
    if (!text)
        return false;
    size_t length = strlen(text), size = tt_round_up(QUANTIZED_HEADER_START + length, TT_ALIGNMENT);
    uint8_t *bytes = tt_arena_allocate(&contents->tensors.arena, size + 1, 1, error);
    if (bytes) {
        uint64_t stated = length;
        memcpy(bytes, QUANTIZED_MAGIC, sizeof QUANTIZED_MAGIC);
        memcpy(bytes + sizeof QUANTIZED_MAGIC, &stated, sizeof stated);
        memcpy(bytes + QUANTIZED_HEADER_START, text, length + 1);
    }
    free(text);
    *header = (tt_bytes){bytes, size};
    return bytes != NULL;
}

/* ---- Reading ---- */

static bool refuse_quantized_file(const char *fault, tt_error *error) {
    return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "it is damaged: %s", fault);
}

static bool copy_listed_name(const cJSON *item, tt_arena *arena, const char **name,
                             tt_error *error) {
    const char *text = cJSON_GetStringValue(tt_json_get(item, "name"));
    if (!text)
        return refuse_quantized_file("its header lacks a name", error);
    return (*name = tt_arena_print(arena, error, "%s", text)) != NULL;
}

static bool read_replaced_file(const cJSON *item, tt_replaced_file *file, tt_error *error) {
    const char *hash = cJSON_GetStringValue(tt_json_get(item, "xxh64"));
    int64_t size;
    if (!hash || strspn(hash, "0123456789abcdef") != QUANTIZED_HASH_DIGITS ||
        !tt_json_integer(tt_json_get(item, "size"), &size) || size < 0)
        return refuse_quantized_file("a file lacks its size or its hash", error);
    file->size = (uint64_t)size;
    file->hash = strtoull(hash, NULL, 16);
    return true;
}

/* False if it is malformed. */
static bool read_listed_tensor(const cJSON *item, tt_named_array *tensor) {
    tt_array *array = &tensor->array;
    const char *dtype = cJSON_GetStringValue(tt_json_get(item, "dtype"));
    const cJSON *dims = tt_json_get(item, "shape"), *length;
    int64_t bits;
    size_t bytes;
    if (!dtype || !tt_dtype_find(TT_OWN_NAME, dtype, &array->dtype) || !cJSON_IsArray(dims) ||
        cJSON_GetArraySize(dims) > TT_MAX_RANK ||
        !tt_json_integer(tt_json_get(item, "bits"), &bits))
        return false;
    cJSON_ArrayForEach (length, dims)
        if (!tt_json_integer(length, &array->shape.dims[array->shape.rank++]))
            return false;
    if (!tt_shape_bytes(&array->shape, array->dtype, &bytes))
        return false;
    tensor->is_transposed = cJSON_IsTrue(tt_json_get(item, "transposed"));
    tensor->quantized_bits = (int)bits;
    return bits == 0 || ((bits == 8 || bits == 4) && array->shape.rank == 2 && bytes &&
                         array->shape.dims[0] <= INT32_MAX && array->shape.dims[1] <= INT32_MAX);
}

/* `at` is where the first tensor starts, and `end` where the last must end. */
static bool read_quantized_header(const cJSON *root, const tt_file *file, size_t at, size_t end,
                                  tt_quantized_contents *contents, tt_error *error) {
    tt_safetensors *set = &contents->tensors;
    const cJSON *files = tt_json_get(root, "files"), *tensors = tt_json_get(root, "tensors"), *item;
    int64_t version;
    if (!tt_json_integer(tt_json_get(root, "version"), &version) || version != TT_QUANTIZED_VERSION)
        return tt_fail(error, TTRAIN_ERROR_CHECKPOINT, "another version of ttrain quantised it");
    size_t file_count = (size_t)cJSON_GetArraySize(files),
           count = (size_t)cJSON_GetArraySize(tensors);
    if (!file_count || file_count > TT_MAX_SHARDS + 1 || !count)
        return refuse_quantized_file("its header lacks the files or the tensors", error);
    if (!(contents->files =
              tt_arena_allocate(&set->arena, file_count, sizeof *contents->files, error)) ||
        !(set->tensors = tt_arena_allocate(&set->arena, count, sizeof *set->tensors, error)))
        return false;
    cJSON_ArrayForEach (item, files) {
        tt_replaced_file *replaced = &contents->files[contents->file_count++];
        if (!copy_listed_name(item, &set->arena, &replaced->name, error) ||
            !read_replaced_file(item, replaced, error))
            return false;
    }
    cJSON_ArrayForEach (item, tensors) {
        tt_named_array *tensor = &set->tensors[set->count++];
        if (!copy_listed_name(item, &set->arena, &tensor->name, error))
            return false;
        if (!read_listed_tensor(item, tensor) || tt_quantized_file_span(tensor) > end - at)
            return refuse_quantized_file("a tensor is malformed, or does not fit in it", error);
        tensor->array.data = file->bytes.data + at;
        tensor->array.file = file;
        at += (size_t)tt_quantized_file_span(tensor);
    }
    return (at == end || refuse_quantized_file("its tensors do not fill it", error)) &&
           tt_safetensors_sort(set, error);
}

static bool check_quantized_hash(const tt_file *file, size_t end, tt_error *error) {
    tt_xxh64 hash = tt_xxh64_begin();
    for (size_t at = 0; at < end; at += TT_FILE_STRIDE) {
        tt_xxh64_add(&hash, file->bytes.data + at, TT_MIN(end - at, (size_t)TT_FILE_STRIDE));
        tt_file_release(file);
    }
    return tt_xxh64_finish(&hash, "", 0) ==
               tt_read_unsigned(file->bytes.data + end, sizeof(uint64_t), false) ||
           refuse_quantized_file("its checksum is wrong", error);
}

bool tt_quantized_file_parse(const tt_file *file, tt_quantized_contents *contents,
                             tt_error *error) {
    tt_bytes bytes = file->bytes;
    if (bytes.size < TT_ALIGNMENT || bytes.size % TT_ALIGNMENT != sizeof(uint64_t) ||
        memcmp(bytes.data, QUANTIZED_MAGIC, sizeof QUANTIZED_MAGIC) != 0)
        return refuse_quantized_file("it is cut short, or holds no quantised weights", error);
    size_t end = bytes.size - sizeof(uint64_t);
    uint64_t length = tt_read_unsigned(bytes.data + sizeof QUANTIZED_MAGIC, sizeof length, false);
    if (length > end - QUANTIZED_HEADER_START)
        return refuse_quantized_file("its header does not fit in it", error);
    cJSON *root =
        tt_json_parse_within((const char *)bytes.data + QUANTIZED_HEADER_START, (size_t)length,
                             TT_MAX_JSON_VALUES, TTRAIN_ERROR_CHECKPOINT, error);
    size_t start = tt_round_up(QUANTIZED_HEADER_START + (size_t)length, TT_ALIGNMENT);
    bool parsed = root && read_quantized_header(root, file, start, end, contents, error);
    cJSON_Delete(root);
    return parsed && check_quantized_hash(file, end, error);
}
