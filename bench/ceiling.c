#include "ceiling.h"

#include "base/clock.h"
#include "kernel/vocabulary.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TT_ISA(name) name##_avx2
TT_TARGET_BEGIN("avx2,fma")
#include "kernel/isa/avx2.h"

#include "ceiling.inc"
TT_TARGET_END
#undef TT_ISA

#define TT_ISA(name) name##_avx512
TT_TARGET_BEGIN("avx512f,avx512dq,avx512vl,avx2,fma")
#include "kernel/isa/avx512.h"

#include "ceiling.inc"
TT_TARGET_END
#undef TT_ISA

#elif defined(__aarch64__)
#include <arm_neon.h>

#define TT_ISA(name) name##_neon
#include "kernel/isa/neon.h"

#include "ceiling.inc"
#undef TT_ISA
#endif

static const struct {
    const char *isa;
    double (*run)(size_t passes);
} loops[] = {
#if defined(__x86_64__)
    {"avx2", multiply_add_avx2},
    {"avx512", multiply_add_avx512},
#elif defined(__aarch64__)
    {"neon", multiply_add_neon},
#endif
    {NULL, NULL},
};

double measure_ceiling(const char *isa) {
    enum { BURSTS = 200, PASSES = 500000 };
    double best = 0;
    for (size_t i = 0; loops[i].isa; i++) {
        for (int burst = 0; burst < BURSTS && strcmp(loops[i].isa, isa) == 0; burst++) {
            double start = tt_seconds(), flops = loops[i].run(PASSES);
            best = fmax(best, flops / (tt_seconds() - start) * 1e-9);
        }
    }
    return best;
}
