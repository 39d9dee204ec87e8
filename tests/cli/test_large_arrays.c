#include "cli/driver.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { LARGE_ROWS = 12288, LARGE_WIDTH = 1024, LARGE_BYTES = LARGE_ROWS * LARGE_WIDTH * 4 };

TestSuite(large_arrays, .init = scratch_enter, .fini = scratch_leave);

Test(large_arrays, train_under_a_cap_of_half_their_size) {
#ifdef SANITIZED
    cr_skip_test("a sanitizer's own memory is over any such cap");
#endif
    float *x = calloc(1, LARGE_BYTES);
    static int64_t y[LARGE_ROWS];
    cr_assert(x);
    for (size_t row = 0; row < LARGE_ROWS; row++) {
        y[row] = row >= LARGE_ROWS / 2;
        x[row * LARGE_WIDTH + (size_t)y[row]] = 1;
    }
    write_npy("x.npy", TT_FLOAT32, (tt_shape){.rank = 2, .dims = {LARGE_ROWS, LARGE_WIDTH}}, x);
    write_npy("y.npy", TT_INT64, (tt_shape){.rank = 1, .dims = {LARGE_ROWS}}, y);
    free(x);
    write_text("large.json",
               "{\"inputs\": {\"x\": {\"shape\": [\"$features\"]}}, \"layers\": [{\"type\": "
               "\"linear\", \"out_features\": \"$classes\"}], \"loss\": {\"type\": "
               "\"cross_entropy\"}, \"optimizer\": {\"type\": \"sgd\", \"lr\": 1}}");

    /* The cap is the child's alone: this process has already mapped more. */
    pid_t child = fork();
    if (child == 0) {
        const char *program = getenv("TTRAIN");
        if (program && freopen("lines", "w", stdout) && freopen("messages", "w", stderr) &&
            setrlimit(RLIMIT_DATA, &(struct rlimit){LARGE_BYTES / 2, LARGE_BYTES / 2}) == 0)
            execl(program, program, "train", "large.json", "--data=x.npy", "--labels=y.npy",
                  "--val=0.01", "--steps=10", "--threads=4", "--json", (char *)NULL);
        _exit(127);
    }
    cr_assert(child > 0 && wait_for_ttrain(child) == 0);
    /* Rows of both classes came up in ten steps, so they were shuffled. */
    char *lines = read_file("lines", NULL);
    cr_assert(event_number(lines, "done", "val_accuracy") == 1);
    free(lines);
}
