/* Takes some rows of a dataset through an instance, a batch at a time. Its programs are the
 * instance's, and the data and its subset are borrowed too. Zeroed, it is empty. */
#ifndef TT_SESSION_RUNNER_H
#define TT_SESSION_RUNNER_H

#include "data/subset.h"
#include "session/instance.h"

/* Of packed rows. Products are close to their full speed by then, so more would only take memory.
 */
enum { TT_USUAL_PART_POSITIONS = 512 };

typedef struct {
    const ttrain_data *data;
    tt_pool *pool;
    tt_subset subset;
    size_t *listed;                 /* [2 * batch_size]: see tt_runner_rows */
    uint64_t epoch_key;             /* for rows that vary in training */
    bool releases_data;             /* after each row */
    size_t batch_size, batch_count; /* the size is at most the subset's count */
    size_t last_rows;               /* of the last batch */
    /* The most rows that run at once. It is the batch size, unless a memory limit splits a training
     * batch. For packed rows it counts positions, and a batch of any purpose may be split. If it is
     * set beforehand, it is kept. */
    size_t part_size;
    tt_program *whole; /* for that many, or if they are packed for any part */
    /* For what is left of a whole batch and of the last one; NULL where nothing is. If rows are
     * packed, the first may be for parts that are short enough to need no recomputation. */
    tt_program *rests[2];
    struct tt_front_cache *fronts; /* optional, and borrowed: see front_cache.h */
} tt_runner;

/* For the runner's subset, or if that is empty for the rows that the data has in use. */
bool tt_runner_compile(tt_runner *runner, tt_instance *instance, const ttrain_data *data,
                       tt_purpose purpose, tt_error *error);
/* The same without data, for `rows` in all. The request's own rows are not read. */
bool tt_runner_plan(tt_runner *runner, tt_instance *instance, tt_program_request request,
                    size_t rows, tt_error *error);

void tt_runner_free(tt_runner *runner);

/* Readies the runners' programs, which then must take turns. `second` may be NULL or empty. The
 * call that uses them ends with tt_cache_trim. */
bool tt_runners_bind(tt_instance *instance, tt_runner *first, tt_runner *second, tt_error *error);

/* Of the arena that they share. */
size_t tt_runners_arena_bytes(const tt_runner *first, const tt_runner *second);

size_t tt_runner_batch_rows(const tt_runner *runner, size_t batch);

/* The program for the part of a batch that starts at its row `first`. Its `rows` say where the next
 * part starts, though if they are packed, only once it is filled. */
tt_program *tt_runner_program(const tt_runner *runner, size_t batch, size_t first);

/* A batch's rows in the subset's own order, followed by those of the next. They last until another
 * batch is listed or loaded. */
const size_t *tt_runner_rows(const tt_runner *runner, size_t batch);

/* The rows of a batch that run at once. Zeroed, it is before the first part. */
typedef struct {
    size_t batch, first;
    tt_program *program; /* which holds it */
    const size_t *rows;
    size_t known_rows; /* in that list, which goes on with those that will be asked for next */
} tt_part;

/* Shapes the part's program for it, and reads no row. `order` lists the subset's rows, or is NULL
 * for their own order. */
tt_part tt_runner_find_part(const tt_runner *runner, const size_t *order, size_t batch,
                            size_t first);

/* Beside a bit for each of the model's inputs. */
enum { TT_GATHER_TARGET = 1 << TT_MAX_INPUTS, TT_GATHER_ALL = 2 * TT_GATHER_TARGET - 1 };

/* Fills those of the program's `ports` with the part's rows. */
void tt_runner_gather(const tt_runner *runner, const tt_part *part, unsigned ports);

/* Finds a part, and fills its program. */
tt_program *tt_runner_load_part(const tt_runner *runner, const size_t *order, size_t batch,
                                size_t first);

/* These go through the subset in its own order, and return false after the last part. The first
 * only sets the part's `batch` and `first`, and the second loads it too. */
bool tt_runner_skip_part(const tt_runner *runner, tt_part *part);
bool tt_runner_next_part(const tt_runner *runner, tt_part *part);

/* Of a step of `rows`, which the program may take in parts. Work that it repeats is counted. For
 * packed rows, it is the largest step. */
static inline double tt_flops_for_rows(const tt_program *program, size_t rows) {
    if (program->packed)
        return program->plan->flops / (double)program->packed->sequences[0].capacity *
               (double)program->request.packed.largest[0];
    return program->plan->flops / (double)program->request.rows * (double)rows;
}

/* Fails if a row that was loaded could not be read. */
bool tt_runner_check_rows(const tt_runner *runner, tt_error *error);

static inline float tt_program_scalar(const tt_program *program, tt_value *value) {
    return *(const float *)tt_plan_data(program->plan, value);
}

#endif
