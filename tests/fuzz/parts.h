/* An input may stand for several files, each of which starts with a line "\f\fNAME". The fuzzer
 * then packs them itself, so that what it changes gets past lengths and checksums. */
#ifndef TESTS_FUZZ_PARTS_H
#define TESTS_FUZZ_PARTS_H

#include "fuzz/support.h"

typedef struct {
    char name[40];
    uint8_t *bytes;
    size_t size;
} fuzz_part;

typedef struct {
    fuzz_part items[16];
    size_t count;
} fuzz_parts;

/* Copies them. A ".safetensors" gets the length of its header, unless its first byte is 255. One
 * whose name ends in "+" loses that, and gains more zeros than are unpacked at first. */
fuzz_parts fuzz_split(const uint8_t *bytes, size_t size);
void fuzz_free_parts(fuzz_parts *parts);

/* NULL if there is none. */
const fuzz_part *fuzz_find(const fuzz_parts *parts, const char *name);

/* These write a scratch file and return its path. */
const char *fuzz_write(const fuzz_part *part, const char *name, bool gzipped);

/* Of the parts whose names have a dot. Each three bytes of a part "patch" then change the archive:
 * a distance from its end, and a value. */
const char *fuzz_zip(const fuzz_parts *parts, const char *name, bool deflated);

/* Trains on arrays, and applies the result to them. `choice` picks the model. */
void fuzz_arrays(unsigned choice, const char *path, const char *labels);

#endif
