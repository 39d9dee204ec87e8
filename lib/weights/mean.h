/* The weighted mean of safetensors files that hold the same tensors, taken a file at a time. It
 * owns a copy of the first file's tensors, and sums in double for those that differ among the
 * files. Tensors with an `origin` are borrowed instead, and not read while every file has that one.
 * Zeroed, it is empty. */
#ifndef TT_WEIGHTS_MEAN_H
#define TT_WEIGHTS_MEAN_H

#include "format/safetensors.h"

typedef struct {
    tt_store store; /* the first file's tensors, by name; once finished, the means */
    double **sums;  /* for each state; NULL while every file has had the same bytes for it */
    double weight;  /* of the files so far */
} tt_tensor_mean;

/* Refuses other names or shapes than the first file's, and values that are not finite, but for
 * -infinity in a tensor that is the same in every file. The caller adds the file's name. */
bool tt_tensor_mean_add(tt_tensor_mean *mean, const tt_safetensors *file, double weight,
                        tt_error *error);

/* Needs a weight above 0. Of tensors that differed, floats become float32, and integers are rounded
 * to the nearest, halves away from 0. */
bool tt_tensor_mean_finish(tt_tensor_mean *mean, tt_error *error);

void tt_tensor_mean_free(tt_tensor_mean *mean);

#endif
