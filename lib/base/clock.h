/* Time, for measuring and for limits. No result depends on it. */
#ifndef TT_BASE_CLOCK_H
#define TT_BASE_CLOCK_H

#include <time.h>

/* From an arbitrary start; it never goes back. */
static inline double tt_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#endif
