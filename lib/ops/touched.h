/* The rows of a table that have a sparse gradient, as a TT_INT32 state with a bit for each row. The
 * gradient's other rows are undefined. Tasks that change the bits must own whole words. */
#ifndef TT_OPS_TOUCHED_H
#define TT_OPS_TOUCHED_H

#include "base/size.h"
#include "graph/graph.h"

enum { TT_TOUCHED_WORD = 32 };

/* A table's rows lie along its first axis. Those of a bias are single numbers. */
static inline size_t tt_table_width(const tt_shape *table) {
    return tt_shape_span(table, 1, table->rank);
}

/* The rows of a task, if a table is shared out among at most `tasks`. */
static inline size_t tt_touched_block(size_t rows, size_t tasks) {
    return tt_round_up(tt_divide_up(rows, tasks), TT_TOUCHED_WORD);
}

static inline bool tt_is_touched(const uint32_t *touched, size_t row) {
    return touched[row / TT_TOUCHED_WORD] >> row % TT_TOUCHED_WORD & 1;
}

static inline void tt_touch(uint32_t *touched, size_t row) {
    touched[row / TT_TOUCHED_WORD] |= 1U << row % TT_TOUCHED_WORD;
}

/* The first touched row from `row` on, or `end` if none comes before that. */
static inline size_t tt_next_touched(const uint32_t *touched, size_t row, size_t end) {
    for (; row < end; row += TT_TOUCHED_WORD - row % TT_TOUCHED_WORD) {
        uint32_t rest = touched[row / TT_TOUCHED_WORD] >> row % TT_TOUCHED_WORD;
        if (rest)
            return TT_MIN(row + (size_t)__builtin_ctz(rest), end);
    }
    return end;
}

#endif
