/* Assertions on calls that take a tt_error, which they find in a variable named `error`. */
#ifndef TESTS_SUPPORT_EXPECT_H
#define TESTS_SUPPORT_EXPECT_H

#include <criterion/criterion.h>
#include <string.h>

#define assert_succeeds(call) cr_assert((call), "%s", error.message)

#define assert_refused(call, expected_status, text)                                         \
    do {                                                                                    \
        cr_assert(!(call), "it succeeded; expected: %s", text);                             \
        cr_assert(error.status == (expected_status) && strstr(error.message, text) != NULL, \
                  "status %d: %s; expected: %s", error.status, error.message, text);        \
    } while (0)

#endif
