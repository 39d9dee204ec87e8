/* What the files of this folder share of a dataset that is not bound yet. */
#ifndef TT_DATA_FIELDS_H
#define TT_DATA_FIELDS_H

#include "data/dataset.h"
#include "data/source.h"

/* For one of a model's `input_count` inputs. */
bool tt_dataset_input_field(const tt_dataset *dataset, const char *name, int input_count,
                            tt_field *field, tt_error *error);

bool tt_dataset_wants_target(const tt_dataset *dataset);
bool tt_dataset_target_field(const tt_dataset *dataset, tt_field *field, tt_error *error);

#endif
