/* What the kernel says of the machine, and above all its memory. The kernel grants more than there
 * is, and kills the process that goes on to use it, so what could never fit is refused first. */
#ifndef TT_BASE_MACHINE_H
#define TT_BASE_MACHINE_H

#include "base/error.h"

#include <dirent.h>

/* The memory of the machine or the container, or the process's own limit if that is less. What
 * other processes hold is not counted, since they may give it up. */
double tt_machine_bytes(bool with_swap);

/* Fails if `bytes` are more than that, with swap. */
bool tt_check_machine_memory(double bytes, tt_error *error);

/* Resident bytes; 0 where the system does not say. */
typedef struct {
    double own, files, peak;
} tt_process_memory;

tt_process_memory tt_read_process_memory(void);

/* Fails, with no place, if the process cannot take `bytes` more and stay within `limit`, which is 0
 * for none. It reads a file of the system's, so ask before each large request, not each small one.
 */
bool tt_check_memory_limit(double limit, double bytes, tt_error *error);

/* Reading the kernel's small attribute files. Any of them may be missing or forbidden, so failure
 * is no error. Paths are below /sys, or below $TTRAIN_SYSFS, which lets tests make up a device. */

/* The first line, without its end; empty if it cannot be read. */
typedef struct {
    char text[64];
} tt_attribute;

tt_attribute tt_sysfs_read(const char *format, ...) TT_PRINTF(1, 2);

/* NULL if it cannot be listed. The caller closes it. */
DIR *tt_sysfs_list(const char *folder);

/* NaN unless it starts with a whole number. */
double tt_attribute_number(tt_attribute attribute);

#endif
