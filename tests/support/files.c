#include "support/files.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <ftw.h>
#include <minizip/zip.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Criterion runs each test in a process of its own. */
static char scratch[4096], cache[sizeof scratch + sizeof ".cache"];

void scratch_enter(void) {
    /* Ends a test that hangs. Criterion's own timeouts can leak, which would fail a sanitized run.
     */
    alarm(300);
    const char *parent = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/ttrain-test-XXXXXX", parent ? parent : "/tmp");
    cr_assert(mkdtemp(scratch) != NULL && chdir(scratch) == 0);
    snprintf(cache, sizeof cache, "%s.cache", scratch); /* beside it, since tests count its files */
    cr_assert(setenv("TTRAIN_CACHE", cache, true) == 0);
}

void scratch_enter_with(const char *const *paths, size_t count) {
    char project[4096], source[8192];
    cr_assert(getcwd(project, sizeof project) != NULL);
    scratch_enter();
    for (size_t i = 0; i < count; i++) {
        snprintf(source, sizeof source, "%s/%s", project, paths[i]);
        char *text = read_file(source, NULL);
        write_text(strrchr(source, '/') + 1, text);
        free(text);
    }
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *walk) {
    (void)facts, (void)type, (void)walk;
    return remove(path);
}

void scratch_leave(void) {
    if (chdir("/") != 0)
        return;
    nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    nftw(cache, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

void write_file(const char *path, const void *bytes, size_t size) {
    unlink(path); /* some file systems sync a file that is cut and written again */
    FILE *file = fopen(path, "wb");
    cr_assert(file != NULL, "cannot write %s", path);
    cr_assert(fwrite(bytes, 1, size, file) == size);
    cr_assert(fclose(file) == 0);
}

void write_text(const char *path, const char *text) {
    write_file(path, text, strlen(text));
}

void write_gzip(const char *path, const void *bytes, size_t size) {
    gzFile file = gzopen(path, "wb");
    cr_assert(file != NULL, "cannot write %s", path);
    cr_assert(gzfwrite(bytes, 1, size, file) == size);
    cr_assert(gzclose(file) == Z_OK);
}

char *read_file(const char *path, size_t *size) {
    struct stat facts;
    cr_assert(stat(path, &facts) == 0, "there is no %s", path);
    size_t length = (size_t)facts.st_size;
    char *bytes = calloc(length + 1, 1);
    FILE *file = fopen(path, "rb");
    cr_assert(bytes != NULL && file != NULL);
    cr_assert(fread(bytes, 1, length, file) == length);
    fclose(file);
    if (size)
        *size = length;
    return bytes;
}

bool file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

bool files_equal(const char *a, const char *b) {
    size_t a_size, b_size;
    char *a_bytes = read_file(a, &a_size), *b_bytes = read_file(b, &b_size);
    bool equal = a_size == b_size && memcmp(a_bytes, b_bytes, a_size) == 0;
    free(a_bytes);
    free(b_bytes);
    return equal;
}

size_t count_entries(const char *folder) {
    DIR *listing = opendir(folder);
    cr_assert(listing != NULL);
    size_t count = 0;
    while (readdir(listing))
        count++;
    closedir(listing);
    return count - 2;
}

void write_zip(const char *path, const fixture_member *members, size_t count, bool compressed) {
    zipFile zip = zipOpen64(path, APPEND_STATUS_CREATE);
    cr_assert(zip != NULL, "cannot write %s", path);
    for (size_t i = 0; i < count; i++) {
        cr_assert(zipOpenNewFileInZip64(zip, members[i].name, NULL, NULL, 0, NULL, 0, NULL,
                                        compressed ? Z_DEFLATED : 0, compressed, 1) == ZIP_OK);
        cr_assert(zipWriteInFileInZip(zip, members[i].bytes, (unsigned)members[i].size) == ZIP_OK);
        cr_assert(zipCloseFileInZip(zip) == ZIP_OK);
    }
    cr_assert(zipClose(zip, NULL) == ZIP_OK);
}

/* The caller frees the bytes. */
static char *encode_npy(const fixture_array *array, size_t *size) {
    enum { HEADER = 256 };
    static const char *const codes[] = {
        [TT_FLOAT32] = "<f4", [TT_FLOAT64] = "<f8", [TT_FLOAT16] = "<f2", [TT_INT8] = "|i1",
        [TT_INT16] = "<i2",   [TT_INT32] = "<i4",   [TT_INT64] = "<i8",   [TT_UINT8] = "|u1",
        [TT_UINT16] = "<u2",  [TT_UINT32] = "<u4",  [TT_UINT64] = "<u8",  [TT_BOOL] = "|b1"};
    *size = HEADER + tt_shape_elements(&array->shape) * tt_dtype_size(array->dtype);
    char *bytes = malloc(*size);
    cr_assert(bytes != NULL);
    int used = snprintf(bytes, HEADER,
                        "\x93NUMPY\1%c%c%c{'descr': '%s', 'fortran_order': False, 'shape': (", 0,
                        HEADER - 10, 0, codes[array->dtype]);
    for (int axis = 0; axis < array->shape.rank; axis++)
        used += snprintf(bytes + used, (size_t)(HEADER - used), "%lld,",
                         (long long)array->shape.dims[axis]);
    snprintf(bytes + used, (size_t)(HEADER - used), "%-*s", HEADER - used - 1, ")}");
    bytes[HEADER - 1] = '\n';
    memcpy(bytes + HEADER, array->data, *size - HEADER);
    return bytes;
}

void write_npy(const char *path, tt_dtype dtype, tt_shape shape, const void *data) {
    size_t size;
    char *bytes = encode_npy(&(fixture_array){NULL, dtype, shape, data}, &size);
    write_file(path, bytes, size);
    free(bytes);
}

void write_npz(const char *path, const fixture_array *arrays, size_t count, bool compressed) {
    fixture_member members[16] = {0};
    char names[TT_COUNT(members)][64];
    cr_assert(count <= TT_COUNT(members));
    for (size_t i = 0; i < count; i++) {
        snprintf(names[i], sizeof names[i], "%s.npy", arrays[i].name);
        members[i].name = names[i];
        members[i].bytes = encode_npy(&arrays[i], &members[i].size);
    }
    write_zip(path, members, count, compressed);
    for (size_t i = 0; i < count; i++)
        free((void *)members[i].bytes);
}

void write_idx(const char *path, tt_shape shape, const uint8_t *data) {
    size_t header = 4 + 4 * (size_t)shape.rank, size = header + tt_shape_elements(&shape);
    uint8_t *bytes = calloc(size, 1);
    cr_assert(bytes != NULL);
    bytes[2] = 0x08;
    bytes[3] = (uint8_t)shape.rank;
    for (size_t i = 4; i < header; i++)
        bytes[i] = (uint8_t)(shape.dims[i / 4 - 1] >> (24 - 8 * (i % 4)));
    memcpy(bytes + header, data, size - header);
    const char *extension = strrchr(path, '.');
    (extension && strcmp(extension, ".gz") == 0 ? write_gzip : write_file)(path, bytes, size);
    free(bytes);
}
