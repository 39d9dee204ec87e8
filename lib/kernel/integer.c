#include "kernel/integer.h"

#include <string.h>

#if defined(TT_PORTABLE_ONLY)
#elif defined(__x86_64__)
#include <cpuid.h>

static bool x86_has_vnni(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & bit_AVX512BW) && (c & bit_AVX512VNNI);
}
#elif defined(__aarch64__)
#include <sys/auxv.h>

/* Linux's HWCAP_ASIMDDP and HWCAP2_I8MM, which older headers lack. */
enum { ARM_HAS_SDOT = 1 << 20, ARM_HAS_I8MM = 1 << 13 };
#endif

const tt_integer_kernels *tt_integer_usable(size_t index) {
    const tt_integer_kernels *usable[4];
    size_t count = 0;
#if defined(TT_PORTABLE_ONLY)
#elif defined(__x86_64__)
    const tt_kernels *floats = tt_kernels_usable(0);
    if (floats == &tt_kernels_avx512 && x86_has_vnni())
        usable[count++] = &tt_integer_vnni;
    if (floats != &tt_kernels_portable)
        usable[count++] = &tt_integer_avx2;
#elif defined(__aarch64__)
    bool has_sdot = getauxval(AT_HWCAP) & ARM_HAS_SDOT;
    if (has_sdot && (getauxval(AT_HWCAP2) & ARM_HAS_I8MM))
        usable[count++] = &tt_integer_i8mm;
    if (has_sdot)
        usable[count++] = &tt_integer_sdot;
    usable[count++] = &tt_integer_neon;
#endif
    usable[count++] = &tt_integer_portable;
    return index < count ? usable[index] : NULL;
}

const tt_integer_kernels *tt_integer_find(const tt_kernels *kernels) {
    const tt_integer_kernels *variant;
    for (size_t i = 0; (variant = tt_integer_usable(i)); i++)
        if (strcmp(variant->isa, kernels->isa) == 0)
            return variant;
    return tt_integer_usable(0); /* AVX-512 without VNNI has AVX2's */
}
