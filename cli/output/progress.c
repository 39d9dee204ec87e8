#include "output/progress.h"

#include "output/figures.h"
#include "output/json.h"
#include "output/plain.h"
#include "signals.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double BAR_SECONDS = 0.1, LINE_SECONDS = 5;
enum { SHORTEST_BAR = 8, LONGEST_BAR = 30, MANY_EPOCHS = 200 };

int terminal_width(void) {
    const char *relayed = getenv(WIDTH_VARIABLE), *kind = getenv("TERM");
    if (relayed)
        return (int)strtol(relayed, NULL, 10);
    if (!isatty(STDERR_FILENO) || (kind && strcmp(kind, "dumb") == 0))
        return 0;
    struct winsize window;
    return ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 ? window.ws_col : 80;
}

bool was_stopped(const ttrain_report *report) {
    return report->ending == TTRAIN_STOPPED_TIME_LIMIT ||
           report->ending == TTRAIN_STOPPED_CANCELLED;
}

static const struct {
    const char *reason, *message;
} pauses[] = {
    [TTRAIN_NO_PAUSE] = {NULL, "training again"},
    [TTRAIN_PAUSE_HOT] = {"hot", "paused until the battery has cooled"},
    [TTRAIN_PAUSE_LOW_BATTERY] = {"low_battery", "paused until the battery has charged"},
    [TTRAIN_PAUSE_NOT_CHARGING] = {"not_charging", "paused until the device is on its charger"},
};

void json_position(const ttrain_report *report) {
    json_integer("step", report->step);
    json_integer("epoch", report->epoch);
    json_integer("total_steps", report->total_steps);
    json_integer("total_epochs", report->total_epochs);
}

static void put_json_event(const progress *shown, const ttrain_report *report) {
    static const char *const reasons[] = {[TTRAIN_FINISHED_EPOCHS] = "epochs",
                                          [TTRAIN_FINISHED_STEPS] = "steps",
                                          [TTRAIN_FINISHED_EARLY] = "early_stopping",
                                          [TTRAIN_STOPPED_TIME_LIMIT] = "time_limit",
                                          [TTRAIN_STOPPED_CANCELLED] = "signal"};
    if (report->event == TTRAIN_EVENT_START) {
        json_begin("start");
        json_position(report);
    } else if (report->event == TTRAIN_EVENT_PAUSE) {
        json_begin(report->pause ? "pause" : "continue");
        json_integer("step", report->step);
        if (report->pause)
            json_string("reason", pauses[report->pause].reason);
    } else if (report->event == TTRAIN_EVENT_DONE) {
        json_begin("done");
        json_string("status", was_stopped(report) ? "stopped" : "finished");
        json_string("reason", reasons[report->ending]);
        json_integer("steps", report->step);
        json_integer("epochs", report->epoch);
        json_integer("best_epoch", report->best_epoch);
        json_string("out", shown->out);
    } else {
        json_begin(report->event == TTRAIN_EVENT_STEP ? "step" : "epoch");
        json_integer("step", report->step);
        json_integer("epoch", report->epoch);
        json_number("lr", report->lr);
    }
    json_metrics(report);
    json_number("seconds", report->seconds);
    json_end();
}

void clear_bar(progress *shown) {
    if (shown->bar_drawn && !shown->stalled) {
        fputs("\r\033[K", stderr);
        shown->next_step_time = 0;
    }
    shown->bar_drawn = false;
}

/* "loss 0.4120  52.1k samples/s  12s left" */
static int describe_pace(const progress *shown, const ttrain_report *report, double loss,
                         char *text, size_t capacity) {
    double seconds = report->seconds - shown->start.seconds;
    double steps = (double)(report->step - shown->start.step);
    return snprintf(text, capacity, "loss %s  %s samples/s  %s left", as_metric(loss).text,
                    as_amount(seconds > 0 ? (double)report->rows / seconds : 0).text,
                    as_time(seconds / steps * (double)(report->total_steps - report->step)).text);
}

/* A narrow terminal loses the bar itself first, then the epoch, then the end of the line. */
static void draw_bar(progress *shown, const ttrain_report *report, double loss) {
    int width = terminal_width() - 1; /* the last column would wrap */
    double done = (double)report->step / (double)report->total_steps;

    char epoch[64], bar[LONGEST_BAR + 4] = "", pace[128], line[256];
    int available =
        width - describe_pace(shown, report, loss, pace, sizeof pace) - (int)strlen("100%  ");
    available -= snprintf(epoch, sizeof epoch, "epoch %" PRId64 "/%" PRId64 " ", report->epoch,
                          report->total_epochs);
    int cells = available - 3 < LONGEST_BAR ? available - 3 : LONGEST_BAR;
    if (cells >= SHORTEST_BAR) {
        snprintf(bar, sizeof bar, "[%*s] ", cells, "");
        memset(bar + 1, '=', (size_t)(done * cells));
    }
    snprintf(line, sizeof line, "%s%s%3d%%  %s", available >= 0 ? epoch : "", bar,
             (int)(100 * done), pace);
    fprintf(stderr, "\r%.*s\033[K", width, line);
    shown->bar_drawn = true;
}

static void print_step_line(progress *shown, const ttrain_report *report, double loss) {
    char pace[128];
    describe_pace(shown, report, loss, pace, sizeof pace);
    clear_bar(shown);
    fprintf(stderr, "step %" PRId64 "/%" PRId64 "  epoch %" PRId64 "  %s\n", report->step,
            report->total_steps, report->epoch, pace);
}

static bool is_logged_step(const progress *shown, const ttrain_report *report) {
    return shown->log_every ? report->step % shown->log_every == 0 : shown->json;
}

static void show_start(progress *shown, const ttrain_report *report) {
    shown->start = *report;
    if (shown->has_nothing_to_resume) {
        fputs("there is no run in ", stderr);
        print_plain(stderr, shown->out, 0);
        fputs(" yet, so a new one starts\n", stderr);
    } else if (report->step > 0 && !report->ending) {
        fprintf(stderr, "resuming after step %" PRId64 ", to end at step %" PRId64 "\n",
                report->step, report->total_steps);
    }
}

static void show_step(progress *shown, const ttrain_report *report) {
    if (is_logged_step(shown, report))
        print_step_line(shown, report, ttrain_report_metric(report, "loss"));
    if (report->seconds < shown->next_step_time)
        return;
    double mean = shown->loss_sum / (double)shown->loss_count;
    if (shown->terminal)
        draw_bar(shown, report, mean);
    else if (!shown->log_every)
        print_step_line(shown, report, mean);
    shown->next_step_time = report->seconds + (shown->terminal ? BAR_SECONDS : LINE_SECONDS);
    shown->loss_sum = 0;
    shown->loss_count = 0;
}

static void show_epoch(progress *shown, const ttrain_report *report) {
    if (shown->terminal && report->total_epochs > MANY_EPOCHS && !report->ending &&
        report->seconds < shown->next_epoch_time)
        return;
    shown->next_epoch_time = report->seconds + 1;
    clear_bar(shown);
    fprintf(stderr, "epoch %" PRId64 "/%" PRId64, report->epoch, report->total_epochs);
    print_metrics(stderr, report);
    fprintf(stderr, "  %s\n", as_time(report->seconds).text);
}

/* The pace leaves the pauses out. */
static void show_pause(progress *shown, const ttrain_report *report) {
    if (shown->paused)
        shown->start.seconds += report->seconds - shown->pause_time;
    shown->paused = report->pause != TTRAIN_NO_PAUSE;
    shown->pause_time = report->seconds;
    clear_bar(shown);
    fprintf(stderr, "step %" PRId64 ": %s\n", report->step, pauses[report->pause].message);
}

static void show_ending(progress *shown, const ttrain_report *report) {
    clear_bar(shown);
    if (was_stopped(report))
        fprintf(stderr, "%s; the same command with --resume%s continues the run\n",
                report->ending == TTRAIN_STOPPED_TIME_LIMIT ? "time limit reached" : "interrupted",
                shown->forced ? " in place of --force" : "");
    else if (report->ending == TTRAIN_FINISHED_EARLY)
        fprintf(stderr, "no improvement since epoch %" PRId64 ", so the run ends early\n",
                report->best_epoch);
    else if (report->step > 0 && report->step == shown->start.step)
        fputs("the run had finished; raise --epochs or --steps to train further\n", stderr);
    fflush(stderr);
    print_plain(stdout, shown->out, 0);
    printf(": %s at step %" PRId64 " after %s", was_stopped(report) ? "stopped" : "finished",
           report->step, as_time(report->seconds).text);
    if (!print_kept_epoch(stdout, ", keeping ", report))
        print_metrics(stdout, report);
    putchar('\n');
    fflush(stdout);
}

void show_progress(const ttrain_report *report, void *context) {
    progress *shown = context;
    if (report->event == TTRAIN_EVENT_STEP) {
        shown->loss_sum += ttrain_report_metric(report, "loss");
        shown->loss_count++;
        if (!is_logged_step(shown, report) &&
            (shown->json || report->seconds < shown->next_step_time))
            return;
    }
    shown->stalled = shown->stalled || !wait_to_write(shown->json ? STDOUT_FILENO : STDERR_FILENO);
    if (shown->stalled)
        return;
    if (shown->json) {
        put_json_event(shown, report);
        return;
    }
    if (report->event == TTRAIN_EVENT_START) {
        show_start(shown, report);
    } else if (report->event == TTRAIN_EVENT_STEP) {
        show_step(shown, report);
    } else if (report->event == TTRAIN_EVENT_EPOCH) {
        show_epoch(shown, report);
    } else if (report->event == TTRAIN_EVENT_PAUSE) {
        show_pause(shown, report);
    } else if (report->event == TTRAIN_EVENT_DONE) {
        show_ending(shown, report);
    }
    fflush(stderr);
}
