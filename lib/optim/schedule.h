/* Schedules: the learning rate as a function of the step and of the run's total steps. */
#ifndef TT_OPTIM_SCHEDULE_H
#define TT_OPTIM_SCHEDULE_H

#include "base/options.h"
#include "graph/op.h"

typedef struct {
    const char *type;
    const char *summary;
    const tt_option *options;
    size_t options_size;
    bool spans_run; /* so it needs the `total` */
    /* Sets the step's rates, `done` steps into the `total` that follow the warm-up. */
    void (*apply)(const void *options, double done, double total, tt_step *step);
} tt_schedule;

extern const tt_schedule *const tt_schedules[]; /* ends with NULL */
extern const tt_option tt_common_schedule_options[];

/* Zeroed, it keeps the rate constant. */
typedef struct {
    const char *type;
    int64_t warmup_steps;
    const tt_schedule *schedule;
    const void *options;
} tt_schedule_settings;

/* Reads a spec's "schedule". What `settings` points to lives in `arena`. */
bool tt_schedule_read(const cJSON *object, tt_schedule_settings *settings, tt_arena *arena,
                      tt_error *error);

/* The step that comes after `done` of a run's `total`, with only its rates filled in. */
tt_step tt_scheduled_step(const tt_schedule_settings *settings, int64_t done, int64_t total);

#endif
