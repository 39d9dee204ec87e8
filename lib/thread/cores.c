#include "thread/cores.h"

#include "thread/pool.h"

#include <sched.h>

int tt_usable_cores(void) {
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return 1;
    return TT_MIN(CPU_COUNT(&allowed), TT_MAX_THREADS);
}
