/* The loop over time of a recurrent layer, for any cell. Everything is borrowed, and nothing here
 * allocates or fails. Below, H is the number of units and G the cell's number of gates.
 *
 * Rows of the batch do not depend on each other, so a thread takes a block of them through all the
 * steps without waiting for another. The bits do not depend on the blocks. */
#ifndef TT_COMPUTE_RECURRENCE_H
#define TT_COMPUTE_RECURRENCE_H

#include "compute/compute.h"

typedef struct {
    tt_cell cell;
    size_t rows, steps, units, directions;
    bool last_only; /* the output is [rows, directions * H], not [rows, steps, directions * H] */

    /* [rows, steps], at most one of them. A step where it is 0 keeps the state and outputs 0. */
    const float *float_mask;
    const int32_t *integer_mask;
} tt_recurrence;

/* One direction. Those that tt_cell_step explains are [rows, steps, G * H or H] here. */
typedef struct {
    const float *input;
    const float *weight, *bias;       /* [G * H, H], and [G * H] or NULL */
    float *gates, *memory, *previous; /* for backward, each unless NULL; `gates` may be `input` */
} tt_sweep;

typedef struct {
    size_t direction; /* 1 is the one that reads from the end */
    const float *weight, *gates, *memory, *previous;
    const float *d_output;   /* of all directions */
    float *d_input, *d_sums; /* the former may be `gates`, and the latter NULL */
} tt_sweep_back;

size_t tt_recurrence_scratch(const tt_compute *compute, const tt_recurrence *recurrence);
void tt_recurrence_run(const tt_compute *compute, const tt_recurrence *recurrence,
                       const tt_sweep *sweeps, float *output, void *scratch);

size_t tt_recurrence_back_scratch(const tt_compute *compute, const tt_recurrence *recurrence);
void tt_recurrence_run_back(const tt_compute *compute, const tt_recurrence *recurrence,
                            const tt_sweep_back *sweep, void *scratch);

#endif
