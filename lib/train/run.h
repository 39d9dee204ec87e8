/* One call of ttrain_train. train.c sets it up and owns its parts, and each section below is one
 * file's share of the work. */
#ifndef TT_TRAIN_RUN_H
#define TT_TRAIN_RUN_H

#include "checkpoint/archive.h"
#include "checkpoint/history.h"
#include "infer/evaluate.h"
#include "io/destination.h"
#include "session/front_cache.h"
#include "train/trainer.h"

typedef struct {
    ttrain_model *model;
    tt_instance *instance; /* a candidate until the run starts, and then the model's */
    ttrain_data *data;
    ttrain_train_options options;
    tt_claim claim; /* on `out` */
    tt_record record;
    tt_trainer trainer;
    tt_history history;
    tt_store best;     /* the best weights, if the spec keeps them; the frozen ones are borrowed */
    bool has_best;     /* those have been filled in */
    bool stands_alone; /* `out` did, and so does each save, whatever the model is */

    /* Until the run starts. */
    tt_checkpoint *resumed; /* `out`, if the run goes on from there */
    tt_record stored;       /* its record */
    cJSON *stored_document; /* and its spec */
    bool resizes; /* whether the data may give the instance other sizes than the model had */
    bool extends; /* whether the data may add items and classes */

    tt_runner training;
    tt_runner validation; /* empty if there is none */
    tt_runner probe;      /* owns only its subset, and borrows the rest from `training` */
    tt_front_cache training_fronts, validation_fronts;
    double spare_bytes; /* of the memory limit, once all that the run needs is counted */
    tt_score score;     /* of the validation */
    tt_arena score_arena;
    size_t *order; /* the training rows, as this epoch takes them */
    int64_t steps_per_epoch;

    ttrain_ending ending;
    ttrain_pause pause;
    double battery_time;  /* when the battery is next looked at */
    bool is_saved;        /* whether `out` holds the run as it stands */
    bool has_new_setting; /* which changes no weight, and which `out` lacks */
    int64_t rows;         /* trained on by this call */
    int64_t saved_step;   /* the one that `out` holds; 0 before this run's first save */
    double start_time, save_time, save_seconds; /* when the last save ended, and what it took */
    double unsaved_since; /* a save that is put off moves `save_time`, but not this */

    /* On the probe, or NaN where there are no such weights. */
    double good_loss;     /* of a finished run's weights, which this one is to replace */
    double saved_loss;    /* the lowest that this run has had in `out` */
    bool out_is_finished; /* it still holds those good weights */
} tt_run;

/* The work of ttrain_train, with checked options. It leaves its last report in the model. */
bool tt_train(ttrain_model *model, ttrain_data *data, const ttrain_train_options *options,
              tt_error *error);

/* How many steps have been taken of an epoch that is not yet complete. */
static inline int64_t tt_run_steps_into_epoch(const tt_run *run) {
    return (run->record.step - run->record.segment.step) % run->steps_per_epoch;
}

/* inherit.c: gives the candidate what goes with the weights that the run will start from. */
bool tt_run_inherit(tt_run *run, tt_error *error);

/* resume.c: takes the record, the history and the states from `out`, if that holds this very run,
 * or one that may be extended to this data. */

/* The model has the base that `out` was made from, or neither has one. */
bool tt_run_match_base(tt_run *run, tt_error *error);

/* Fails, with the reason why the model could not take the data as `out` had it read. */
bool tt_run_explain_refused_data(const tt_run *run, tt_error *error);

bool tt_run_resume_weights(tt_run *run, tt_error *error); /* before the programs are compiled */
bool tt_run_resume(tt_run *run, tt_error *error);         /* the rest, after that */

/* loop.c: takes steps until the run has an ending. Only its saves allocate. */
bool tt_run_loop(tt_run *run, tt_error *error);

/* fronts.c: gives the runners their caches, once the record says how much of the run is left. */
bool tt_run_cache_fronts(tt_run *run, tt_error *error);
void tt_run_announce_fronts(const tt_run *run);

/* blow_up.c */

bool tt_run_prepare_probe(tt_run *run, tt_error *error);
/* Once the run has its weights and its record. `is_trained` is false for initial values. */
bool tt_run_measure_start_loss(tt_run *run, bool is_trained, tt_error *error);
/* The present weights' loss. For NaN, `failing` gets a program that is filled with its rows. */
double tt_run_probe_loss(const tt_run *run, const tt_program **failing);
/* These take that loss. */
bool tt_run_has_blown_up(const tt_run *run, double loss);
bool tt_run_save_should_wait(const tt_run *run, double loss, double seconds_unsaved);
void tt_run_note_saved_loss(tt_run *run, double loss);

/* battery.c */

/* Fails if a limit is asked for that this device gives no reading for. */
bool tt_battery_check(const ttrain_train_options *options, tt_error *error);

/* `paused` is the present reason, if any. A pause for heat or charge lasts until the reading is a
 * little past its limit, so that the run does not flicker. A reading that has gone missing counts
 * as past its limit. */
ttrain_pause tt_battery_pause(const ttrain_train_options *options, ttrain_pause paused);

/* guard.c */

/* Fails if a weight, a running statistic or the optimizer's state is not finite. `updated` tells
 * whether an update can be to blame. */
bool tt_run_check_states(const tt_run *run, bool updated, tt_error *error);
/* A finite gradient can still make an update that ruins the weights, which only the next step would
 * show. So they are checked and probed before they are saved or handed over. */
bool tt_run_check_weights(const tt_run *run, double *loss, tt_error *error);
bool tt_run_fail_at_blow_up(const tt_run *run, double loss, tt_error *error);
/* For one that is not finite. `loaded` has the rows that gave it, or is NULL. With `after_update`
 * it is that of the weights after the record's step. */
bool tt_run_fail_at_loss(const tt_run *run, const tt_program *loaded, bool after_update,
                         tt_error *error);
bool tt_run_fail_at_gradient(const tt_run *run, double loss, tt_error *error);
bool tt_run_fail_at_validation(const tt_run *run, tt_error *error);

/* best.c */

bool tt_run_prepare_best(tt_run *run, tt_error *error);
void tt_run_update_best(tt_run *run); /* given the record's last metrics */
bool tt_run_lost_patience(const tt_run *run);
void tt_run_restore_best_weights(tt_run *run); /* leaves the model as its checkpoint would open */

/* saving.c */

/* Before `out` is read or any work is done: it is this run's alone, and can be written. Release the
 * claim even if this fails. */
bool tt_run_claim_out(tt_run *run, tt_error *error);

/* Once the run's states and totals are known: the disk has space for its saves. */
bool tt_run_check_disk_space(const tt_run *run, tt_error *error);

/* The default rule, given the seconds of `work` since the last save and those that it `cost`. */
bool tt_save_is_timely(double work, double cost, bool epoch_ended);

bool tt_run_save_is_due(const tt_run *run, bool epoch_ended);
bool tt_run_save(tt_run *run, tt_error *error);

#endif
