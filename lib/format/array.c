#include "format/array.h"

#include "base/copy.h"
#include "base/half.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are written as memory holds them");

enum { ARRAY_PIECE = 256, HALF_FRACTION_BITS = 10, BRAIN_FRACTION_BITS = 7 };

bool tt_dtype_is_float(tt_dtype dtype) {
    return dtype == TT_FLOAT32 || dtype == TT_FLOAT64 || tt_dtype_is_half(dtype);
}

uint64_t tt_read_unsigned(const uint8_t *bytes, size_t size, bool big_endian) {
    uint64_t value = 0;
    for (size_t i = 0; i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return value;
}

bool tt_array_measure(const tt_array *array, size_t *bytes, tt_error *error) {
    return tt_shape_bytes(&array->shape, array->dtype, bytes) ||
           tt_fail(error, TTRAIN_ERROR_DATA, "damaged: the shape %s is too large",
                   tt_shape_format(&array->shape).text);
}

bool tt_array_attach(tt_array *array, const uint8_t *data, size_t size, tt_error *error) {
    size_t needed;
    array->data = data;
    return tt_array_measure(array, &needed, error) &&
           (size == needed ||
            tt_fail(error, TTRAIN_ERROR_DATA, "%s: %s %s takes %zu bytes, but there are %zu",
                    size < needed ? "truncated" : "longer than its header says",
                    tt_dtype_name(array->dtype), tt_shape_format(&array->shape).text, needed,
                    size));
}

/* To a 16-bit float that has `fraction_bits` after the point. */
static uint16_t narrow_to_16_bits(double value, int fraction_bits) {
    int bias = (1 << (14 - fraction_bits)) - 1;
    int sign = signbit(value) ? 0x8000 : 0, infinity = (2 * bias + 1) << fraction_bits;
    if (isnan(value))
        return 0x7fff;
    if (isinf(value))
        return (uint16_t)(sign | infinity);
    int exponent = value == 0 ? 1 - bias : TT_MAX(ilogb(value), 1 - bias);
    /* The leading one of `units`, and any carry from rounding, add to the exponent's field. */
    int units = (int)nearbyint(ldexp(fabs(value), fraction_bits - exponent));
    int magnitude = ((exponent + bias - 1) << fraction_bits) + units;
    return (uint16_t)(sign | TT_MIN(magnitude, infinity));
}

/* Runs `STEP(type, least, greatest)` for the C type of an integer dtype. */
#define INTEGER_DTYPE_CASES(STEP)                  \
    case TT_INT8:                                  \
        STEP(int8_t, INT8_MIN, INT8_MAX) break;    \
    case TT_INT16:                                 \
        STEP(int16_t, INT16_MIN, INT16_MAX) break; \
    case TT_INT32:                                 \
        STEP(int32_t, INT32_MIN, INT32_MAX) break; \
    case TT_INT64:                                 \
        STEP(int64_t, INT64_MIN, INT64_MAX) break; \
    case TT_UINT8:                                 \
        STEP(uint8_t, 0, UINT8_MAX) break;         \
    case TT_UINT16:                                \
        STEP(uint16_t, 0, UINT16_MAX) break;       \
    case TT_UINT32:                                \
        STEP(uint32_t, 0, UINT32_MAX) break;       \
    case TT_UINT64:                                \
        STEP(uint64_t, 0, UINT64_MAX) break;

#define WIDEN_EACH(type, expression)                           \
    for (size_t i = 0; i < count; i++) {                       \
        type value;                                            \
        memcpy(&value, from + i * sizeof value, sizeof value); \
        to[i] = (double)(expression);                          \
    }
#define WIDEN_INTEGERS(type, least, greatest) WIDEN_EACH(type, value)

static void widen_elements(const uint8_t *from, tt_dtype dtype, size_t count, double *to) {
    switch (dtype) {
    case TT_FLOAT32:
        WIDEN_EACH(float, value) break;
    case TT_FLOAT64:
        WIDEN_EACH(double, value) break;
    case TT_FLOAT16:
        WIDEN_EACH(uint16_t, tt_widen_half(value, TT_FLOAT16)) break;
    case TT_BFLOAT16:
        WIDEN_EACH(uint16_t, tt_widen_half(value, TT_BFLOAT16)) break;
    case TT_BOOL:
        WIDEN_EACH(uint8_t, value != 0) break;
        INTEGER_DTYPE_CASES(WIDEN_INTEGERS)
    }
}

#define NARROW_EACH(type, expression)         \
    for (size_t i = 0; i < count; i++) {      \
        double value = from[i];               \
        ((type *)to)[i] = (type)(expression); \
    }
#define NARROW_INTEGERS(type, least, greatest)                   \
    NARROW_EACH(type, isnan(value)                  ? 0          \
                      : value <= (double)(least)    ? (least)    \
                      : value >= (double)(greatest) ? (greatest) \
                                                    : (type)value)

static void narrow_elements(const double *from, tt_dtype dtype, size_t count, void *to) {
    switch (dtype) {
    case TT_FLOAT32:
        NARROW_EACH(float, value) break;
    case TT_FLOAT64:
        NARROW_EACH(double, value) break;
    case TT_FLOAT16:
        NARROW_EACH(uint16_t, narrow_to_16_bits(value, HALF_FRACTION_BITS)) break;
    case TT_BFLOAT16:
        NARROW_EACH(uint16_t, narrow_to_16_bits(value, BRAIN_FRACTION_BITS)) break;
    case TT_BOOL:
        NARROW_EACH(uint8_t, value != 0) break;
        INTEGER_DTYPE_CASES(NARROW_INTEGERS)
    }
}

/* Copies elements into row-major order and the host's byte order. */
static void straighten_elements(const tt_array *array, size_t first, size_t count, uint8_t *to) {
    size_t size = tt_dtype_size(array->dtype);
    tt_shape walked = array->column_major ? array->shape : TT_SHAPE((int64_t)(first + count));
    size_t index[TT_MAX_RANK], stride[TT_MAX_RANK], offset = 0;
    for (int axis = walked.rank - 1; axis >= 0; axis--) {
        stride[axis] = tt_shape_span(&walked, 0, axis) * size;
        index[axis] = first % (size_t)walked.dims[axis];
        first /= (size_t)walked.dims[axis];
        offset += index[axis] * stride[axis];
    }
    for (size_t i = 0; i < count; i++) {
        for (size_t byte = 0; byte < size; byte++)
            *to++ = array->data[offset + (array->big_endian ? size - 1 - byte : byte)];
        for (int axis = walked.rank - 1; axis >= 0; axis--) {
            offset += stride[axis];
            if (++index[axis] < (size_t)walked.dims[axis])
                break;
            offset -= index[axis] * stride[axis];
            index[axis] = 0;
        }
    }
}

void tt_array_read(const tt_array *array, size_t first, size_t count, tt_dtype dtype, void *to) {
    size_t from_size = tt_dtype_size(array->dtype), to_size = tt_dtype_size(dtype);
    bool straight = !array->column_major && (!array->big_endian || from_size == 1);
    /* Other pairs of types go through double, which holds all but the largest 64-bit integers. */
    size_t piece = straight && dtype == array->dtype ? count : ARRAY_PIECE;
    for (size_t done = 0; done < count; done += piece) {
        size_t length = TT_MIN(piece, count - done);
        const uint8_t *from = array->data + (first + done) * from_size;
        uint8_t straightened[ARRAY_PIECE * sizeof(double)];
        if (!straight) {
            straighten_elements(array, first + done, length, straightened);
            from = straightened;
        }
        if (dtype == array->dtype) {
            tt_copy_rows((char *)to + done * to_size, from, length * to_size);
        } else {
            double wide[ARRAY_PIECE];
            widen_elements(from, array->dtype, length, wide);
            narrow_elements(wide, dtype, length, (char *)to + done * to_size);
        }
    }
}

void tt_array_scanned(const tt_array *array, size_t first, size_t count) {
    size_t size = tt_dtype_size(array->dtype);
    if (!array->column_major)
        tt_file_scanned(array->file, array->data + first * size, count * size);
}
