/* The published models that a call needs on the phone: one that it names, or the base of a run. */
#ifndef CLI_ADB_BASES_H
#define CLI_ADB_BASES_H

#include "adb/phone.h"
#include "commands.h"

/* Zeroed but for the first four, it has none. */
typedef struct {
    phone *device;
    const arguments *given; /* the call, if its model is on the desktop; or NULL */
    const char *moved_to;   /* --base, if it is on the desktop */
    const char *target;     /* the output on the desktop, which may not replace a base; or NULL */
    struct pushed_base *first;
    const char *place; /* of the model's own base, as the desktop records it */
} base_list;

/* Pushes the base that `name` is or needs, unless the phone has it. `remote` gets its path there if
 * `name` is that base itself, and otherwise NULL. `is_model` is false for starting weights. */
bool push_base_of(base_list *bases, const char *name, bool is_model, const char **remote);

/* Shell commands that let ttrain find the bases on the phone, and save what the desktop would. */
const char *base_environment(const base_list *bases);

#endif
