/* One call of ttrain_train. train.c sets it up and owns its parts, resume.c fills it from a
 * checkpoint, loop.c takes the steps, saving.c writes it out and events.c reports on it. */
#ifndef TT_API_RUN_H
#define TT_API_RUN_H

#include "api/evaluate.h"
#include "api/history.h"

typedef struct {
    ttrain_model *model;
    ttrain_data *data;
    ttrain_train_options options;
    tt_record record;
    tt_history history;

    tt_runner training;
    tt_runner validation; /* empty if there is none */
    void *memory;         /* the arena of all their programs */
    size_t *order;        /* the training rows, as this epoch takes them */
    int64_t steps_per_epoch;

    ttrain_ending ending;
    int64_t rows;       /* trained on by this call */
    int64_t saved_step; /* the one that `out` holds; 0 before this run's first save */
    double start_time, save_time, save_seconds; /* when the last save ended, and what it took */
} tt_run;

/* Takes the record, the history and the states from `out`, if that holds this very run. */
bool tt_run_resume(tt_run *run, tt_error *error);

/* Takes steps until the run has an ending. Only its saves allocate. */
bool tt_run_loop(tt_run *run, tt_error *error);

bool tt_run_save_is_due(const tt_run *run, bool epoch_ended);
bool tt_run_save(tt_run *run, tt_error *error);

/* Fills the model's report and gives it to the caller's callback. `metrics` may be NULL. */
void tt_run_report(const tt_run *run, ttrain_event event, const tt_metrics *metrics);

#endif
