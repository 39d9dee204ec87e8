/* The file is little-endian: a header, the metadata, a list of the tensors, and then their values,
 * each from a multiple of the alignment on. */
#include "format/gguf.h"

#include "base/arena.h"

#include <stdlib.h>
#include <string.h>

enum { GGUF_VERSION = 3, GGUF_ALIGNMENT = 32 };
enum { GGML_F32 = 0, GGML_F16 = 1 };

typedef enum {
    GGUF_UINT32 = 4,
    GGUF_INT32 = 5,
    GGUF_FLOAT32 = 6,
    GGUF_BOOL = 7,
    GGUF_STRING = 8,
    GGUF_ARRAY = 9
} gguf_type;

/* After a failure it writes no more. */
typedef struct {
    tt_sink sink;
    uint64_t position;
    bool failed;
    tt_error *error;
} gguf_stream;

static void put_gguf_bytes(gguf_stream *out, const void *bytes, size_t size) {
    out->failed = out->failed || !out->sink.write(out->sink.context, bytes, size, out->error);
    out->position += size;
}

static void put_gguf_uint32(gguf_stream *out, uint32_t value) {
    put_gguf_bytes(out, &value, sizeof value);
}

static void put_gguf_uint64(gguf_stream *out, uint64_t value) {
    put_gguf_bytes(out, &value, sizeof value);
}

static void put_gguf_string(gguf_stream *out, const char *text) {
    put_gguf_uint64(out, strlen(text));
    put_gguf_bytes(out, text, strlen(text));
}

static uint64_t gguf_padding(uint64_t size) {
    return (GGUF_ALIGNMENT - size % GGUF_ALIGNMENT) % GGUF_ALIGNMENT;
}

static void align_gguf(gguf_stream *out) {
    static const char zeros[GGUF_ALIGNMENT];
    put_gguf_bytes(out, zeros, (size_t)gguf_padding(out->position));
}

static gguf_type gguf_type_of(const cJSON *value, gguf_type of_numbers) {
    return cJSON_IsNumber(value) ? of_numbers : cJSON_IsBool(value) ? GGUF_BOOL : GGUF_STRING;
}

static void put_gguf_scalar(gguf_stream *out, const cJSON *value, gguf_type type) {
    if (type == GGUF_STRING)
        put_gguf_string(out, value->valuestring);
    else if (type == GGUF_BOOL)
        put_gguf_bytes(out, &(uint8_t){cJSON_IsTrue(value) != 0}, 1);
    else if (type == GGUF_FLOAT32)
        put_gguf_bytes(out, &(float){(float)value->valuedouble}, sizeof(float));
    else
        put_gguf_uint32(out, (uint32_t)value->valueint);
}

/* llama.cpp wants a lone whole number unsigned, and those of a list signed. */
static void put_gguf_entry(gguf_stream *out, const cJSON *entry, bool is_real) {
    put_gguf_string(out, entry->string);
    if (!cJSON_IsArray(entry)) {
        gguf_type type = gguf_type_of(entry, is_real ? GGUF_FLOAT32 : GGUF_UINT32);
        put_gguf_uint32(out, type);
        put_gguf_scalar(out, entry, type);
        return;
    }
    gguf_type type = gguf_type_of(entry->child, is_real ? GGUF_FLOAT32 : GGUF_INT32);
    put_gguf_uint32(out, GGUF_ARRAY);
    put_gguf_uint32(out, type);
    put_gguf_uint64(out, (uint64_t)cJSON_GetArraySize(entry));
    for (const cJSON *item = entry->child; item; item = item->next)
        put_gguf_scalar(out, item, type);
}

static tt_dtype gguf_dtype(const tt_gguf_tensor *tensor) {
    return tensor->rows ? TT_FLOAT16 : TT_FLOAT32;
}

/* Axes are listed innermost first, and offsets count from the first tensor's values. */
static void put_gguf_tensor_list(gguf_stream *out, const tt_gguf *file) {
    uint64_t offset = 0;
    for (size_t i = 0; i < file->tensor_count; i++) {
        const tt_gguf_tensor *tensor = &file->tensors[i];
        put_gguf_string(out, tensor->name);
        put_gguf_uint32(out, tensor->rows ? 2 : 1);
        put_gguf_uint64(out, tensor->columns);
        if (tensor->rows)
            put_gguf_uint64(out, tensor->rows);
        put_gguf_uint32(out, tensor->rows ? GGML_F16 : GGML_F32);
        put_gguf_uint64(out, offset);
        offset +=
            (uint64_t)TT_MAX(tensor->rows, 1) * tt_dtype_bytes(gguf_dtype(tensor), tensor->columns);
        offset += gguf_padding(offset);
    }
}

static void put_gguf_tensor(gguf_stream *out, const tt_gguf *file, size_t index) {
    const tt_gguf_tensor *tensor = &file->tensors[index];
    tt_dtype dtype = gguf_dtype(tensor);
    float *values = tt_allocate_aligned(2 * tensor->columns * sizeof *values, out->error);
    out->failed = !values;
    for (size_t row = 0; row < TT_MAX(tensor->rows, 1) && !out->failed; row++) {
        void *stored = values + tensor->columns;
        file->read_row(index, row, values, file->context);
        tt_dtype_convert(TT_FLOAT32, values, tensor->columns, dtype, stored);
        if (!tt_dtypes[dtype].all_finite(stored, tensor->columns))
            out->failed = !tt_fail(out->error, TTRAIN_ERROR_UNSUPPORTED,
                                   "%s has a value that is not finite in %s", tensor->name,
                                   tt_dtype_name(dtype));
        put_gguf_bytes(out, stored, tt_dtype_bytes(dtype, tensor->columns));
    }
    free(values);
    align_gguf(out);
}

bool tt_gguf_write(tt_sink sink, const tt_gguf *file, tt_error *error) {
    gguf_stream out = {.sink = sink, .error = error};
    put_gguf_bytes(&out, "GGUF", 4);
    put_gguf_uint32(&out, GGUF_VERSION);
    put_gguf_uint64(&out, file->tensor_count);
    put_gguf_uint64(&out, (uint64_t)cJSON_GetArraySize(file->metadata) +
                              (uint64_t)cJSON_GetArraySize(file->reals));
    for (const cJSON *entry = file->metadata->child; entry; entry = entry->next)
        put_gguf_entry(&out, entry, false);
    for (const cJSON *entry = file->reals->child; entry; entry = entry->next)
        put_gguf_entry(&out, entry, true);
    put_gguf_tensor_list(&out, file);
    align_gguf(&out);
    for (size_t i = 0; i < file->tensor_count && !out.failed; i++)
        put_gguf_tensor(&out, file, i);
    return !out.failed;
}
