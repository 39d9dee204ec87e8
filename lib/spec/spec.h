/* A spec, understood: vars replaced, blocks and repeats expanded into one list of layers, and every
 * option checked. Shapes come later, when a network is built from it. A spec owns all that it
 * points to, and does not change. */
#ifndef TT_SPEC_SPEC_H
#define TT_SPEC_SPEC_H

#include "base/dictionary.h"
#include "layers/limits.h"
#include "optim/optimizer.h"
#include "optim/schedule.h"
#include "spec/needs.h"

#define TT_NO_ENTRY SIZE_MAX

/* One input of the model or one layer. Entries refer to earlier ones by their index. */
typedef struct {
    const char *name;      /* in full: "stage1.conv1" */
    const char *place;     /* "layers[3]", "blocks.down.layers[0]" */
    const tt_layer *layer; /* NULL for an input */
    const void *options;
    const size_t *inputs;
    int input_count;
    size_t shares; /* the layer whose parameters it uses; 0, which is an input, for none */
} tt_spec_entry;

/* What a name stands for: an entry, or a block or a repeat that ends in it. */
typedef struct {
    size_t entry;
    enum { TT_NAMES_ENTRY, TT_NAMES_BLOCK, TT_NAMES_REPEAT } kind;
} tt_spec_name;

typedef enum {
    TT_SCALE_SCORES,
    TT_SCALE_PROBABILITIES,
    TT_SCALE_LOG_PROBABILITIES
} tt_output_scale;

typedef struct {
    tt_arena arena;
    cJSON *expanded;      /* holds the JSON that options borrow */
    size_t expanded_size; /* in values, as tt_count_values has them */
    const char *file;     /* for messages */
    const char *name;
    tt_spec_needs *needs; /* the first stage, which the inputs, loss and settings below are from */

    /* Also the first entries. A length that is left to the data is its example's, or -1 without
     * one. */
    tt_port inputs[TT_MAX_INPUTS];
    unsigned open_axes[TT_MAX_INPUTS]; /* a bit for each such axis */
    int input_count;
    tt_spec_entry *entries;
    size_t entry_count, output;
    tt_dictionary names;
    tt_spec_name *named; /* by a name's number */

    const tt_loss *loss; /* NULL in a spec that is only for prediction */
    const void *loss_options;
    bool loss_is_summed;            /* over a batch, and not averaged */
    size_t loss_input, loss_target; /* entries; the target is TT_NO_ENTRY if the data gives it */
    /* TT_SCALE_SCORES wherever the loss takes its input as it is: see loss_scale.c. */
    tt_output_scale loss_input_scale;
    bool loss_repeats_activation;
    tt_optimizer_settings optimizer;
    tt_schedule_settings schedule;
    tt_train_settings train;
    tt_lora_settings lora;
    int quantized_bits; /* of frozen weights; 0 if they stay floats */
    tt_data_settings data;
} tt_spec;

/* The keys of the top level. */
extern const tt_option tt_spec_options[];

/* `file` starts every message about the spec, here and later. */
tt_spec *tt_spec_read(const cJSON *document, const char *file, tt_error *error);
void tt_spec_free(tt_spec *spec);

/* The entry that gives the output of this name. The error has no place yet. */
bool tt_spec_find(const tt_spec *spec, const char *name, size_t *entry, tt_error *error);

/* A bit for each input that the entry's output depends on. */
bool tt_spec_inputs_of(const tt_spec *spec, size_t entry, unsigned *inputs, tt_error *error);

/* Sets the spec's `loss_input_scale`, once its layers and its loss have been read. */
bool tt_find_loss_input_scale(tt_spec *spec, tt_error *error);

/* For the spec of a run that 0.1.0 stored: sets "loss.repeats_activation" if it matters. A spec
 * that cannot be read is left for its next reader to report. */
bool tt_mark_repeated_activation(cJSON *document, tt_error *error);

/* Gives a run's spec the "loss.repeats_activation" of the run that it resumes. `resumed` is that
 * run's spec, or NULL for a new run, which never has the key. */
bool tt_inherit_repeated_activation(cJSON *document, const cJSON *resumed, tt_error *error);

/* ---- expand.c ---- */

/* The keys that every layer has, and those of a block's definition. */
extern const tt_option tt_common_layer_options[], tt_block_options[];

/* Fills in the spec's entries, names and output, given its inputs. `layers` has its vars replaced
 * already; `blocks` and `vars` are as written, and may be NULL. */
bool tt_expand_layers(tt_spec *spec, const cJSON *layers, const cJSON *blocks, const cJSON *vars,
                      tt_error *error);

#endif
