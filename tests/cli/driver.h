/* Runs the binary that $TTRAIN names. A command line is a printf format, split at spaces. */
#ifndef TESTS_CLI_DRIVER_H
#define TESTS_CLI_DRIVER_H

#include "support/toy.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>
#include <sys/types.h>

/* A sanitizer's own memory swamps any figure or cap. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif

/* As musl gives a thread. A sanitizer's frames are several times the size. */
#ifdef SANITIZED
enum { SMALL_STACK_BYTES = 1024 * 1024 };
#else
enum { SMALL_STACK_BYTES = 128 * 1024 };
#endif

#define TRAIN_TOY "train toy.json --data train.npz"

typedef struct {
    int status; /* minus the signal, if one ended it */
    char out[1 << 15], err[1 << 13];
} outcome;

/* The outcome lasts until the next call. */
const outcome *ttrain(const char *format, ...) TT_PRINTF(1, 2);

/* The same for a call that must exit with 0. */
const outcome *succeed(const char *format, ...) TT_PRINTF(1, 2);

/* The call must exit with `status`, print one line that holds `message` and change no file. */
void expect_refusal(int status, const char *message, const char *format, ...) TT_PRINTF(3, 4);

/* With these as its standard output and error; -1 leaves one closed. */
pid_t start_ttrain(int out, int err, const char *line);
int wait_for_ttrain(pid_t child);

/* Starts it with --json, and returns its output once it has reported `step`. */
FILE *start_until_step(pid_t *child, int step, const char *line);

/* A number in the last of the JSON lines with that event. Every line must parse. */
double event_number(const char *lines, const char *event, const char *key);

size_t count_text(const char *text, const char *part);
int checkpoint_step(const char *path);
bool weights_equal(const char *first_run, const char *second_run);

#endif
