/* Folders of photos as people really have them. */
#ifndef TTRAIN_NO_IMAGES

#include "cli/driver.h"

#include "base/random.h"
#include "data/pictures.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static char stock_spec[PATH_MAX];

static void write_spec(const char *path, const char *shape, const char *data) {
    char text[512];
    snprintf(text, sizeof text,
             "{\"inputs\": {\"x\": {\"shape\": %s}}, \"data\": {\"divide_by\": 255, %s},"
             "\"layers\": [{\"type\": \"flatten\"}, {\"type\": \"linear\", \"out_features\": "
             "\"$classes\"}], \"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": "
             "\"adam\", \"lr\": 0.05}, \"train\": {\"batch_size\": 4, \"epochs\": 10}}",
             shape, data);
    write_text(path, text);
}

static void enter_with_spec(void) {
    cr_assert(realpath("models/images.json", stock_spec));
    scratch_enter();
    write_spec("m.json", "[1, 8, 8]", "\"mean\": 0.5");
}

TestSuite(photos, .init = enter_with_spec, .fini = scratch_leave);

#define TRAIN "train m.json --out m.ttrain --force --json --data "

enum { DARK = 0, LIGHT = 156 };

static const char *numbered(const char *folder, int number) {
    static char path[128];
    snprintf(path, sizeof path, "%s/%03d.png", folder, number);
    return path;
}

static void write_noise(const char *path, uint64_t seed, int lowest, int range, bool interlaced) {
    uint8_t pixels[64];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)(lowest + (int)(tt_random_bits(seed, i) % (uint64_t)range));
    write_png(path, (struct spng_ihdr){8, 8, 8, .interlace_method = interlaced}, pixels, 64);
}

/* No two are equal. */
static void write_class(const char *folder, int count, int lowest) {
    static uint64_t seed;
    for (int i = 0; i < count; i++)
        write_noise(numbered(folder, i), ++seed, lowest, 100, false);
}

static void write_pets(const char *folder, int count) {
    char path[96];
    snprintf(path, sizeof path, "%s/cat", folder);
    write_class(path, count, DARK);
    snprintf(path, sizeof path, "%s/dog", folder);
    write_class(path, count, LIGHT);
}

static void expect_failure(const outcome *run, const char *message) {
    cr_assert(run->status == 1 && (strstr(run->err, message) || strstr(run->out, message)),
              "status %d, expected \"%s\" in: %s%s", run->status, message, run->err, run->out);
}

static void expect_score(const char *data, double rows, double accuracy) {
    const char *out = succeed("eval m.ttrain --json --data %s", data)->out;
    cr_assert(event_number(out, "eval", "rows") == rows &&
                  event_number(out, "eval", "accuracy") == accuracy,
              "%s: %s", data, out);
}

Test(photos, no_result_leaves_out_an_unreadable_image) {
    write_pets("d", 30);
    succeed(TRAIN "d");
    for (int i = 0; i < 28; i++)
        write_text(numbered(i % 2 ? "d/cat" : "d/dog", i), "spoilt");
    expect_failure(ttrain("eval m.ttrain --data d"), "28 of the 60 images cannot be used");
    expect_failure(ttrain("predict m.ttrain --data d --out x.npy"), "28 of the 60");
    cr_assert(!file_exists("x.npy"));
    expect_failure(ttrain(TRAIN "d"), "no more than a tenth");

    write_pets("e/train", 10);
    write_pets("e/val", 10);
    write_text("e/val/cat/003.png", "");
    expect_failure(ttrain(TRAIN "e"), "e/val/cat/003.png: this is an empty file");
    expect_failure(ttrain(TRAIN "e/train --val e/val"), "e/val/cat/003.png");
    succeed(TRAIN "e/val");
    write_class("e/train/owl", 1, DARK);
    write_text("e/train/owl/000.png", "spoilt");
    expect_failure(ttrain(TRAIN "e/train"), "e/train/owl/000.png");
}

Test(photos, an_image_counts_whatever_its_name_format_or_place) {
    write_pets("d", 4);
    cr_assert(rename("d/cat/000.png", "d/cat/IMG_1") == 0);
    cr_assert(rename("d/dog/000.png", "d/dog/a.png?size=large") == 0);
    write_text("d/LICENSE", "words");
    succeed(TRAIN "d");
    expect_score("d", 8, 1);
    write_text("d/cat/download", "RIFF....WEBPVP8 ");
    expect_failure(ttrain("eval m.ttrain --data d"), "download: this is in WebP format");
    cr_assert(rename("d/cat/download", "d/cat/a.HEIC") == 0);
    write_text("d/cat/a.HEIC", "?");
    expect_failure(ttrain("predict m.ttrain --data d"), "a.HEIC");
    cr_assert(unlink("d/cat/a.HEIC") == 0);

    write_class("d", 4, DARK);
    expect_failure(ttrain("eval m.ttrain --data d"), "d/000.png: it is in no class's folder");
    expect_failure(ttrain(TRAIN "d"), "in no class's folder");
    cr_assert(count_text(succeed("predict m.ttrain --data d")->out, "\n") == 13);

    write_pets("e", 2);
    cr_assert(symlink("/no/such/disk", "e/owl") == 0);
    expect_failure(ttrain(TRAIN "e"), "cannot read e/owl");
}

Test(photos, unknown_classes_count_as_wrong) {
    write_pets("d", 5);
    write_pets("e", 1);
    write_class("e/owl", 6, DARK);
    const char *out = succeed(TRAIN "d --val e")->out;
    cr_assert(event_number(out, "done", "val_accuracy") == 0.25, "%s", out);
    expect_score("e", 8, 0.25);
    out = succeed("eval m.ttrain --json --data e")->out;
    cr_assert(event_number(out, "eval", "unknown_labels") == 6);
}

Test(photos, a_class_is_one_in_either_unicode_form) {
    write_class("d/caf\u00e9", 3, DARK);
    write_class("d/cafe\u0301", 3, DARK);
    write_class("d/tea", 6, LIGHT);
    cr_assert(strstr(succeed("train m.json --data d --out m.ttrain")->err,
                     "12 images in 2 classes: caf\u00e9 (6), tea (6)"));
    write_class("e/cafe\u0301", 2, DARK);
    write_class("e/Tea", 2, LIGHT);
    expect_score("e", 4, 1);
}

Test(photos, a_model_without_names_takes_only_numbered_folders) {
    uint8_t pixels[3][64];
    memset(pixels[0], 50, 64);
    memset(pixels[1], 120, 64);
    memset(pixels[2], 200, 64);
    write_npz("a.npz",
              (fixture_array[]){{"x", TT_UINT8, TT_SHAPE(3, 1, 8, 8), pixels},
                                {"y", TT_INT64, TT_SHAPE(3), (int64_t[]){2, 1, 0}}},
              2, false);
    succeed(TRAIN "a.npz --epochs 60");
    write_pets("d", 2);
    expect_refusal(1, "name each folder by its class's number", "eval m.ttrain --data d");
    cr_assert(rename("d/cat", "d/2") == 0 && rename("d/dog", "d/0") == 0);
    expect_score("d", 4, 1);
    succeed("train m.json --out m.ttrain --data d --continue --steps 1 --lr 0.00001");
    expect_score("d", 4, 1);
}

/* The labels say nothing of the pixels, so only an image that was trained on can be told. */
static void write_random_classes(const char *name, int first, int count, bool interlaced) {
    for (int i = first; i < first + count; i++) {
        char path[64];
        snprintf(path, sizeof path, "d/%c/%s%d.png", "ab"[i % 2], name, i);
        write_noise(path, (uint64_t)i, 0, 256, interlaced);
    }
}

static double held_out_accuracy(const char *options) {
    const outcome *run = succeed("train m.json --out m.ttrain --data d --val 0.25 --epochs 12 "
                                 "--batch-size 16 --json %s",
                                 options);
    return event_number(run->out, "done", "val_accuracy");
}

Test(photos, copies_stay_on_one_side) {
    write_spec("m.json", "[1, 8, 8]", "\"mean\": 0.5, \"std\": 0.1");
    write_random_classes("a", 0, 64, false);
    write_random_classes("b", 0, 64, false);
    write_random_classes("c", 0, 64, true);
    cr_assert(held_out_accuracy("") < 0.75);

    write_pets("e/train", 4);
    write_class("e/val/cat", 2, LIGHT);
    cr_assert(link("e/train/cat/000.png", "e/val/cat/copy.png") == 0);
    cr_assert(event_number(succeed(TRAIN "e")->out, "done", "val_accuracy") == 0);
}

Test(photos, a_trained_image_is_never_held_out_later) {
    write_spec("m.json", "[1, 8, 8]", "\"mean\": 0.5, \"std\": 0.1");
    write_random_classes("m", 0, 64, false);
    double first = held_out_accuracy("");
    for (int i = 0; i < 64; i++) {
        char from[32], to[32];
        snprintf(from, sizeof from, "d/%c/m%d.png", "ab"[i % 2], i);
        snprintf(to, sizeof to, "d/%c/%d.png", "ab"[i % 2], i * 37 % 64);
        cr_assert(rename(from, to) == 0);
    }
    cr_assert(held_out_accuracy("--continue --lr 1e-9") == first);
    write_random_classes("a", 64, 8, false);
    cr_assert(first < 0.75 && held_out_accuracy("--continue --lr 1e-9") < 0.75);
}

Test(photos, strokes_on_a_transparent_ground_can_be_told_apart) {
    for (int i = 0; i < 24; i++) {
        uint8_t pixels[64][4];
        memset(pixels, i < 12 ? 0 : 255, sizeof pixels);
        for (int j = 0; j < 64; j++)
            pixels[j][3] = (i % 2 ? j % 8 : j / 8) == 3 ? (uint8_t)(255 - i) : 0;
        char folder[16];
        snprintf(folder, sizeof folder, "%s/%s", i < 12 ? "k" : "w", i % 2 ? "upright" : "level");
        write_png(numbered(folder, i), (struct spng_ihdr){8, 8, 8, .color_type = 6}, pixels, 256);
    }
    succeed(TRAIN "k");
    expect_score("k", 12, 1);
    succeed(TRAIN "w");
    expect_score("w", 12, 1);
}

/* They are three times as wide as high, so that a crop would cut off their heads too. */
Test(photos, the_stock_spec_tells_left_arrows_from_right) {
    for (int i = 0; i < 48; i++) {
        uint8_t pixels[16][48];
        memset(pixels, 255 - i, sizeof pixels);
        for (int y = 0; y < 16; y++)
            for (int x = 0, off = abs(y - 6 - i / 2 % 4); x < 48; x++)
                if (off < 2 || (x < 12 && 2 * off <= x))
                    pixels[y][i % 2 ? 47 - x : x] = 0;
        write_grey(numbered(i % 2 ? "d/right" : "d/left", i), 48, 16, pixels[0]);
    }
    const outcome *run = succeed("train %s --data d --val 0.25 --set vars.size=24 --batch-size 4 "
                                 "--epochs 6 --out m.ttrain --json",
                                 stock_spec);
    cr_assert(event_number(run->out, "done", "val_accuracy") == 1, "%s", run->out);
    succeed("eval m.ttrain --data d --last");
    expect_score("d", 48, 1);
}

Test(photos, parts_and_wrapping_folders_are_not_classes) {
    const char *const layouts[][2] = {
        {"0/training_set", "0/test_set"},   {"1/seg_train/seg_train", "1/seg_test/seg_test"},
        {"2/pets/Train", "2/pets/Test"},    {"3/train2017", "3/val2017"},
        {"4/TrainImages/all", "4/testset"}, {"5/a/a/train", "5/a/a/Validation Data"}};
    write_class("1/seg_pred/seg_pred", 3, DARK);
    for (size_t i = 0; i < TT_COUNT(layouts); i++) {
        write_pets(layouts[i][0], 4);
        write_pets(layouts[i][1], 1);
        const char *err = succeed("train m.json --out m.ttrain --force --data %zu", i)->err;
        cr_assert(strstr(err, "in 2 classes: cat (") && strstr(err, "), dog ("), "%s", err);
        expect_score((char[]){layouts[i][0][0], 0}, 2, 1);
    }
    write_pets("6/pets/pets", 2);
    succeed(TRAIN "6");
    expect_score("6", 4, 1);
    write_class("7/cat/indoors", 2, DARK);
    write_class("7/cat/outdoors", 1, DARK);
    expect_score("7", 3, 1);

    write_class("8/bus", 2, DARK);
    write_class("8/test_tube", 2, DARK);
    write_class("8/train_station", 2, LIGHT);
    cr_assert(strstr(succeed("train m.json --data 8 --out n.ttrain")->err, "in 3 classes: bus"));
}

Test(photos, folders_that_may_be_parts_or_classes_are_refused) {
    write_pets("d/monday", 2);
    write_pets("d/tuesday", 1);
    expect_failure(ttrain(TRAIN "d"), "the classes may be");
    write_class("d/monday", 1, DARK);
    succeed(TRAIN "d");
    write_pets("e/train", 2);
    write_class("e/unlabelled", 9, DARK);
    expect_failure(ttrain(TRAIN "e"), "the classes may be");
    write_pets("f/train_a", 1);
    write_pets("f/train_b", 1);
    write_pets("f/test", 1);
    expect_failure(ttrain(TRAIN "f"), "f/train_a and f/train_b both");
}

Test(photos, subfolders_named_as_dates_are_not_classes) {
    static const char *const dates[] = {"2023",    "2024",       "2024-05",
                                        "2024-06", "17.05.2024", "18.05.2024"};
    for (size_t i = 0; i < 2 * TT_COUNT(dates); i++) {
        char folder[32];
        snprintf(folder, sizeof folder, "d/%s/%s", i % 2 ? "dog" : "cat", dates[i / 2]);
        write_class(folder, 1, i % 2 ? LIGHT : DARK);
    }
    cr_assert(strstr(succeed(TRAIN "d")->err, "in 2 classes: cat ("));
}

Test(photos, a_model_with_channels_last_trains) {
    for (int i = 0; i < 16; i++) {
        uint8_t pixels[4][6][3] = {0};
        for (int y = 0; y < 4; y++)
            pixels[y][1][i % 2] = (uint8_t)(255 - i);
        write_png(numbered(i % 2 ? "d/green" : "d/red", i),
                  (struct spng_ihdr){6, 4, 8, .color_type = 2}, pixels, sizeof pixels);
    }
    write_spec("m.json", "[4, 6, 3]", "\"mean\": [0.1, 0.2, 0.3], \"std\": [1, 2, 3]");
    succeed(TRAIN "d");
    expect_score("d", 16, 1);

    /* The same pixels as an array are scaled alike. */
    uint8_t green[4][6][3] = {0};
    for (int y = 0; y < 4; y++)
        green[y][1][1] = 254;
    write_npy("green.npy", TT_UINT8, TT_SHAPE(1, 4, 6, 3), green);
    succeed("predict m.ttrain --data green.npy --out of-array.npy");
    succeed("predict m.ttrain --data d/green/001.png --out of-image.npy");
    cr_assert(files_equal("of-array.npy", "of-image.npy"));

    write_spec("m.json", "[4, 6, 1]", "\"mean\": 0.1, \"std\": 0.2");
    succeed(TRAIN "d");
    expect_score("d", 16, 1);
}

#define TRAIN_LONG \
    "train m.json --data d --epochs 16 --batch-size 2 --log-every 1 --threads 1 --out "

/* Exchanges two folders once the run is at `step`, and again when it has failed. */
static void disturb_run(int step, const char *first, const char *second, const char *cause) {
    pid_t child;
    FILE *output = start_until_step(&child, step, TRAIN_LONG "m.ttrain --resume");
    cr_assert(renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE) == 0);
    char line[1024];
    bool names_cause = false;
    while (fgets(line, sizeof line, output))
        names_cause |= strstr(line, "\"error\"") && strstr(line, cause);
    fclose(output);
    cr_assert(wait_for_ttrain(child) == 1 && names_cause, "%s", line);
    cr_assert(renameat2(AT_FDCWD, first, AT_FDCWD, second, RENAME_EXCHANGE) == 0);
}

Test(photos, a_run_that_loses_a_photo_stops_and_resumes_to_the_same_bytes) {
    /* A picture takes 1 MiB, so the last few are not kept in memory. */
    write_spec("m.json", "[1, 8, 8]", "\"resize\": 1024");
    write_pets("d/train", 17);
    write_pets("d/val", 1);
    cr_assert(mkdir("empty", 0777) == 0);
    succeed(TRAIN_LONG "undisturbed.ttrain --json");
    disturb_run(18, "d", "empty", "No such file");
    int moved = checkpoint_step("m.ttrain");
    disturb_run(moved + 1, "d/train/cat", "d/train/dog", "it has changed");
    int changed = checkpoint_step("m.ttrain");
    cr_assert(moved >= 18 && changed > moved);
    /* An epoch that cannot be validated is not saved, so the last save stays. */
    disturb_run(changed + 1, "d/val", "empty", "cannot read d/val/");
    cr_assert(checkpoint_step("m.ttrain") >= changed);
    succeed(TRAIN_LONG "m.ttrain --resume --json");
    cr_assert(files_equal("m.ttrain", "undisturbed.ttrain"));
}

static void write_frozen_spec(void) {
    write_text(
        "m.json",
        "{\"inputs\": {\"x\": {\"shape\": [1, 8, 8]}}, \"data\": {\"divide_by\": 255},"
        "\"layers\": [{\"type\": \"flatten\"}, {\"type\": \"linear\", \"out_features\": "
        "256}, {\"type\": \"linear\", \"out_features\": 8}, {\"type\": \"linear\", \"name\": "
        "\"head\", \"out_features\": \"$classes\"}], \"loss\": {\"type\": "
        "\"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\"}, \"train\": "
        "{\"batch_size\": 4, \"epochs\": 10, \"train_only\": \"head\"}}");
}

Test(photos, a_photo_whose_features_are_kept_is_still_missed) {
    write_frozen_spec();
    write_pets("d/train", 17);
    write_pets("d/val", 1);
    cr_assert(mkdir("empty", 0777) == 0);
    cr_assert(strstr(succeed(TRAIN_LONG "undisturbed.ttrain --json")->err, "training rows"));
    disturb_run(18, "d", "empty", "No such file");
    disturb_run(checkpoint_step("m.ttrain") + 10, "d/train/cat", "d/train/dog", "it has changed");
    succeed(TRAIN_LONG "m.ttrain --resume --json");
    cr_assert(files_equal("m.ttrain", "undisturbed.ttrain"));
}

Test(photos, features_of_augmented_photos_are_kept_for_validation_only) {
    write_frozen_spec();
    write_pets("d/train", 5);
    write_pets("d/val", 2);
    const char *said = succeed(TRAIN "d --set data.random_flip=true")->err;
    cr_assert(!strstr(said, "training rows") && strstr(said, "validation rows"), "%s", said);
}

/* A row at a time, since a child's peak starts from this process's. */
static void write_large_png(const char *path, uint32_t width, uint32_t height, bool interlaced) {
    static const uint8_t row[3 * 8660];
    FILE *file = create_with_folders(path);
    spng_ctx *encoder = spng_ctx_new(SPNG_CTX_ENCODER);
    spng_set_png_file(encoder, file);
    spng_set_option(encoder, SPNG_IMG_COMPRESSION_LEVEL, 0);
    spng_set_option(encoder, SPNG_FILTER_CHOICE, SPNG_DISABLE_FILTERING);
    spng_set_ihdr(encoder,
                  &(struct spng_ihdr){width, height, 8, 2, .interlace_method = interlaced});
    int status = spng_encode_image(encoder, NULL, 0, SPNG_FMT_PNG,
                                   SPNG_ENCODE_PROGRESSIVE | SPNG_ENCODE_FINALIZE);
    while (status == SPNG_OK)
        status = spng_encode_row(encoder, row, 3 * (size_t)width);
    cr_assert(status == SPNG_EOI);
    spng_ctx_free(encoder);
    fclose(file);
}

/* Only its header, which is all that a refusal may read, says that it is so large. */
static void write_large_progressive_jpeg(const char *path) {
    write_jpeg(path, (jpeg_form){1, 1, 3, .progressive = true}, (uint8_t[3]){0});
    size_t size;
    char *bytes = read_file(path, &size), *frame = memmem(bytes, size, "\xff\xc2", 2);
    const uint8_t extent[] = {5774 >> 8, 5774 & 255, 8660 >> 8, 8660 & 255};
    memcpy(frame + 5, extent, sizeof extent);
    write_file(path, bytes, size);
    free(bytes);
}

Test(photos, a_large_photo_is_never_past_the_memory_limit) {
#ifdef SANITIZED
    cr_skip_test("memory is not measured under a sanitizer");
#endif
    write_pets("d", 2);
    write_large_png("d/cat/large.png", 8660, 1400, false);
    succeed(TRAIN "d --memory-limit 30M --threads 4");
    succeed("predict m.ttrain --data d/cat/large.png --memory-limit 30M");
    write_large_png("d/cat/large.png", 8660, 1400, true);
    expect_failure(ttrain(TRAIN "d --memory-limit 30M"), "large.png: reading it does not fit");
    cr_assert(unlink("d/cat/large.png") == 0);
    write_large_progressive_jpeg("d/cat/large.jpg");
    expect_failure(ttrain(TRAIN "d --memory-limit 30M"), "large.jpg: reading it does not fit");
    struct rusage usage;
    cr_assert(getrusage(RUSAGE_CHILDREN, &usage) == 0);
    cr_assert(usage.ru_maxrss <= 30 << 10, "%ld KiB", usage.ru_maxrss);
}

#endif
