#include "format/idx.h"

/* Two zeros, a type's code and the rank; a 32-bit length for each axis; the elements. All numbers
 * are big-endian. */
bool tt_idx_parse_header(tt_bytes bytes, tt_array *array, tt_error *error) {
    static const struct {
        uint8_t code;
        tt_dtype dtype;
    } types[] = {{0x08, TT_UINT8}, {0x09, TT_INT8},    {0x0b, TT_INT16},
                 {0x0c, TT_INT32}, {0x0d, TT_FLOAT32}, {0x0e, TT_FLOAT64}};

    size_t header = bytes.size < 4 ? 4 : 4 + 4 * (size_t)bytes.data[3];
    if (bytes.size < header)
        return tt_fail(error, TTRAIN_ERROR_DATA, "truncated: it ends inside its IDX header");
    size_t type = 0;
    while (type < TT_COUNT(types) && types[type].code != tt_read_unsigned(bytes.data, 3, true))
        type++;
    if (type == TT_COUNT(types) || bytes.data[3] > TT_MAX_RANK)
        return tt_fail(error, TTRAIN_ERROR_DATA, "damaged: an unknown IDX type or too many axes");

    *array =
        (tt_array){.data = bytes.data + header, .dtype = types[type].dtype, .big_endian = true};
    for (size_t offset = 4; offset < header; offset += 4)
        array->shape.dims[array->shape.rank++] =
            (int64_t)tt_read_unsigned(bytes.data + offset, 4, true);
    return true;
}

bool tt_idx_parse(tt_bytes bytes, tt_array *array, tt_error *error) {
    return tt_idx_parse_header(bytes, array, error) &&
           tt_array_attach(array, array->data, (size_t)(bytes.data + bytes.size - array->data),
                           error);
}
