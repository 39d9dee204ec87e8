#include "base/error.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void append_to_message(tt_error *error, const char *format, va_list arguments)
    TT_PRINTF(2, 0);

static void append_to_message(tt_error *error, const char *format, va_list arguments) {
    size_t used = strlen(error->message);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
}

void tt_error_set_list(tt_error *error, ttrain_status status, const char *format,
                       va_list arguments) {
    error->status = status;
    error->message[0] = '\0';
    append_to_message(error, format, arguments);
}

void tt_error_set(tt_error *error, ttrain_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tt_error_set_list(error, status, format, arguments);
    va_end(arguments);
}

void tt_error_set_system(tt_error *error, int number, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    tt_error_set_list(error, number == ENOMEM ? TTRAIN_ERROR_MEMORY : TTRAIN_ERROR_IO, format,
                      arguments);
    va_end(arguments);
    tt_error_append(error, ": %s", strerror(number));
}

void tt_error_locate(tt_error *error, const char *format, ...) {
    tt_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    tt_error_set_list(error, cause.status, format, arguments);
    va_end(arguments);
    tt_error_append(error, ": %s", cause.message);
}

void tt_error_append(tt_error *error, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    append_to_message(error, format, arguments);
    va_end(arguments);
}
