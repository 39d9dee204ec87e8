/* Assertions on public calls, which find their ttrain_error in a variable named `error`. */
#ifndef TESTS_SUPPORT_CALLS_H
#define TESTS_SUPPORT_CALLS_H

#include "support/expect.h"

#include <stdlib.h>

#define assert_ok(call) assert_succeeds((call) == TTRAIN_OK)
#define assert_status(call, expected, text) assert_refused((call) != (expected), expected, text)

/* So that a pointer that the library kept shows even without a sanitizer. */
static inline void spoil_and_free(void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((volatile char *)bytes)[i] = '?';
    free(bytes);
}

#endif
