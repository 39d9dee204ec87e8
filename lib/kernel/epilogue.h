/* Element-wise work that a kernel does to its result while that is still in registers. */
#ifndef TT_KERNEL_EPILOGUE_H
#define TT_KERNEL_EPILOGUE_H

#include "base/prelude.h"

/* The stages run in this order, after any bias, and round as the separate operators would. The
 * tensors are borrowed and laid out like the result. A zeroed epilogue does nothing. */
typedef struct {
    const float *addend; /* y += addend */
    bool clamps;         /* y = min(high, max(low, y)), which keeps a NaN: relu */
    const float *gate;   /* y = low < gate && gate < high ? y : 0, the gradient of that */
    float low, high;
} tt_epilogue;

static inline bool tt_epilogue_is_empty(const tt_epilogue *epilogue) {
    return !epilogue->addend && !epilogue->clamps && !epilogue->gate;
}

/* The epilogue of the part of the result that starts at element `offset`. */
static inline tt_epilogue tt_epilogue_from(const tt_epilogue *epilogue, size_t offset) {
    tt_epilogue part = *epilogue;
    part.addend = part.addend ? part.addend + offset : NULL;
    part.gate = part.gate ? part.gate + offset : NULL;
    return part;
}

#endif
