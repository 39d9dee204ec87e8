/* Predicts for every row of some data. */
#ifndef TT_INFER_PREDICT_H
#define TT_INFER_PREDICT_H

#include "io/replace.h"
#include "session/model.h"

/* The work of ttrain_predict. */
bool tt_predict(ttrain_model *model, ttrain_data *data, const ttrain_predict_options *options,
                tt_error *error);

/* output_file.c: the .npy file of raw outputs, which appears whole or not at all. */

/* Before any work: `path` is a fitting name, and can be written. */
bool tt_output_file_check(const char *path, bool replace, tt_error *error);

/* Writes the header for float32 outputs of this shape. Give the result their elements with
 * tt_replacement_write, and end with tt_replacement_finish. */
tt_replacement *tt_output_file_begin(const char *path, const tt_shape *shape, tt_error *error);

#endif
