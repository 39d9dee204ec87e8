#include "thread/pool.h"

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <unistd.h>

enum { MOST_ITEMS = 200, MOST_THREADS = 5 };

typedef struct {
    size_t count, block;
    int threads;
    useconds_t delay;
    int *visits;
    atomic_int *busy, *faults;
} counting_job;

static void count_visits(const void *context, size_t first, size_t end, int worker) {
    const counting_job *job = context;
    if (worker >= job->threads || atomic_fetch_add(&job->busy[worker], 1) != 0 ||
        first % job->block != 0 || end != TT_MIN(first + job->block, job->count))
        atomic_fetch_add(job->faults, 1);
    if (job->delay)
        usleep(worker ? 10 * job->delay : job->delay);
    for (size_t i = first; i < end; i++)
        job->visits[i]++;
    atomic_fetch_sub(&job->busy[worker], 1);
}

static void check_job(tt_pool *pool, int threads, size_t count, size_t block, useconds_t delay) {
    int visits[MOST_ITEMS] = {0};
    atomic_int busy[MOST_THREADS] = {0}, faults = 0;
    tt_parallel_for(pool, count, block, count_visits,
                    &(counting_job){count, block, threads, delay, visits, busy, &faults});
    bool each_once = true;
    for (size_t i = 0; i < MOST_ITEMS; i++)
        each_once &= visits[i] == (i < count);
    if (!each_once || faults)
        cr_assert_fail("%zu items in blocks of %zu on %d threads", count, block, threads);
}

Test(pool, runs_each_block_once) {
    for (int threads = 1; threads <= MOST_THREADS; threads++) {
        tt_error error;
        tt_pool *pool = tt_pool_create(threads, &(tt_cores){0}, &error);
        cr_assert(pool, "%s", error.message);
        for (size_t job = 0; job < 5000; job++)
            check_job(pool, threads, job % MOST_ITEMS, 1 + job % 7, 0);
        tt_pool_free(pool);
    }
    check_job(NULL, 1, 10, 3, 0);
}

Test(pool, wakes_sleeping_workers_and_a_sleeping_caller) {
    tt_error error;
    tt_pool *pool = tt_pool_create(3, &(tt_cores){0}, &error);
    cr_assert(pool, "%s", error.message);
    for (int job = 0; job < 3; job++) {
        usleep(30000);
        check_job(pool, 3, 6, 1, 3000);
    }
    tt_pool_free(pool);
}

static void note_worker(const void *context, size_t first, size_t end, int worker) {
    (void)end;
    usleep(500);
    (*(int *const *)context)[first] = worker;
}

Test(pool, a_slow_core_never_takes_the_last_blocks) {
    tt_error error;
    tt_cores cores = {.slowdown = 4};
    CPU_SET(0, &cores.fast);
    CPU_SET(1, &cores.slow);
    tt_pool *pool = tt_pool_create(2, &cores, &error);
    cr_assert(pool, "%s", error.message);
    int workers[40], *list = workers, helped = 0;
    for (int job = 0; job < 10; job++) {
        tt_parallel_for(pool, TT_COUNT(workers), 1, note_worker, &list);
        for (size_t i = 0; i < TT_COUNT(workers); i++)
            helped += workers[i];
        cr_assert(workers[36] + workers[37] + workers[38] + workers[39] == 0);
    }
    cr_assert(helped > 0);
    tt_pool_free(pool);
}
