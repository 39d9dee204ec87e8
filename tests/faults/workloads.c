#include "faults/workloads.h"

#include "cli/driver.h"
#include "support/hub_folder.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef TTRAIN_NO_IMAGES
#include <jpeglib.h>
#include <spng.h>
#endif

long number_from_environment(const char *name, long otherwise) {
    const char *text = getenv(name);
    return text ? strtol(text, NULL, 10) : otherwise;
}

/* Single quotes stand for double ones. */
static void write_spec(const char *path, const char *members) {
    char text[2048];
    snprintf(text, sizeof text, "{'format': 1, 'loss': {'type': 'cross_entropy'}, %s}", members);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_text(path, text);
}

static void write_arrays(void) {
    float x[TOY_ROWS][TOY_PIXELS];
    int64_t y[TOY_ROWS];
    make_toy_rows(3, x, y);
    fixture_array arrays[] = {{"x", TT_FLOAT32, TT_SHAPE(10, TOY_PIXELS), x},
                              {"y", TT_INT64, TT_SHAPE(10), y}};
    write_npz("packed.npz", arrays, TT_COUNT(arrays), true);
    write_spec("arrays.json",
               "'inputs': {'x': {'shape': [1, 8, 8]}}, 'layers': ["
               " {'type': 'conv2d', 'out_channels': 4, 'kernel_size': 3}, {'type': 'batch_norm2d'},"
               " {'type': 'relu'}, {'type': 'flatten'}, {'type': 'dropout', 'p': 0.25},"
               " {'type': 'linear', 'name': 'head', 'out_features': 3}],"
               "'optimizer': {'type': 'adam', 'lr': 0.05},"
               "'train': {'batch_size': 16, 'keep_best': true}");
}

static void write_table(void) {
    FILE *table = fopen("table.csv", "w");
    cr_assert(table != NULL);
    fputs("size,colour,weight,kind\n", table);
    for (int i = 0; i < 50; i++)
        fprintf(table, "%d.5,%s,%s,%s\n", i * 7 % 11, i % 3 ? "red" : "\"pale, blue\"",
                i % 9 ? "2.25" : "", i % 2 ? "pear" : "plum");
    fclose(table);
    write_spec("table.json",
               "'inputs': {'x': {'shape': ['$features']}}, 'layers': ["
               " {'type': 'linear', 'name': 'body', 'out_features': 16}, {'type': 'batch_norm1d'},"
               " {'type': 'gelu'}, {'type': 'linear', 'out_features': '$classes'}],"
               "'optimizer': {'type': 'sgd', 'lr': 0.1, 'momentum': 0.9},"
               "'schedule': {'type': 'cosine', 'warmup_steps': 3},"
               "'train': {'batch_size': 8, 'accumulate': 2, 'clip_grad_norm': 1}");
}

static void write_log(const char *path, int events, int apps) {
    FILE *log = fopen(path, "w");
    cr_assert(log != NULL);
    fputs("who,app,at\n", log);
    for (int i = 0; i < events; i++)
        fprintf(log, "user%d,app%d,%d\n", i % 3, i % (i < 40 ? 4 : apps), i);
    fclose(log);
}

static void write_sequences(void) {
    write_log("log.csv", 40, 4);
    write_log("longer.csv", 70, 7);
    write_spec("log.json",
               "'inputs': {'x': {'shape': [4], 'dtype': 'int64'}}, 'layers': ["
               " {'type': 'embedding', 'name': 'items', 'num_embeddings': '$vocab',"
               "  'embedding_dim': 8, 'padding_idx': 0},"
               " {'type': 'gru', 'inputs': ['items', 'x'], 'hidden_size': 8, 'output': 'last'},"
               " {'type': 'linear', 'out_features': '$vocab'}],"
               "'optimizer': {'type': 'rmsprop'}, 'schedule': {'type': 'cosine'},"
               "'train': {'batch_size': 8}");

    static const char book[] =
        "A flat battery gives no warning, and a full disk gives little.\n"
        "A cable comes loose at night, and the run goes on in the morning.\n";
    write_gzip("book.txt.gz", book, sizeof book - 1);
    write_spec(
        "text.json",
        "'inputs': {'x': {'shape': [8], 'dtype': 'int64'}}, 'data': {'type': 'text'},"
        "'blocks': {'mix': {'layers': [{'type': 'layer_norm'},"
        " {'type': 'multihead_attention', 'name': 'seen', 'num_heads': 2, 'is_causal': true},"
        " {'type': 'add', 'inputs': ['input', 'seen']}]}}, 'layers': ["
        " {'type': 'embedding', 'name': 'tokens', 'num_embeddings': 256, 'embedding_dim': 8},"
        " {'type': 'mix', 'repeat': 2},"
        " {'type': 'linear', 'out_features': 256, 'bias': false, 'share': 'tokens'}],"
        "'optimizer': {'type': 'adamw', 'groups': [{'match': 'tokens', 'lr': 0.01}]},"
        "'train': {'batch_size': 4}");
}

#ifndef TTRAIN_NO_IMAGES

enum { SIDE = 8 };

static void encode_png(FILE *file, const uint8_t *pixels) {
    spng_ctx *encoder = spng_ctx_new(SPNG_CTX_ENCODER);
    spng_set_png_file(encoder, file);
    spng_set_ihdr(encoder, &(struct spng_ihdr){.width = SIDE, .height = SIDE, .bit_depth = 8});
    cr_assert(spng_encode_image(encoder, pixels, (size_t)SIDE * SIDE, SPNG_FMT_PNG,
                                SPNG_ENCODE_FINALIZE) == 0);
    spng_ctx_free(encoder);
}

/* Its EXIF block says that it lies on its side. */
static void encode_jpeg(FILE *file, uint8_t *pixels) {
    static const uint8_t exif[] =
        "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct encoder = {.err = jpeg_std_error(&errors)};
    jpeg_create_compress(&encoder);
    jpeg_stdio_dest(&encoder, file);
    encoder.image_width = encoder.image_height = SIDE;
    encoder.input_components = 1;
    encoder.in_color_space = JCS_GRAYSCALE;
    jpeg_set_defaults(&encoder);
    jpeg_start_compress(&encoder, TRUE);
    jpeg_write_marker(&encoder, JPEG_APP0 + 1, exif, sizeof exif - 1);
    for (ptrdiff_t y = 0; y < SIDE; y++)
        jpeg_write_scanlines(&encoder, &(JSAMPROW){pixels + y * SIDE}, 1);
    jpeg_finish_compress(&encoder);
    jpeg_destroy_compress(&encoder);
}

static void write_images(void) {
    static const char *const paths[] = {"photos/cat/a.png", "photos/cat/b.jpg", "photos/dog/c.png"};
    cr_assert(mkdir("photos", 0777) + mkdir("photos/cat", 0777) + mkdir("photos/dog", 0777) == 0);
    for (size_t i = 0; i < TT_COUNT(paths); i++) {
        uint8_t pixels[SIDE * SIDE];
        for (size_t j = 0; j < sizeof pixels; j++)
            pixels[j] = (uint8_t)(j * (i + 2));
        FILE *file = fopen(paths[i], "wb");
        cr_assert(file != NULL);
        if (strstr(paths[i], ".png"))
            encode_png(file, pixels);
        else
            encode_jpeg(file, pixels);
        fclose(file);
    }
    write_spec(
        "images.json",
        "'inputs': {'x': {'shape': [3, 6, 6]}},"
        "'data': {'divide_by': 255, 'random_crop': true, 'crop_padding': 1, 'random_flip': true},"
        "'layers': [{'type': 'flatten'}, {'type': 'linear', 'out_features': '$classes'}],"
        "'optimizer': {'type': 'adam'}, 'train': {'batch_size': 2}");
}

#endif

void write_published_model(void) {
    write_hub_folder("tiny", (hub_model){.is_bfloat16 = true, .is_sharded = true});
    write_text("chats.jsonl", "{\"prompt\": \"1?\", \"completion\": \"one\"}\n"
                              "{\"prompt\": \"2?\", \"completion\": \"two\"}\n");
}

void workloads_enter(void) {
    toy_enter();
    alarm(0); /* the long forms take their time, and each injection has an alarm of its own */
    write_arrays();
    write_table();
    write_sequences();
#ifndef TTRAIN_NO_IMAGES
    write_images();
#endif
}
