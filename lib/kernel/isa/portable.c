#include "kernel/kernels.h"
#include "kernel/vocabulary.h"

#define TT_ISA(name) name##_portable
#define TT_ISA_NAME "portable"
#include "kernel/isa/portable.h"

#include "kernel/body/all.inc"
#undef TT_ISA
#undef TT_ISA_NAME
