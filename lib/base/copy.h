/* Copying a batch's rows. */
#ifndef TT_BASE_COPY_H
#define TT_BASE_COPY_H

#include "base/prelude.h"

#include <string.h>

/* memcpy, a cache line at a time. For a few kilobytes or more the C library uses `rep movsb`, which
 * on AMD's cores is several times slower when the two addresses are aligned differently, as a
 * file's rows and a batch are. */
static inline void tt_copy_rows(void *to, const void *from, size_t bytes) {
    enum { LINE = 64 };
    size_t done = 0;
    for (; done + LINE <= bytes; done += LINE)
        memcpy((char *)to + done, (const char *)from + done, LINE);
    memcpy((char *)to + done, (const char *)from + done, bytes - done);
}

#endif
