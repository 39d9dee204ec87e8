/* Runs on rows of mixed length. tests/model/test_packing.c checks their arithmetic. */
#include "cli/driver.h"
#include "support/hub_folder.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>

TestSuite(cli_mixed_lengths, .init = scratch_enter, .fini = scratch_leave);

enum { ROWS = 30 };

/* A letter is a token. */
static void put_words(FILE *file, int seed, int letters) {
    for (int i = 0; i < letters; i++)
        fputc(i % 5 == 4 && i + 1 < letters ? ' ' : 'a' + (seed * 7 + i * i + seed / 26 * i) % 26,
              file);
}

/* A batch of 12 has more tokens than one part takes. */
static void write_chats(void) {
    write_hub_folder("llama", (hub_model){0});
    FILE *file = fopen("chats.jsonl", "w");
    cr_assert(file != NULL);
    for (int row = 0; row < ROWS; row++) {
        fputs("{\"messages\": [{\"role\": \"user\", \"content\": \"", file);
        put_words(file, row, 1 + row * 37 % 130);
        fputs("\"}, {\"role\": \"assistant\", \"content\": \"", file);
        put_words(file, row + 1, 1 + row * 11 % 60);
        fputs("\"}]}\n", file);
    }
    cr_assert(fclose(file) == 0);
}

#define TRAIN_CHATS "train llama --data chats.jsonl --json --lr 0.01 --quantize none"

static void expect_same_figure(double found, double expected) {
    cr_assert(fabs(found / expected - 1) < 2e-5, "%.8g, not %.8g", found, expected);
}

Test(cli_mixed_lengths, a_step_is_the_mean_over_its_scored_tokens_however_it_is_run) {
    write_chats();
    double loss = event_number(
        succeed(TRAIN_CHATS " --steps 4 --batch-size 1 --set train.accumulate=12")->out, "step",
        "loss");
    const char *others[] = {"12 --set train.accumulate=1 --out a.ttrain",
                            "4 --set train.accumulate=3 --out b.ttrain"};
    for (size_t i = 0; i < TT_COUNT(others); i++)
        expect_same_figure(
            event_number(succeed(TRAIN_CHATS " --steps 4 --batch-size %s", others[i])->out, "step",
                         "loss"),
            loss);

    const outcome alone = *succeed("eval a.ttrain --data chats.jsonl --json --batch-size 1");
    const outcome *together = succeed("eval a.ttrain --data chats.jsonl --json --batch-size 29");
    const char *figures[] = {"loss", "perplexity", "accuracy", "rows"};
    for (size_t i = 0; i < TT_COUNT(figures); i++)
        expect_same_figure(event_number(together->out, "eval", figures[i]),
                           event_number(alone.out, "eval", figures[i]));
}

Test(cli_mixed_lengths, a_killed_run_ends_on_the_same_bytes_at_any_thread_count) {
#define DROPPING \
    TRAIN_CHATS " --steps 5 --batch-size 12 --val 0.1 --set lora.dropout=0.1 --save-every 1"
    write_chats();
    succeed(DROPPING " --threads 1 --out whole.ttrain");
    pid_t child;
    FILE *output = start_until_step(&child, 2, DROPPING " --threads 2 --out model.ttrain");
    kill(child, SIGKILL);
    wait_for_ttrain(child);
    fclose(output);
    succeed(DROPPING " --threads 3 --out model.ttrain --resume");
    cr_assert(files_equal("model.ttrain", "whole.ttrain"));
}

#ifndef SANITIZED
/* Each refusal names a limit that gets further: past reading the data, and then past compiling. */
static int find_least_limit(const char *command) {
    for (int limit = 8;;) {
        const outcome *run = ttrain("%s --memory-limit %dM", command, limit);
        if (run->status == 0)
            return limit;
        const char *words = strstr(run->out, "would do is ") ? "would do is " : "limit of ";
        const char *least = strstr(run->out, words);
        int next = least ? (int)strtol(least + strlen(words), NULL, 10) : 0;
        cr_assert(next > limit, "%s", run->out);
        limit = next;
    }
}

Test(cli_mixed_lengths, a_memory_limit_shortens_the_parts_and_a_resumed_run_keeps_them) {
#define WIDE TRAIN_CHATS " --batch-size 12 --threads 1 --set lora.rank=1024"
    write_chats();
    int limit = find_least_limit(WIDE " --steps 0 --out parts.ttrain");
    const outcome *run = succeed(WIDE " --steps 2 --out limited.ttrain --memory-limit %dM", limit);
    cr_assert(strstr(run->err, "runs in parts of"), "%s", run->err);
    double loss = event_number(run->out, "step", "loss");
    struct rusage usage;
    cr_assert(getrusage(RUSAGE_CHILDREN, &usage) == 0 && usage.ru_maxrss <= limit * 1024L);

    succeed(WIDE " --steps 2 --out parts.ttrain --resume");
    expect_same_figure(
        event_number(succeed(WIDE " --steps 2 --out free.ttrain")->out, "step", "loss"), loss);
    cr_assert(weights_equal("parts.ttrain", "limited.ttrain"));
    cr_assert(!weights_equal("parts.ttrain", "free.ttrain"));
}

Test(cli_mixed_lengths, only_the_parts_with_a_long_row_recompute_and_no_byte_changes) {
#define ONE_LONG                                                                           \
    "train llama --data texts.jsonl --batch-size 1 --epochs 1 --threads 1 --json --force " \
    "--set lora.rank=1024"
    write_chats();
    FILE *file = fopen("texts.jsonl", "w");
    for (int row = 0; row < 12; row++)
        fprintf(file, "{\"text\": \"%0*d\"}\n", row == 5 ? 250 : 3 + row, row);
    fclose(file);
    int limit = find_least_limit(ONE_LONG " --out limited.ttrain");
    const outcome *run = succeed(ONE_LONG " --out limited.ttrain --memory-limit %dM", limit);
    cr_assert(strstr(run->err, "only for parts of a batch with over"), "%s", run->err);
    succeed(ONE_LONG " --out free.ttrain");
    cr_assert(weights_equal("limited.ttrain", "free.ttrain"));
}
#endif

static void write_messages(const char *path, int first, int step) {
    FILE *file = fopen(path, "w");
    cr_assert(file != NULL);
    fputs("body,reply,folder\n", file);
    for (int row = first; row >= 0 && row < ROWS; row += step) {
        put_words(file, row, 2 + row * 37 % 150);
        fputc(',', file);
        put_words(file, row + 3, 2 + row * 13 % 40);
        fprintf(file, ",%s\n", row % 3 ? "inbox" : "spam");
    }
    cr_assert(fclose(file) == 0);
}

Test(cli_mixed_lengths, a_prediction_is_in_its_place_whatever_its_neighbours) {
    write_hub_folder("bert", (hub_model){.family = "bert"});
    write_messages("mail.csv", 0, 1);
    write_messages("reversed.csv", ROWS - 1, -1);
    succeed("train bert --data mail.csv --text body --target folder --steps 3 --lr 0.01 --out "
            "model.ttrain");
    succeed("predict model.ttrain --data mail.csv --batch-size 1 --out alone.npy");
    succeed("predict model.ttrain --data reversed.csv --batch-size 23 --out together.npy");
    size_t size;
    char *alone = read_file("alone.npy", &size), *together = read_file("together.npy", NULL);
    float a[ROWS][2], b[ROWS][2];
    memcpy(a, alone + size - sizeof a, sizeof a);
    memcpy(b, together + size - sizeof b, sizeof b);
    for (int row = 0; row < ROWS; row++) {
        cr_expect(fabsf(a[row][0] - b[ROWS - 1 - row][0]) < 1e-6F, "row %d", row);
        cr_expect(fabsf(a[row][0] - a[(row + 1) % ROWS][0]) > 1e-6F, "row %d", row);
    }
    free(alone);
    free(together);
}

/* The texts have 1, 4 and 2 tokens, each a byte. */
Test(cli_mixed_lengths, an_output_for_each_token_takes_a_line_for_each) {
    write_hub_folder("llama", (hub_model){0});
    write_text("texts.jsonl", "{\"text\": \"a\"}\n{\"text\": \"wxyz\"}\n{\"text\": \"bc\"}\n");
    enum { TEXTS = 3, MOST = 4 };
    static const int lengths[TEXTS] = {1, MOST, 2};
    static float logits[TEXTS][MOST][HUB_VOCAB];
    succeed("predict llama --data texts.jsonl --out logits.npy");
    size_t size;
    char *file = read_file("logits.npy", &size);
    memcpy(logits, file + size - sizeof logits, sizeof logits);
    free(file);

    const char *line = succeed("predict llama --data texts.jsonl")->out;
    cr_assert(strstr(line, "prediction,probability,row,position\n") == line, "%s", line);
    for (int row = 0; row < TEXTS; row++) {
        for (int position = 0; position < lengths[row]; position++) {
            int best = 0;
            for (int id = 0; id < HUB_VOCAB; id++)
                best = logits[row][position][id] > logits[row][position][best] ? id : best;
            char *probability, place[32];
            line = strchr(line, '\n') + 1;
            cr_assert(strtol(line, &probability, 10) == best, "%s", line);
            int length = snprintf(place, sizeof place, ",%d,%d\n", row, position);
            cr_assert(strncmp(strchr(probability + 1, ','), place, (size_t)length) == 0, "%s",
                      line);
        }
    }
    cr_assert(strcmp(strchr(line, '\n'), "\n") == 0, "%s", line);

    line = succeed("predict llama --data texts.jsonl --json")->out;
    cr_assert(strstr(line, "{\"event\":\"prediction\",\"prediction\":[") == line, "%s", line);
}
