#include "optim/schedule.h"

#include "base/scalar_math.h"

const tt_option tt_common_schedule_options[] = {
    {TT_STRING(tt_schedule_settings, type), .help = "Which schedule."},
    {TT_LONG(tt_schedule_settings, warmup_steps), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "Step k of these has k / `warmup_steps` of the starting rate. The schedule spans the "
             "steps after them."},
    {0},
};

static double linear_blend(double from, double to, double progress) {
    return from + (to - from) * progress;
}

static double cosine_blend(double from, double to, double progress) {
    return to + (from - to) * (1 + tt_cos_pi(progress)) / 2;
}

static const tt_schedule constant_schedule = {
    .type = "constant",
    .summary = "The optimizer's rate throughout, after any warm-up.",
};

typedef struct {
    double eta_min;
} cosine_options;

static const tt_option cosine_table[] = {
    {TT_NUMBER(cosine_options, eta_min), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "The rate at the end."},
    {0},
};

static void cosine_apply(const void *options, double done, double total, tt_step *step) {
    step->rate_scale = cosine_blend(1, 0, done / total);
    step->rate_offset = ((const cosine_options *)options)->eta_min * (1 - step->rate_scale);
}

static const tt_schedule cosine_schedule = {
    .type = "cosine",
    .summary = "Half a cosine from the optimizer's rate down to `eta_min`: CosineAnnealingLR over "
               "the whole run.",
    .options = cosine_table,
    .options_size = sizeof(cosine_options),
    .spans_run = true,
    .apply = cosine_apply,
};

typedef struct {
    double start_factor, end_factor;
} ramp_options;

static const tt_option ramp_table[] = {
    {TT_NUMBER(ramp_options, start_factor), .fallback = "1", .range = TT_NOT_NEGATIVE,
     .help = "The factor on the rate at the start."},
    {TT_NUMBER(ramp_options, end_factor), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "The factor at the end."},
    {0},
};

static void ramp_apply(const void *options, double done, double total, tt_step *step) {
    const ramp_options *ramp = options;
    step->rate_scale = linear_blend(ramp->start_factor, ramp->end_factor, done / total);
}

static const tt_schedule linear_schedule = {
    .type = "linear",
    .summary = "A straight line, by default down to 0: LinearLR over the whole run.",
    .options = ramp_table,
    .options_size = sizeof(ramp_options),
    .spans_run = true,
    .apply = ramp_apply,
};

typedef struct {
    int64_t step_size;
    double gamma;
} stairs_options;

static const tt_option stairs_table[] = {
    {TT_LONG(stairs_options, step_size), .range = TT_POSITIVE,
     .help = "Steps, not epochs, between two drops."},
    {TT_NUMBER(stairs_options, gamma), .fallback = "0.1", .range = TT_NOT_NEGATIVE,
     .help = "The factor of each drop."},
    {0},
};

static void stairs_apply(const void *options, double done, double total, tt_step *step) {
    (void)total;
    const stairs_options *stairs = options;
    step->rate_scale = tt_power(stairs->gamma, (int64_t)done / stairs->step_size);
}

static const tt_schedule step_schedule = {
    .type = "step",
    .summary = "Multiplies the rate by `gamma` every `step_size` steps: StepLR.",
    .options = stairs_table,
    .options_size = sizeof(stairs_options),
    .apply = stairs_apply,
};

typedef struct {
    double pct_start, div_factor, final_div_factor, base_momentum, max_momentum;
    int64_t anneal_strategy;
    bool cycle_momentum, three_phase;
} one_cycle_options;

static const char *const anneal_strategies[] = {"cos", "linear", NULL};

static const tt_option one_cycle_table[] = {
    {TT_NUMBER(one_cycle_options, pct_start), .fallback = "0.3", .range = TT_ZERO_TO_ONE,
     .help = "The share of the steps in which the rate rises."},
    {TT_CHOICE(one_cycle_options, anneal_strategy), .fallback = "\"cos\"",
     .choices = anneal_strategies, .help = "The shape of each phase."},
    {TT_NUMBER(one_cycle_options, div_factor), .fallback = "25", .range = TT_POSITIVE,
     .help = "The first rate is the optimizer's divided by this."},
    {TT_NUMBER(one_cycle_options, final_div_factor), .fallback = "10000", .range = TT_POSITIVE,
     .help = "The last rate is the first divided by this."},
    {TT_FLAG(one_cycle_options, cycle_momentum), .fallback = "true",
     .help = "Replace the optimizer's momentum, or Adam's first beta, by one that moves against "
             "the rate."},
    {TT_NUMBER(one_cycle_options, base_momentum), .fallback = "0.85", .range = TT_BELOW_ONE,
     .help = "The momentum at the peak rate."},
    {TT_NUMBER(one_cycle_options, max_momentum), .fallback = "0.95", .range = TT_BELOW_ONE,
     .help = "The momentum at the start and the end."},
    {TT_FLAG(one_cycle_options, three_phase), .fallback = "false",
     .help = "Fall as fast as it rose, and then fade."},
    {0},
};

static void one_cycle_apply(const void *options, double done, double total, tt_step *step) {
    const one_cycle_options *cycle = options;
    double first = 1 / cycle->div_factor, rise = cycle->pct_start * total - 1;
    /* The turning points. With two phases the third is the peak again, and its phase is empty. */
    const struct {
        double at, rate, momentum;
    } points[] = {
        {0, first, cycle->max_momentum},
        {rise, 1, cycle->base_momentum},
        {cycle->three_phase ? 2 * rise : rise, cycle->three_phase ? first : 1,
         cycle->three_phase ? cycle->max_momentum : cycle->base_momentum},
        {total - 1, first / cycle->final_div_factor, cycle->max_momentum},
    };
    size_t to = 1;
    while (to + 1 < TT_COUNT(points) && done > points[to].at)
        to++;
    double length = points[to].at - points[to - 1].at;
    double progress = length > 0 ? (done - points[to - 1].at) / length : 1;
    double (*blend)(double, double, double) =
        cycle->anneal_strategy == 0 ? cosine_blend : linear_blend;
    step->rate_scale = blend(points[to - 1].rate, points[to].rate, progress);
    step->sets_momentum = cycle->cycle_momentum;
    step->momentum = blend(points[to - 1].momentum, points[to].momentum, progress);
}

static const tt_schedule one_cycle_schedule = {
    .type = "one_cycle",
    .summary = "Rises to the optimizer's rate and then falls far below where it began: OneCycleLR.",
    .options = one_cycle_table,
    .options_size = sizeof(one_cycle_options),
    .spans_run = true,
    .apply = one_cycle_apply,
};

const tt_schedule *const tt_schedules[] = {&constant_schedule,  &cosine_schedule,
                                           &linear_schedule,    &step_schedule,
                                           &one_cycle_schedule, NULL};

bool tt_schedule_read(const cJSON *object, tt_schedule_settings *settings, tt_arena *arena,
                      tt_error *error) {
    tt_suggestion types;
    if (!tt_read_type(object, "schedule", &types, error))
        return false;
    for (const tt_schedule *const *found = tt_schedules; *found && !settings->schedule; found++)
        if (tt_suggestion_offer(&types, (*found)->type))
            settings->schedule = *found;
    if (!settings->schedule)
        return tt_fail_type("schedule", "schedule", &types, error);

    void *options = tt_arena_allocate(arena, 1, settings->schedule->options_size, error);
    tt_option_target targets[] = {{tt_common_schedule_options, settings},
                                  {settings->schedule->options, options}};
    settings->options = options;
    return options && tt_options_read(object, "schedule", targets, TT_COUNT(targets), arena, error);
}

tt_step tt_scheduled_step(const tt_schedule_settings *settings, int64_t done, int64_t total) {
    int64_t warmup = settings->warmup_steps;
    tt_step step = {.rate_scale = 1};
    if (settings->schedule && settings->schedule->apply)
        settings->schedule->apply(settings->options, (double)TT_MAX(done - warmup, 0),
                                  (double)TT_MAX(total - warmup, 1), &step);
    if (done < warmup)
        step.rate_scale *= (double)(done + 1) / (double)warmup;
    return step;
}
