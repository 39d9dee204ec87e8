#include "thread/pool.h"

#include "base/arena.h"
#include "base/size.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    POOL_STACK_BYTES = 512 * 1024,
    /* A waiting thread polls, then offers its core to others a number of times, then sleeps. That
     * bridges the gaps within a step, in about a millisecond at most. */
    POOL_POLLS = 2000,
    POOL_YIELDS = 1000
};

/* Each thread starts on its own share of the blocks, so that from step to step it meets the same
 * data in its cache, and then takes what is left of the others'. Nobody ever waits for a thread
 * that is asleep or slow to start. A thread on a slow core has no share, and takes a block only
 * from an owner who has enough left to stay busy until it is done. */
typedef struct {
    alignas(TT_ALIGNMENT) atomic_size_t unclaimed;
    size_t end; /* one past the share's last block */
    tt_pool *pool;
    pthread_t thread;
} pool_worker;

struct tt_pool {
    /* The job. A thread reads it only while it holds a block, which keeps the job from ending. */
    tt_task *task;
    const void *context;
    size_t count, block;
    int threads, started;
    int fast_threads;
    tt_cores cores;

    alignas(TT_ALIGNMENT) atomic_uint generation;
    atomic_bool closing;
    atomic_int sleepers;
    alignas(TT_ALIGNMENT) atomic_size_t unfinished;
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    pool_worker workers[];
};

static void wake_sleepers(tt_pool *pool) {
    if (atomic_load(&pool->sleepers) == 0)
        return;
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->mutex);
}

static bool has_new_job(tt_pool *pool, unsigned seen) {
    return atomic_load(&pool->generation) != seen;
}

static bool job_is_done(tt_pool *pool, unsigned seen) {
    (void)seen;
    return atomic_load(&pool->unfinished) == 0;
}

static inline void wait_until(tt_pool *pool, bool (*ready)(tt_pool *, unsigned), unsigned seen) {
    for (int round = 0; round < POOL_POLLS + POOL_YIELDS; round++) {
        if (ready(pool, seen))
            return;
        if (round >= POOL_POLLS)
            sched_yield();
    }
    pthread_mutex_lock(&pool->mutex);
    atomic_fetch_add(&pool->sleepers, 1);
    while (!ready(pool, seen))
        pthread_cond_wait(&pool->changed, &pool->mutex);
    atomic_fetch_sub(&pool->sleepers, 1);
    pthread_mutex_unlock(&pool->mutex);
}

static bool claim_block(pool_worker *owner, size_t spared, size_t *index) {
    size_t left = atomic_load(&owner->unclaimed);
    while (left > spared) {
        if (atomic_compare_exchange_weak(&owner->unclaimed, &left, left - 1)) {
            *index = owner->end - left;
            return true;
        }
    }
    return false;
}

static void work_on_job(tt_pool *pool, int worker) {
    size_t done = 0, index, spared = worker < pool->fast_threads ? 0 : (size_t)pool->cores.slowdown;
    for (int i = 0; i < pool->fast_threads; i++) {
        pool_worker *owner = &pool->workers[(worker + i) % pool->fast_threads];
        for (; claim_block(owner, spared, &index); done++) {
            size_t first = index * pool->block;
            pool->task(pool->context, first, first + TT_MIN(pool->block, pool->count - first),
                       worker);
        }
    }
    if (done > 0 && atomic_fetch_sub(&pool->unfinished, done) == done && worker != 0)
        wake_sleepers(pool);
}

static cpu_set_t move_to_own_cores(const tt_pool *pool, int worker) {
    const tt_cores *cores = &pool->cores;
    if (CPU_COUNT(&cores->slow) == 0)
        return cores->slow; /* nothing to choose, and so nothing to undo */
    return tt_run_on_cores(worker < pool->fast_threads ? &cores->fast : &cores->slow);
}

cpu_set_t tt_pool_join(const tt_pool *pool) {
    return move_to_own_cores(pool, 0);
}

static void *run_worker(void *argument) {
    pool_worker *worker = argument;
    tt_pool *pool = worker->pool;
    move_to_own_cores(pool, (int)(worker - pool->workers));
    for (unsigned seen = 0;;) {
        wait_until(pool, has_new_job, seen);
        seen = atomic_load(&pool->generation);
        if (atomic_load(&pool->closing))
            return NULL;
        work_on_job(pool, (int)(worker - pool->workers));
    }
}

void tt_parallel_for(tt_pool *pool, size_t count, size_t block, tt_task *task,
                     const void *context) {
    if (!pool || pool->threads == 1 || count <= block) {
        for (size_t first = 0, length; first < count; first += length) {
            length = TT_MIN(block, count - first);
            task(context, first, first + length, 0);
        }
        return;
    }
    size_t blocks = tt_divide_up(count, block), threads = (size_t)pool->fast_threads, end = 0;
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->block = block;
    atomic_store(&pool->unfinished, blocks);
    for (size_t i = 0; i < threads; i++) {
        size_t share = blocks / threads + (i < blocks % threads);
        end += share;
        pool->workers[i].end = end;
        atomic_store(&pool->workers[i].unclaimed, share);
    }
    atomic_fetch_add(&pool->generation, 1);
    wake_sleepers(pool);
    work_on_job(pool, 0);
    wait_until(pool, job_is_done, 0);
}

int tt_thread_start(pthread_t *thread, void *(*run)(void *), void *argument) {
    pthread_attr_t attributes;
    int failure = pthread_attr_init(&attributes);
    if (failure)
        return failure;
    pthread_attr_setstacksize(&attributes, POOL_STACK_BYTES);
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    failure = pthread_create(thread, &attributes, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    pthread_attr_destroy(&attributes);
    return failure;
}

/* Returns an errno value. */
static int start_workers(tt_pool *pool) {
    int failure = 0;
    while (!failure && pool->started < pool->threads) {
        pool_worker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        failure = tt_thread_start(&worker->thread, run_worker, worker);
        pool->started += !failure;
    }
    return failure;
}

tt_pool *tt_pool_create(int threads, const tt_cores *cores, tt_error *error) {
    size_t bytes = sizeof(tt_pool) + (size_t)threads * sizeof(pool_worker);
    tt_pool *pool = tt_allocate_aligned(bytes, error);
    if (!pool)
        return NULL;
    memset(pool, 0, bytes);
    pool->threads = threads;
    pool->cores = *cores;
    pool->fast_threads =
        CPU_COUNT(&cores->slow) ? TT_MIN(threads, CPU_COUNT(&cores->fast)) : threads;
    pool->started = 1;
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->changed, NULL);

    int failure = start_workers(pool);
    if (!failure)
        return pool;
    tt_error_set_system(error, failure, "cannot start %d threads", threads);
    tt_pool_free(pool);
    return NULL;
}

void tt_pool_free(tt_pool *pool) {
    if (!pool)
        return;
    atomic_store(&pool->closing, true);
    atomic_fetch_add(&pool->generation, 1);
    wake_sleepers(pool);
    for (int i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->mutex);
    free(pool);
}
