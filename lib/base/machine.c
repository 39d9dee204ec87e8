#include "base/machine.h"

#include "base/sysfs.h"

#include <math.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

static double process_limit_bytes(int resource) {
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? (double)limit.rlim_cur : INFINITY;
}

static double machine_bytes(void) {
    double most = TT_MIN(process_limit_bytes(RLIMIT_AS), process_limit_bytes(RLIMIT_DATA));
    struct sysinfo machine;
    if (sysinfo(&machine) != 0)
        return most;
    double memory = (double)machine.totalram * machine.mem_unit;
    double container = tt_attribute_number(tt_sysfs_read("fs/cgroup/memory.max")); /* or NaN */
    if (container < memory)
        memory = container;
    return TT_MIN(most, memory + (double)machine.totalswap * machine.mem_unit);
}

bool tt_machine_holds(double bytes, tt_error *error) {
    const double mebibyte = 1024 * 1024, not_worth_asking = 64 * mebibyte;
    double most = bytes < not_worth_asking ? INFINITY : machine_bytes();
    return bytes <= most ||
           tt_fail(error, TTRAIN_ERROR_MEMORY,
                   "out of memory: it needs %.0f MiB, and this machine allows %.0f MiB",
                   ceil(bytes / mebibyte), floor(most / mebibyte));
}
