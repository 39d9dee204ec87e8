/* "generate" and "chat" on tiny published models. */
#include "cli/driver.h"
#include "support/hub_folder.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define CHAT "chat tiny --threads 1 --temperature 1"

static void set_up(void) {
    scratch_enter();
    write_hub_folder("tiny", (hub_model){.is_untied = true});
}

TestSuite(chat, .init = set_up, .fini = scratch_leave);

/* The calls that follow read this as their standard input. */
static void type_bytes(const char *lines, size_t size) {
    write_file("typed", lines, size);
    int file = open("typed", O_RDONLY);
    cr_assert(file >= 0 && dup2(file, STDIN_FILENO) == STDIN_FILENO);
    if (file != STDIN_FILENO)
        close(file);
}

static void type(const char *lines) {
    type_bytes(lines, strlen(lines));
}

/* A copy of the list in the first event with that key, without its brackets. */
static char *copy_list(const char *events, const char *key) {
    const char *start = strstr(events, key);
    cr_assert(start && (start = strchr(start, '[')), "%s", events);
    return strndup(start + 1, strcspn(start + 1, "]"));
}

Test(chat, each_family_continues_its_own_text_in_the_same_way) {
    static const char *const families[] = {"llama", "qwen2", "qwen3", "gemma3_text", "gpt2"};
    for (size_t i = 0; i < TT_COUNT(families); i++) {
        const char *name = families[i];
        write_hub_folder(name, (hub_model){name, .is_bfloat16 = i % 2, .is_untied = i < 3});
        const char *line = "--repetition-penalty 5 --threads 1 --json";
        const char *out = succeed("generate %s --prompt thin --length 24 %s", name, line)->out;
        char *prompt = copy_list(out, "\"prompt_tokens\""), *tokens = copy_list(out, "\"tokens\"");
        char *last = strrchr(tokens, ',');
        cr_assert(last, "%s", out);
        *last = '\0';
        out = succeed("generate %s --tokens %s,%s --length 1 %s", name, prompt, tokens, line)->out;
        char *again = copy_list(out, "\"tokens\"");
        cr_assert_str_eq(again, last + 1, "%s", name);
        free(prompt), free(tokens), free(again);
        type("a\nb\n");
        out = succeed("chat %s --length 2 %s", name, line)->out;
        cr_assert(event_number(out, "chat", "reused_tokens") > 0, "%s has no cache", name);
    }
}

Test(chat, a_published_model_takes_the_likeliest_unless_it_is_asked_to_draw) {
    const char *line = "generate tiny --prompt a --length 12 --json";
    char *likeliest = strdup(succeed("%s", line)->out);
    cr_assert_str_eq(succeed("%s --temperature 0 --seed 3", line)->out, likeliest);
    cr_assert_str_eq(succeed("%s --top-p 1e-6", line)->out, likeliest);
    cr_assert_str_neq(succeed("%s --top-p 0.9", line)->out, likeliest);
    cr_assert_str_neq(succeed("%s --seed 3", line)->out, likeliest);
    free(likeliest);
}

Test(chat, a_turn_is_a_line_however_it_is_saved) {
    type("Hi\nMore\n");
    char *clean = strdup(succeed(CHAT " --length 6 --system S --json")->out);
    cr_assert(count_text(clean, "{\"event\":\"chat\"") == 2, "%s", clean);
    cr_assert(event_number(clean, "chat", "reused_tokens") > 30);
    type("\xef\xbb\xbfHi\r\n\r\n \r\nMore");
    cr_assert_str_eq(succeed(CHAT " --length 6 --system S --json")->out, clean);

    const char *out =
        succeed("generate tiny --chat --prompt Hi --temperature 1 --length 6 --system S --json")
            ->out;
    char *once = copy_list(out, "\"tokens\""), *first = copy_list(clean, "\"tokens\"");
    cr_assert_str_eq(once, first);
    free(clean), free(once), free(first);
}

Test(chat, the_end_of_the_context_is_announced) {
    char lines[4 * 101] = {0};
    memset(lines, 'x', sizeof lines - 1);
    lines[100] = lines[201] = lines[302] = '\n';
    type(lines);
    const outcome *result = succeed(CHAT " --length 4");
    cr_assert(strstr(result->err, "its oldest 4 messages are forgotten"), "%s", result->err);

    lines[100] = 'x';
    lines[201] = '\0';
    result = succeed("generate tiny --prompt %s --repetition-penalty 1.01", lines);
    cr_assert(strncmp(result->out, lines, 201) == 0);
    cr_assert(strstr(result->err, "fills the model's context of 256 tokens"), "%s", result->err);

    lines[201] = 'x';
    type(lines);
    expect_refusal(1, "standard input: line 1: the prompt has 3", CHAT);
}

/* The answer is longer than the pipe holds, so it is still being written when the signal comes. */
Test(chat, an_interrupt_ends_only_the_answer) {
    write_hub_folder("long", (hub_model){.config = "\"max_position_embeddings\": 100000"});
    int typed[2], printed[2];
    cr_assert(pipe2(typed, O_CLOEXEC) == 0 && pipe2(printed, O_CLOEXEC) == 0);
    cr_assert(fcntl(printed[1], F_SETPIPE_SZ, 4096) > 0 && dup2(typed[0], STDIN_FILENO) == 0);
    pid_t child = start_ttrain(printed[1], -1, "chat long --threads 1 --length 90000");
    close(printed[1]);
    char byte = 0, last = 0;
    cr_assert(write(typed[1], "Hi\n", 3) == 3 && read(printed[0], &byte, 1) == 1);
    kill(child, SIGINT);
    close(typed[1]);
    size_t size = 0;
    for (; read(printed[0], &byte, 1) == 1; size++)
        last = byte;
    cr_assert(wait_for_ttrain(child) == 0 && last == '\n' && size < 90000);
}

Test(chat, a_memory_limit_is_kept_or_refused_before_anything_is_written) {
    write_hub_folder("long", (hub_model){.config = "\"max_position_embeddings\": 1000000"});
    expect_refusal(1, "the least --memory-limit that would do",
                   "generate long --prompt a --length 400000 --memory-limit 48M --threads 1");
#ifndef SANITIZED
    char *unlimited = strdup(succeed("generate long --prompt a --seed 1 --length 70")->out);
    cr_assert_str_eq(
        succeed("generate long --prompt a --seed 1 --length 70 --memory-limit 48M")->out,
        unlimited);
    free(unlimited);
#endif
}

Test(chat, wrong_calls_are_refused) {
    type("");
    expect_refusal(2, "--system needs --chat", "generate tiny --system S");
    expect_refusal(2, "--chat needs --prompt", "generate tiny --chat");
    expect_refusal(2, "--top-p: expected a share up to 1", "generate tiny --top-p 1.5");
    expect_refusal(2, "--top-p: expected a share up to 1", "chat tiny --top-p 1.5");
    write_hub_folder("encoder", (hub_model){.family = "bert"});
    expect_refusal(2, "cannot write text", "chat encoder");
    type("caf\xe9\n");
    expect_refusal(1, "standard input: line 1: ", CHAT);
    type_bytes("\xff\xfeH\0i\0", 6);
    expect_refusal(1, "line 1 has a zero byte", CHAT);
}

Test(chat, a_text_that_ends_at_once_is_explained) {
    const char *line = "generate tiny --prompt a --length 1";
    char *first = copy_list(succeed("%s --json", line)->out, "\"tokens\"");
    cr_expect(strstr(succeed("%s --stop-token %s", line, first)->err, "add --chat"));
    cr_expect_str_eq(succeed("%s", line)->err, "");
    free(first);
}

Test(chat, an_answer_is_remembered_past_a_zero_byte) {
    for (int seed = 0; seed < 500; seed++) {
        type("a\nb\n");
        const char *out = succeed(CHAT " --length 30 --seed %d --json", seed)->out;
        const char *second = strchr(out, '\n'), *zero = strstr(out, "\\u0000");
        if (!zero || zero > second)
            continue;
        /* The first printable byte after it, which is a token of its own. */
        char *tokens = copy_list(out, "\"tokens\""),
             *prompt = copy_list(second, "\"prompt_tokens\"");
        char kept[16] = "";
        for (char *at = strstr(tokens, ",0,"); at && !*kept; at = strchr(at + 1, ',')) {
            long id = strtol(at + 1, NULL, 10);
            if (id > ' ' && id < 'a')
                snprintf(kept, sizeof kept, ",%ld,", id);
        }
        bool has_byte = *kept, is_kept = count_text(prompt, has_byte ? kept : ",") >=
                                         count_text(tokens, has_byte ? kept : ",");
        free(tokens), free(prompt);
        if (!has_byte)
            continue;
        cr_assert(is_kept, "%s", out);
        return;
    }
    cr_assert_fail("no answer had a zero byte");
}
