#include "cli/driver.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every test has a good checkpoint to lose. */
static void enter_with_run(void) {
    toy_enter();
    succeed(TRAIN_TOY " --steps 2");
}

TestSuite(cli_refusals, .init = enter_with_run, .fini = scratch_leave);

Test(cli_refusals, a_mistyped_spec) {
    expect_refusal(1, "did you mean \"kernel_size\"?",
                   TRAIN_TOY " --force --set layers[0].kernal_size=3");
    write_text("bad.json", "{\n \"format\": 1,\n}");
    expect_refusal(1, "bad.json: line 2",
                   "train bad.json --data train.npz --out toy.ttrain --force");
}

Test(cli_refusals, a_shape_mismatch) {
    expect_refusal(1, "toy.json: layers[7]", TRAIN_TOY " --force --set layers.fc.in_features=99");
    expect_refusal(1, "train.npz", TRAIN_TOY " --force --set inputs.x.shape=[1,6,6]");
}

Test(cli_refusals, a_label_out_of_range) {
    float x[TOY_ROWS][TOY_PIXELS];
    int64_t y[TOY_ROWS];
    make_toy_rows(1, x, y);
    y[TOY_ROWS - 1] = 77;
    write_toy_rows("bad.npz", x, y);
    expect_refusal(1, "77", "train toy.json --data bad.npz --force --no-shuffle --save-every 1");
    expect_refusal(1, "bad.npz", TRAIN_TOY " --val bad.npz --force --save-every 1");
    expect_refusal(1, "bad.npz", "eval toy.ttrain --data bad.npz");
    succeed("predict toy.ttrain --data bad.npz");
}

Test(cli_refusals, a_truncated_data_file) {
    size_t size;
    char *bytes = read_file("train.npz", &size);
    write_file("cut.npz", bytes, size / 2);
    free(bytes);
    expect_refusal(1, "cut.npz", "train toy.json --data cut.npz --force");
}

Test(cli_refusals, a_damaged_checkpoint) {
    size_t size;
    char *bytes = read_file("toy.ttrain", &size);
    write_file("cut.ttrain", bytes, size / 2);
    write_file("empty.ttrain", bytes, 0);
    bytes[size / 4] ^= 1;
    write_file("flipped.ttrain", bytes, size);
    free(bytes);
    static const char *const names[] = {"cut.ttrain", "empty.ttrain", "flipped.ttrain"};
    for (size_t i = 0; i < TT_COUNT(names); i++) {
        expect_refusal(1, names[i], TRAIN_TOY " --resume --out %s", names[i]);
        expect_refusal(1, names[i], "eval %s --data test.npz", names[i]);
        expect_refusal(1, names[i], "export %s --out w.safetensors", names[i]);
    }
}

Test(cli_refusals, existing_and_unwritable_files) {
    expect_refusal(1, "toy.ttrain exists already; --force replaces it, --resume continues",
                   TRAIN_TOY);
    expect_refusal(1, "toy.json exists already; --force replaces it",
                   "export toy.ttrain --out toy.json");
    write_text("notes", "not a run");
    expect_refusal(1, "notes", TRAIN_TOY " --resume --out notes");
    expect_refusal(2, "toy.json", TRAIN_TOY " --resume --out toy.json");
    expect_refusal(2, "ttrain export", TRAIN_TOY " --out weights.safetensors");
    /* A step that was taken would have been logged, on a second line. */
    expect_refusal(1, "gone/run.ttrain", TRAIN_TOY " --save-every 99 --out gone/run.ttrain");
}

Test(cli_refusals, an_output_replaces_old_predictions_but_no_input) {
    succeed("predict toy.ttrain --data test.npz --out raw.npy");
    succeed("predict toy.ttrain --data train.npz --out fresh.npy");
    cr_assert(!files_equal("raw.npy", "fresh.npy"));
    succeed("predict toy.ttrain --data train.npz --out raw.npy");
    cr_assert(files_equal("raw.npy", "fresh.npy"));

    cr_assert(symlink("test.npz", "data.npy") == 0 && symlink("toy.ttrain", "run.npy") == 0);
    expect_refusal(2, "read as --data", "predict toy.ttrain --data test.npz --out data.npy");
    expect_refusal(2, "read as RUN", "predict toy.ttrain --data test.npz --out run.npy");
    expect_refusal(2, "read as --labels",
                   "predict toy.ttrain --data test.npz --labels raw.npy --out ./raw.npy");
    expect_refusal(2, "read as --data", TRAIN_TOY " --force --out train.npz");
    expect_refusal(2, "read as --val", TRAIN_TOY " --force --val test.npz --out test.npz");
    succeed("train toy.ttrain --data train.npz --out toy.ttrain --force --steps 1");
}

Test(cli_refusals, a_mistyped_var) {
    expect_refusal(2, "nothing in the spec uses \"$widht\"; did you mean \"width\"?",
                   "inspect toy.json --set vars.width=5 --set layers.fc.out_features=$width "
                   "--set vars.widht=9");
    succeed("inspect toy.json --set vars.width=5 --set layers.fc.out_features=$width");
    succeed("inspect toy.json --set vars.classes=3");
}

Test(cli_refusals, divergence_keeps_the_good_checkpoint) {
    expect_refusal(1, "diverged at step 2: the loss is not finite; the learning rate",
                   TRAIN_TOY " --force --json --lr 1e30");
    expect_refusal(1, "diverged at step 1", TRAIN_TOY " --force --json --lr 1e30 --save-every 1");
    expect_refusal(1, "diverged at step 1", TRAIN_TOY " --force --json --lr 1e300 --steps 1");
    cr_assert(strstr(ttrain(TRAIN_TOY " --force --json --lr 1e30")->out,
                     "{\"event\":\"error\",\"code\":\"diverged\",\"message\":"));
}

Test(cli_refusals, wrong_calls) {
    static const char *const calls[][2] = {
        {"trian toy.json", "did you mean \"train\"?"},
        {TRAIN_TOY " --epoch 3", "did you mean \"--epochs\"?"},
        {TRAIN_TOY " --epochs", "--epochs needs a value"},
        {TRAIN_TOY " --epochs 2.5", "expected a whole number from 0"},
        {"bench toy.json --steps 0", "at least one step"},
        {TRAIN_TOY " --epochs 2 --steps=3", "not both"},
        {TRAIN_TOY " --resume --force", "not both"},
        {TRAIN_TOY " --lr nan", "expected a number"},
        {TRAIN_TOY " --val 10", "between 0 and 1"},
        {TRAIN_TOY " --time-limit 5x", "expected a time"},
        {TRAIN_TOY " --set lr", "expected PATH=VALUE"},
        {TRAIN_TOY " --threads 99999999999", "threads"},
        {TRAIN_TOY " --data test.npz", "given twice"},
        {TRAIN_TOY " --init a --init b", "given twice"},
        {TRAIN_TOY " test.npz", "unexpected argument \"test.npz\"; see"},
        {"train toy.json train.npz", "did you mean \"--data train.npz\"?"},
        {"export toy.ttrain w.onnx", "did you mean \"--out w.onnx\"?"},
        {"--threads 2 " TRAIN_TOY, "expected a command before \"--threads\""},
        {"adp info", "did you mean \"adb\"?"},
        {TRAIN_TOY " --learning-rate 1", "see \"ttrain train --help\""},
        {TRAIN_TOY " --out -", "cannot be standard output"},
        {TRAIN_TOY " --memory-limit 200", "a size such as 200M"},
        {TRAIN_TOY " --max-temp 0", "a number above 0"},
        {"generate toy.ttrain --prompt -h", "cannot write text"},
        {"train toy.json", "needs --data"},
        {"eval --data test.npz", "needs a RUN"},
        {"eval toy.json --data test.npz", "is a spec"},
        {"export toy.ttrain --out w.pt", ".onnx (the model)"},
    };
    for (size_t i = 0; i < TT_COUNT(calls); i++)
        expect_refusal(2, calls[i][1], "%s", calls[i][0]);
}

Test(cli_refusals, another_kind_of_file_as_the_model) {
    write_text("my.csv", "a,b\n1,2\n");
    write_text("net.onnx", "\x08\x08");
    succeed("export toy.ttrain --out model.safetensors");
    expect_refusal(1, "my.csv: expected a spec or a checkpoint; the model comes first",
                   "train my.csv --data toy.json");
    expect_refusal(1, "the model comes first", "eval test.npz --data toy.ttrain");
    expect_refusal(1, "\"ttrain import\"", "inspect net.onnx");
    expect_refusal(1, "after --init", "eval model.safetensors --data test.npz");
    expect_refusal(1, "after --init", "eval . --data test.npz");
    expect_refusal(1, "No such file", "inspect absent.csv");
    write_text("spec.txt", " {\"format\": 1,}");
    expect_refusal(1, "spec.txt: line 1", "inspect spec.txt");
}

Test(cli_refusals, a_name_that_is_nearly_right) {
    expect_refusal(1, "did you mean \"toy.ttrain\"?", "eval toy --data test.npz");
    expect_refusal(1, "did you mean \"toy.json\"?", "train toy --data train.npz");
    cr_assert(mkdir("models", 0700) == 0 && rename("toy.json", "models/toy.json") == 0);
    expect_refusal(1, "did you mean \"models/toy.json\"?", "inspect toy.json");
    expect_refusal(1, "--set takes a whole path", "inspect models/toy.json --set lr=0.1");
}

Test(cli_refusals, any_name_gives_valid_json) {
    const char *out = ttrain("inspect \xc3\xa9\"\\\t\xff --json")->out;
    cr_assert(strstr(out, "\xc3\xa9\\\"\\\\\\\\x09\\\\xff"), "%s", out);
}

Test(cli_refusals, any_name_is_plain_in_a_message) {
    expect_refusal(1,
                   "read \xc3\xa9\\x1b[1m\\xc2\\x9b\\x9b:", "inspect \xc3\xa9\033[1m\xc2\x9b\x9b");
}
