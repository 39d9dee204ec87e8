#include "support/allocations.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

static atomic_size_t allocations, doomed = SIZE_MAX;

size_t allocation_count(void) {
    return atomic_load(&allocations);
}

void fail_allocation(size_t number) {
    atomic_store(&doomed, number);
}

static bool may_allocate(void) {
    if (atomic_fetch_add(&allocations, 1) != atomic_load(&doomed))
        return true;
    errno = ENOMEM;
    return false;
}

/* The linker's --wrap sends calls of `name` to __wrap_<name>, and __real_<name> to the original. */
#define WRAP(type, name, parameters, arguments, failure)             \
    type __real_##name parameters;                                   \
    type __wrap_##name parameters;                                   \
    type __wrap_##name parameters {                                  \
        return may_allocate() ? __real_##name arguments : (failure); \
    }

/* clang-format off */
WRAP(void *, malloc, (size_t size), (size), NULL)
WRAP(void *, calloc, (size_t count, size_t size), (count, size), NULL)
WRAP(void *, realloc, (void *memory, size_t size), (memory, size), NULL)
WRAP(int, posix_memalign, (void **memory, size_t alignment, size_t size), (memory, alignment, size), ENOMEM)
