#include "kernel/kernels.h"
#include "kernel/vocabulary.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TT_ISA(name) name##_avx512
#define TT_ISA_NAME "avx512"
TT_TARGET_BEGIN("avx512f,avx512dq,avx512vl,avx2,fma")
#include "kernel/isa/avx512.h"

#include "kernel/body/all.inc"
TT_TARGET_END
#undef TT_ISA
#undef TT_ISA_NAME
#endif
