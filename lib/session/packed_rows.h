/* Measures a dataset's rows of mixed length, and deals them out to a packed program. */
#ifndef TT_SESSION_PACKED_ROWS_H
#define TT_SESSION_PACKED_ROWS_H

#include "session/runner.h"

/* What a program needs for any batch of the runner's subset, in any order. */
bool tt_measure_packed_rows(const tt_runner *runner, size_t batch_size, tt_packed_request *request,
                            tt_error *error);

/* Resizes the program for as many of a batch's rows as it has room for, from the `first` on. That
 * is at least one. */
void tt_pack_rows(tt_program *program, const tt_dataset *dataset, const size_t *batch, size_t first,
                  size_t end);

#endif
