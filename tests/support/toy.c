#include "support/toy.h"

#include "base/random.h"

void make_toy_rows(uint64_t seed, float x[TOY_ROWS][TOY_PIXELS], int64_t y[TOY_ROWS]) {
    for (size_t row = 0; row < TOY_ROWS; row++) {
        y[row] = (int64_t)(row % TOY_CLASSES);
        for (size_t i = 0; i < TOY_PIXELS; i++)
            x[row][i] = (float)tt_random_uniform(seed, row * TOY_PIXELS + i) +
                        (i / 16 == row % TOY_CLASSES ? 1.0F : 0.0F);
    }
}

void write_toy_rows(const char *path, float x[TOY_ROWS][TOY_PIXELS], const int64_t y[TOY_ROWS]) {
    fixture_array arrays[] = {{"x", TT_FLOAT32, TT_SHAPE(TOY_ROWS, TOY_PIXELS), x},
                              {"y", TT_INT64, TT_SHAPE(TOY_ROWS), y}};
    write_npz(path, arrays, TT_COUNT(arrays), false);
}

void toy_enter(void) {
    float x[TOY_ROWS][TOY_PIXELS];
    int64_t y[TOY_ROWS];
    scratch_enter();
    make_toy_rows(1, x, y);
    write_toy_rows("train.npz", x, y);
    make_toy_rows(2, x, y);
    write_toy_rows("test.npz", x, y);
    write_text("toy.json",
               "{\"format\": 1, \"name\": \"toy\", \"inputs\": {\"x\": {\"shape\": [1, 8, 8]}},\n"
               " \"layers\": [\n"
               "  {\"type\": \"conv2d\", \"name\": \"conv\", \"out_channels\": 20,\n"
               "   \"kernel_size\": 3, \"padding\": 1},\n"
               "  {\"type\": \"relu\"}, {\"type\": \"max_pool2d\", \"kernel_size\": 2},\n"
               "  {\"type\": \"flatten\"}, {\"type\": \"linear\", \"out_features\": 130},\n"
               "  {\"type\": \"relu\"}, {\"type\": \"dropout\", \"p\": 0.25},\n"
               "  {\"type\": \"linear\", \"name\": \"fc\", \"out_features\": 3}],\n"
               " \"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"adam\"},\n"
               " \"train\": {\"batch_size\": 16, \"epochs\": 3}}\n");
}
