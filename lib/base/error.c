#include "base/error.h"

#include "base/utf8.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static void append_to_message(tt_error *error, const char *format, va_list arguments)
    TT_PRINTF(2, 0);

/* Escaping twice changes nothing, so one message may go into another. */
static void append_to_message(tt_error *error, const char *format, va_list arguments) {
    char text[sizeof error->message + 4]; /* so that a character that this cuts is never reached */
    vsnprintf(text, sizeof text, format, arguments);
    size_t used = strlen(error->message);
    for (const char *rest = text; *rest;) {
        size_t length = tt_utf8_length(rest);
        bool is_plain = length && (!tt_utf8_is_control(rest) || strncmp(rest, "\n ", 2) == 0);
        size_t width = is_plain ? length : strlen("\\x00");
        if (used + width >= sizeof error->message)
            break;
        if (is_plain)
            memcpy(error->message + used, rest, length);
        else
            snprintf(error->message + used, width + 1, "\\x%02x", (uint8_t)*rest);
        used += width;
        rest += is_plain ? length : 1;
    }
    error->message[used] = '\0';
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
