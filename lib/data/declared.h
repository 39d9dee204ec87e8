/* What a spec says, read from its raw JSON before the data has supplied its vars. Whatever is wrong
 * there is left for the spec's reader to report. All is borrowed from the document. */
#ifndef TT_DATA_DECLARED_H
#define TT_DATA_DECLARED_H

#include "base/json.h"
#include "base/shape.h"

/* A key of one of the document's objects, or the var that it names. */
const cJSON *tt_declared_value(const cJSON *document, const cJSON *object, const char *key);

/* Whether that is this text. */
bool tt_declares(const cJSON *document, const cJSON *object, const char *key, const char *text);
bool tt_declares_loss(const cJSON *document, const char *type);

const cJSON *tt_declared_first_input(const cJSON *document);

/* Lengths that are not known yet are -1. Returns the axis of "$features", or -1. */
int tt_declared_shape(const cJSON *document, const cJSON *input, tt_shape *shape);

/* How many numbers a row of the first input has; 0 if that is not known yet. */
size_t tt_declared_width(const cJSON *document);

#endif
