#include "kernel/kernels.h"
#include "kernel/vocabulary.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TT_ISA(name) name##_avx2
#define TT_ISA_NAME "avx2"
TT_TARGET_BEGIN("avx2,fma,f16c")
#include "kernel/isa/avx2.h"

#include "kernel/body/all.inc"
TT_TARGET_END
#undef TT_ISA
#undef TT_ISA_NAME
#endif
