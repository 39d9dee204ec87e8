#include "compute/blas.h"

#include "thread/cores.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* From the CBLAS standard, so that building needs no header of OpenBLAS. */
enum { BLAS_ROW_MAJOR = 101, BLAS_AS_IS = 111, BLAS_TRANSPOSED = 112 };
typedef void blas_sgemm(int order, int a_form, int b_form, int m, int n, int k, float alpha,
                        const float *a, int a_step, const float *b, int b_step, float beta,
                        float *c, int c_step);

struct tt_blas {
    void *library; /* NULL when it is linked in */
    blas_sgemm *sgemm;
    int (*get_parallel)(void);
    int (*get_threads)(void);
    void (*set_threads)(int);
    char *(*get_config)(void);
    bool takes_turns; /* the serial flavour gives wrong results when calls overlap */
};

/* A process has one OpenBLAS, however many of these are open, so this must be as global as that. */
static struct {
    pthread_mutex_t mutex; /* guards the rest, and gives the turns */
    int users;
    int threads_before; /* the first of them came */
} blas_process = {.mutex = PTHREAD_MUTEX_INITIALIZER};

#if defined(TTRAIN_NO_OPENBLAS)

static bool blas_load(tt_blas *blas, tt_error *error) {
    (void)blas;
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "this build has no OpenBLAS; use the native back end, or build with "
                   "-DTTRAIN_LINK_OPENBLAS and -lopenblas in place of -DTTRAIN_NO_OPENBLAS");
}

static void blas_unload(tt_blas *blas) {
    (void)blas;
}

#elif defined(TTRAIN_LINK_OPENBLAS)

blas_sgemm cblas_sgemm;
int openblas_get_parallel(void);
int openblas_get_num_threads(void);
void openblas_set_num_threads(int threads);
char *openblas_get_config(void);

static bool blas_load(tt_blas *blas, tt_error *error) {
    (void)error;
    blas->sgemm = cblas_sgemm;
    blas->get_parallel = openblas_get_parallel;
    blas->get_threads = openblas_get_num_threads;
    blas->set_threads = openblas_set_num_threads;
    blas->get_config = openblas_get_config;
    return true;
}

static void blas_unload(tt_blas *blas) {
    (void)blas;
}

#else

#include <dlfcn.h>

/* As it loads, OpenBLAS starts a thread with a buffer for every further core that the caller may
 * run on. We would use none of them, so for that moment the caller keeps to one core. */
static void *blas_open_library(void) {
    cpu_set_t one;
    CPU_ZERO(&one);
    int core = sched_getcpu();
    if (core >= 0)
        CPU_SET((size_t)core, &one);
    cpu_set_t allowed = tt_run_on_cores(&one);
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    tt_run_on_cores(&allowed);
    return library;
}

/* `slot` points to a function pointer, to which ISO C has no cast from dlsym's result. */
static bool blas_find(const tt_blas *blas, const char *name, void *slot) {
    void *symbol = dlsym(blas->library, name);
    memcpy(slot, (const void *)&symbol, sizeof symbol);
    return symbol != NULL;
}

static bool blas_load(tt_blas *blas, tt_error *error) {
    blas->library = blas_open_library();
    if (blas->library && blas_find(blas, "cblas_sgemm", (void *)&blas->sgemm) &&
        blas_find(blas, "openblas_get_parallel", (void *)&blas->get_parallel) &&
        blas_find(blas, "openblas_get_num_threads", (void *)&blas->get_threads) &&
        blas_find(blas, "openblas_set_num_threads", (void *)&blas->set_threads) &&
        blas_find(blas, "openblas_get_config", (void *)&blas->get_config))
        return true;
    return tt_fail(error, TTRAIN_ERROR_UNSUPPORTED,
                   "cannot load OpenBLAS (%s); install it (on Debian: apt install "
                   "libopenblas0-pthread), or use the native back end",
                   dlerror());
}

static void blas_unload(tt_blas *blas) {
    if (blas->library)
        dlclose(blas->library);
}

#endif

/* OpenBLAS maps a buffer for each concurrent call, and retries for ever if it cannot. */
static bool blas_check_room(int callers, tt_error *error) {
    enum { BUFFER_MIB = 129 };
    void *volatile buffer = NULL; /* or the compiler would take the allocation out */
    if ((size_t)callers <= (PTRDIFF_MAX >> 20) / BUFFER_MIB)
        buffer = malloc((size_t)callers * BUFFER_MIB << 20);
    bool fits = buffer != NULL;
    free(buffer);
    return fits || tt_fail(error, TTRAIN_ERROR_MEMORY,
                           "OpenBLAS needs %d MiB of address space for each of %d threads, which "
                           "this process cannot have; use fewer threads or the native back end",
                           BUFFER_MIB, callers);
}

tt_blas *tt_blas_open(int threads, tt_error *error) {
    tt_blas *blas = calloc(1, sizeof *blas);
    if (!blas)
        return (void)tt_fail_memory(error), NULL;
    bool loaded = blas_load(blas, error);
    blas->takes_turns = loaded && blas->get_parallel() == 0;
    if (!loaded || !blas_check_room(blas->takes_turns ? 1 : threads, error)) {
        blas_unload(blas);
        free(blas);
        return NULL;
    }
    pthread_mutex_lock(&blas_process.mutex);
    if (blas_process.users++ == 0) {
        blas_process.threads_before = blas->get_threads();
        blas->set_threads(1);
    }
    pthread_mutex_unlock(&blas_process.mutex);
    return blas;
}

void tt_blas_close(tt_blas *blas) {
    if (!blas)
        return;
    pthread_mutex_lock(&blas_process.mutex);
    if (--blas_process.users == 0)
        blas->set_threads(blas_process.threads_before);
    pthread_mutex_unlock(&blas_process.mutex);
    blas_unload(blas);
    free(blas);
}

const char *tt_blas_describe(const tt_blas *blas) {
    return blas->get_config();
}

static bool blas_is_row_major(tt_matrix matrix, size_t columns) {
    return matrix.column_step == 1 && matrix.row_step >= columns;
}

bool tt_blas_takes(tt_matrix matrix, size_t rows, size_t columns) {
    return rows > 0 && columns > 0 && TT_MAX(rows, columns) <= INT_MAX &&
           TT_MAX(matrix.row_step, matrix.column_step) <= INT_MAX &&
           (blas_is_row_major(matrix, columns) ||
            blas_is_row_major(tt_matrix_transposed(matrix), rows));
}

void tt_blas_multiply(tt_blas *blas, size_t m, size_t n, size_t k, tt_matrix a, tt_matrix b,
                      float *c, size_t c_step, bool accumulate) {
    bool a_as_is = blas_is_row_major(a, k), b_as_is = blas_is_row_major(b, n);
    if (blas->takes_turns)
        pthread_mutex_lock(&blas_process.mutex);
    blas->sgemm(BLAS_ROW_MAJOR, a_as_is ? BLAS_AS_IS : BLAS_TRANSPOSED,
                b_as_is ? BLAS_AS_IS : BLAS_TRANSPOSED, (int)m, (int)n, (int)k, 1, a.data,
                (int)(a_as_is ? a.row_step : a.column_step), b.data,
                (int)(b_as_is ? b.row_step : b.column_step), accumulate ? 1 : 0, c, (int)c_step);
    if (blas->takes_turns)
        pthread_mutex_unlock(&blas_process.mutex);
}
