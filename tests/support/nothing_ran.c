/* Criterion succeeds when it runs no test, as after a mistyped filter. That must not pass. */
#include <criterion/criterion.h>
#include <criterion/hooks.h>
#include <stdio.h>
#include <stdlib.h>

ReportHook(POST_ALL)(struct criterion_global_stats *stats) {
    if (stats->tests_passed + stats->tests_failed > 0)
        return;
    fputs("no test ran: check the filter, and that /proc and /dev/shm are mounted\n", stderr);
    _Exit(EXIT_FAILURE);
}
