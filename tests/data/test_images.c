#ifndef TTRAIN_NO_IMAGES

#include "cli/driver.h"
#include "data/loading.h"
#include "data/pictures.h"
#include "support/expect.h"
#include "support/files.h"

#include <stdlib.h>
#include <unistd.h>

enum { WIDE = 32, HIGH = 16, AREA = WIDE * HIGH };

static tt_error error;
static tt_dataset *dataset;
static tt_data_context context;
static char said[1 << 13];
static float x[4 * 3 * AREA];

static void tear_down(void) {
    tt_dataset_close(dataset);
    scratch_leave();
}

TestSuite(images, .init = scratch_enter, .fini = tear_down);

static void note(const char *message, bool is_warning, void *unused) {
    (void)unused;
    size_t length = strlen(said);
    snprintf(said + length, sizeof said - length, "%s%s\n", is_warning ? "warning: " : "", message);
}

static bool load(const char *path, ttrain_purpose purpose, tt_shape shape, const char *settings) {
    char text[256];
    snprintf(text, sizeof text, "{\"data\": {%s}}", settings);
    tt_dataset_close(dataset);
    context.spec_file = context.fitted_file = "m.json";
    context.may_fit = true;
    context.trains = purpose == TTRAIN_FOR_TRAINING;
    context.say = note;
    said[0] = '\0';
    tt_signature model = {.inputs = {{.name = "x", .dtype = TT_FLOAT32, .shape = shape}},
                          .input_count = 1,
                          .has_target = true,
                          .target = {.name = "y", .dtype = TT_INT32, .limit = 9}};
    dataset = tt_dataset_open(&(tt_data_request){path, NULL, .purpose = purpose}, &error);
    return dataset && load_for_spec(dataset, text, context, &error) &&
           tt_dataset_bind(dataset, &model, &error);
}

static bool load_dots(const char *path, ttrain_purpose purpose) {
    return load(path, purpose, TT_SHAPE(1, 1, 1), "");
}

/* Leaves the pixels in x, and returns the class. */
static int32_t gather(size_t row) {
    int32_t label = -1;
    dataset->reader->gather(dataset, &row, 1, &(tt_batch){.inputs = {x}, .target = &label});
    return label;
}

/* Four quarters, each of another grey. */
static uint8_t scene(int column, int row) {
    return (uint8_t)(30 + 60 * (column >= WIDE / 2) + 120 * (row >= HIGH / 2));
}

/* How EXIF says that a camera stored it. */
static void write_turned_scene(const char *path, int orientation) {
    uint8_t pixels[AREA];
    int width = orientation < 5 ? WIDE : HIGH;
    for (int i = 0; i < AREA; i++) {
        int c = i % width, r = i / width, right = WIDE - 1, bottom = HIGH - 1;
        const int shown[8][2] = {{c, r}, {right - c, r}, {right - c, bottom - r}, {c, bottom - r},
                                 {r, c}, {right - r, c}, {right - r, bottom - c}, {r, bottom - c}};
        pixels[i] = scene(shown[orientation - 1][0], shown[orientation - 1][1]);
    }
    write_jpeg(path, (jpeg_form){width, AREA / width, 1, orientation, orientation % 2}, pixels);
}

Test(images, every_kind_comes_out_upright_and_in_range) {
    uint8_t grey[AREA], index[AREA], rgb[3 * AREA], four[4 * AREA];
    uint16_t deep[3 * AREA];
    for (size_t i = 0; i < AREA; i++) {
        grey[i] = scene((int)i % WIDE, (int)i / WIDE);
        index[i] = 255 - grey[i];
        memset(rgb + 3 * i, grey[i], 3);
        memset(four + 4 * i, grey[i], 3);
        four[4 * i + 3] = 255;
        memset(deep + 3 * i, grey[i], 6);
    }
    write_grey("d/grey.PNG", WIDE, HIGH, grey);
    write_png("d/palette.png", (struct spng_ihdr){WIDE, HIGH, 8, .color_type = 3}, index, AREA);
    write_png("d/rgba.png", (struct spng_ihdr){WIDE, HIGH, 8, .color_type = 6}, four, sizeof four);
    write_png("d/deep.png", (struct spng_ihdr){WIDE, HIGH, 16, .color_type = 2}, deep, sizeof deep);
    write_png("d/laced.png", (struct spng_ihdr){WIDE, HIGH, 8, 2, .interlace_method = 1}, rgb,
              sizeof rgb);
    write_jpeg("d/rgb.JPEG", (jpeg_form){WIDE, HIGH, .channels = 3, .progressive = true}, rgb);
    write_jpeg("d/cmyk.jpg", (jpeg_form){WIDE, HIGH, .channels = 4}, four);
    write_jpeg("d/misnamed.png", (jpeg_form){WIDE, HIGH, .channels = 3}, rgb);
    for (int orientation = 1; orientation <= 8; orientation++) {
        char path[32];
        snprintf(path, sizeof path, "d/turn%d.jpg", orientation);
        write_turned_scene(path, orientation);
    }
    for (int channels = 1; channels <= 3; channels += 2) {
        assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(channels, HIGH, WIDE), ""));
        cr_assert(dataset->rows == 16, "%s", said);
        for (size_t row = 0; row < dataset->rows; row++) {
            gather(row);
            for (int i = 0; i < channels * AREA; i++)
                cr_assert(x[i] == grey[i % AREA], "%s", dataset->reader->row_name(dataset, row));
        }
    }
}

/* Two pixels of ink, and a third that is transparent over the first one's colour. */
static void write_inks(const char *path, uint8_t first, uint8_t second, bool is_interlaced) {
    write_png(path, (struct spng_ihdr){3, 1, 8, 4, .interlace_method = is_interlaced},
              (uint8_t[]){first, 255, second, 255, first, 0}, 6);
}

Test(images, the_ground_leaves_every_stroke_visible) {
    write_inks("d/0.png", 0, 0, false);
    write_inks("d/1.png", 255, 255, true);
    write_inks("d/2.png", 0, 255, false);
    write_png("d/3.png", (struct spng_ihdr){3, 1, 8, .color_type = 6},
              (uint8_t[]){0, 0, 0, 255, 0, 0, 0, 51, 0, 0, 0, 0}, 12);
    write_keyed_png("d/4.png", (struct spng_ihdr){3, 1, 8, .color_type = 3},
                    &(struct spng_trns){.n_type3_entries = 1}, (uint8_t[]){1, 1, 0}, 3);
    write_keyed_png("d/5.png", (struct spng_ihdr){3, 1, .bit_depth = 8},
                    &(struct spng_trns){.gray = 1}, (uint8_t[]){0, 0, 1}, 3);
    write_keyed_png("d/6.png", (struct spng_ihdr){3, 1, 8, .color_type = 2},
                    &(struct spng_trns){.blue = 1}, (uint8_t[]){0, 0, 0, 9, 9, 9, 0, 0, 1}, 9);
    const float drawn[][3] = {{0, 0, 255},   {255, 255, 0}, {0, 255, 128}, {0, 204, 255},
                              {254, 254, 0}, {0, 0, 255},   {0, 9, 255}},
                dropped[] = {0, 255, 0, 0, 255, 1, 0};
    assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 1, 3), ""));
    for (size_t row = 0; row < TT_COUNT(drawn); row++) {
        gather(row);
        for (int i = 0; i < 3; i++)
            cr_assert(x[i] == drawn[row][i], "%zu.png: %g", row, x[i]);
    }

    /* What 0.1.0 fitted does not mention transparency, and stays so. */
    tt_fitted *fitted = tt_fitted_from_json(cJSON_Parse("{\"type\":\"images\"}"), &error);
    context.fitted = fitted;
    assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 1, 3), ""));
    for (size_t row = 0; row < TT_COUNT(dropped); row++) {
        gather(row);
        cr_assert(x[2] == dropped[row], "%zu.png: %g", row, x[2]);
    }
    cr_assert(cJSON_Compare(fitted->own, dataset->fitted->own, true));
    tt_fitted_free(fitted);
}

Test(images, scales_each_channel) {
    write_png("a.png", (struct spng_ihdr){1, 1, 8, .color_type = 2}, (uint8_t[]){200, 100, 50}, 3);
    assert_succeeds(load("a.png", TTRAIN_FOR_PREDICTION, TT_SHAPE(3, 1, 1),
                         "\"divide_by\": 2, \"mean\": [1, 2, 3], \"std\": 2"));
    gather(0);
    cr_assert(x[0] == 49.5F && x[1] == 24 && x[2] == 11);
    assert_succeeds(load_dots("a.png", TTRAIN_FOR_PREDICTION));
    gather(0);
    cr_assert(x[0] == 124);
    assert_succeeds(load("a.png", TTRAIN_FOR_PREDICTION, TT_SHAPE(2, 2, 3), "\"mean\": [1, 2, 3]"));
    gather(0);
    cr_assert(x[0] == 199 && x[1] == 98 && x[2] == 47 && x[9] == 199 && x[11] == 47);
    assert_refused(load("a.png", TTRAIN_FOR_PREDICTION, TT_SHAPE(8, 8, 4), ""), TTRAIN_ERROR_SPEC,
                   "[3, height, width]");
}

Test(images, resizes_without_aliasing_and_crops_the_centre) {
    static uint8_t stripes[192 * 64];
    for (size_t i = 0; i < sizeof stripes; i++)
        stripes[i] = i % 192 < 32 || i % 192 >= 160 ? 255 : i % 2 * 200;
    write_grey("d/a.png", 192, 64, stripes);
    write_jpeg("d/b.jpg", (jpeg_form){192, 64, .channels = 1}, stripes);
    assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 4, 4), ""));
    for (size_t row = 0; row < 2; row++) {
        gather(row);
        for (int i = 0; i < 16; i++)
            cr_assert(x[i] == 100, "%g", x[i]);
    }
    assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 12, 12), "\"stretch\": true"));
    gather(0);
    cr_assert(x[0] == 255 && x[5] == 100 && x[11] == 255);
    assert_refused(load("d/a.png", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 4, 4), "\"max_pixels\": 999"),
                   TTRAIN_ERROR_DATA, "d/a.png: 192 x 64 pixels");
}

/* The expected pixels are Pillow's. */
Test(images, bicubic_overshoots_and_is_clipped) {
    write_grey("d/a.png", 8, 1, (uint8_t[]){0, 0, 255, 255, 40, 40, 200, 90});
    const char *settings = "\"stretch\": true, \"interpolation\": \"bicubic\"";
    const float smaller[] = {0, 200, 151, 75, 139},
                larger[] = {0, 0, 5, 176, 255, 255, 148, 29, 23, 94, 199, 139, 82};
    assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 1, 5), settings));
    gather(0);
    for (size_t i = 0; i < TT_COUNT(smaller); i++)
        cr_assert(x[i] == smaller[i], "%zu: %g", i, x[i]);
    assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 1, 13), settings));
    gather(0);
    for (size_t i = 0; i < TT_COUNT(larger); i++)
        cr_assert(x[i] == larger[i], "%zu: %g", i, x[i]);
}

Test(images, pillow_starts_with_the_height_of_a_tall_image) {
    uint8_t pixels[3 * 9];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)(i * i * 37);
    write_grey("d/a.png", 3, 9, pixels);
    const float expected[] = {63, 102, 131, 107, 145, 150};
    assert_succeeds(load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 3, 2),
                         "\"stretch\": true, \"resize_order\": \"pillow\""));
    gather(0);
    for (size_t i = 0; i < TT_COUNT(expected); i++)
        cr_assert(x[i] == expected[i], "%zu: %g", i, x[i]);
}

Test(images, a_centre_between_two_pixels_is_rounded_as_asked) {
    write_grey("d/a.png", 4, 1, (uint8_t[]){1, 2, 3, 4});
    assert_succeeds(load_dots("d", TTRAIN_FOR_PREDICTION));
    gather(0);
    cr_assert(x[0] == 3);
    assert_succeeds(
        load("d", TTRAIN_FOR_PREDICTION, TT_SHAPE(1, 1, 1), "\"crop_rounding\": \"down\""));
    gather(0);
    cr_assert(x[0] == 2);
}

Test(images, crop_and_flip_follow_the_key_and_the_row) {
    write_grey("d/a/1.png", 3, 1, (uint8_t[]){1, 2, 3});
    write_grey("d/a/2.png", 3, 1, (uint8_t[]){1, 2, 3});
    assert_succeeds(load("d", TTRAIN_FOR_TRAINING, TT_SHAPE(1, 1, 2),
                         "\"random_crop\": true, \"random_flip\": true"));
    uint64_t seen = 0;
    int differences = 0;
    for (uint64_t key = 0; key < 40; key++) {
        const size_t rows[] = {0, 1, 0};
        float again[4];
        dataset->reader->gather(dataset, rows, 2, &(tt_batch){{x}, NULL, true, key, 0, NULL});
        dataset->reader->gather(dataset, rows + 1, 1,
                                &(tt_batch){{again + 2}, NULL, true, key, 1, NULL});
        dataset->reader->gather(dataset, rows + 2, 1,
                                &(tt_batch){{again}, NULL, true, key, 0, NULL});
        for (int i = 0; i < 4; i++)
            cr_assert(x[i] == again[i]);
        seen |= UINT64_C(1) << (int)(10 * x[0] + x[1]);
        differences += x[0] != x[2];
    }
    cr_assert(seen == (1 << 12 | 1 << 21 | 1 << 23 | UINT64_C(1) << 32) && differences > 0);
    gather(1);
    cr_assert(x[0] == 1 && x[1] == 2);
}

Test(images, skips_clutter_and_names_damage) {
    const char *const paths[] = {"d/bus/b.png",     "d/bus/deep/a.png",     "d/train/a.png",
                                 "d/.git/a.png",    "d/__MACOSX/bus/a.png", "d/bus/._b.png",
                                 "d/bus/Thumbs.db", "d/bus/notes.txt",      "d/loose.png",
                                 "d/train/cut.png"};
    for (size_t i = 0; i < TT_COUNT(paths); i++)
        write_dot(paths[i], (int)i);
    write_text("d/bus/notes.txt", "no image");
    write_turned_scene("d/bus/cut.jpg", 2);
    size_t size;
    free(read_file("d/bus/cut.jpg", &size));
    cr_assert(truncate("d/bus/cut.jpg", (off_t)size - 8) == 0 &&
              truncate("d/train/cut.png", 44) == 0);
    cr_assert(symlink("..", "d/bus/loop") == 0);
    assert_succeeds(load_dots("d", TTRAIN_FOR_TRAINING));
    cr_assert(dataset->rows == 3, "%s", said);
    for (size_t row = 0; row < 3; row++)
        cr_assert(gather(row) == (row == 2) && x[0] == (float)row);
    cr_assert(strstr(said, "Left out 1 file ") && strstr(said, "d/loose.png: it is in no class") &&
                  strstr(said, "warning: d/bus/cut.jpg: cannot decode") &&
                  strstr(said, "warning: d/train/cut.png: cannot decode"),
              "%s", said);

    tt_fingerprint first = tt_dataset_fingerprint(dataset);
    cr_assert(rename("d", "e") == 0);
    assert_succeeds(load_dots("e", TTRAIN_FOR_TRAINING));
    cr_assert(strcmp(first.inputs, tt_dataset_fingerprint(dataset).inputs) == 0);
    write_dot("e/bus/b.png", 99);
    assert_succeeds(load_dots("e", TTRAIN_FOR_TRAINING));
    cr_assert(strcmp(first.inputs, tt_dataset_fingerprint(dataset).inputs) != 0);
    assert_refused(load_dots("e/bus/cut.jpg", TTRAIN_FOR_PREDICTION), TTRAIN_ERROR_DATA, "cut.jpg");
}

static void write_class(const char *folder, int count, int value) {
    for (int i = 0; i < count; i++) {
        char path[64];
        snprintf(path, sizeof path, "%s/%02d.png", folder, i);
        write_dot(path, value + i);
    }
}

Test(images, takes_parts_or_a_share_of_each_class) {
    write_class("d/train/a", 20, 0);
    write_class("d/train/b", 4, 100);
    write_class("d/val/b", 3, 150);
    write_class("d/test/b", 2, 200);
    assert_succeeds(load_dots("d", TTRAIN_FOR_TRAINING));
    cr_assert(dataset->used.count == 24 && dataset->held_out.count == 3);
    cr_assert(gather(dataset->held_out.rows[0]) == 1 && x[0] == 150);
    assert_succeeds(load_dots("d", TTRAIN_FOR_EVALUATION));
    cr_assert(dataset->rows == 2);
    context.share = 0.25;
    assert_succeeds(load_dots("d", TTRAIN_FOR_TRAINING));
    cr_assert(dataset->used.count == 18 && dataset->held_out.count == 6);
    for (size_t i = 0; i < 6; i++)
        cr_assert(gather(dataset->held_out.rows[i]) == (i == 5));
}

Test(images, appends_new_classes_only_when_asked) {
    write_dot("d/ant/1.png", 1);
    write_dot("d/dog/1.png", 2);
    tt_fitted *fitted = tt_fitted_from_json(
        cJSON_Parse("{\"type\":\"images\",\"target\":{\"labels\":[\"cat\",\"dog\"]}}"), &error);
    context.fitted = fitted;
    assert_refused(load_dots("d", TTRAIN_FOR_TRAINING), TTRAIN_ERROR_DATA, "\"ant\" is not among");
    context.extends = true;
    assert_succeeds(load_dots("d", TTRAIN_FOR_TRAINING));
    cr_assert(gather(0) == 2 && gather(1) == 1);
    cr_assert(dataset->fitted->target.labels.count == 3);
    tt_fitted_free(fitted);
    context.fitted = fitted = tt_fitted_from_json(cJSON_Parse("{\"type\":\"sounds\"}"), &error);
    cr_assert(!load_dots("d", TTRAIN_FOR_TRAINING) && strstr(error.message, "data.json: type"));
    tt_fitted_free(fitted);
}

Test(images, a_file_that_changes_later_is_a_fault) {
    /* Larger than all that is kept in memory. */
    static uint8_t line[1 << 16];
    memset(line, 7, sizeof line);
    write_grey("d/a/1.png", sizeof line, 1, line);
    assert_succeeds(load("d", TTRAIN_FOR_TRAINING, TT_SHAPE(3, 1, 1), "\"resize\": 14"));
    gather(0);
    cr_assert(x[0] == 7 && dataset->fault.status == TTRAIN_OK);
    write_dot("d/a/1.png", 9);
    for (uint64_t key = 1; key < 3; key++)
        dataset->reader->gather(dataset, &(size_t){0}, 1, &(tt_batch){{x}, .epoch_key = key});
    cr_assert(dataset->fault.status == TTRAIN_ERROR_DATA && !strstr(said, "warning"));
    cr_assert(strstr(dataset->fault.message, "d/a/1.png: it has changed"));
}

Test(images, trains_to_the_same_bits_and_predicts_files) {
    write_class("d/dark", 10, 0);
    write_class("d/light", 10, 200);
    write_text("m.json",
               "{\"format\":1,\"inputs\":{\"x\":{\"shape\":[3,4,4]}},\"data\":{\"divide_by\":255,"
               "\"mean\":0.4,\"random_crop\":true,\"crop_padding\":1,\"random_flip\":true},"
               "\"layers\":[{\"type\":\"flatten\"},{\"type\":\"linear\",\"out_features\":"
               "\"$classes\"}],\"loss\":{\"type\":\"cross_entropy\"},\"optimizer\":{\"type\":"
               "\"sgd\",\"lr\":0.1},\"train\":{\"batch_size\":3}}");
    succeed("train m.json --data d --val 0.2 --steps 40 --threads 1 --out a.ttrain");
    succeed("train m.json --data d --val 0.2 --steps 9 --threads 3 --out b.ttrain");
    succeed("train m.json --data d --val 0.2 --steps 40 --threads 2 --out b.ttrain --resume");
    cr_assert(weights_equal("a.ttrain", "b.ttrain"));
    cr_assert(event_number(succeed("eval a.ttrain --data d --json")->out, "eval", "accuracy") == 1);
    cr_assert(count_text(succeed("predict a.ttrain --data d/dark")->out, "\n") == 11);
    const char *out =
        succeed("predict a.ttrain --data d/dark/01.png d/light/02.png --data d/dark/03.png")->out;
    cr_assert(count_text(out, "\n") == 4, "%s", out);
    cr_assert(strstr(out, "prediction,probability,file\ndark,") == out &&
                  strstr(out, ",d/dark/01.png\nlight,") && strstr(out, ",d/light/02.png\ndark,"),
              "%s", out);
    expect_refusal(1, "absent.png", "predict a.ttrain --data d/dark/01.png absent.png");

    write_class("d/a-grey", 10, 100);
    cr_assert(strstr(ttrain("train a.ttrain --data d --out c.ttrain")->err, "with --continue"));
    succeed("train m.json --data d --steps 1 --out a.ttrain --continue");
    out = succeed("predict a.ttrain --data d/dark/01.png --top 3")->out;
    cr_assert(strstr(out, "\ndark,") && strstr(out, ",a-grey,"), "%s", out);
}

#endif
