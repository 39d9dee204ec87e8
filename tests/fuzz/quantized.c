/* The input is a quantised file's header, a zero byte, and its tensors. The fuzzer adds the start,
 * the padding and the checksum, so that what it changes gets past them. */
#include "base/size.h"
#include "base/xxh64.h"
#include "format/quantized_file.h"
#include "fuzz/support.h"

#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t room, unsigned seed) {
    return fuzz_mutate_json(bytes, size, room, seed);
}

/* Reads the last byte of each tensor, for the sanitizer to see. */
static void parse(tt_bytes bytes) {
    tt_file file = {bytes, .borrowed = true};
    tt_quantized_contents contents = {0};
    bool parsed = tt_quantized_file_parse(&file, &contents, &fuzz_error);
    fuzz_ok(parsed ? TTRAIN_OK : fuzz_error.status);
    for (size_t i = 0; parsed && i < contents.tensors.count; i++) {
        const tt_named_array *tensor = &contents.tensors.tensors[i];
        (void)((const volatile uint8_t *)tensor->array.data)[tt_quantized_file_span(tensor)];
    }
    tt_safetensors_free(&contents.tensors);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    parse((tt_bytes){bytes, size});
    uint64_t length = size ? strnlen((const char *)bytes, size) : 0;
    size_t rest = size - TT_MIN((size_t)length + 1, size);
    size_t start = tt_round_up(16 + (size_t)length, TT_ALIGNMENT),
           end = start + tt_round_up(rest, TT_ALIGNMENT);
    uint8_t *file = size ? calloc(end + sizeof(uint64_t), 1) : NULL;
    if (!file)
        return 0;
    memcpy(file, "ttrain-q", sizeof "ttrain-q");
    memcpy(file + 8, &length, sizeof length);
    memcpy(file + 16, bytes, (size_t)length);
    memcpy(file + start, bytes + size - rest, rest);
    tt_xxh64 state = tt_xxh64_begin();
    uint64_t hash = tt_xxh64_finish(&state, file, end);
    memcpy(file + end, &hash, sizeof hash);
    parse((tt_bytes){file, end + sizeof hash});
    free(file);
    return 0;
}
