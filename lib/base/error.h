/* Errors. A function that can fail takes a caller-owned tt_error last, and fills it when it
 * returns false or NULL. Each caller that knows more of the place puts that in front:
 * "model.json: layers[3].stride: expected a whole number, found true".
 *
 * Messages quote strangers' files, so these functions keep them valid UTF-8, and write a control
 * character as \x1b. A line may break only before an indented one, such as a line of code. */
#ifndef TT_BASE_ERROR_H
#define TT_BASE_ERROR_H

#include "base/prelude.h"
#include "ttrain.h"

#include <stdarg.h>

typedef ttrain_error tt_error;

void tt_error_set(tt_error *error, ttrain_status status, const char *format, ...) TT_PRINTF(3, 4);
void tt_error_set_list(tt_error *error, ttrain_status status, const char *format, va_list arguments)
    TT_PRINTF(3, 0);

/* TTRAIN_ERROR_IO, or for ENOMEM TTRAIN_ERROR_MEMORY, with the text for the errno value `number`
 * after the message. */
void tt_error_set_system(tt_error *error, int number, const char *format, ...) TT_PRINTF(3, 4);

/* Puts "<place>: " in front of the message. */
void tt_error_locate(tt_error *error, const char *format, ...) TT_PRINTF(2, 3);

/* Adds to the end of the message. */
void tt_error_append(tt_error *error, const char *format, ...) TT_PRINTF(2, 3);

/* The same as expressions that are false, for `return tt_fail(...)`. */
#define tt_fail(...) (tt_error_set(__VA_ARGS__), false)
#define tt_fail_system(...) (tt_error_set_system(__VA_ARGS__), false)
#define tt_fail_at(...) (tt_error_locate(__VA_ARGS__), false)
#define tt_fail_memory(error) tt_fail(error, TTRAIN_ERROR_MEMORY, "out of memory")

/* True, unless this is a prediction-only build, which fails and says that it lacks `what`. That is
 * a constant, so the compiler drops the code that the check guards. */
#define tt_require_full_build(what, error)                        \
    (!TT_PREDICT_ONLY || tt_fail(error, TTRAIN_ERROR_UNSUPPORTED, \
                                 "%s is left out of this build (TTRAIN_PREDICT_ONLY)", what))

#endif
