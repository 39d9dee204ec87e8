/* Import, where it takes more than a graph: files, folders, options and messages. */
#include "cli/driver.h"

#include "onnx/graph.h"
#include "onnx/import/view.h"
#include "support/allocations.h"
#include "support/files.h"
#include "ttrain_tools.h"

#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(onnx_import, .init = scratch_enter, .fini = scratch_leave);

static ttrain_error error;

static ttrain_status import_file(const char *path) {
    return ttrain_import(
        path, &(ttrain_import_options){"m.ttrain", .replace = true},
        &(ttrain_model_options){.size = sizeof(ttrain_model_options), .threads = 1}, &error);
}

static void expect_refused(const char *path, const char *cause) {
    cr_assert(import_file(path) != TTRAIN_OK, "%s", cause);
    cr_expect(strstr(error.message, cause), "%s", error.message);
    cr_expect(!file_exists("m.ttrain"));
}

/* Training takes a saved tensor that is not finite for divergence. */
Test(onnx_import, saves_no_infinity) {
    const float lowest = -INFINITY;
    write_graph("m.onnx", "input x [batch,2]\nfloat mask [2] 0 -inf\nAdd x mask >y");
    cr_assert(import_file("m.onnx") == TTRAIN_OK, "%s", error.message);
    size_t size;
    char *saved = read_file("m.ttrain", &size);
    cr_expect(!memmem(saved, size, &lowest, sizeof lowest) && memmem(saved, size, "\"div\"", 5));
    free(saved);
}

Test(onnx_import, says_a_lone_cause_once_and_lists_several) {
    write_graph("m.onnx", "input x [batch,2]\nDet x >y");
    expect_refusal(1, "missing operator Det: node \"y\"", "import m.onnx --out m.ttrain");
    write_graph("m.onnx", "input x [batch,2]\nDet x >a\nRelu a >y mode=1");
    cr_expect_str_eq(ttrain("import m.onnx --out m.ttrain")->err,
                     "  missing operator Det: node \"a\"\n"
                     "  Relu \"y\": unsupported attributes: \"mode\"\n"
                     "ttrain: m.onnx: cannot be imported: missing operators: Det; Relu \"y\": "
                     "unsupported attributes: \"mode\"\n");
    write_graph("m.onnx", "input a0 [batch,2]\nrepeat 999\nNew$ a$ >a+\nagain\nRelu a999 >y");
    const char *printed = ttrain("import m.onnx --out m.ttrain")->err;
    cr_expect(count_text(printed, "\n") == 101 && strstr(printed, "New19 and 979 more\n"));
}

Test(onnx_import, takes_lengths_from_the_command_line) {
    write_graph("m.onnx", "input x [batch,rows,columns]\nRelu x >y");
    expect_refusal(2, "--dims rows=N,columns=N", "import m.onnx --out m.ttrain");
    succeed("import m.onnx --out m.ttrain --dims rows=9,columns=5 --dims rows=3");
    cr_expect(strstr(succeed("inspect m.ttrain")->out, "3, 5]"));
}

Test(onnx_import, refuses_another_format_as_its_output) {
    write_graph("m.onnx", "input x [batch,2]\nRelu x >y");
    expect_refusal(2, "other.onnx", "import m.onnx --out other.onnx");
}

Test(onnx_import, refuses_a_file_cut_anywhere) {
    write_graph("m.onnx", "input x [batch,2]\nfloat w [2] 1 2\nAdd x w >y");
    size_t size;
    char *bytes = read_file("m.onnx", &size);
    for (size_t length = 0; length < size; length++) {
        write_file("m.onnx", bytes, length);
        expect_refused("m.onnx", "m.onnx: ");
    }
    free(bytes);
}

static void append_name(const char *name, void *context) {
    size_t length = strlen(context);
    snprintf((char *)context + length, 32 - length, "%s;", name);
}

static void write_external(const char *path, const char *location) {
    char text[128];
    snprintf(text, sizeof text, "input x [batch,2]\nexternal w [2] location=%s\nAdd x w >y",
             location);
    write_graph(path, text);
}

static void expect_location_refused(const char *location, const char *cause) {
    char names[32] = "";
    write_external("model/m.onnx", location);
    expect_refused("model/m.onnx", cause);
    cr_expect(ttrain_list_external_data("model/m.onnx", append_name, names, &error) != TTRAIN_OK);
    cr_expect_str_eq(names, "");
}

Test(onnx_import, keeps_external_data_within_its_folder) {
    cr_assert(mkdir("model", 0700) == 0 && mkdir("model/sub", 0700) == 0 &&
              mkdir("model2", 0700) == 0 && mkfifo("model/pipe", 0600) == 0);
    write_file("model2/w", (float[]){1, 2}, 8);
    char *absolute = realpath("model2/w", NULL);
    cr_assert(symlink("../model2/w", "model/near") == 0 && symlink(absolute, "model/far") == 0 &&
              symlink("..", "model/up") == 0 && symlink("loop", "model/loop") == 0);
    free(absolute);
    expect_location_refused("", "inside the model's folder");
    expect_location_refused("/w", "inside the model's folder");
    expect_location_refused("../model2/w", "inside the model's folder");
    expect_location_refused("sub/../../model2/w", "inside the model's folder");
    expect_location_refused("near", "leads out of the model's folder");
    expect_location_refused("far", "leads out of the model's folder");
    expect_location_refused("up/model2/w", "leads out of the model's folder");
    expect_location_refused("loop", "cannot open its external data");
    expect_location_refused("pipe", "is not a regular file");
    expect_location_refused("sub", "is not a regular file");

    char names[32] = "";
    write_file("model/sub/w", (float[]){1, 2}, 8);
    write_external("model/m.onnx", "sub/w");
    cr_expect(import_file("model/m.onnx") == TTRAIN_OK, "%s", error.message);
    cr_expect(ttrain_list_external_data("model/m.onnx", append_name, names, &error) == TTRAIN_OK);
    cr_expect_str_eq(names, "sub/w;");
}

/* As Hugging Face's cache has them. */
Test(onnx_import, follows_links_to_a_model_and_its_data_in_one_folder) {
    cr_assert(mkdir("blobs", 0700) == 0 && mkdir("snapshot", 0700) == 0);
    write_external("blobs/1", "w");
    write_file("blobs/2", (float[]){1, 2}, 8);
    write_file("private", (float[]){1, 2}, 8);
    cr_assert(symlink("../blobs/1", "snapshot/m.onnx") == 0 &&
              symlink("../private", "snapshot/w") == 0);
    expect_refused("snapshot/m.onnx", "leads out of the model's folder");
    cr_assert(unlink("snapshot/w") == 0 && symlink("../blobs/2", "snapshot/w") == 0);
    cr_expect(import_file("snapshot/m.onnx") == TTRAIN_OK, "%s", error.message);
}

/* A weight that is moved has a layer if it can, and a lack of memory must not pass for "cannot". */
Test(onnx_import, any_allocation_may_fail) {
    write_file("data", (float[]){1, 2}, 8);
    write_graph("m.onnx", "input x [batch,2]\nexternal w [1,2] location=data\nint64 axes [1] 0\n"
                          "function F a >b\nNeg a >b\nend\n"
                          "Squeeze w axes >row\nlocal.F row >minus\nAdd x minus >y");
    size_t start = allocation_count();
    cr_assert(import_file("m.onnx") == TTRAIN_OK, "%s", error.message);
    size_t count = allocation_count() - start;
    cr_assert(rename("m.ttrain", "first.ttrain") == 0);
    for (size_t i = 0; i < count; i++) {
        fail_allocation(allocation_count() + i);
        ttrain_status status = import_file("m.onnx");
        fail_allocation(SIZE_MAX);
        if (status == TTRAIN_OK)
            cr_assert(files_equal("first.ttrain", "m.ttrain") && remove("m.ttrain") == 0);
        else
            cr_expect(status == TTRAIN_ERROR_MEMORY, "%zu: %s", i, error.message);
        cr_assert(count_entries(".") == 3);
    }
}

/* Of 24 elements: reshaped to three axes, which are then permuted. */
static tt_onnx_view numbered_view(int number) {
    static const int64_t lengths[][2] = {{2, 3}, {3, 2}, {4, 6}, {6, 2}, {2, 2}, {1, 8}};
    const int64_t *first = lengths[number % 6];
    int lead = number / 6 % 3, turn = 1 + number / 18;
    return tt_onnx_permuted_view(&TT_SHAPE(first[0], first[1], 24 / first[0] / first[1]),
                                 &(tt_axes){{lead, (lead + turn) % 3, (lead + 2 * turn) % 3}});
}

static void copy_view(tt_onnx_view view, const uint8_t *from, uint8_t *to) {
    view = tt_onnx_merged_view(&view);
    tt_onnx_view_copy(&view, from, 1, 0, 5, to);
    tt_onnx_view_copy(&view, from, 1, 5, 19, to + 5);
}

Test(onnx_views, one_through_another_is_both_in_turn) {
    uint8_t places[24], between[24], expected[24], found[24];
    for (size_t i = 0; i < sizeof places; i++)
        places[i] = (uint8_t)i;
    int composed = 0;
    for (int pair = 0; pair < 36 * 36; pair++) {
        tt_onnx_view inner = numbered_view(pair / 36), outer = numbered_view(pair % 36);
        copy_view(inner, places, between);
        copy_view(outer, between, expected);
        if (!tt_onnx_view_through(&outer, &inner))
            continue;
        copy_view(outer, places, found);
        cr_assert(memcmp(found, expected, sizeof found) == 0, "%d", pair);
        composed++;
    }
    cr_expect(composed > 36 * 36 / 2, "%d", composed);
}
