/* What a spec needs of its data. This is the first stage of reading a spec, and it works while
 * $features, $classes and $vocab are still unknown; spec/spec.h is the second. It does not change
 * once it is read, and is shared by the spec and the datasets that are loaded for it. */
#ifndef TT_SPEC_NEEDS_H
#define TT_SPEC_NEEDS_H

#include "layers/loss.h"
#include "spec/data_settings.h"

#include <stdatomic.h>

typedef struct {
    const char *name;
    tt_dtype dtype;
    tt_shape shape;     /* of a row; -1 where the length is null or a var that is unknown */
    tt_shape example;   /* the same, with the null lengths of "example_shape" if there is one */
    unsigned open_axes; /* a bit for each null length */
    int features_axis;  /* the axis whose length is an unknown $features, or -1 */
} tt_input_need;

typedef struct {
    const char *type, *input, *target;
    bool repeats_activation;
} tt_loss_keys;

/* A spec's "train" and "lora". */
typedef struct {
    int64_t batch_size;
    int64_t epochs, steps; /* TT_UNSET unless given; at most one is */
    int64_t min_steps, seed;
    bool shuffle;
    int64_t accumulate;    /* batches in a step */
    double clip_grad_norm; /* NaN for none */
    tt_strings train_only, freeze;
    double front_cache; /* in MiB; NaN for the default */

    const char *monitor; /* NULL for the default */
    int64_t patience;    /* TT_UNSET for no early stopping */
    double min_delta;
    bool keep_best;
} tt_train_settings;

typedef struct {
    tt_strings match; /* empty for no adapters */
    int64_t rank;
    double alpha, dropout;
} tt_lora_settings;

typedef struct {
    tt_input_need inputs[TT_MAX_INPUTS];
    int input_count;
    bool channels_first; /* the first layer takes [channels, length] */

    bool has_target; /* there is a loss, and the data gives its target */
    tt_port target;  /* the kind of values that the loss takes; no shape or limit is known yet */
    const tt_loss *loss; /* or NULL */
    const void *loss_options;
    tt_loss_keys loss_keys;
    bool loss_is_summed;

    tt_data_settings data;
    tt_train_settings train;

    tt_arena arena;
    cJSON *sections; /* holds the JSON that options borrow */
    atomic_int owners;
} tt_spec_needs;

extern const tt_option tt_input_options[], tt_common_loss_options[], tt_train_options[],
    tt_lora_options[];

/* A missing section is left for the second stage to report. The error names no file. */
tt_spec_needs *tt_spec_needs_read(const cJSON *document, tt_error *error);

/* Adds an owner, who releases it in turn. */
tt_spec_needs *tt_spec_needs_retain(tt_spec_needs *needs);
void tt_spec_needs_release(tt_spec_needs *needs);

/* How many numbers a row of the first input has; 0 if that is not known yet. */
size_t tt_needed_row_size(const tt_spec_needs *needs);

static inline bool tt_needs_ids(const tt_spec_needs *needs) {
    return needs->input_count && needs->inputs[0].dtype == TT_INT32;
}

static inline bool tt_needs_class_indices(const tt_spec_needs *needs) {
    return needs->loss && needs->target.dtype == TT_INT32;
}

#endif
