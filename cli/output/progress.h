/* Shows a run's events: as JSON lines, as a bar on a terminal, or as plain lines in a pipe. */
#ifndef CLI_OUTPUT_PROGRESS_H
#define CLI_OUTPUT_PROGRESS_H

#include "ttrain.h"

typedef struct {
    const char *out;
    bool json, terminal, forced, has_nothing_to_resume;
    int64_t log_every;
    ttrain_report start; /* without its metrics */
    bool bar_drawn, stalled, paused;
    double pause_time;
    double next_step_time, next_epoch_time; /* when a line or the bar is next due */
    double loss_sum;                        /* over the steps since the last one shown */
    int64_t loss_count;
} progress;

/* Set by "ttrain adb" on the phone, whose standard error is a pipe to the desktop's terminal. */
#define WIDTH_VARIABLE "TTRAIN_TERMINAL_WIDTH"

/* The columns of standard error, or 0 if it cannot show a bar. */
int terminal_width(void);

/* The callback for ttrain_train; `context` is a progress. */
void show_progress(const ttrain_report *report, void *context);

/* Leaves the terminal's line empty, for a message. */
void clear_bar(progress *shown);

bool was_stopped(const ttrain_report *report);

/* The step, the epoch and their totals, as JSON fields. */
void json_position(const ttrain_report *report);

#endif
