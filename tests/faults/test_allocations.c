/* Each allocation of a command fails in turn: alone, and with all that follow it. Unless EXHAUSTIVE
 * is set, only the first from each place does, in one of those two ways. */
#include "cli/driver.h"
#include "faults/subject.h"
#include "faults/workloads.h"
#include "support/hub_folder.h"

#include <stdlib.h>

TestSuite(allocations, .init = workloads_enter, .fini = scratch_leave);

static struct { size_t commands, allocations, injections, refusals; } tally;

static bool is_new_site(uint32_t site) {
    static uint32_t seen[1 << 13];
    static size_t count;
    for (size_t i = 0; i < count; i++)
        if (seen[i] == site)
            return false;
    cr_assert(count < TT_COUNT(seen));
    seen[count++] = site;
    return true;
}

static const char *judge_message(const char *line, const injection *result) {
    if (!strstr(result->err, " memory") && !strstr(result->err, "cannot start"))
        return "the message has another cause";
    bool is_coded = !strstr(line, "--json") || strstr(result->out, "\"code\":\"memory\"");
    return is_coded ? NULL : "the code is not \"memory\"";
}

static void try_allocation(subject *command, size_t number, bool persists) {
    const injection *result =
        subject_try(command, (fault){.allocation = number, .persists = persists});
    const char *wrong = subject_judge(command, result);
    if (!wrong && result->status != 0)
        wrong = judge_message(command->line, result);
    if (wrong)
        cr_expect_fail("%s: %s: %s", command->line, wrong, describe_injection(result));
    tally.injections++;
    tally.refusals += result->status == 1;
}

static void fail_each_allocation(const char *line) {
    subject command;
    subject_open(&command, line);
    size_t count = command.clean->allocation_count;
    for (size_t number = 1; number <= count; number++) {
        if (getenv("EXHAUSTIVE")) {
            try_allocation(&command, number, false);
            try_allocation(&command, number, true);
        } else if (is_new_site(command.clean->sites[number])) {
            try_allocation(&command, number, tally.injections % 4 == 3);
        }
    }
    tally.commands++;
    tally.allocations += count;
    subject_close(&command);
}

static void fail_commands(const char *name, const char *const *lines) {
    for (; *lines; lines++)
        fail_each_allocation(*lines);
    cr_assert(tally.refusals > tally.injections / 2, "few of the faults were felt");
    printf("%s: %zu commands make %zu allocations; of %zu injections, %zu ended in an error\n",
           name, tally.commands, tally.allocations, tally.injections, tally.refusals);
}

#define FAIL_COMMANDS(name, ...) fail_commands(name, (const char *const[]){__VA_ARGS__, NULL})
#define ONCE " --threads 1 --save-every 99 --json"

Test(allocations, arrays) {
    FAIL_COMMANDS("arrays", TRAIN_ARRAYS ONCE " --steps 7 --out run.ttrain",
                  TRAIN_ARRAYS ONCE " --steps 8 --resume --out run.ttrain",
                  "eval run.ttrain --data packed.npz --threads 2",
                  "predict run.ttrain --data packed.npz --threads 1 --json --out raw.npy",
                  "plot run.ttrain --json --out curves.svg",
                  "export run.ttrain --json --out weights.safetensors",
                  "inspect run.ttrain --threads 1", "check arrays.json --threads 1");
}

Test(allocations, table) {
    FAIL_COMMANDS("table", TRAIN_TABLE ONCE " --steps 3 --out run.ttrain",
                  "predict run.ttrain --data table.csv --threads 1",
                  "export run.ttrain --json --out spec.json",
                  TRAIN_TABLE ONCE " --steps 1 --init run.ttrain --lora body --out tuned.ttrain",
                  "average run.ttrain run.ttrain --json --out mean.ttrain");
}

Test(allocations, log) {
    FAIL_COMMANDS("log", TRAIN_LOG ONCE " --steps 1 --out run.ttrain",
                  TRAIN_LONGER_LOG ONCE " --steps 1 --continue --out run.ttrain",
                  "eval run.ttrain --data longer.csv --threads 1",
                  "predict run.ttrain --data longer.csv --top 2 --threads 1");
}

Test(allocations, text) {
    FAIL_COMMANDS("text", TRAIN_TEXT ONCE " --steps 1 --memory-limit 100G --out run.ttrain",
                  "generate run.ttrain --prompt A --length 3 --seed 1 --threads 1");
}

Test(allocations, generation) {
    write_hub_folder("tiny", (hub_model){0});
    FAIL_COMMANDS("generation", "generate tiny --prompt A --length 66 --seed 1 --threads 1",
                  "generate tiny --chat --prompt A --length 2 --memory-limit 100G --threads 1");
}

Test(allocations, published) {
    write_published_model();
    FAIL_COMMANDS("published", TRAIN_CHATS ONCE " --steps 1 --out run.ttrain",
                  TRAIN_CHATS ONCE " --steps 2 --resume --out run.ttrain",
                  "average run.ttrain run.ttrain --json --out mean.ttrain",
                  "export run.ttrain --json --out alone.ttrain",
                  "eval alone.ttrain --data chats.jsonl --threads 1");
}

#ifndef TTRAIN_NO_IMAGES
Test(allocations, images) {
    FAIL_COMMANDS("images", TRAIN_IMAGES ONCE " --steps 2 --out run.ttrain",
                  "predict run.ttrain --data photos --threads 2");
}
#endif

Test(allocations, onnx) {
    const char *left_out = getenv("NO_ONNX");
    if (left_out && *left_out)
        cr_skip_test("built without ONNX");
    succeed(TRAIN_ARRAYS " --steps 1 --out run.ttrain");
    FAIL_COMMANDS("onnx", "export run.ttrain --json --out run.onnx",
                  "import run.onnx --json --out back.ttrain");
}
