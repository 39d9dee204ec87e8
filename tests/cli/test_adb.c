/* What "ttrain adb" says before it reaches a phone, with a script in adb's place. tests/adb has
 * the rest. */
#include "cli/driver.h"

#include <stdlib.h>
#include <sys/stat.h>

static void enter_without_adb(void) {
    toy_enter();
    setenv("PATH", ".", 1);
    unsetenv("ANDROID_SERIAL");
}

TestSuite(cli_adb, .init = enter_without_adb, .fini = scratch_leave);

/* Both are printf formats: the list of devices, and the answer to anything else. */
static void stand_in(const char *devices, const char *answer) {
    char script[512];
    snprintf(script, sizeof script,
             "#!/bin/sh\nif [ $1 = devices ]; then printf 'List of devices attached\\n%s\\n'\n"
             "else printf '%s'; fi\n",
             devices, answer);
    write_text("adb", script);
    cr_assert(chmod("adb", 0755) == 0);
}

Test(cli_adb, says_what_to_do_about_the_device) {
    expect_refusal(1, "put adb on PATH", "adb info");
    stand_in("", "");
    expect_refusal(1, "turn on USB debugging", "adb info");
    stand_in("one\tdevice\ntwo\tunauthorized\nthree\toffline\nfour\tno permissions (udev)\n", "");
    expect_refusal(1, "-s SERIAL\": one, two, three, four", "adb info");
    expect_refusal(1, "Allow USB debugging", "adb -s two info");
    expect_refusal(1, "adb reconnect", "adb -s three list");
    expect_refusal(1, "udev rule", "adb -s four info");
    expect_refusal(1, "no device is called five", "adb -s five info");
    setenv("ANDROID_SERIAL", "two", 1);
    expect_refusal(1, "Allow USB debugging", "adb info");
    stand_in("two\tdevice\n", "riscv64\\036ttrain-exit 0\\n");
    expect_refusal(1, "ABI is \"riscv64\"", "adb info");
}

Test(cli_adb, success_of_adb_without_the_marker_is_a_lost_connection) {
    stand_in("one\tdevice\n", "arm64-v8a");
    const outcome *lost = ttrain("adb " TRAIN_TOY " --json");
    cr_assert(lost->status == 1);
    cr_assert(strstr(lost->out, "\"event\":\"error\",\"code\":\"disconnected\""));
}

Test(cli_adb, refuses_a_wrong_call_without_a_phone) {
    expect_refusal(2, "needs a command", "adb");
    expect_refusal(2, "did you mean \"list\"?", "adb lst");
    expect_refusal(2, "see \"ttrain adb --help\"", "adb devices");
    expect_refusal(2, "-s needs a value", "adb -s");
    expect_refusal(2, "needs --data", "adb train toy.json");
    expect_refusal(2, "unexpected argument", "adb stop one two");
    expect_refusal(2, "also read as --data", "adb " TRAIN_TOY " --out train.npz --force");
    cr_assert(mkfifo("piped.json", 0600) == 0);
    expect_refusal(2, "give --out", "adb train piped.json --data train.npz");
    write_text("toy.ttrain", "an earlier run");
    expect_refusal(1, "toy.ttrain exists", "adb " TRAIN_TOY);
    expect_refusal(1, "put adb on PATH", "adb " TRAIN_TOY " --continue");
    expect_refusal(1, "put adb on PATH", "adb generate toy.ttrain --prompt -s");
    cr_assert(strstr(succeed("adb --help")->out, "collect [JOB]"));
}
