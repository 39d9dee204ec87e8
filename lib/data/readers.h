/* The readers, and which of them suits a file and a model. */
#ifndef TT_DATA_READERS_H
#define TT_DATA_READERS_H

#include "data/dataset.h"

extern const tt_reader tt_reader_arrays;
extern const tt_reader tt_reader_table;
extern const tt_reader tt_reader_text;
extern const tt_reader tt_reader_images;
extern const tt_reader tt_reader_events;

/* For a dataset whose settings have been read. */
const tt_reader *tt_choose_reader(const tt_dataset *dataset, const tt_data_context *context,
                                  tt_error *error);

#endif
