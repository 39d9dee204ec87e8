#include "data/loading.h"
#include "support/files.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

TestSuite(events, .init = scratch_enter, .fini = scratch_leave);

enum { LENGTH = 3, IGNORED = -100 };

typedef struct {
    const char *columns; /* the spec's "data"; by default i, u and t */
    ttrain_purpose purpose;
    double share;
    bool every_position;
    const char *fitted; /* by an earlier run, whose items this log extends */
    tt_legacy_run keyless;
} reading;

#define APPEND(text, ...) snprintf((text) + strlen(text), 1024 - strlen(text), __VA_ARGS__)

static void print_rows(tt_dataset *dataset, const tt_subset *subset, size_t targets, char *text) {
    const char **labels = dataset->fitted->target.labels.items;
    for (size_t i = 0; i < subset->count; i++) {
        int32_t ids[2 * LENGTH];
        tt_batch batch = {.inputs = {ids}, .target = ids + LENGTH};
        dataset->reader->gather(dataset, &subset->rows[i], 1, &batch);
        for (size_t j = 0; j < LENGTH + targets; j++)
            APPEND(text, "%s%s", j == LENGTH ? ">" : "",
                   ids[j] > 0 ? labels[ids[j]]
                   : ids[j]   ? "?"
                              : ".");
        APPEND(text, " ");
    }
}

/* The rows as "history>target", with those held out after a bar; or else the error's message. */
static const char *rows_of(const char *log, reading how) {
    static char text[1024];
    static tt_error error;
    write_text("log.csv", log);
    snprintf(text, sizeof text, "{\"data\": {%s}}",
             how.columns ? how.columns : "\"item\": \"i\", \"user\": \"u\", \"time\": \"t\"");
    tt_fitted *fitted = how.fitted ? tt_fitted_from_json(cJSON_Parse(how.fitted), &error) : NULL;
    tt_data_context context = {NULL,
                               "spec",
                               fitted,
                               .may_fit = true,
                               .extends = true,
                               .share = how.share,
                               .keyless = how.keyless};
    tt_signature signature = {
        .inputs = {{"x", TT_SHAPE(LENGTH), .dtype = TT_INT32}},
        .input_count = 1,
        .has_target = how.purpose != TTRAIN_FOR_PREDICTION,
        .target = {"y", .ignored = IGNORED, .ignores = true, .dtype = TT_INT32}};
    if (how.every_position)
        signature.target.shape = TT_SHAPE(LENGTH);
    tt_dataset *dataset =
        tt_dataset_open(&(tt_data_request){"log.csv", NULL, .purpose = how.purpose}, &error);
    bool read = load_for_spec(dataset, text, context, &error) &&
                tt_dataset_bind(dataset, &signature, &error);
    size_t targets = how.every_position ? LENGTH : signature.has_target;
    text[0] = '\0';
    if (read) {
        print_rows(dataset, &dataset->used, targets, text);
        APPEND(text, "|");
        print_rows(dataset, &dataset->held_out, targets, text);
    }
    tt_dataset_close(dataset);
    tt_fitted_free(fitted);
    return read ? text : error.message;
}

#define EXPECT_ROWS(log, expected, ...) \
    cr_assert_str_eq(rows_of(log, (reading){__VA_ARGS__}), expected)

static const char two_users[] = "u,i,t\n10,b,7\n9,a,1\n9,c,3\n10,a,5\n9,b,2\n10,z,8\n9,a,9\n";

Test(events, each_users_last_item_is_held_out_and_nothing_is_fitted_to_it) {
    EXPECT_ROWS(two_users, "..a>b .ab>c ..a>b |abc>a .ab>? ", 0);
}

static void expect_items_by_id(int negatives, const char *expected) {
    char spec[128], found[1024] = "";
    snprintf(
        spec, sizeof spec,
        "{\"data\": {\"item\": \"i\"}, \"loss\": {\"type\": \"cross_entropy\", \"negatives\": %d}}",
        negatives);
    write_text("log.csv", "i,n\ne,1\nb,1\nd,1\na,1\nd,1\nc,1\nb,1\nd,1\n");
    tt_error error;
    tt_dataset *dataset = tt_dataset_open(
        &(tt_data_request){"log.csv", NULL, .purpose = TTRAIN_FOR_TRAINING}, &error);
    cr_assert(
        load_for_spec(dataset, spec, (tt_data_context){NULL, "spec", .may_fit = true}, &error),
        "%s", error.message);
    tt_text_list labels = dataset->fitted->target.labels;
    for (size_t id = 1; id < labels.count; id++)
        APPEND(found, "%s", labels.items[id]);
    cr_expect_str_eq(found, expected);
    tt_dataset_close(dataset);
}

Test(events, a_sampled_softmax_gets_the_commonest_items_first) {
    expect_items_by_id(1, "dbace");
    expect_items_by_id(2, "abcde");
    expect_items_by_id(0, "abcde");
}

Test(events, a_share_holds_out_the_latest) {
    EXPECT_ROWS(two_users, "..a>b .ab>c |abc>a ..a>b .ab>? ", .share = 0.4);
}

Test(events, evaluation_and_prediction_have_a_row_for_each_user) {
    EXPECT_ROWS(two_users, "abc>a .ab>? |", .purpose = TTRAIN_FOR_EVALUATION);
    EXPECT_ROWS(two_users, "bca abz |", .purpose = TTRAIN_FOR_PREDICTION);
}

Test(events, one_persons_newest_event_is_trained_on) {
    EXPECT_ROWS("i,n\na,1\nb,1\nc,1\n", "..a>b .ab>c |", .columns = "\"item\": \"i\"");
}

Test(events, with_a_target_at_every_position_each_event_is_learned_once) {
    EXPECT_ROWS("i,n\na,1\nb,1\nc,1\nd,1\ne,1\nf,1\na,1\n", ".ab>?bc cde>def |def>??a ",
                .columns = "\"item\": \"i\"", .share = 0.1, .every_position = true);
}

Test(events, ties_follow_a_file_that_is_in_order_and_else_the_items) {
    EXPECT_ROWS("u,i,t\n1,c,1\n1,b,2\n1,a,2\n1,d,3\n", "..c>b .cb>a cba>d |", 0);
    EXPECT_ROWS("u,i,t\n1,d,3\n1,a,2\n1,b,2\n1,c,1\n", "..c>b .cb>a cba>d |", 0);
    EXPECT_ROWS("u,i,t\n1,b,2\n1,d,3\n1,a,2\n1,c,1\n", "..c>a .ca>b cab>d |", 0);
    EXPECT_ROWS("u,i,t\n1,a,2\n1,c,1\n1,d,3\n1,b,2\n", "..c>a .ca>b cab>d |", 0);
}

Test(events, a_half_written_last_line_is_left_out_and_a_whole_one_kept) {
    static const char *const logs[] = {
        "t,u,i\n1700000001,1,ab\n1700000002,1,c\n1700000003,1,a",
        "t,u,i\n1700000001,1,ab\n1700000002,1,c\n1700000003,1,\"x",
        "t,u,i\n1700000001,1,ab\n1700000002,1,c\n17000",
        "u,i,t\n1,ab,1700000001\n1,c,1700000002\n1,c,170000000",
        "u,i,t\n1,ab,2024-03-01T10:00Z\n1,c,2024-03-01T11:00Z\n1,c,2024-03-01T1",
        "u,i,t\n1,ab,10\n1,c,11"};
    for (size_t i = 0; i < TT_COUNT(logs); i++)
        EXPECT_ROWS(logs[i], "..ab>c |", 0);
}

Test(events, times_that_cannot_be_ordered_are_refused) {
    cr_assert(
        strstr(rows_of("u,i,t\n1,a,01/02/2024\n1,b,02/01/2024\n", (reading){0}), "--date-order"));
    cr_assert(strstr(rows_of("u,i,t\n1,a,23:50\n1,b,0:10\n", (reading){0}),
                     "line 2, column 3 (\"t\"): expected a number or a date"));
    cr_assert(strstr(rows_of("u,i,t\n1,a,2024-01-02 10:00\n1,b,2024-01-02 10:00Z\n", (reading){0}),
                     "write them all one way"));
}

#define FITTED(labels, counts)                                                 \
    .fitted = "{\"type\": \"events\", \"target\": {\"labels\": [null, " labels \
              "], \"counts\": [0, " counts "]}}"

Test(events, a_vocabulary_of_the_first_release_keeps_its_spellings) {
    EXPECT_ROWS("u,i,t\n1,7,1\n1,8,2\n1,9.0,3\n", "..7.0>8.0 .7.08.0>9 |",
                FITTED("\"7.0\", \"8.0\"", "1, 1"));
    EXPECT_ROWS("u,i,t\n1,7,1\n1,7.0,2\n", "..7>7.0 |", FITTED("\"7\", \"7.0\"", "1, 1"));
}

Test(events, what_the_first_release_may_have_trained_on_is_not_held_out) {
    static const char log[] = "u,i,t\n1,a,1\n1,b,2\n1,a,3\n1,b,4\n";
    EXPECT_ROWS(log, "..a>b .ab>a |aba>b ", .share = 0.5, FITTED("\"a\", \"b\"", "2, 1"),
                .keyless = {.rows = 2});
    EXPECT_ROWS(log, "..a>b .ab>a aba>b |", .share = 0.5, FITTED("\"a\", \"b\"", "1, 2"),
                .keyless = {.rows = 2});
}
