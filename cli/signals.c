#include "signals.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

static ttrain_model *_Atomic running;
static atomic_int caught;

static void handle_signal(int number) {
    int none = 0;
    atomic_compare_exchange_strong(&caught, &none, number);
    ttrain_model *model = running;
    if (model)
        ttrain_cancel(model);
}

/* Data files are mapped, so reading past a new end raises SIGBUS, which still ends the process. */
static void explain_bus_error(int number) {
    static const char message[] = "ttrain: a file shrank or became unreadable while in use; any "
                                  "checkpoint is whole, and --resume continues from it\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    signal(number, SIG_DFL);
    raise(number);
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
    signal(SIGBUS, explain_bus_error);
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
