/* Runs the tests of criterion/criterion.h, each in a process of its own and one for each core at
 * a time. An argument is a pattern for their names, such as 'ops/conv*'. */
#include "criterion/criterion.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PASSED, FAILED, SKIPPED, OUTCOMES };

static cross_test *tests;
static const cross_test *current;
static int outcome = PASSED;

void cross_register(cross_test *test) {
    test->next = tests;
    tests = test;
}

void cross_say(const char *file, int line, const char *format, ...) {
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    printf("%s: %s:%d:%s\n", current->name, file, line, message);
}

void cross_fail(void) {
    outcome = FAILED;
}

void cross_abort(void) {
    exit(FAILED);
}

void cross_skip(void) {
    exit(outcome == FAILED ? FAILED : SKIPPED);
}

static void start(cross_test *test) {
    test->process = fork();
    if (test->process < 0) {
        perror("fork");
        exit(FAILED);
    }
    if (test->process == 0) {
        current = test;
        test->run();
        exit(outcome);
    }
}

static int await_outcome(void) {
    int status;
    pid_t process = wait(&status);
    if (process > 0 && WIFEXITED(status) && WEXITSTATUS(status) < OUTCOMES)
        return WEXITSTATUS(status);
    for (const cross_test *test = tests; test; test = test->next)
        if (test->process == process)
            printf("%s: crashed\n", test->name);
    return FAILED;
}

int main(int count, char **arguments) {
    int totals[OUTCOMES] = {0};
    long running = 0, cores = sysconf(_SC_NPROCESSORS_ONLN);
    (void)setvbuf(stdout, NULL, _IOLBF, BUFSIZ);
    for (cross_test *test = tests; test; test = test->next) {
        if (count > 1 && fnmatch(arguments[1], test->name, 0) != 0)
            continue;
        start(test);
        if (++running >= cores) {
            totals[await_outcome()]++;
            running--;
        }
    }
    for (; running > 0; running--)
        totals[await_outcome()]++;
    printf("%d passed, %d failed, %d skipped\n", totals[PASSED], totals[FAILED], totals[SKIPPED]);
    return totals[FAILED] > 0 || totals[PASSED] == 0;
}
