/* A model from a desktop is personalised night after night, on a log that grows. */
#include "cli/driver.h"

#include "checkpoint/archive.h"
#include "format/safetensors.h"

#include <signal.h>

#define DESKTOP "train apps.json --data all.csv --item item --user who --time at --threads 1"
#define NIGHT "train base.ttrain --data log.csv --item app --threads 1 --continue"
#define WHOLE_NIGHT NIGHT " --steps 150"

static const char *const apps[] = {"mail", "maps", "news", "chat", "bank", "zoo", "art", "gym"};

/* Each day goes round the first so many apps. */
static void write_phone_log(int days) {
    static const int installed[] = {5, 6, 8};
    FILE *log = fopen("log.csv", "w");
    cr_assert(log);
    fputs("at,app\n", log);
    for (int day = 0; day < days; day++)
        for (int i = 0; i < 8 * installed[day]; i++)
            fprintf(log, "2024-03-%02dT10:%02d:%02dZ,%s\n", day + 1, i / 2, i % 2,
                    apps[i % installed[day]]);
    fclose(log);
}

static void enter_with_base(void) {
    toy_enter();
    write_text("apps.json",
               "{\"format\": 1, \"inputs\": {\"x\": {\"shape\": [8], \"dtype\": \"int64\"}},"
               " \"layers\": [{\"type\": \"embedding\", \"name\": \"items\","
               "   \"num_embeddings\": \"$vocab\", \"embedding_dim\": 8, \"padding_idx\": 0},"
               "  {\"type\": \"gru\", \"inputs\": [\"items\", \"x\"], \"hidden_size\": 16,"
               "   \"output\": \"last\"}, {\"type\": \"dropout\", \"p\": 0.1},"
               "  {\"type\": \"linear\", \"name\": \"head\", \"out_features\": \"$vocab\"}],"
               " \"loss\": {\"type\": \"cross_entropy\"},"
               " \"optimizer\": {\"type\": \"adam\", \"lr\": 0.02},"
               " \"schedule\": {\"type\": \"cosine\", \"warmup_steps\": 5},"
               " \"train\": {\"batch_size\": 16, \"epochs\": 5}}");
    FILE *log = fopen("all.csv", "w");
    cr_assert(log);
    fputs("who,item,at\n", log);
    for (int i = 0; i < 90; i++)
        fprintf(log, "u%d,%s,%d\n", i % 3, apps[i % 4], i);
    fclose(log);
    succeed(DESKTOP " --out base.ttrain");
}

TestSuite(cli_continue, .init = enter_with_base, .fini = scratch_leave);

static void expect_items(const char *path, const char *expected) {
    tt_error error;
    tt_checkpoint *checkpoint = tt_checkpoint_open(path, &error);
    cr_assert(checkpoint, "%s", error.message);
    cJSON *fitted = tt_checkpoint_json(checkpoint, TT_MEMBER_DATA, &error);
    const cJSON *labels = tt_json_get(tt_json_get(fitted, "target"), "labels");
    char found[256] = "";
    for (const cJSON *label = labels->child->next; label; label = label->next)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s ", label->valuestring);
    cr_assert_str_eq(found, expected);
    cJSON_Delete(fitted);
    tt_checkpoint_close(checkpoint);
}

/* Returns the number of elements. */
static size_t read_tensor(const char *path, const char *member, const char *name, float *values) {
    tt_error error;
    tt_bytes bytes;
    tt_safetensors file;
    tt_checkpoint *checkpoint = tt_checkpoint_open(path, &error);
    cr_assert(checkpoint && tt_checkpoint_bytes(checkpoint, member, &bytes, &error) &&
              tt_safetensors_parse(bytes, &file, &error));
    const tt_array *array = &tt_safetensors_find(&file, name)->array;
    size_t count = tt_shape_elements(&array->shape);
    tt_array_read(array, 0, count, TT_FLOAT32, values);
    tt_safetensors_free(&file);
    tt_checkpoint_close(checkpoint);
    return count;
}

/* Notes on how the log was read come before the message. */
#define expect_mismatch(message, ...)                                                      \
    do {                                                                                   \
        const outcome *result = ttrain(__VA_ARGS__);                                       \
        cr_assert(result->status == 1 && strstr(result->err, message), "%s", result->err); \
    } while (0)

static void kill_night_after(int step) {
    pid_t child;
    FILE *output = start_until_step(&child, step, WHOLE_NIGHT " --out me.ttrain --save-every 1");
    kill(child, SIGKILL);
    cr_assert(wait_for_ttrain(child) == -SIGKILL);
    fclose(output);
}

/* The model must give the log's last app a probability above 0.6. */
static void expect_last_app(const char *log) {
    write_text("now.csv", log);
    const char *lines = succeed("eval me.ttrain --data now.csv --json")->out;
    cr_assert(event_number(lines, "eval", "hr_at_10") == 1 &&
                  event_number(lines, "eval", "loss") < 0.5,
              "%s", lines);
}

Test(cli_continue, three_nights_with_new_apps_and_a_kill) {
    for (int night = 1; night <= 3; night++) {
        write_phone_log(night);
        succeed(WHOLE_NIGHT " --out unbroken.ttrain");
        if (night == 2) {
            kill_night_after(160);
            cr_assert(checkpoint_step("me.ttrain") < 300);
        }
        succeed(WHOLE_NIGHT " --out me.ttrain");
        cr_assert(checkpoint_step("me.ttrain") == 150 * night);
        cr_assert(
            !strstr(succeed(WHOLE_NIGHT " --out me.ttrain --json")->out, "\"event\":\"step\""));
        cr_assert(files_equal("me.ttrain", "unbroken.ttrain"), "night %d", night);
    }
    expect_items("me.ttrain", "chat mail maps news bank zoo art gym ");
    /* Not "art": the log has "mail" after "zoo" as often. */
    expect_last_app("app\nzoo\nart\ngym\nmail\nmaps\nnews\nchat\nbank\nzoo\n");
    expect_last_app("app\ngym\nmail\nmaps\nnews\nchat\nnever seen\nbank\nzoo\nart\ngym\n");
}

Test(cli_continue, a_killed_night_whose_log_has_grown_gives_way_to_a_whole_new_one) {
    write_phone_log(1);
    kill_night_after(10);
    int saved = checkpoint_step("me.ttrain");
    write_phone_log(2);
    expect_mismatch("cannot resume",
                    "train base.ttrain --data log.csv --item app --out me.ttrain --resume");
    succeed(WHOLE_NIGHT " --out me.ttrain");
    cr_assert(saved < 150 && checkpoint_step("me.ttrain") == saved + 150);
}

Test(cli_continue, the_schedule_starts_afresh_and_the_total_may_be_raised) {
    write_phone_log(1);
    double first =
        event_number(succeed(NIGHT " --out me.ttrain --steps 3 --json")->out, "step", "lr");
    write_phone_log(2);
    const char *lines = succeed(NIGHT " --out me.ttrain --steps 3 --json")->out;
    cr_assert(event_number(lines, "step", "lr") == first &&
              event_number(lines, "step", "step") == 6);
    succeed("train base.ttrain --data log.csv --item app --out me.ttrain --steps 5 --resume");
    cr_assert(checkpoint_step("me.ttrain") == 8);
}

Test(cli_continue, growing_keeps_every_old_bit_and_starts_new_rows_as_typical_ones) {
    static const char *const tensors[][2] = {{TT_MEMBER_WEIGHTS, "items.weight"},
                                             {TT_MEMBER_WEIGHTS, "head.weight"},
                                             {TT_MEMBER_OPTIMIZER, "head.weight.exp_avg"},
                                             {TT_MEMBER_OPTIMIZER, "head.bias.exp_avg_sq"}};
    static float old[TT_COUNT(tensors)][256], grown[TT_COUNT(tensors)][256];
    size_t counts[TT_COUNT(tensors)];
    for (size_t i = 0; i < TT_COUNT(tensors); i++)
        counts[i] = read_tensor("base.ttrain", tensors[i][0], tensors[i][1], old[i]);
    write_phone_log(3);
    succeed(NIGHT " --out base.ttrain --steps 0");
    for (size_t i = 0; i < TT_COUNT(tensors); i++) {
        cr_assert(read_tensor("base.ttrain", tensors[i][0], tensors[i][1], grown[i]) ==
                  counts[i] / 5 * 9);
        for (size_t j = 0; j < counts[i]; j++)
            cr_assert(grown[i][j] == old[i][j], "%s", tensors[i][1]);
    }
    double sum = 0;
    for (size_t j = 0; j < 5; j++)
        sum += old[3][j];
    cr_assert(grown[2][counts[2]] == 0 && sum > 0 && grown[3][8] == (float)(sum / 5));
}

Test(cli_continue, init_brings_its_items) {
    write_phone_log(1);
    succeed("train apps.json --init base.ttrain --data log.csv --item app --out a.ttrain");
    expect_items("a.ttrain", "chat mail maps news ");
    succeed(
        "train apps.json --init base.ttrain --data log.csv --item app --out b.ttrain --continue");
    expect_items("b.ttrain", "chat mail maps news bank ");
}

Test(cli_continue, new_data_allows_another_rate_but_not_another_model) {
    write_phone_log(1);
    succeed(NIGHT " --out me.ttrain --steps 2");
    expect_mismatch("optimizer.lr", NIGHT " --out me.ttrain --lr 0.1");
    write_phone_log(2);
    expect_mismatch("layers[2].p", NIGHT " --out me.ttrain --set layers.2.p=0.5");
    succeed(NIGHT " --out me.ttrain --steps 2 --lr 0.1");
}

Test(cli_continue, new_data_allows_sparse_updates_and_a_sampled_softmax) {
    const char *line = NIGHT " --out me.ttrain --steps 2 --set layers.items.sparse=true"
                             " --set loss.negatives=1";
    write_phone_log(1);
    succeed(NIGHT " --out me.ttrain --steps 2");
    expect_mismatch("sparse", "%s", line);
    write_phone_log(2);
    succeed("%s", line);
    cr_assert(checkpoint_step("me.ttrain") == 4);
}

Test(cli_continue, arrays_gain_classes_and_patience_starts_afresh) {
    static const char command[] =
        TRAIN_TOY " --set layers.fc.out_features=$classes --set train.keep_best=true --epochs 1"
                  " --set train.patience=1 --val 0.2 --continue --json";
    float x[TOY_ROWS][TOY_PIXELS], bias[8];
    int64_t y[TOY_ROWS];
    double steps = event_number(succeed("%s", command)->out, "done", "steps");
    make_toy_rows(3, x, y);
    for (int night = 2; night <= 3; night++) {
        y[0] = night == 2 ? 4 : 0; /* a class that has gone keeps its place */
        write_toy_rows("train.npz", x, y);
        for (int again = 0; again < 2; again++)
            cr_assert(event_number(succeed("%s", command)->out, "done", "steps") == night * steps);
        cr_assert(read_tensor("toy.ttrain", TT_MEMBER_BEST, "fc.bias", bias) == 5);
    }
}

Test(cli_continue, predictions_name_the_user_whatever_the_column_is_called) {
    write_text("two.csv", "event,item,at\nann,mail,1\nann,maps,2\nann,news,3\n=bo,maps,1\n"
                          "=bo,news,2\n=bo,chat,3\n");
    const char *line = "predict base.ttrain --data two.csv --user event --top 10 --exclude-seen";
    const char *out = succeed("%s", line)->out;
    cr_assert(strstr(out, "prediction,probability,user,prediction_2,") == out, "%s", out);
    cr_assert(count_text(out, "\nchat,") == 1 && count_text(out, "\nmail,") == 1 &&
                  strstr(out, ",ann,,") && strstr(out, ",'=bo,,"),
              "%s", out);
    out = succeed("%s --json", line)->out;
    cr_assert(strstr(out, "\"user\":\"=bo\"") && count_text(out, "\"event\":") == 2, "%s", out);
}

Test(cli_continue, a_flag_for_another_kind_of_data_is_refused_in_a_first_run) {
    expect_refusal(2, "--target has no effect", TRAIN_TOY " --steps 1 --target y");
    expect_refusal(2, "--exclude-seen has no effect", TRAIN_TOY " --steps 1 --exclude-seen");
    expect_refusal(2, "--ignore has no effect", DESKTOP " --steps 1 --ignore at");
    succeed(TRAIN_TOY " --steps 1");
    const char *err = succeed("eval toy.ttrain --data test.npz --set data.target=y")->err;
    cr_assert(count_text(err, "--target has no effect") == 1, "%s", err);
}
