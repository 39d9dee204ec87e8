/* Stands in for Criterion where it cannot run: in a static program under qemu. It has only what
 * the tests of kernels, products and operators use. tests/cross/runner.c runs them. */
#ifndef TESTS_CROSS_CRITERION_H
#define TESTS_CROSS_CRITERION_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

typedef struct cross_test {
    const char *name;
    void (*run)(void);
    pid_t process;
    struct cross_test *next;
} cross_test;

void cross_register(cross_test *test);
/* Prints a line. The format starts with a space, since that of an assertion may be absent. */
__attribute__((format(printf, 3, 4))) void cross_say(const char *file, int line, const char *format,
                                                     ...);
void cross_fail(void);
_Noreturn void cross_abort(void);
_Noreturn void cross_skip(void);

#define Test(suite, name)                                                           \
    static void suite##_##name##_run(void);                                         \
    __attribute__((constructor)) static void suite##_##name##_register(void) {      \
        static cross_test test = {#suite "/" #name, suite##_##name##_run, 0, NULL}; \
        cross_register(&test);                                                      \
    }                                                                               \
    static void suite##_##name##_run(void)

#define CROSS_SAY(...) cross_say(__FILE__, __LINE__, " " __VA_ARGS__)
/* Criterion too is silent unless asked. */
#define cr_log_info(...) (false ? CROSS_SAY(__VA_ARGS__) : (void)0)
#define cr_skip_test(...) (CROSS_SAY(__VA_ARGS__), cross_skip())
#define cr_assert_fail(...) (CROSS_SAY(__VA_ARGS__), cross_abort())
#define cr_assert(holds, ...) ((holds) ? (void)0 : cr_assert_fail(__VA_ARGS__))
#define cr_expect(holds, ...) ((holds) ? (void)0 : (CROSS_SAY(__VA_ARGS__), cross_fail()))

#endif
