/* One program for every batch of rows of mixed length (see graph/packing.h).
 *
 * It is planned once, for its capacities in rows and in positions. Operators read their shapes as
 * they run, so loading a batch only shortens the axes that count those, and every tensor stays
 * where it was placed. No step compiles or allocates, and none computes padding.
 *
 * Each capacity is a prime that divides no length of the model's own. That is how such an axis is
 * known in whatever the passes have made of the graph: its length is a multiple of the prime. */
#ifndef TT_MODEL_PACKING_H
#define TT_MODEL_PACKING_H

#include "model/program.h"

/* It lives in the program's graph. */
typedef struct tt_packed_rows {
    tt_packing sequences[TT_MAX_SEQUENCES];
    size_t room[TT_MAX_SEQUENCES]; /* in positions; 0 for a sequence that is not read */
    const tt_packing *of_inputs[TT_MAX_INPUTS];
    struct packed_axis *axes;
    size_t axis_count;
} tt_packed_rows;

/* Before the graph is built: gives the program its `packed`, and the `rows` to build it for. */
bool tt_choose_capacities(tt_program *program, tt_network *network, tt_error *error);

/* After it is planned. */
bool tt_list_packed_axes(tt_program *program, tt_error *error);

/* Gives the program's values their shapes for so many rows, whose `starts` have been set. */
void tt_resize_packed(tt_program *program, size_t rows);

#endif
