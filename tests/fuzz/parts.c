#include "fuzz/parts.h"

#include <minizip/zip.h>
#include <stdlib.h>
#include <string.h>

enum { PADDING_BYTES = 140000 };

static void mend_header_length(fuzz_part *part) {
    const uint8_t *end = part->bytes + part->size, *at = memmem(part->bytes, part->size, "}}", 2);
    if (!at || at < part->bytes + 8 || part->bytes[0] == 255)
        return;
    for (at += 2; at < end && *at == ' ';)
        at++;
    uint64_t length = (uint64_t)(at - part->bytes) - 8;
    memcpy(part->bytes, &length, sizeof length);
}

static fuzz_part copy_part(const uint8_t *name, const uint8_t *bytes, size_t size) {
    fuzz_part part = {.size = size};
    size_t length = (size_t)(bytes - 1 - name);
    if (length && name[length - 1] == '+') {
        part.size += PADDING_BYTES;
        length--;
    }
    memcpy(part.name, name, TT_MIN(length, sizeof part.name - 1));
    if (!(part.bytes = calloc(part.size + 1, 1)))
        abort();
    memcpy(part.bytes, bytes, size);
    if (strstr(part.name, ".safetensors") && !strstr(part.name, ".json"))
        mend_header_length(&part);
    return part;
}

fuzz_parts fuzz_split(const uint8_t *bytes, size_t size) {
    const uint8_t *end = bytes + size, *mark = memmem(bytes, size, "\f\f", 2), *line_end;
    fuzz_parts parts = {0};
    while (mark && parts.count < TT_COUNT(parts.items) &&
           (line_end = memchr(mark, '\n', (size_t)(end - mark)))) {
        const uint8_t *name = mark + 2, *start = line_end + 1;
        mark = memmem(start, (size_t)(end - start), "\f\f", 2);
        parts.items[parts.count++] = copy_part(name, start, (size_t)((mark ? mark : end) - start));
    }
    return parts;
}

void fuzz_free_parts(fuzz_parts *parts) {
    while (parts->count)
        free(parts->items[--parts->count].bytes);
}

const fuzz_part *fuzz_find(const fuzz_parts *parts, const char *name) {
    for (size_t i = 0; i < parts->count; i++)
        if (strcmp(parts->items[i].name, name) == 0)
            return &parts->items[i];
    return NULL;
}

const char *fuzz_write(const fuzz_part *part, const char *name, bool gzipped) {
    const char *path = fuzz_path(name);
    remove(path);
    if (!part || !gzipped)
        return part ? fuzz_file(name, part->bytes, part->size) : path;
    gzFile file = gzopen(path, "wb1");
    gzwrite(file, part->bytes, (unsigned)part->size);
    gzclose(file);
    return path;
}

static void patch_archive(const char *path, const fuzz_part *patch) {
    FILE *file = fopen(path, "r+b");
    if (!file)
        abort();
    for (const uint8_t *at = patch->bytes; at + 3 <= patch->bytes + patch->size; at += 3)
        if (fseek(file, -1 - (at[0] | (at[1] & 31) << 8), SEEK_END) == 0)
            fputc(at[2], file);
    fclose(file);
}

const char *fuzz_zip(const fuzz_parts *parts, const char *name, bool deflated) {
    const char *path = fuzz_path(name);
    remove(path);
    zipFile archive = zipOpen(path, APPEND_STATUS_CREATE);
    for (const fuzz_part *part = parts->items; part < parts->items + parts->count; part++) {
        if (!strchr(part->name, '.'))
            continue;
        zipOpenNewFileInZip(archive, part->name, NULL, NULL, 0, NULL, 0, NULL,
                            deflated ? Z_DEFLATED : 0, 1);
        zipWriteInFileInZip(archive, part->bytes, (unsigned)part->size);
        zipCloseFileInZip(archive);
    }
    zipClose(archive, NULL);
    if (fuzz_find(parts, "patch"))
        patch_archive(path, fuzz_find(parts, "patch"));
    return path;
}
