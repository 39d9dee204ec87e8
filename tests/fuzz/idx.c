/* The first byte picks a model, and whether to gzip the parts "x" and "y". A part may also be
 * gzipped already. */
#include "fuzz/parts.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_parts parts = fuzz_split(bytes, size);
    if (parts.count)
        fuzz_arrays(bytes[0], fuzz_write(fuzz_find(&parts, "x"), "x", bytes[0] & 4),
                    fuzz_write(fuzz_find(&parts, "y"), "y", false));
    fuzz_free_parts(&parts);
    return 0;
}
