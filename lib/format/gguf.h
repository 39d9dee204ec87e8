/* A streaming writer of GGUF, version 3, which is the file that llama.cpp runs. */
#ifndef TT_FORMAT_GGUF_H
#define TT_FORMAT_GGUF_H

#include "base/json.h"
#include "base/shape.h"
#include "io/replace.h"

/* A matrix is stored as float16, and a vector, which has no `rows`, as float32. */
typedef struct {
    const char *name;
    size_t rows, columns;
} tt_gguf_tensor;

/* All borrowed. A value is a text, a flag, a number, or a list of one of those. */
typedef struct {
    const cJSON *metadata; /* an object, whose numbers are whole and not negative */
    const cJSON *reals;    /* more of it, whose numbers are float32 */
    const tt_gguf_tensor *tensors;
    size_t tensor_count;
    void (*read_row)(size_t tensor, size_t row, float *values, void *context);
    void *context;
} tt_gguf;

/* Refuses a value that its type cannot hold. */
bool tt_gguf_write(tt_sink sink, const tt_gguf *file, tt_error *error);

#endif
