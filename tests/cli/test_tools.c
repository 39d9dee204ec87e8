/* check, plot and schema. */
#include "cli/driver.h"

#include "base/json.h"

#include <stdlib.h>

TestSuite(cli_tools, .init = toy_enter, .fini = scratch_leave);

Test(cli_tools, check_measures_every_parameter_through_dropout_and_pooling) {
    const char *lines = succeed("check toy.json --json")->out;
    cr_assert(count_text(lines, "\"gradient\"") == 6 && event_number(lines, "check", "ok") == 6);
    cr_assert(event_number(lines, "check", "batch_size") == 4);
    cr_assert(event_number(lines, "gradient", "error") < 0.005);

    succeed(TRAIN_TOY " --steps 3");
    const char *table = succeed("check toy.ttrain --batch-size 1")->out;
    cr_assert(strstr(table, "conv.weight") && strstr(table, "6 of 6 gradients agree"));
}

Test(cli_tools, check_passes_over_a_padding_row_and_what_is_frozen) {
    write_text(
        "ids.json",
        "{\"inputs\": {\"x\": {\"shape\": [9], \"dtype\": \"int64\"}}, \"layers\": ["
        "{\"type\": \"embedding\", \"num_embeddings\": 3, \"embedding_dim\": 5, "
        "\"padding_idx\": 1, \"sparse\": true}, {\"type\": \"linear\", \"out_features\": 2}],"
        "\"loss\": {\"type\": \"mse\"}, \"train\": {\"freeze\": \"1.bias\"}}");
    const char *lines = succeed("check ids.json --json")->out;
    cr_assert(count_text(lines, "\"gradient\"") == 2 && event_number(lines, "check", "ok") == 2);
}

Test(cli_tools, check_needs_a_loss_but_no_optimizer) {
    succeed("check toy.json --set optimizer=null");
    expect_refusal(1, "loss: missing", "check toy.json --set loss=null");
}

static char *plot_toy(void) {
    succeed("plot toy.ttrain --out toy.svg");
    char *svg = read_file("toy.svg", NULL);
    cr_assert(strstr(svg, "</svg>") && !strstr(svg, "nan") && !strstr(svg, "inf"));
    return svg;
}

Test(cli_tools, plot_has_a_curve_for_each_metric) {
    succeed(TRAIN_TOY " --val test.npz");
    char *svg = plot_toy();
    cr_assert(count_text(svg, "<polyline") == 4 && count_text(svg, ">epoch<") == 2);
    cr_assert(count_text(svg, "<circle") == 3 * TOY_STEPS_PER_EPOCH + 3 * 3);
    cr_assert(strstr(svg, ">accuracy<") && strstr(svg, ">toy<"));
    free(svg);
}

Test(cli_tools, plot_shows_the_steps_of_a_run_within_its_first_epoch) {
    for (size_t steps = 1; steps <= 5; steps += 4) {
        succeed(TRAIN_TOY " --steps %zu --force", steps);
        char *svg = plot_toy();
        cr_assert(count_text(svg, "<circle") == steps + 1 && strstr(svg, ">step<"));
        free(svg);
    }
}

Test(cli_tools, plot_keeps_a_name_as_text) {
    succeed(TRAIN_TOY " --steps 2 --out toy.ttrain --set name=<b>&\x01\xc3\xa9");
    char *svg = plot_toy();
    cr_assert(strstr(svg, ">&#60;b&#62;&#38;&#xfffd;\xc3\xa9<"));
    free(svg);
}

Test(cli_tools, plot_refuses_what_it_cannot_draw) {
    succeed(TRAIN_TOY " --steps 0");
    expect_refusal(1, "has taken no step", "plot toy.ttrain --out toy.svg");
    expect_refusal(2, "ends in .svg", "plot toy.ttrain --out toy.json");
    expect_refusal(2, "is a spec", "plot toy.json --out toy.svg");
}

Test(cli_tools, schema_is_json_with_the_options_of_each_type) {
    FILE *file = fopen("schema.json", "w");
    cr_assert(file && wait_for_ttrain(start_ttrain(fileno(file), -1, "schema")) == 0);
    fclose(file);
    size_t size;
    tt_error error;
    char *text = read_file("schema.json", &size);
    cJSON *schema = tt_json_parse(text, size, TTRAIN_ERROR_SPEC, &error);
    cr_assert(schema, "%s", error.message);
    const cJSON *linear = tt_json_get(tt_json_get(schema, "definitions"), "layer.linear");
    const cJSON *bias = tt_json_get(tt_json_get(linear, "properties"), "bias");
    cr_assert(cJSON_IsTrue(tt_json_get(bias, "default")));
    cJSON_Delete(schema);
    free(text);
}
