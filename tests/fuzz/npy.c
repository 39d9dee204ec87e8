/* The first byte picks a model, whether the parts "x.npy" and "y.npy" make one .npz, and whether
 * they are compressed. An input without parts is the data itself. */
#include "fuzz/parts.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    fuzz_parts parts = fuzz_split(bytes, size);
    if (!parts.count)
        fuzz_arrays(0, fuzz_file("data", bytes, size), NULL);
    else if (bytes[0] & 8)
        fuzz_arrays(bytes[0], fuzz_zip(&parts, "data", bytes[0] & 4), NULL);
    else
        fuzz_arrays(bytes[0], fuzz_write(fuzz_find(&parts, "x.npy"), "data", bytes[0] & 4),
                    fuzz_write(fuzz_find(&parts, "y.npy"), "labels", false));
    fuzz_free_parts(&parts);
    return 0;
}
