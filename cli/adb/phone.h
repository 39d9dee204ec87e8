/* One phone, reached by running adb without a local shell. Text that these functions return
 * belongs to the phone, and lasts until close_phone. */
#ifndef CLI_ADB_PHONE_H
#define CLI_ADB_PHONE_H

#include "ttrain.h"

/* Scripts start here, and relative paths on the phone are within it. Apps may read its
 * parent, so only its mode keeps them out. */
#define PHONE_HOME "/data/local/tmp/ttrain"

/* A function for scripts: whether the job in the folder $j is running. It sets p and s from the
 * job's state. Process numbers are used again, hence the look at the command line. */
#define DEFINE_RUNNING                                                               \
    "running() { p=0 s='?'; [ -f $j/state ] && read p s <$j/state; [[ $s = '?' &&\n" \
    "  $(cat /proc/$p/cmdline 2>/dev/null) = *$j/state* ]] || {\n"                   \
    "  [ -f $j/state ] && read p s <$j/state; false; }; }\n"

typedef struct {
    const char *serial; /* NULL until given or found */
    ttrain_error *error;
    const char *code; /* of an error that no status describes */
    bool json;
    bool shielded;      /* Ctrl-C does not reach adb */
    const char *inputs; /* the folders of this call's inputs so far, or NULL */
    struct kept_text *texts;
    struct renaming *renamings;
} phone;

/* Checks that the chosen phone, or else the only one, is ready. */
bool connect_phone(phone *device);
void close_phone(phone *device);

/* These three end the program if memory runs out. */
void *keep(phone *device, size_t size);
char *format_text(phone *device, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *shell_word(phone *device, const char *text);

/* Fills the error and returns false. `code` is its word in JSON. */
bool phone_fail(phone *device, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Runs a script that must succeed. `answer`, if not NULL, gets what it printed. */
bool ask_phone(phone *device, const char *script, char **answer);

/* What passes to the phone while a script runs. Zeroed, nothing does. */
typedef struct {
    const char *on_signal;    /* run after a caught signal, again and again until it prints */
    const char *on_interrupt; /* run once for each Ctrl-C that count_interrupts has counted */
    bool forwards_input;
} relay_plan;

/* Runs a script and shows what it prints as it comes. */
bool relay_script(phone *device, const char *script, const relay_plan *plan, int *status);

/* From now on relayed text has `shown` in place of `folder`. */
void rename_in_output(phone *device, const char *folder, const char *shown);

/* Neither is atomic. `local` is absolute. A folder may be pushed, but its links are not followed.
 */
bool push_file(phone *device, const char *local, const char *remote);
bool pull_file(phone *device, const char *remote, const char *local);

#endif
