/* Keeps what the frozen front of a model gives for each row (see passes/front.h), so that a run
 * reads and computes it once.
 *
 * It changes no bit. The results are made by the very programs that would have made them in each
 * step, and only programs whose fronts have one signature share them. So it does not matter which
 * rows are kept, and a resumed run needs none. */
#ifndef TT_SESSION_FRONT_CACHE_H
#define TT_SESSION_FRONT_CACHE_H

#include "passes/front.h"
#include "session/row_store.h"
#include "session/runner.h"

/* The front of one of a runner's programs. */
typedef struct {
    tt_program *program;
    tt_front front;
    uint64_t signature;
    size_t row_bytes, position_bytes[TT_MAX_SEQUENCES]; /* of its results */
    size_t batch_bytes;                                 /* the same for the most that it takes */
    tt_row_store *store;     /* which another may share; NULL if nothing is kept */
    size_t *missing;         /* the rows to compute next, and then as many to read ahead */
    unsigned char **cursors; /* for each loaded row, where its next result is; or NULL */
    const size_t *rows;      /* that are loaded */
} tt_cached_front;

/* Of one runner, which points to it. Zeroed, it is empty. */
typedef struct tt_front_cache {
    tt_arena arena;
    tt_cached_front fronts[3];
    tt_row_store stores[3];
    double bytes;      /* that it takes once it is full */
    double kept_share; /* of the rows, roughly */
    bool is_barred_by_dropout;
} tt_front_cache;

typedef struct {
    const tt_session *session;
    const tt_program *training; /* of the same network */
    int64_t passes;             /* over the runner's rows, that are yet to come */
    bool shuffles;
    double room; /* in bytes */
} tt_front_cache_request;

/* Gives the runner the cache if that saves work, before any of its programs has been loaded. Free
 * the cache even if this fails. */
bool tt_front_cache_attach(tt_front_cache *cache, tt_runner *runner,
                           const tt_front_cache_request *request, tt_error *error);
void tt_front_cache_free(tt_front_cache *cache);

/* As tt_runner_load_part, for a caller that only runs the program. With a cache it may leave the
 * inputs unfilled, and the forward phase then starts from kept results. */
tt_program *tt_load_part_to_run(const tt_runner *runner, const size_t *order, size_t batch,
                                size_t first);

#endif
