/* "ttrain tokenize", and runs on token data. */
#include "cli/driver.h"
#include "support/files.h"
#include "support/hub_folder.h"

#include <unistd.h>

TestSuite(tokenize, .init = scratch_enter, .fini = scratch_leave);

#define CHAT "{\"prompt\": \"Q\\u001b[2J\\u202e\", \"completion\": \"A\\nB\"}\n"

Test(tokenize, marks_what_is_scored_and_needs_no_weights) {
    write_hub_folder("llama", (hub_model){0});
    cr_assert_eq(unlink("llama/model.safetensors"), 0);
    write_text("chats.jsonl", "\n" CHAT);
    cr_assert_str_eq(succeed("tokenize llama --data chats.jsonl")->out,
                     "line 2: 32 tokens, 4 scored\n"
                     "    <|im_start|>user\\n\n"
                     "    Q\\x1b[2J\\u202e<|im_end|>\\n\n"
                     "    <|im_start|>assistant\\n\n"
                     "    \u27e6A\\n\n"
                     "    B<|im_end|>\u27e7\\n\n"
                     "\n"
                     "rows     1\n"
                     "tokens   32\n"
                     "scored   4, between \u27e6 and \u27e7\n"
                     "longest  32, on line 2\n");
}

Test(tokenize, gives_ids_and_flags_as_json) {
    write_hub_folder("llama", (hub_model){0});
    write_gzip("texts.gz", "[{\"text\": \"ab\"}]", 16);
    const outcome *shown = succeed("tokenize llama --data texts.gz --json");
    cr_assert(strstr(shown->out, "{\"event\":\"tokens\",\"line\":1,\"ids\":[97,98,258],"
                                 "\"scored\":[false,true,true]}\n"),
              "%s", shown->out);
    cr_assert_eq(event_number(shown->out, "tokenize", "scored_tokens"), 2);
}

Test(tokenize, refuses_what_training_would) {
    write_hub_folder("llama", (hub_model){0});
    write_text("chats.jsonl", CHAT);
    write_text("spec.json", "{\"format\": 1}");
    expect_refusal(1, "chats.jsonl: line 1: this row has 32 tokens, but --max-tokens is 30",
                   "tokenize llama --data chats.jsonl --max-tokens 30");
    expect_refusal(2, "spec.json has no tokenizer", "tokenize spec.json --data chats.jsonl");
    const outcome *cut = succeed("tokenize llama --data chats.jsonl --max-tokens 30 --truncate");
    cr_assert(strstr(cut->out, "30 tokens, 3 scored, 2 more cut off"), "%s", cut->out);
}

Test(tokenize, a_run_resumes_on_the_same_tokens_in_another_file) {
    write_hub_folder("llama", (hub_model){0});
    write_text("a.jsonl", "{\"text\": \"one\"}\n{\"text\": \"two\"}\n{\"text\": \"three\"}\n");
    write_text("a.csv", "text\r\none\r\ntwo\r\nthree\r\n");
    write_text("b.csv", "text\none\ntwo\nthere\n");
    succeed("train llama --data a.jsonl --val 0.3 --steps 2 --threads 1 --out a.ttrain");
    succeed("train llama --data a.csv --val 0.3 --steps 2 --threads 1 --out a.ttrain --resume");
    cr_assert_neq(
        ttrain("train llama --data b.csv --val 0.3 --steps 2 --threads 1 --out a.ttrain --resume")
            ->status,
        0);
    cr_assert_eq(
        event_number(succeed("tokenize a.ttrain --data b.csv --json")->out, "tokenize", "rows"), 3);
}

Test(tokenize, a_classifier_answers_lines_with_its_labels) {
    write_hub_folder("bert", (hub_model){.family = "bert"});
    write_text("a.tsv", "ham\t\"Hi, said he\nspam\tWin 5\" now\nham\tok\nspam\t\"free\" cash\n");
    write_text("new.txt", "Hello, you\nBye, now\n");
    succeed("train bert --data a.tsv --text 2 --target 1 --steps 1 --threads 1 --out a.ttrain");
    const char *out = succeed("predict a.ttrain --data new.txt --threads 1")->out;
    cr_assert_eq(count_text(out, "\nham,") + count_text(out, "\nspam,"), 2, "%s", out);
    out = succeed("tokenize bert --data a.tsv --text 2 --target 1")->out;
    cr_assert(strstr(out, "line 3: 4 tokens, target ham\n    [CLS] ok [SEP]\n"), "%s", out);
}
