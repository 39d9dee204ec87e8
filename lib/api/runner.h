/* Takes some rows of a dataset through a model, a batch at a time. It owns two
 * programs, one for whole batches and one for a last batch of another size; the data, its subset
 * and the programs' memory are borrowed. Zeroed, it is empty. */
#ifndef TT_API_RUNNER_H
#define TT_API_RUNNER_H

#include "api/model.h"
#include "data/subset.h"

typedef struct {
    const ttrain_data *data;
    tt_pool *pool;
    tt_subset subset;
    uint64_t epoch_key;             /* for rows that vary in training */
    size_t batch_size, batch_count; /* the size is at most the subset's count */
    tt_program *whole, *rest;
} tt_runner;

/* For the runner's subset, or if that is empty for the rows that the data has in use. */
bool tt_runner_compile(tt_runner *runner, ttrain_model *model, const ttrain_data *data,
                       tt_purpose purpose, tt_error *error);
void tt_runner_free(tt_runner *runner);

/* Gives the model's states their memory, and binds the runners, which then must take turns, to one
 * new block that the caller frees. `second` may be NULL or empty. */
void *tt_runners_bind(ttrain_model *model, tt_runner *first, tt_runner *second, tt_error *error);

/* Fills the program that suits a batch, counted from 0, of `order`, which lists the subset's rows.
 */
tt_program *tt_runner_load(const tt_runner *runner, const size_t *order, size_t batch);

/* Fails if a row that was loaded could not be read. Training goes on regardless; a result must not.
 */
bool tt_runner_check_rows(const tt_runner *runner, tt_error *error);

static inline float tt_program_scalar(const tt_program *program, tt_value *value) {
    return *(const float *)tt_plan_data(program->plan, value);
}

/* The states and the arena: all that a program's steps need. */
double tt_peak_bytes(const ttrain_model *model, const tt_program *program);

#endif
