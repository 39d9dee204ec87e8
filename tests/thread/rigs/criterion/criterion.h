/* Criterion cannot start under ThreadSanitizer, which refuses the addresses that it maps. This adds
 * suites and comparisons to the stand-in that serves qemu. */
#ifndef TESTS_THREAD_RIGS_CRITERION_H
#define TESTS_THREAD_RIGS_CRITERION_H

#include "cross/criterion/criterion.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name;
    void (*init)(void), (*fini)(void);
} rig_suite;

static inline void *rig_do_nothing(void *nothing) {
    return nothing;
}

/* A suite need not be declared, or may be in another file. */
static inline void rig_enter(const rig_suite *suite) {
    /* The sanitizer starts a thread of its own with the first of ours, and some tests count. */
    pthread_t first;
    if (pthread_create(&first, NULL, rig_do_nothing, NULL) == 0)
        pthread_join(first, NULL);
    if (suite && suite->init)
        suite->init();
    if (suite && suite->fini)
        (void)atexit(suite->fini);
}

#define TestSuite(suite, ...) \
    __attribute__((weak)) const rig_suite suite##_suite = {#suite, __VA_ARGS__}

#undef Test
#define Test(suite, name)                                                           \
    extern const rig_suite suite##_suite __attribute__((weak));                     \
    static void suite##_##name##_body(void);                                        \
    static void suite##_##name##_run(void) {                                        \
        rig_enter(&suite##_suite);                                                  \
        suite##_##name##_body();                                                    \
    }                                                                               \
    __attribute__((constructor)) static void suite##_##name##_register(void) {      \
        static cross_test test = {#suite "/" #name, suite##_##name##_run, 0, NULL}; \
        cross_register(&test);                                                      \
    }                                                                               \
    static void suite##_##name##_body(void)

#define cr_assert_eq(a, b, ...) cr_assert((a) == (b), __VA_ARGS__)
#define cr_expect_eq(a, b, ...) cr_expect((a) == (b), __VA_ARGS__)
#define cr_expect_arr_eq(a, b, size, ...) \
    cr_expect(memcmp((const void *)(a), (const void *)(b), size) == 0, __VA_ARGS__)
#define cr_assert_str_neq(a, b, ...) cr_assert(strcmp(a, b) != 0, __VA_ARGS__)
#define cr_assert_str_eq(a, b, ...) cr_assert(strcmp(a, b) == 0, __VA_ARGS__)
#define cr_expect_str_eq(a, b, ...) cr_expect(strcmp(a, b) == 0, __VA_ARGS__)

#endif
