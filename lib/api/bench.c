#include "api/runner.h"

#include "api/synthetic.h"
#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

/* Steps take turns on several batches, so that the model does not just learn one by heart. */
enum { BENCH_BATCHES = 8, BENCH_WARM_UP_STEPS = 5, BENCH_MOST_STEPS = 100000000 };

typedef struct {
    tt_value *value;
    char *batches; /* [BENCH_BATCHES, the value's shape] */
} bench_feed;

typedef struct {
    tt_arena arena;
    tt_runner runner; /* only its program for whole batches */
    void *memory;
    bench_feed feeds[TT_MAX_INPUTS + 1];
    size_t feed_count;
    uint64_t steps_taken;
} bench_job;

static bool add_bench_feed(bench_job *job, tt_value *value, const tt_port *port, tt_error *error) {
    if (!value)
        return true;
    void *batches = tt_arena_allocate(&job->arena, BENCH_BATCHES, tt_value_bytes(value), error);
    if (!batches)
        return false;
    tt_fill_synthetic(port, batches, BENCH_BATCHES * tt_value_elements(value), -1, 0);
    job->feeds[job->feed_count++] = (bench_feed){value, batches};
    return true;
}

static bool prepare_bench(bench_job *job, ttrain_model *model, tt_purpose purpose,
                          tt_error *error) {
    if (!tt_model_settle(model, NULL, error))
        return false;
    tt_program_request request = {.purpose = purpose, .rows = model->spec->train.batch_size};
    tt_program *program = tt_program_compile(model->network, &request, &model->compute, error);
    job->runner.whole = program;
    job->memory = program ? tt_runners_bind(model, &job->runner, NULL, error) : NULL;
    if (!job->memory)
        return false;
    const tt_signature *signature = &model->network->signature;
    for (int i = 0; i < signature->input_count; i++)
        if (!add_bench_feed(job, program->inputs[i], &signature->inputs[i], error))
            return false;
    return add_bench_feed(job, program->target, &signature->target, error);
}

/* Copying the batch in counts as part of the step. `call_seconds` may be NULL. */
static double time_bench_step(bench_job *job, double *call_seconds) {
    tt_plan *plan = job->runner.whole->plan;
    double start = tt_seconds();
    for (size_t i = 0; i < job->feed_count; i++) {
        const bench_feed *feed = &job->feeds[i];
        size_t bytes = tt_value_bytes(feed->value),
               batch = (size_t)(job->steps_taken % BENCH_BATCHES);
        memcpy(tt_plan_data(plan, feed->value), feed->batches + batch * bytes, bytes);
    }
    plan->step.random_key = tt_random_bits(0, job->steps_taken++);
    for (tt_phase phase = TT_FORWARD; phase < TT_PHASE_COUNT; phase++) {
        if (call_seconds)
            tt_plan_run_timed(plan, phase, call_seconds);
        else
            tt_plan_run(plan, phase);
    }
    return tt_seconds() - start;
}

static int compare_seconds(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static bool time_bench_steps(bench_job *job, size_t steps, ttrain_timing *timing, tt_error *error) {
    double *seconds = tt_arena_allocate(&job->arena, steps, sizeof *seconds, error);
    if (!seconds)
        return false;
    for (int i = 0; i < BENCH_WARM_UP_STEPS; i++)
        time_bench_step(job, NULL);
    for (size_t i = 0; i < steps; i++)
        seconds[i] = time_bench_step(job, NULL);
    qsort(seconds, steps, sizeof *seconds, compare_seconds);
    timing->median_seconds = (seconds[(steps - 1) / 2] + seconds[steps / 2]) / 2;
    timing->fastest_seconds = seconds[0];
    return true;
}

static int compare_profile_rows(const void *a, const void *b) {
    return compare_seconds(&((const ttrain_profile_row *)b)->seconds,
                           &((const ttrain_profile_row *)a)->seconds);
}

/* Steps of its own, so that reading the clock after each call does not enter the median. */
static bool profile_bench_steps(bench_job *job, ttrain_model *model, size_t steps,
                                ttrain_timing *timing, tt_error *error) {
    static const char *const phases[] = {"forward", "backward", "update"};
    const tt_plan *plan = job->runner.whole->plan;
    double *seconds = tt_arena_allocate(&job->arena, plan->call_count, sizeof *seconds, error);
    ttrain_profile_row *rows =
        tt_arena_allocate(&model->arena, plan->call_count, sizeof *rows, error);
    if (!seconds || !rows)
        return false;
    for (size_t i = 0; i < steps; i++)
        time_bench_step(job, seconds);
    for (size_t i = 0; i < plan->call_count; i++) {
        const tt_node *node = plan->calls[i].node;
        rows[i] = (ttrain_profile_row){
            .phase = phases[node->phase],
            .operation = node->op->name,
            .layer = tt_arena_print(&model->arena, error, "%s", node->label ? node->label : ""),
            .seconds = seconds[i] / (double)steps,
            .flops = node->op->flops ? node->op->flops(node) : 0,
        };
        if (!rows[i].layer)
            return false;
    }
    qsort(rows, plan->call_count, sizeof *rows, compare_profile_rows);
    timing->profile = rows;
    timing->profile_count = plan->call_count;
    return true;
}

static bool measure_bench(bench_job *job, ttrain_model *model, const ttrain_bench_options *options,
                          ttrain_timing *timing, tt_error *error) {
    if (options->steps < 1 || options->steps > BENCH_MOST_STEPS)
        return tt_fail(error, TTRAIN_ERROR_USAGE, "expected 1 to %d steps to time",
                       BENCH_MOST_STEPS);
    if (!prepare_bench(job, model, options->inference ? TT_PREDICT : TT_TRAIN, error))
        return false;
    const tt_program *program = job->runner.whole;
    *timing = (ttrain_timing){
        .engine = tt_describe_engine(&model->compute),
        .batch_size = program->request.rows,
        .flops_per_step = program->plan->flops,
        .peak_bytes = tt_peak_bytes(model, program),
    };
    size_t steps = (size_t)options->steps;
    return time_bench_steps(job, steps, timing, error) &&
           (!options->profile || profile_bench_steps(job, model, steps, timing, error));
}

ttrain_status ttrain_bench(ttrain_model *model, const ttrain_bench_options *options,
                           ttrain_timing *timing, ttrain_error *error) {
    bench_job job = {0};
    cpu_set_t callers_cores = tt_pool_join(model->compute.pool);
    bool measured = measure_bench(&job, model, options, timing, error);
    tt_run_on_cores(&callers_cores);
    tt_runner_free(&job.runner);
    free(job.memory);
    tt_arena_free(&job.arena);
    return tt_status_of(measured, error);
}
