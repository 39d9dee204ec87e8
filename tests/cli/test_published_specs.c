/* The specs for published models, shrunk through their vars. make check-pretrained compares their
 * numbers with the originals'. */
#include "cli/driver.h"

#include <math.h>
#include <stdlib.h>

#define SHRUNK                                                                            \
    " --set vars.vocab=9 --set vars.depth=2 --set vars.heads=2 --set vars.width=8 --set " \
    "vars.mlp_width=12"
#define GPT                                                                \
    "distilgpt2.json --set vars.qkv_width=24 --set vars.context=12 --set " \
    "inputs.input_ids.example_shape=[4]" SHRUNK
#define LLAMA "smollm2.json --set vars.kv_heads=1 --set vars.kv_width=4" SHRUNK

static void enter_with_specs(void) {
    static const char *const paths[] = {"models/distilgpt2.json", "models/smollm2.json",
                                        "models/minilm.json", "models/resnet18.json"};
    scratch_enter_with(paths, TT_COUNT(paths));
}

TestSuite(published_specs, .init = enter_with_specs, .fini = scratch_leave);

Test(published_specs, have_the_originals_parameter_counts) {
    static const char *const originals[][2] = {
        {"distilgpt2.json", " 81,912,576\n"},
        {"smollm2.json", " 134,515,008\n"},
        {"minilm.json", " 22,565,376\n"}, /* without BERT's pooler */
        {"resnet18.json --set vars.classes=1000", " 11,689,512\n"},
    };
    for (size_t i = 0; i < TT_COUNT(originals); i++)
        cr_expect(strstr(succeed("inspect %s", originals[i][0])->out, originals[i][1]), "%s",
                  originals[i][0]);
}

/* Rows that count from 0 to 8, and then start again. */
static void write_counting_rows(void) {
    int32_t ids[9][12], next[9][12];
    for (int row = 0; row < 9; row++)
        for (int i = 0; i < 12; i++) {
            ids[row][i] = (row + i) % 9;
            next[row][i] = (row + i + 1) % 9;
        }
    fixture_array arrays[] = {{"input_ids", TT_INT32, TT_SHAPE(9, 12), ids},
                              {"y", TT_INT32, TT_SHAPE(9, 12), next}};
    write_npz("d.npz", arrays, TT_COUNT(arrays), false);
}

/* GPT-2's text outgrows both the example's length and its 12 positions. */
Test(published_specs, language_models_learn_and_continue_ids) {
    write_counting_rows();
    static const char *const models[] = {GPT, LLAMA};
    for (size_t i = 0; i < TT_COUNT(models); i++) {
        succeed("train %s --set vars.dropout=0 --data d.npz --steps 300 --lr 0.03 --threads 1 "
                "--out run --force",
                models[i]);
        succeed("export run --out w.safetensors --force");
        const char *out =
            succeed("generate %s --init w.safetensors --tokens [3,4] --length 13 --temperature 0",
                    models[i])
                ->out;
        cr_expect_str_eq(out, "3,4,5,6,7,8,0,1,2,3,4,5,6,7,8\n");
    }
    const char *out = succeed("generate run --tokens 6 --stop-token 0 --top-k 1 --json")->out;
    cr_expect(strstr(out, "\"prompt_tokens\":[6],\"tokens\":[7,8,0]}"), "%s", out);
    expect_refusal(2, "lacks the tokenizer for its 9 ids", "generate run --prompt Hello");
    expect_refusal(1, "position 2: 9 is not among the 9 ids", "generate run --tokens 1,9");
    expect_refusal(2, "found \"-1\"", "generate run --tokens 1,-1");
    expect_refusal(2, "at least one id", "generate run --tokens ,");
    expect_refusal(2, "has no tokenizer; a chat needs", "generate run --chat --prompt Hello");
}

Test(published_specs, a_text_file_is_not_taken_for_ids) {
    write_text("a.txt", "Some text, whose bytes are not this model's tokens.\n");
    expect_refusal(1, "with the model's tokenizer",
                   "train " LLAMA " --set vars.vocab=300 --data a.txt");
}

Test(published_specs, padding_leaves_a_sentences_vector_alone) {
    const int32_t ids[] = {1, 2, 3, 0, 4, 5, 0, 0}, mask[] = {1, 1, 1, 0, 1, 1, 0, 0};
    fixture_array pairs[] = {{"input_ids", TT_INT32, TT_SHAPE(2, 4), ids},
                             {"attention_mask", TT_INT32, TT_SHAPE(2, 4), mask},
                             {"pair_input_ids", TT_INT32, TT_SHAPE(2, 1), ids + 1},
                             {"pair_attention_mask", TT_INT32, TT_SHAPE(2, 1), mask}};
    write_npz("pairs.npz", pairs, TT_COUNT(pairs), false);
    succeed("train minilm.json" SHRUNK " --data pairs.npz --out run");
    double firsts[2];
    for (int padding = 0; padding < 2; padding++) {
        pairs[0].shape = pairs[1].shape = TT_SHAPE(1, 3 + padding);
        write_npz("one.npz", pairs, 2, false);
        firsts[padding] = strtod(strchr(succeed("predict run --data one.npz")->out, '\n'), NULL);
    }
    cr_expect(firsts[0] != 0 && fabs(firsts[0] - firsts[1]) < 1e-5, "%g, %g", firsts[0], firsts[1]);
}
