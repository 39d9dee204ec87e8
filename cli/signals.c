#include "signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

static ttrain_model *_Atomic running;
static atomic_int caught, interrupts;
static atomic_bool reports_json;

static void handle_signal(int number) {
    int none = 0;
    atomic_compare_exchange_strong(&caught, &none, number);
    ttrain_model *model = running;
    if (model)
        ttrain_cancel(model);
}

#define SHRANK_MESSAGE                                                               \
    "a file shrank or became unreadable while in use; any checkpoint is whole, and " \
    "--resume continues from it"

static void fail_at_bus_error(int number) {
    static const char message[] = "ttrain: " SHRANK_MESSAGE "\n";
    static const char event[] =
        "{\"event\":\"error\",\"code\":\"io\",\"message\":\"" SHRANK_MESSAGE "\"}\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    if (reports_json)
        written = write(STDOUT_FILENO, event, sizeof event - 1);
    (void)written;
    (void)number;
    _exit(EXIT_FAILURE);
}

void fail_on_bus_errors(bool json) {
    reports_json = json;
    signal(SIGBUS, fail_at_bus_error);
}

void cancel_on_signals(ttrain_model *model) {
    running = model;
    /* The handler stays for a second signal, since one hang-up or time-out often sends two. */
    struct sigaction action = {.sa_handler = handle_signal}, inherited;
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    sigaction(SIGHUP, NULL, &inherited);
    if (inherited.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

static void count_interrupt(int number) {
    (void)number;
    interrupts++;
}

void count_interrupts(void) {
    struct sigaction action = {.sa_handler = count_interrupt};
    sigemptyset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
}

bool take_interrupt(void) {
    return interrupts > 0 && interrupts-- > 0;
}

bool wait_to_write(int stream) {
    struct pollfd target = {.fd = stream, .events = POLLOUT};
    for (;;) {
        int ready = poll(&target, 1, 1000);
        if (ready > 0 || (ready < 0 && errno != EINTR))
            return true;
        if (ready == 0 && caught)
            return false;
    }
}

bool signal_was_caught(void) {
    return caught != 0;
}

void end_by_caught_signal(void) {
    int number = caught;
    if (number) {
        signal(number, SIG_DFL);
        raise(number);
    }
}
