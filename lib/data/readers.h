/* The registry of readers, and the loading of a dataset by the one that suits it. */
#ifndef TT_DATA_READERS_H
#define TT_DATA_READERS_H

#include "data/dataset.h"

#define TT_DECLARE_READER(name) extern const tt_reader tt_reader_##name;
TT_EACH_DATA_KIND(TT_DECLARE_READER)

/* Parses data.json, and takes `json` whatever happens. The error has no place. */
tt_fitted *tt_fitted_from_json(cJSON *json, tt_error *error);

/* The reader that data.type names, or NULL. */
const tt_reader *tt_reader_of_settings(const tt_data_settings *settings);

/* Chooses a reader and has it load. It may be called again, for another model. */
bool tt_dataset_load(tt_dataset *dataset, const tt_data_context *context, tt_error *error);

/* What the reader of images fits, as yet without classes. */
tt_fitted *tt_fitted_for_images(bool drops_transparency, tt_error *error);

/* A table of numbers as the arrays x and y, for a model that was trained on arrays or scales its
 * own inputs. */
struct tt_source *tt_table_as_source(tt_dataset *dataset, tt_error *error);

#endif
