#include "cli/driver.h"

#include <math.h>
#include <stdlib.h>
#include <sys/resource.h>

static void enter_unless_sanitized(void) {
    toy_enter();

#ifdef SANITIZED
    cr_skip_test("memory is not measured under a sanitizer");
#endif
}

TestSuite(cli_memory_limit, .init = enter_unless_sanitized, .fini = scratch_leave);

/* A batch of 72 has twelve activations of 4.5 MiB, and an epoch ends in one of 28. */
static void write_deep_spec(const char *middle) {
    char text[1024];
    snprintf(text, sizeof text,
             "{\"inputs\": {\"x\": {\"shape\": [1, 8, 8]}}, \"blocks\": {\"b\": {\"layers\": ["
             "{\"type\": \"conv2d\", \"out_channels\": 256, \"kernel_size\": 1, \"groups\": 256}, "
             "%s, {\"type\": \"gelu\"}]}},"
             "\"layers\": [{\"type\": \"conv2d\", \"out_channels\": 256, \"kernel_size\": 1}, "
             "{\"type\": \"b\", \"name\": \"body\", \"repeat\": 6},"
             "{\"type\": \"flatten\"}, {\"type\": \"linear\", \"out_features\": 3}],"
             "\"loss\": {\"type\": \"cross_entropy\", \"weight\": [1, 5, 2]}, \"optimizer\": "
             "{\"type\": \"sgd\", \"lr\": 0.002},"
             "\"train\": {\"batch_size\": 72, \"steps\": 3}}",
             middle);
    write_text("deep.json", text);
}

#define TRAIN_DEEP "train deep.json --data train.npz --val test.npz --json --threads 2"

/* Of all the programs that this test has run so far, in MiB. */
static double largest_peak(void) {
    struct rusage usage;
    cr_assert(getrusage(RUSAGE_CHILDREN, &usage) == 0);
    return (double)usage.ru_maxrss / 1024;
}

Test(cli_memory_limit, the_least_limit_is_named_and_kept_and_changes_no_byte) {
    write_deep_spec("{\"type\": \"batch_norm2d\"}");
    const outcome *run = ttrain(TRAIN_DEEP " --memory-limit 12M");
    const char *least = strstr(run->out, "would do is ");
    cr_assert(run->status == 1 && least && strstr(run->out, "in \\\"body.0.1\\\"") &&
                  !file_exists("model.ttrain"),
              "%s", run->out);
    int limit = (int)strtol(least + strlen("would do is "), NULL, 10);

    cr_assert(strstr(succeed(TRAIN_DEEP " --memory-limit %dM", limit)->err, "computed twice"));
    cr_assert(largest_peak() <= limit, "%g MiB under a limit of %d", largest_peak(), limit);
    succeed(TRAIN_DEEP " --out free.ttrain");
    cr_assert(largest_peak() > 1.5 * limit);
    cr_assert(files_equal("model.ttrain", "free.ttrain"));
}

Test(cli_memory_limit, a_frozen_front_is_kept_in_what_the_limit_leaves) {
    /* The front gives 128 KiB for each of the 200 rows. */
    write_text("wide.json",
               "{\"inputs\": {\"x\": {\"shape\": [1, 8, 8]}}, \"layers\": ["
               "{\"type\": \"conv2d\", \"out_channels\": 512, \"kernel_size\": 7, \"padding\": 3},"
               "{\"type\": \"gelu\"}, {\"type\": \"flatten\"},"
               "{\"type\": \"linear\", \"name\": \"head\", \"out_features\": 3}],"
               "\"loss\": {\"type\": \"cross_entropy\"}, \"optimizer\": {\"type\": \"sgd\"},"
               "\"train\": {\"batch_size\": 5, \"epochs\": 2, \"train_only\": \"head\"}}");
#define TRAIN_WIDE "train wide.json --data train.npz --val test.npz --threads 1 --lr 0.0001"
    const char *said = succeed(TRAIN_WIDE " --memory-limit 24M")->err;
    cr_assert(strstr(said, "of the training rows") && !strstr(said, "100% of the v"), "%s", said);
    cr_assert(largest_peak() <= 24, "%g MiB", largest_peak());
    succeed(TRAIN_WIDE " --out free.ttrain");
    cr_assert(largest_peak() > 24 && files_equal("model.ttrain", "free.ttrain"));
}

Test(cli_memory_limit, a_split_batch_gives_the_same_mathematics_and_is_kept_on_resume) {
    write_deep_spec("{\"type\": \"dropout\", \"p\": 0.2}");
    const outcome *run = succeed(TRAIN_DEEP " --memory-limit 18mb");
    cr_assert(strstr(run->err, "each batch of 72 runs in parts of"), "%s", run->err);
    cr_assert(largest_peak() <= 18, "%g MiB", largest_peak());
    double loss = event_number(run->out, "step", "loss"),
           val_loss = event_number(run->out, "done", "val_loss");

    run = succeed(TRAIN_DEEP " --out free.ttrain");
    cr_assert(fabs(event_number(run->out, "step", "loss") / loss - 1) < 1e-5);
    cr_assert(fabs(event_number(run->out, "done", "val_loss") / val_loss - 1) < 1e-5);
    run = ttrain(TRAIN_DEEP " --out free.ttrain --resume --steps 9 --memory-limit 18M");
    cr_assert(run->status == 1 && strstr(run->out, "otherwise than the run began"), "%s", run->out);

    /* Two runs from one choice of parts: one unbroken, and one stopped and given no limit. */
    succeed(TRAIN_DEEP " --out parts.ttrain --steps 0 --memory-limit 18M");
    size_t size;
    char *start = read_file("parts.ttrain", &size);
    write_file("unbroken.ttrain", start, size);
    free(start);
    succeed(TRAIN_DEEP " --out unbroken.ttrain --resume --memory-limit 30M");
    succeed(TRAIN_DEEP " --out parts.ttrain --resume --steps 1");
    succeed(TRAIN_DEEP " --out parts.ttrain --resume");
    cr_assert(weights_equal("parts.ttrain", "unbroken.ttrain"));
    cr_assert(!weights_equal("parts.ttrain", "free.ttrain"));
}

Test(cli_memory_limit, a_split_batch_diverges_as_a_whole_one_does) {
    write_deep_spec("{\"type\": \"mul\", \"other\": 0}, {\"type\": \"sqrt\"}");
    const outcome *run = ttrain(TRAIN_DEEP " --memory-limit 18M --save-every 1");
    cr_assert(strstr(run->err, "runs in parts") &&
                  strstr(run->err, "step 1: the gradient of body.5"),
              "%s", run->err);
    cr_assert(run->status == 1 && !file_exists("model.ttrain"));
}

Test(cli_memory_limit, a_size_must_be_one) {
    expect_refusal(2, "a size such as 200M", TRAIN_TOY " --memory-limit 200X");
    expect_refusal(1, "the least --memory-limit", TRAIN_TOY " --memory-limit 1M");
}

/* Written in pieces, since a child's peak starts at this process's. */
static void write_large_file(const char *path, const void *header, size_t header_size,
                             const char *line, size_t mebibytes) {
    FILE *file = fopen(path, "wb");
    cr_assert(file && fwrite(header, 1, header_size, file) == header_size);
    for (size_t size = 0; size < mebibytes << 20; size += strlen(line))
        fputs(line, file);
    cr_assert(fclose(file) == 0);
}

static void write_linear_spec(const char *input, const char *first_layer, const char *loss) {
    char text[512];
    snprintf(text, sizeof text,
             "{\"inputs\": {\"x\": %s}, \"layers\": [%s, {\"type\": \"linear\", \"out_features\": "
             "256}], \"loss\": {\"type\": \"%s\"}, \"optimizer\": {\"type\": \"adam\"}, "
             "\"train\": {\"batch_size\": 64, \"steps\": 2}}",
             input, first_layer, loss);
    write_text("m.json", text);
}

static void expect_least_limit_kept(const char *command) {
    const outcome *run = ttrain("%s --json --memory-limit 1M", command);
    const char *least = strstr(run->out, "would do is ");
    cr_assert(least, "%s", run->out);
    int limit = (int)strtol(least + strlen("would do is "), NULL, 10);
    succeed("%s --memory-limit %dM", command, limit);
    cr_assert(largest_peak() <= limit, "%s: %g MiB in %d", command, largest_peak(), limit);
}

Test(cli_memory_limit, mapped_inputs_and_targets_are_let_go_of) {
    static const uint8_t idx_header[] = {0, 0, 8, 2, 0, 2, 0, 0, 0, 0, 1, 0}; /* [2^17, 256] */
    write_large_file("x.idx", idx_header, sizeof idx_header, "0123456789abcdef", 32);
    write_linear_spec("{\"shape\": [256]}", "{\"type\": \"tanh\"}", "mse");
    succeed("train m.json --data x.idx --labels x.idx --memory-limit 24M");
    cr_assert(largest_peak() <= 24, "%g MiB", largest_peak());
    succeed("train m.json --data x.idx --labels x.idx --out free.ttrain");
    cr_assert(files_equal("model.ttrain", "free.ttrain"));
}

Test(cli_memory_limit, mapped_text_is_let_go_of) {
    write_large_file("long.txt", "", 0, "a line of text.\n", 32);
    write_linear_spec("{\"shape\": [128], \"dtype\": \"int64\"}",
                      "{\"type\": \"embedding\", \"num_embeddings\": 256, \"embedding_dim\": 4}",
                      "cross_entropy");
    succeed("train m.json --data long.txt --set data.type=text --memory-limit 24M");
    cr_assert(largest_peak() <= 24, "%g MiB", largest_peak());
}

/* The weights take 8 MiB, and the checkpoint four times that. */
Test(cli_memory_limit, a_checkpoint_is_let_go_of_as_it_is_read) {
    write_linear_spec("{\"shape\": [64]}", "{\"type\": \"linear\", \"out_features\": 6500}",
                      "cross_entropy");
    expect_least_limit_kept("train m.json --data train.npz --set train.keep_best=true");
    expect_least_limit_kept(
        "train m.json --data train.npz --set train.keep_best=true --resume --steps 3");
}
