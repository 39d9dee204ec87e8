/* What is special to Winograd's method. tests/ops checks its arithmetic. */
#include "base/random.h"
#include "compute/conv_winograd.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* With x and dy at one and the same pixel of each image, only the middle tap has a gradient. */
Test(winograd, a_tap_without_a_gradient_gets_exactly_zero) {
    enum { IMAGES = 32, SIDE = 4, CHANNELS = 16, PAIRS = CHANNELS * CHANNELS };
    static float x[IMAGES][SIDE * SIDE][CHANNELS], dy[IMAGES][SIDE * SIDE][CHANNELS];
    for (size_t image = 0; image < IMAGES; image++) {
        for (size_t c = 0; c < CHANNELS; c++) {
            x[image][image / 2][c] = (float)tt_random_uniform(1, image * CHANNELS + c);
            dy[image][image / 2][c] = (float)tt_random_uniform(2, image * CHANNELS + c) - 0.5F;
        }
    }
    const tt_conv_axis axis = {SIDE, SIDE, 3, 1, 1, 1};
    const tt_conv conv = {IMAGES, CHANNELS, CHANNELS, 1, axis, axis};
    tt_compute compute;
    tt_error error;
    cr_assert(tt_compute_open(&compute, 1, NULL, "native", &error));
    cr_assert(tt_winograd_pays(&compute, &conv));
    void *scratch = malloc(tt_conv_weight_gradient_scratch(&compute, &conv));
    cr_assert(scratch != NULL);
    float dweight[9][PAIRS];
    tt_conv_weight_gradient(&compute, &conv, dweight[0], x[0][0], dy[0][0], scratch);
    for (size_t tap = 0; tap < 9; tap++)
        for (size_t i = 0; i < PAIRS; i++)
            cr_assert((dweight[tap][i] == 0) == (tap != 4), "tap %zu is %g", tap, dweight[tap][i]);
    free(scratch);
    tt_compute_close(&compute);
}
