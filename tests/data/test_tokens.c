/* The reader of tokens, by the batches that it gathers. */
#include "data/loading.h"
#include "hub/folder.h"
#include "support/expect.h"
#include "support/files.h"
#include "support/hub_folder.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define IDS(name) "\"" name "\": {\"shape\": [null], \"dtype\": \"int64\"}"
#define SPEC(inputs, loss, data)                                                                 \
    "{\"format\": 1, \"inputs\": {" inputs "}, \"loss\": {\"type\": " loss "}, \"data\": {" data \
    "}}"
#define ENCODER_INPUTS IDS("input_ids") "," IDS("attention_mask") "," IDS("token_type_ids")
#define DECODER(data) SPEC(IDS("input_ids"), "\"cross_entropy\"", data)
#define CLASSIFIER(data) SPEC(ENCODER_INPUTS, "\"cross_entropy\"", data)
#define TWINS(data)                                                            \
    SPEC(IDS("input_ids") "," IDS("attention_mask") "," IDS("pair_input_ids"), \
         "\"contrastive\", \"target\": \"pair\"", data)

enum { IGNORED = -100, MOST = 4096 };

static tt_error error;
static tt_hub_folder *base;
static tt_dataset *dataset;
static char said[4096];
static int32_t inputs[3][MOST], targets[MOST];

static void close_all(void) {
    tt_dataset_close(dataset);
    tt_hub_folder_close(base);
    scratch_leave();
}

TestSuite(tokens, .init = scratch_enter, .fini = close_all);

static void use_family(const char *family) {
    write_hub_folder("model", (hub_model){.family = family});
    assert_succeeds(base = tt_hub_folder_open("model", &error));
}

static void record_message(const char *message, bool is_warning, void *context) {
    size_t size = strlen(said);
    snprintf(said + size, sizeof said - size, "%s\n", message);
    (void)is_warning;
    (void)context;
}

static bool bind_to_needs(void) {
    const tt_spec_needs *needs = dataset->needs;
    bool wants_target = tt_dataset_wants_target(dataset), is_decoder = needs->input_count == 1;
    tt_signature signature = {.input_count = needs->input_count, .target = needs->target};
    signature.input_count -= !wants_target && !needs->has_target;
    for (int i = 0; i < signature.input_count; i++)
        signature.inputs[i] = (tt_port){needs->inputs[i].name, needs->inputs[i].shape,
                                        .limit = HUB_VOCAB, .dtype = TT_INT32};
    if (!tt_dataset_complete_shapes(dataset, signature.inputs, signature.input_count, &error))
        return false;
    signature.has_target = wants_target && needs->has_target;
    signature.target.shape = is_decoder ? signature.inputs[0].shape : TT_SHAPE(1);
    signature.target.limit = HUB_VOCAB;
    return tt_dataset_bind(dataset, &signature, &error);
}

static bool load_as(ttrain_purpose purpose, const char *path, const char *text, const char *spec,
                    tt_data_context context) {
    if (text)
        write_text(path, text);
    tt_dataset_close(dataset);
    *said = '\0';
    context.base = base;
    context.spec_file = context.fitted_file = "model";
    context.may_fit = context.trains = purpose == TTRAIN_FOR_TRAINING;
    context.say = record_message;
    dataset = tt_dataset_open(&(tt_data_request){path, .purpose = purpose}, &error);
    return dataset && load_for_spec(dataset, spec, context, &error) && bind_to_needs();
}

static bool load(const char *path, const char *text, const char *spec) {
    return load_as(TTRAIN_FOR_TRAINING, path, text, spec, (tt_data_context){0});
}

/* Returns the row's length. */
static size_t gather(size_t row) {
    tt_batch batch = {{inputs[0], inputs[1], inputs[2]}, .target = targets};
    dataset->reader->gather(dataset, &row, 1, &batch);
    return dataset->reader->length(dataset, row, 0);
}

/* What a decoder is trained to produce from these rows, with "$" for an end token. */
static char *spell_targets(const tt_subset *rows) {
    static const char *const merged[] = {"th", "the", "in"};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t place = 0, row; place < rows->count; place++) {
        tt_subset_copy(rows, place, 1, &row);
        for (size_t i = 0, length = gather(row); i < length; i++)
            if (targets[i] >= HUB_FIRST_MERGED)
                fputs(merged[targets[i] - HUB_FIRST_MERGED], out);
            else if (targets[i] != IGNORED)
                fputc(targets[i] < HUB_END_OF_TEXT ? targets[i] : '$', out);
    }
    fclose(out);
    return text;
}

static void expect_targets(const char *expected) {
    char *text = spell_targets(&dataset->used);
    cr_expect_str_eq(text, expected);
    free(text);
}

#define expect_said(text) cr_expect(strstr(said, text), "%s; expected: %s", said, text)

/* ---- Language models ---- */

#define TURN(role, text) "{\"role\": \"" role "\", \"content\": \"" text "\"}"
#define CHAT(question, answer) \
    "{\"messages\": [" TURN("user", question) "," TURN("assistant", answer) "]}"

Test(tokens, only_answers_and_their_end_markers_are_scored) {
    use_family("llama");
    assert_succeeds(
        load("a.jsonl",
             "{\"messages\": [" TURN("user", "a<|im_end|>") "," TURN("assistant", "b") "," TURN(
                 "user", "c") "," TURN("assistant", "<|im_end|>") "]}",
             DECODER("")));
    expect_targets("b$<|im_end|>$");
    size_t length = gather(0);
    cr_assert_eq(targets[length - 1], HUB_IM_END);
    for (size_t i = 0; i + 1 < length; i++)
        cr_assert(targets[i] == IGNORED || targets[i] == inputs[0][i + 1]);
}

Test(tokens, every_layout_of_one_chat_has_one_digest) {
    static const char *const files[][3] = {
        {"a.jsonl", CHAT("Q", "A"), DECODER("")},
        {"a.txt", "[" CHAT("Q", "A") "]", DECODER("")},
        {"a.json", "{\"prompt\": \"Q\", \"completion\": \"A\"}", DECODER("")},
        {"a.json", "{\"instruction\": \"Q\", \"output\": \"A\"}", DECODER("")},
        {"a.json", "{\"q\": \"Q\", \"a\": \"A\"}", DECODER("\"text\": \"q\", \"target\": \"a\"")},
        {"a.txt", "# my chats\n// all\n" CHAT("Q", "A") "\n# " CHAT("R", "B"), DECODER("")},
        {"a.csv", CHAT("Q", "A"), DECODER("")},
        {"pipe", "prompt,completion\r\nQ,A\r\n", DECODER("")},
        {"a.txt", "prompt\tcompletion\nQ\tA\n", DECODER("")},
        {"a.json", "{\"instruction\": \"\", \"context\": \"Q\", \"response\": \"A\"}", DECODER("")},
        {"a.json", "{\"instruction\": \"\", \"context\": \"Q\", \"output\": \"A\"}", DECODER("")},
        {"a.csv", "instruction,context,response\n,Q,A\n", DECODER("")},
        {"a.jsonl", CHAT("R", "") "\n" CHAT("Q", "A") "\n" CHAT("S", " "), DECODER("")},
        {"a.csv", "completion,prompt\nA,Q\n", DECODER("")},
        {"a.csv", "Instruction,OUTPUT\nQ,A\nR,\n", DECODER("")},
        {"a.csv", "instruction,Input,output\n,Q,A\n", DECODER("")},
        {"a.csv", "y,x\nA,Q\n", DECODER("\"text\": \"x\", \"target\": \"y\"")},
    };
    use_family("llama");
    uint64_t first = 0;
    for (size_t i = 0; i < TT_COUNT(files); i++) {
        assert_succeeds(load(files[i][0], files[i][1], files[i][2]));
        first = i ? first : dataset->reader->digest(dataset, false);
        cr_expect_eq(dataset->reader->digest(dataset, false), first, "%s", files[i][1]);
    }
    assert_succeeds(load("a.jsonl", CHAT("Q", "B"), DECODER("")));
    cr_expect_neq(dataset->reader->digest(dataset, false), first);
}

Test(tokens, a_base_model_learns_a_completion_and_the_token_that_straddles_it) {
    write_hub_folder("model", (hub_model){0});
    write_text("model/tokenizer_config.json", "{\"eos_token\": \"<|endoftext|>\"}");
    remove("model/chat_template.jinja");
    assert_succeeds(base = tt_hub_folder_open("model", &error));
    assert_succeeds(load("a.jsonl",
                         "{\"prompt\": \"1+1=\", \"completion\": \"2\"}\n"
                         "{\"prompt\": \"a t\", \"completion\": \"hen\"}",
                         DECODER("")));
    expect_targets("2$then$");
}

Test(tokens, what_is_left_out_is_named_once) {
    use_family("llama");
    assert_succeeds(load("a.csv", "text,label\nHi,x\nHo,y\n", DECODER("")));
    expect_said("left out \"label\", which");
    assert_succeeds(load("a.csv", "id,prompt,completion,input\n1,q,a,x\n2,r,b,y\n", DECODER("")));
    expect_said("left out \"id\", \"input\", which");
    assert_succeeds(
        load("a.jsonl",
             "{\"text\": \"ab\", \"url\": \"u\", \"no\": null}\n{\"text\": \"cd\", \"url\": \"v\"}",
             DECODER("")));
    expect_said("left out \"url\", which");
    assert_succeeds(load(
        "a.jsonl", "{\"prompt\": \"q\", \"completion\": \"a\", \"tools\": [{\"name\": \"f\"}]}",
        DECODER("")));
    expect_said("left out \"tools\", which the chat template ignores");
}

#define FLAGGED(flags)                                                                            \
    "{\"messages\": [" TURN("user", "q") ", {\"role\": \"assistant\", \"content\": \"a\", " flags \
                                         "}," TURN("user", "r") "," TURN("assistant", "b") "]}"

Test(tokens, an_answer_that_is_flagged_or_empty_is_only_context) {
    static const char *const chats[] = {
        FLAGGED("\"train\": false"), FLAGGED("\"loss\": 0"), FLAGGED("\"masked\": true"),
        "{\"conversations\": [{\"from\": \"gpt\", \"value\": \"a\", \"training\": false}, "
        "{\"from\": \"gpt\", \"value\": \"b\"}]}",
        "{\"messages\": [" TURN("assistant", "") "," TURN("assistant", "b") "]}"};
    use_family("llama");
    for (size_t i = 0; i < TT_COUNT(chats); i++) {
        assert_succeeds(load("a.jsonl", chats[i], DECODER("")));
        expect_targets("b$");
    }
    expect_said("an empty answer is not scored in 1 chat, on line 1");
    assert_succeeds(load("a.jsonl", FLAGGED("\"train\": true"), DECODER("")));
    expect_targets("a$b$");
    assert_succeeds(load("a.json", "[" CHAT("q", "a") "," CHAT("r", "") "]", DECODER("")));
    expect_said("left out 1 row with no token to score, on line 1, record 2");
}

Test(tokens, an_empty_text_keeps_its_row_among_predictions) {
    use_family("llama");
    assert_succeeds(load_as(TTRAIN_FOR_PREDICTION, "a.csv", "body\nab\n\ncde\n",
                            DECODER("\"text\": \"body\""), (tt_data_context){0}));
    cr_assert(dataset->rows == 3 && gather(1) == 1 && gather(2) == 3);
    expect_said("the text is empty in 1 row, on line 3");
}

Test(tokens, a_quoted_cell_keeps_its_indentation) {
    use_family("llama");
    assert_succeeds(load("a.csv", "prompt,completion\nq,\"  a\n  b \"\nr, c \n", DECODER("")));
    expect_targets("  a\n  b $c$");
}

Test(tokens, a_long_chat_is_refused_unless_it_may_be_cut) {
    const char *chats =
        CHAT("q", "a") "\n" CHAT("q", "0123456789") "\n" CHAT("0123456789abcdef", "a");
    use_family("llama");
    assert_refused(load("a.jsonl", chats, DECODER("\"context\": 28")), TTRAIN_ERROR_DATA,
                   "a.jsonl: line 2: this row has 32 tokens, but the model takes at most 28");
    assert_refused(load("a.jsonl", chats, DECODER("\"max_tokens\": 28")), TTRAIN_ERROR_DATA,
                   " is 28; raise that");
    assert_refused(load("a.jsonl", chats, DECODER("\"context\": 28, \"max_tokens\": 29")),
                   TTRAIN_ERROR_USAGE, "takes at most 28");
    assert_succeeds(load("a.jsonl", chats, DECODER("\"context\": 28, \"truncate\": true")));
    expect_targets("a$01234567");
    expect_said("cut 2 rows to 28 tokens, the first on line 2");
    expect_said("left out 1 row with no token to score, on line 3");
}

Test(tokens, a_long_text_is_split_and_loses_nothing) {
    use_family("llama");
    assert_succeeds(load("a.jsonl", "{\"text\": \"0123456789\"}\n{\"text\": \"abc\"}",
                         DECODER("\"max_tokens\": 4")));
    cr_assert_eq(dataset->rows, 5);
    expect_targets("123456789$bc$");
    expect_said("split 1 long text");
}

Test(tokens, a_spelled_token_is_text_unless_the_user_says_otherwise) {
    const char *record = "{\"text\": \"ab<|im_end|>\"}";
    use_family("llama");
    assert_succeeds(load("a.jsonl", record, DECODER("")));
    expect_targets("b<|im_end|>$");
    expect_said("line 1 spells out a special token");
    assert_succeeds(load("a.jsonl", record, DECODER("\"special_tokens\": true")));
    expect_targets("b$");
}

/* The caller frees them. */
static char *number_lines(const char *format, int first, int end) {
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (int i = first; i < end; i++)
        for (const char *at = format; *at; at++)
            if (*at == '#' || *at == '?')
                fprintf(out, "%d", *at == '#' ? i : i % 2);
            else
                fputc(*at, out);
    fclose(out);
    return text;
}

Test(tokens, passages_cover_a_text_of_several_chunks_once) {
    use_family("llama");
    char *text = number_lines("the # caf\xc3\xa9 in #.\n", 0, 12000);
    *text = 'T';
    assert_succeeds(load("a.txt", text, DECODER("")));
    expect_targets(text + 1);
    cr_assert_eq(gather(0), 511);
    free(text);
}

Test(tokens, held_out_text_is_new_to_the_model_wherever_it_lies) {
    use_family("llama");
    char *old = number_lines("old # \xc3\xa9\xc3\xa9 #\n", 0, 300), *both;
    char *fresh = number_lines("new # \xc3\xa9\xc3\xa9 #\n", 0, 300);
    cr_assert(asprintf(&both, "%s%s", fresh, old) > 0);
    assert_succeeds(load("a.txt", old, DECODER("")));
    tt_dataset *first = dataset;
    dataset = NULL;
    assert_succeeds(load_as(TTRAIN_FOR_TRAINING, "b.txt", both, DECODER(""),
                            (tt_data_context){.fitted = first->fitted,
                                              .share = 0.1,
                                              .trained_rows = tt_row_set_bytes(&first->trained)}));
    char *used = spell_targets(&dataset->used), *held = spell_targets(&dataset->held_out);
    cr_assert(strstr(held, "new 270 ") && !strstr(used, "new 270 ") && !strstr(held, "old"));
    cr_assert_eq(strlen(used) + strlen(held) + 3,
                 strlen(both)); /* each part's first is not scored */
    tt_dataset_close(first);
    free(old), free(fresh), free(both), free(used), free(held);
}

Test(tokens, copies_and_the_parts_of_a_text_stay_on_one_side) {
    use_family("llama");
    char *records = number_lines("{\"text\": \"x#-#\"}\n{\"text\": \"x#-#\"}\n", 10, 50);
    const char *spec = DECODER("\"max_tokens\": 4");
    assert_succeeds(
        load_as(TTRAIN_FOR_TRAINING, "a.jsonl", records, spec, (tt_data_context){.share = 0.25}));
    cr_assert(dataset->rows == 160 && dataset->held_out.count == 40);
    for (size_t i = 0; i < dataset->held_out.count; i++)
        cr_assert_eq(dataset->held_out.rows[i], dataset->held_out.rows[i - i % 4] / 4 * 4 + i % 4);
    tt_dataset *first = dataset;
    dataset = NULL;
    assert_succeeds(load_as(
        TTRAIN_FOR_TRAINING, "a.jsonl", NULL, spec,
        (tt_data_context){.share = 0.5, .trained_rows = tt_row_set_bytes(&first->trained)}));
    cr_assert_eq(dataset->held_out.count, 40);
    cr_assert_arr_eq(dataset->held_out.rows, first->held_out.rows, 40 * sizeof(size_t));
    assert_succeeds(load_as(
        TTRAIN_FOR_TRAINING, "a.jsonl", NULL, DECODER(""),
        (tt_data_context){.share = 0.5, .trained_rows = tt_row_set_bytes(&first->trained)}));
    cr_assert_eq(dataset->held_out.count, 20); /* the same texts, now whole */
    for (size_t i = 0; i < 20; i++)
        cr_assert_eq(2 * dataset->held_out.rows[i], first->held_out.rows[2 * i]);
    tt_dataset_close(first);
    free(records);
}

/* ---- Encoders ---- */

#define LABELLED CLASSIFIER("\"text\": \"body\", \"target\": \"kind\"")

Test(tokens, a_table_and_records_give_the_same_labelled_rows) {
    use_family("bert");
    assert_succeeds(load("a.csv", "id,body,kind\n1,a b,spam\n2,none,\n3,\"c, d\",ham\n", LABELLED));
    expect_said("dropped 1 row with no target, on line 3");
    cr_assert_str_eq(dataset->fitted->target.labels.items[1], "spam");
    cr_assert(gather(0) == 4 && *targets == 1 && gather(1) == 5 && *targets == 0);
    cr_assert(inputs[0][0] == HUB_CLS && inputs[0][4] == HUB_SEP && inputs[1][4] && !inputs[2][4]);
    tt_fingerprint table = tt_dataset_fingerprint(dataset);
    assert_succeeds(load("a.jsonl",
                         "{\"body\": \"A B\", \"kind\": \" spam\"}\n{\"body\": \"none\"}\n"
                         "{\"kind\": \"ham\", \"body\": \"c,d\"}\n",
                         LABELLED));
    tt_fingerprint records = tt_dataset_fingerprint(dataset);
    cr_assert_arr_eq(&table, &records, sizeof table);
}

Test(tokens, mistakes_in_columns_and_keys_are_named) {
    static const char *const cases[][4] = {
        {"a.csv", "a,b,kind\nx,y,p\nz,w,q\n", CLASSIFIER("\"target\": \"kind\""),
         "COLUMN; its columns are \"a\""},
        {"a.csv", "a,kind\nx,p\nz,q\n", CLASSIFIER("\"text\": \"kind\", \"target\": \"kind\""),
         "\"kind\" is the target"},
        {"a.csv", "a,b,c\nx,y,p\n", TWINS("\"text\": \"a,b,c\""), "\"c\" is a third text"},
        {"a.csv", "a,b\nx,y\n", TWINS("\"text\": \"a\""), "two texts that belong together"},
        {"a.txt", "one\ntwo\n", TWINS(""), "two texts that belong together"},
        {"a.jsonl", "{\"bodi\": \"x\", \"kind\": 1}", LABELLED, "no key \"body\"; did you mean"},
        {"a.jsonl", "{\"body\": \"x\", \"kind\": 1}\n{\"kind\": 2}", LABELLED,
         "a.jsonl: line 2: body: expected text, found nothing"},
        {"a.json", "[{\"body\": \"x\", \"kind\": 1}, {\"body\": \"y\", \"kind\": [2]}]", LABELLED,
         "line 1, record 2: kind: expected a label or a number, found a list of 1"},
        {"a.txt", "fine\ncaf\xe9\n", DECODER(""), "a.txt: line 2: byte 233 is not UTF-8"},
        {"a.txt", "[\"Hi\" he said.]", DECODER(""), "data.layout=text"},
        {"a.csv", "q,a\nWhy?,\n", DECODER("\"text\": \"q\", \"target\": \"a\""),
         "no row has a token"},
        {"a.csv", "messages\n[]\n", DECODER(""), "line 2: messages: expected a list of messages"},
        {"a.txt", "My chats\n" CHAT("q", "a"), DECODER(""), "data.layout=text"},
        {"pipe", "question,answer\nq,a\n", DECODER(""), "and any answer to it with"},
        {"pipe", "prompt,completion\nq,a\nr,b\ns,c,d\nt,e\n", DECODER(""), "line 4, column 3"},
        {"a.jsonl", "{\"answer\": \"a\", \"question\": \"q\"}", DECODER(""), "text question "},
        {"a.jsonl", FLAGGED("\"train\": \"no\""), DECODER(""), "train: expected 0 or 1"},
        {"a.jsonl", FLAGGED("\"train\": true, \"weight\": 0"), DECODER(""), "disagree"},
        {"a.jsonl", FLAGGED("\"train_detail\": []"), DECODER(""), "scored whole"},
        {"a.jsonl", "{\"messages\": [{\"role\": \"user\", \"content\": \"q\", \"train\": true}]}",
         DECODER(""), "only the assistant's"},
        {"a.json", "[{\"body\": \"x\", \"kind\": \"p\"}, {\"body\": \"y\", \"kind\": \"N/A\"}]",
         LABELLED, "\"N/A\" in record 2 may be"},
        {"a.json", "[]", DECODER(""), "it has no rows"},
    };
    use_family("bert");
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        cr_assert_not(load(cases[i][0], cases[i][1], cases[i][2]), "%s", cases[i][3]);
        cr_expect(strstr(error.message, cases[i][3]), "%s", error.message);
    }
}

Test(tokens, two_texts_share_a_row_only_with_a_target) {
    const char *table = "kind,b,a\np,1 2 3 4 5,x y\nq,1,x\n";
    use_family("bert");
    assert_succeeds(load("a.csv", table, TWINS("\"text\": [\"a,b\"]")));
    cr_assert(gather(0) == 4 && dataset->reader->length(dataset, 0, 1) == 7);
    cr_assert(dataset->sequence_of[2] == 1 && inputs[2][0] == HUB_CLS && inputs[2][6] == HUB_SEP);
    assert_succeeds(load("a.csv", table,
                         CLASSIFIER("\"text\": [\"a\", \"b\"], \"target\": \"kind\", "
                                    "\"max_tokens\": 8, \"truncate\": true")));
    cr_assert_eq(gather(0), 8);
    cr_assert_arr_eq(inputs[2], ((int32_t[]){0, 0, 0, 0, 1, 1, 1, 1}), 8 * sizeof(int32_t));
    cr_assert(inputs[0][3] == HUB_SEP && inputs[0][7] == HUB_SEP);
    tt_fitted *fitted = tt_fitted_copy(dataset->fitted, &error);
    assert_refused(load_as(TTRAIN_FOR_PREDICTION, "a.txt", "x y\n",
                           CLASSIFIER("\"text\": [\"a\", \"b\"], \"target\": \"kind\""),
                           (tt_data_context){.fitted = fitted}),
                   TTRAIN_ERROR_DATA, "was trained on pairs");
    tt_fitted_free(fitted);
}

Test(tokens, a_first_row_of_sentences_is_no_header_unless_it_is_named) {
    use_family("bert");
    assert_succeeds(load("a.tsv", "Is it far?\tNo\nWhy\tSo\n", TWINS("\"text\": [1, 2]")));
    cr_assert_eq(dataset->rows, 2);
    assert_succeeds(load("a.tsv", NULL, TWINS("\"text\": [\"Is it far?\", 2]")));
    cr_assert_eq(dataset->rows, 1);
    assert_succeeds(load("a.tsv", "query\tanswer\nWhy\tSo\n", TWINS("\"text\": [1, 2]")));
    cr_assert_eq(dataset->rows, 1);
    expect_said("line 1 is taken for a header");
}

Test(tokens, columns_by_number_lose_no_row_to_a_guessed_header) {
    static const struct {
        const char *text;
        size_t rows;
    } cases[] = {{"rare,Is it far?\nham,a\nham,b\n", 3},
                 {"label,text\nspam,a\nham,b\n", 2},
                 {"v1,v2\nspam,Win now!\nham,See you.\n", 2},
                 {"Stars,How was it?\n1,a\n0,b\n", 2}};
    const char *spec = CLASSIFIER("\"text\": 2, \"target\": 1");
    use_family("bert");
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        assert_succeeds(load("a.csv", cases[i].text, spec));
        cr_expect_eq(dataset->rows, cases[i].rows, "%s", cases[i].text);
    }
    expect_said("line 1 is taken for a header");
    assert_refused(load("a.csv", "fruit,pear\ntool,saw\ntool,axe\n", spec), TTRAIN_ERROR_DATA,
                   "a.csv: line 1, with \"pear\", may be a header or a row");
    char *middle = number_lines("c?,w#\n", 0, 300), *table;
    cr_assert(asprintf(&table, "rare,hi\n%srare,ho\n", middle) > 0);
    assert_succeeds(load("a.csv", table, spec));
    cr_assert_eq(dataset->rows, 302);
    free(middle), free(table);
}

Test(tokens, a_target_that_never_repeats_is_no_list_of_classes) {
    char *table = number_lines("c?\tmessage #\n", 0, 30);
    use_family("bert");
    assert_refused(load("a.tsv", table, CLASSIFIER("\"text\": 1, \"target\": 2")),
                   TTRAIN_ERROR_DATA, "has 30 different values in 30 rows");
    assert_succeeds(
        load("a.tsv", NULL, CLASSIFIER("\"text\": 1, \"target\": 2, \"categorical\": 2")));
    free(table);
}

Test(tokens, a_quantity_is_fitted_as_one) {
    const char *table = "body,kind\na,0.5\nb,1.5\nc,4\n";
    use_family("bert");
    assert_refused(load("a.csv", table, LABELLED), TTRAIN_ERROR_DATA, "\"kind\" is a quantity");
    cr_assert(!dataset->fitted->target.labels.items && dataset->fitted->target.mean.items[0] == 2);
    assert_succeeds(load("a.csv", table, SPEC(ENCODER_INPUTS, "\"mse\"", "\"target\": \"kind\"")));
    float value;
    gather(2);
    memcpy(&value, targets, sizeof value);
    cr_assert(fabs(value * dataset->fitted->target.std.items[0] - 2) < 1e-6);
}

Test(tokens, several_targets_must_keep_their_order) {
    const char *spec = SPEC(ENCODER_INPUTS, "\"mse\"", "\"target\": \"a,b\"");
    use_family("bert");
    assert_refused(load("a.csv", "text,a,b\nx,1,2\ny,3,4\n", spec), TTRAIN_ERROR_DATA,
                   "it has 2 target columns"); /* loaded, but this test's model has one */
    tt_fitted *fitted = tt_fitted_copy(dataset->fitted, &error);
    assert_refused(load_as(TTRAIN_FOR_EVALUATION, "b.jsonl",
                           "{\"text\": \"x\", \"b\": 1, \"a\": 2}", spec,
                           (tt_data_context){.fitted = fitted}),
                   TTRAIN_ERROR_DATA, "its target 1 is \"b\", but the model's is \"a\"");
    tt_fitted_free(fitted);
}

Test(tokens, published_labels_are_matched_by_name_or_by_number) {
    use_family("bert");
    tt_fitted *fitted = tt_fitted_from_json(
        cJSON_Parse(
            "{\"type\": \"tokens\", \"target\": {\"labels\": [\"NO\", \"MAYBE\", \"YES\"]}}"),
        &error);
    static const char *const tables[] = {"body,kind\na,yes\nb,no\n", "body,kind\na,2\nb,0\n"};
    for (size_t i = 0; i < TT_COUNT(tables); i++) {
        assert_succeeds(load_as(TTRAIN_FOR_EVALUATION, "a.csv", tables[i], LABELLED,
                                (tt_data_context){.fitted = fitted}));
        cr_assert(gather(0) && *targets == 2 && gather(1) && *targets == 0);
    }
    assert_refused(load_as(TTRAIN_FOR_EVALUATION, "a.csv", "body,kind\na,1\nb,3\n", LABELLED,
                           (tt_data_context){.fitted = fitted}),
                   TTRAIN_ERROR_DATA,
                   "\"1\"; its classes are \"NO\", \"MAYBE\", \"YES\", or by number 0 to 2");
    assert_succeeds(load_as(TTRAIN_FOR_EVALUATION, "a.json",
                            "[{\"body\": \"a\", \"kind\": \"no\"}, {\"body\": \"b\"}, {\"body\": "
                            "\"c\", \"kind\": \"x\"}]",
                            LABELLED, (tt_data_context){.fitted = fitted}));
    expect_said("no target, on line 1, record 2");
    expect_said("line 1, record 3: the model has no class");
    tt_fitted_free(fitted);
}

Test(tokens, a_trained_classifier_tells_lines_from_a_table_like_its_own) {
    static const struct {
        const char *path, *text;
        size_t rows, first_length;
    } cases[] = {
        {"new.txt", "a, b\n\nc, d\n\n", 3, 5},
        {"new.txt", "ham,a\nspam,b\n", 2, 3},
        {"new.csv", "a\nb\n", 2, 3},
        {"new.csv", "label,text\nham,a\n", 1, 3},
        {"new.tsv", "a, b\nc, d\n", 2, 5},
        {"new", "{\"text\": \"a b\"}", 1, 4},
        {"new.csv", "eggs,a b!\nham,c\n", 2, 5},
    };
    const char *spec = CLASSIFIER("\"text\": [\"2\"], \"target\": [\"1\"]");
    use_family("bert");
    assert_succeeds(load("a.csv", "ham,a\nspam,b\nham,c\nspam,d\n", spec));
    cr_assert_eq(dataset->rows, 4);
    tt_fitted *fitted = tt_fitted_copy(dataset->fitted, &error);
    for (size_t i = 0; i < TT_COUNT(cases); i++) {
        assert_succeeds(load_as(TTRAIN_FOR_PREDICTION, cases[i].path, cases[i].text, spec,
                                (tt_data_context){.fitted = fitted}));
        cr_expect(dataset->rows == cases[i].rows && gather(0) == cases[i].first_length, "%s",
                  cases[i].text);
    }
    assert_refused(load_as(TTRAIN_FOR_PREDICTION, "new.csv", "Hello, you\nBye, now\n", spec,
                           (tt_data_context){.fitted = fitted}),
                   TTRAIN_ERROR_DATA, "column 1 holds none of the model's labels");
    assert_refused(load_as(TTRAIN_FOR_TRAINING, "b.csv", "ham,a\neggs,b\nham,c\n", spec,
                           (tt_data_context){.fitted = fitted}),
                   TTRAIN_ERROR_DATA, "line 2: the model has no class for the label \"eggs\"");
    assert_succeeds(load_as(TTRAIN_FOR_TRAINING, "b.csv", NULL, spec,
                            (tt_data_context){.fitted = fitted, .extends = true}));
    cr_assert(gather(1) && *targets == 2);
    tt_fitted_free(fitted);
}

Test(tokens, a_table_is_told_from_prose_by_its_content) {
    static const char *const tables[] = {"text,label\na,1\n\"b, c\",0\n",
                                         "Subject\tText\r\nx\ta\r\ny\tb\r\n",
                                         "id; text\n1; a\n2; b\n", "body\na\nb\n"};
    static const char *const prose[] = {"Well, no\nYes, sir\n",
                                        "\tOne day\n\tThe next\n",
                                        "1,000 came\n2,000 left\n",
                                        "He said \"no,\" and left\nShe said \"go,\" too\n",
                                        "a,b\nc\n",
                                        "Good review\nBad one\n",
                                        "# One\n[two] three\n"};
    const tt_data_context none = {0};
    use_family("bert");
    for (size_t i = 0; i < TT_COUNT(tables); i++) {
        assert_succeeds(load_as(TTRAIN_FOR_PREDICTION, "a.txt", tables[i], TWINS(""), none));
        cr_expect(dataset->rows == 2 && gather(0) == 3 && !strstr(said, "plain"), "%s", tables[i]);
    }
    for (size_t i = 0; i < TT_COUNT(prose); i++) {
        assert_succeeds(load_as(TTRAIN_FOR_PREDICTION, "pipe", prose[i], TWINS(""), none));
        cr_expect(dataset->rows == 2 && strstr(said, "a row on each line"), "%s", prose[i]);
    }
    assert_succeeds(load_as(TTRAIN_FOR_PREDICTION, "pipe", "review,please", TWINS(""), none));
    cr_assert_eq(dataset->rows, 1);
    assert_refused(
        load_as(TTRAIN_FOR_PREDICTION, "pipe", "I loved it,1\nAwful,0\n", TWINS(""), none),
        TTRAIN_ERROR_USAGE, "data.layout=lines");
}

Test(tokens, a_text_past_the_limit_of_sentence_transformers_is_read_whole) {
    write_hub_folder("model", (hub_model){.family = "bert"});
    write_text("model/sentence_bert_config.json", "{\"max_seq_length\": 6}");
    assert_succeeds(base = tt_hub_folder_open("model", &error));
    assert_succeeds(load_as(TTRAIN_FOR_PREDICTION, "a.txt", "a\na b c d e f\n", TWINS(""),
                            (tt_data_context){0}));
    cr_assert_eq(gather(1), 8);
    expect_said("sentence-transformers stops at 6 tokens");
    assert_succeeds(load_as(TTRAIN_FOR_PREDICTION, "a.txt", NULL, TWINS("\"truncate\": true"),
                            (tt_data_context){0}));
    cr_assert(gather(1) == 6 && inputs[0][5] == HUB_SEP);
    expect_said("cut 1 row to 6 tokens, on line 2");
}
