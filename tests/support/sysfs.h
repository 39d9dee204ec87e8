/* A made-up device, for the library and for programs that the test starts. Use it in a scratch
 * folder. */
#ifndef TESTS_SUPPORT_SYSFS_H
#define TESTS_SUPPORT_SYSFS_H

#include "base/prelude.h"

/* Sets one attribute, atomically. The path is a printf format, below /sys. */
void set_attribute(const char *value, const char *format, ...) TT_PRINTF(2, 3);

#endif
