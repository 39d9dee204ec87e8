/* "ttrain bench": times a step. */
#include "failure.h"
#include "inputs.h"
#include "output/figures.h"
#include "output/json.h"

#include <inttypes.h>

enum { DEFAULT_STEPS = 100 };

static double gflops(double flops, double seconds) {
    return seconds > 0 ? flops / seconds * 1e-9 : 0;
}

static void put_timing_json(const ttrain_bench_options *asked, const ttrain_timing *timing) {
    json_begin("bench");
    json_string("mode", asked->inference ? "inference" : "training");
    json_integer("steps", asked->steps);
    json_integer("batch_size", timing->batch_size);
    json_number("step_ms", timing->median_seconds * 1e3);
    json_number("fastest_step_ms", timing->fastest_seconds * 1e3);
    json_number("gflops", gflops(timing->flops_per_step, timing->median_seconds));
    json_amount("peak_bytes", timing->peak_bytes);
    json_integer("threads", timing->engine.threads);
    json_string("isa", timing->engine.isa);
    json_string("gemm", timing->engine.gemm);
    if (asked->profile) {
        json_open("profile", '[');
        for (size_t i = 0; i < timing->profile_count; i++) {
            const ttrain_profile_row *row = &timing->profile[i];
            json_open(NULL, '{');
            json_string("operation", row->operation);
            json_string("layer", row->layer);
            json_string("phase", row->phase);
            json_number("ms", row->seconds * 1e3);
            json_number("gflops", gflops(row->flops, row->seconds));
            json_close('}');
        }
        json_close(']');
    }
    json_end();
}

static void print_profile(const ttrain_timing *timing) {
    double total = 0;
    for (size_t i = 0; i < timing->profile_count; i++)
        total += timing->profile[i].seconds;
    printf("\n%9s %6s %8s  %-8s  %-26s %s\n", "ms", "share", "GFLOP/s", "phase", "operation",
           "layer");
    for (size_t i = 0; i < timing->profile_count; i++) {
        const ttrain_profile_row *row = &timing->profile[i];
        printf("%9.4f %5.1f%% %8.1f  %-8s  %-26s ", row->seconds * 1e3,
               total > 0 ? 100 * row->seconds / total : 0, gflops(row->flops, row->seconds),
               row->phase, row->operation);
        print_plain(stdout, row->layer, 0);
        putchar('\n');
    }
}

static void print_timing(const ttrain_bench_options *asked, const ttrain_timing *timing) {
    printf("step         %.4f ms of %s (median of %" PRId64 "; fastest %.4f ms)\n",
           timing->median_seconds * 1e3, asked->inference ? "inference" : "training", asked->steps,
           timing->fastest_seconds * 1e3);
    printf("speed        %.1f GFLOP/s, %s samples/s at batch size %" PRId64 "\n",
           gflops(timing->flops_per_step, timing->median_seconds),
           as_amount((double)timing->batch_size / timing->median_seconds).text, timing->batch_size);
    printf("peak memory  %s\n", as_bytes(timing->peak_bytes).text);
    printf("engine       threads %d, isa %s, gemm %s\n", timing->engine.threads, timing->engine.isa,
           timing->engine.gemm);
    if (asked->profile)
        print_profile(timing);
}

static int run_bench(const arguments *given, ttrain_error *error) {
    if (given->text[OPTION_STEPS] && given->number[OPTION_STEPS] == 0) {
        wrong_call(error, "--steps: bench needs at least one step to time");
        return EXIT_FAILED;
    }
    ttrain_bench_options asked = {
        .steps = given->text[OPTION_STEPS] ? (int64_t)given->number[OPTION_STEPS] : DEFAULT_STEPS,
        .inference = given->text[OPTION_INFERENCE] != NULL,
        .profile = given->text[OPTION_PROFILE] != NULL,
    };
    inputs opened;
    ttrain_timing timing;
    bool done = open_inputs(given, &opened, error) &&
                ttrain_bench(opened.model, &asked, &timing, error) == TTRAIN_OK;
    if (done && given->text[OPTION_JSON])
        put_timing_json(&asked, &timing);
    else if (done)
        print_timing(&asked, &timing);
    close_inputs(&opened);
    return done ? EXIT_DONE : EXIT_FAILED;
}

static const option_use bench_options[] = {
    {.id = OPTION_STEPS, .help = "steps to time, after a warm-up (default: 100)"},
    {.id = OPTION_INFERENCE},
    {.id = OPTION_PROFILE},
    SIZING_OPTIONS,
    {.id = OPTION_LR},
    {.id = OPTION_SEED},
    ENGINE_OPTIONS,
    {.id = OPTION_QUANTIZE},
    {.id = OPTION_MEMORY_LIMIT},
    {.id = OPTION_JSON},
    {0},
};

const command bench_command = {
    .name = "bench",
    .operand = "MODEL",
    .summary = "Time training steps or inference, on synthetic data",
    .options = bench_options,
    .examples = "  ttrain bench model.json --threads 1 --profile\n"
                "  ttrain bench run.ttrain --inference --batch-size 1 --json\n",
    .run = run_bench,
};
