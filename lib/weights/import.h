/* Starting a model from weights that were not saved for it. What either side has left over must not
 * make the model compute something that nobody asked for. */
#ifndef TT_WEIGHTS_IMPORT_H
#define TT_WEIGHTS_IMPORT_H

#include "spec/spec.h"
#include "weights/load.h"

/* How starting weights are taken. All borrowed. */
typedef struct {
    const char *prefix; /* "FILE" or "FILE=MODEL"; NULL to detect it */
    /* Globs for states that start afresh, whatever the file has, and for the file's tensors that
     * are to be left out. */
    ttrain_names reinit;
    bool starts_run, takes_steps; /* whether a run follows, and whether that trains anything */
    const tt_spec *peft_base;     /* the model's spec, if the file is an adapter of peft's */

    /* For a published model's own weights, which must be just those that its config describes.
     * These globs are like `reinit`'s, for states and for tensors, but may match nothing. */
    bool is_base;
    ttrain_names fresh, unused;
    const tt_safetensors
        *replaced_by; /* optional: loaded next, so these need not be there or fit */
} tt_weights_rules;

/* Appends to a list that only ever grew so. It borrows the name. */
bool tt_add_name(ttrain_names *list, const char *name, tt_arena *arena, tt_error *error);

bool tt_is_reinitialized(const tt_weights_rules *rules, const tt_state *state);

/* Refuses a shape that differs, a file with none of the model's names, ties that it breaks, states
 * that would keep their initial values for good, and tensors that the model seems to need a place
 * for. The report, all but its path, borrows from the arena, the file and the store. The error
 * names no file. */
bool tt_weights_import(const tt_safetensors *file, const tt_weights_rules *rules, tt_store *store,
                       tt_arena *arena, ttrain_init_report *report, tt_error *error);

/* The length that the file has for the first of the store's `growing_axes`; else 0. */
bool tt_weights_measure(const tt_safetensors *file, const tt_weights_rules *rules,
                        const tt_store *store, int64_t *found, tt_error *error);

#endif
