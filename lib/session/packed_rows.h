/* Measures a dataset's rows of mixed length, and deals them out to a packed program. */
#ifndef TT_SESSION_PACKED_ROWS_H
#define TT_SESSION_PACKED_ROWS_H

#include "session/instance.h"

/* What a program needs for any batch of the subset, in any order. The request's `part_positions` is
 * kept. */
bool tt_measure_packed_rows(const ttrain_data *data, const tt_subset *subset, size_t batch_size,
                            tt_packed_request *request, tt_error *error);

/* Resizes the program for as many of a batch's rows as it has room for, from the `first` on. That
 * is at least one. */
void tt_pack_rows(tt_program *program, const tt_dataset *dataset, const size_t *batch, size_t first,
                  size_t end);

/* The same for `whole`, but returns `shorter` resized for those rows if it has room for them all.
 * It may be NULL. */
tt_program *tt_pack_part(tt_program *whole, tt_program *shorter, const tt_dataset *dataset,
                         const size_t *batch, size_t first, size_t end);

#endif
