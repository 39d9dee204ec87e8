#include "kernel/kernels.h"
#include "kernel/vocabulary.h"

#if defined(__aarch64__)
#include <arm_neon.h>

#define TT_ISA(name) name##_neon
#define TT_ISA_NAME "neon"
#include "kernel/isa/neon.h"

#include "kernel/body/all.inc"
#undef TT_ISA
#undef TT_ISA_NAME
#endif
