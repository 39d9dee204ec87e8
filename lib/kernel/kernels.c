#include "kernel/kernels.h"

#include "base/suggest.h"

#include <string.h>

const tt_kernels *tt_kernels_usable(size_t index) {
    const tt_kernels *usable[3];
    size_t count = 0;
#if defined(__x86_64__)
    /* These also ask whether the operating system saves the wide registers. */
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        usable[count++] = &tt_kernels_avx512;
    if (avx2)
        usable[count++] = &tt_kernels_avx2;
#elif defined(__aarch64__)
    usable[count++] = &tt_kernels_neon;
#endif
    usable[count++] = &tt_kernels_portable;
    return index < count ? usable[index] : NULL;
}

const tt_kernels *tt_kernels_find(const char *isa, tt_error *error) {
    const tt_kernels *kernels;
    for (size_t i = 0; (kernels = tt_kernels_usable(i)); i++)
        if (!isa || strcmp(isa, kernels->isa) == 0)
            return kernels;

    static const char *const known[] = {"avx512", "avx2", "neon", "portable"};
    tt_suggestion suggestion = {.typed = isa};
    for (size_t i = 0; isa && i < TT_COUNT(known); i++) {
        if (strcmp(isa, known[i]) == 0) {
            tt_error_set(error, TTRAIN_ERROR_UNSUPPORTED, "this CPU cannot run %s; its best is %s",
                         isa, tt_kernels_usable(0)->isa);
            return NULL;
        }
        tt_suggestion_offer(&suggestion, known[i]);
    }
    tt_error_set(error, TTRAIN_ERROR_USAGE, "unknown instruction set \"%s\"", isa);
    tt_suggestion_append(&suggestion, error);
    return NULL;
}
