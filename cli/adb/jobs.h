/* Commands that run on a phone. Each has a folder, jobs/<id>/, until its output is collected:
 *
 *   command          the call, for listing
 *   state            its shell's process number, and then its exit status or "?"
 *   target, base     the output's path on the desktop, and that file's fingerprint at the start
 *   out/             the output
 *   stdout, stderr   if it is detached
 *
 * The id comes from the output's path, which is how a later call finds a run that was cut off.
 * Where there is a `status`, it gets the command's exit status on the phone. */
#ifndef CLI_ADB_JOBS_H
#define CLI_ADB_JOBS_H

#include "adb/phone.h"

typedef struct {
    const char *id;
    const char *call;        /* as the user gave it */
    const char *line;        /* for the phone's shell */
    const char *target;      /* absolute; NULL if there is nothing to pull */
    const char *environment; /* shell commands that come before the line */
    bool continues, replaces, converses;
} job;

/* Where the job writes what becomes its target. */
const char *job_output(phone *device, const char *id, const char *target);

bool prepare_job(phone *device, const job *work);
bool run_job(phone *device, const job *work, int *status);
bool detach_job(phone *device, const job *work);

/* Checks that there is such a job. NULL becomes the id of the only one. */
bool find_job(phone *device, const char **id);

bool list_jobs(phone *device);
bool follow_job(phone *device, const char *id, int *status);
bool stop_job(phone *device, const char *id);
bool collect_job(phone *device, const char *id, bool force, int *status);
bool discard_job(phone *device, const char *id);

#endif
