/* Watches the library's allocations. The tests are linked so that they pass through here. */
#ifndef TESTS_SUPPORT_ALLOCATIONS_H
#define TESTS_SUPPORT_ALLOCATIONS_H

#include <stddef.h>

/* How many there have been in this process, on any thread. */
size_t allocation_count(void);

/* Makes the one with this number fail, counting as allocation_count does from 0. */
void fail_allocation(size_t number);

#endif
