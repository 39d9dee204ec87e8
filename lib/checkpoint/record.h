/* How far a run has come and what it runs on: the content of a checkpoint's manifest. With the
 * spec and the states it is all that resuming needs. A plain value. */
#ifndef TT_CHECKPOINT_RECORD_H
#define TT_CHECKPOINT_RECORD_H

#include "checkpoint/archive.h"
#include "checkpoint/metrics.h"
#include "data/dataset.h"

/* A mean that is still being summed. */
typedef struct {
    double sum, weight;
} tt_mean;

static inline void tt_mean_add(tt_mean *mean, double value, double weight) {
    mean->sum += value * weight;
    mean->weight += weight;
}

static inline double tt_mean_value(const tt_mean *mean) {
    return mean->weight != 0 ? mean->sum / mean->weight : 0;
}

typedef struct {
    int64_t rows; /* 0 for no data */
    tt_fingerprint fingerprint;
} tt_data_identity;

/* Where the monitored metric last improved. Zeroed before the first epoch's end. */
typedef struct {
    int64_t step, epoch;
    double value;
    tt_metrics metrics;
    bool is_kept; /* the model has its weights, not the last ones; this is not stored */
} tt_best_epoch;

/* The part of a run that is on its present data, stored as "stretch". Zeroed, it is the whole of a
 * plain run. */
typedef struct {
    int64_t number;      /* how often the model has been extended to other data */
    int64_t step, epoch; /* the last before it */
} tt_segment;

typedef struct {
    int64_t step, total_steps;   /* `step` have been taken */
    int64_t epoch, total_epochs; /* `epoch`, from 1, is that of the last step */
    int64_t row;                 /* how many of that epoch's have been trained on */
    tt_mean epoch_loss;          /* over those rows */
    tt_metrics last, best;       /* `best` is over whole epochs */
    tt_best_epoch best_epoch;
    tt_segment segment; /* `best` and `best_epoch` are of this alone */

    /* On the probe of blow_up.c: when the segment began, and before any training. The second is 0
     * until they have been measured. */
    double start_loss, untrained_loss;

    tt_data_identity data, validation;
    int64_t training_rows; /* those of `data` that are not held out */
    double validation_share;
    tt_value_range ranges[TT_MAX_INPUTS]; /* of the training inputs */
    int range_count;
    int64_t part_rows;   /* that its batches are split into (positions, if packed), or 0 */
    char arithmetic[16]; /* runs that agree in this round alike */
} tt_record;

/* The caller deletes the tree. */
cJSON *tt_record_write(const tt_record *record, tt_error *error);

/* A manifest that names no data is not that of a run, and gives a zeroed record. */
bool tt_record_read(tt_record *record, const tt_checkpoint *checkpoint, tt_error *error);

/* A report with the record's position, and nothing else. */
ttrain_report tt_record_position(const tt_record *record);

/* Adds "kept_epoch" and that epoch's metrics to a filled report, if its weights are the model's. */
void tt_record_report_kept(const tt_record *record, tt_report *holder);

/* The rows that some weights have been trained on, which no later run may hold out. It owns its
 * set; zeroed, there are none. */
typedef struct {
    tt_row_set keys;
    tt_legacy_run keyless;
} tt_trained_rows;

/* Adds those of a checkpoint. */
bool tt_trained_rows_read(tt_trained_rows *rows, tt_checkpoint *checkpoint, tt_error *error);

#endif
