/* Which of the machine's cores a run should use. */
#ifndef TT_THREAD_CORES_H
#define TT_THREAD_CORES_H

#include "base/prelude.h"

/* How many cores this process may run on; at least 1. */
int tt_usable_cores(void);

#endif
