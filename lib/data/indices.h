/* Fields of labels or ids: whole numbers, in whatever type the file has, that operators use as
 * indices. */
#ifndef TT_DATA_INDICES_H
#define TT_DATA_INDICES_H

#include "data/dataset.h"
#include "data/source.h"

/* Checks every value against the port's `limit`, and gives the range of those that it does not
 * ignore: 0 to 0 if there are none. `noun` is "label" or "id". */
bool tt_indices_check(const tt_field *field, const tt_port *port, const char *noun,
                      tt_value_range *range, tt_error *error);

/* Refuses rows that each hold one weight for every class, where the port takes a class's number. */
bool tt_indices_refuse_one_hot(const tt_field *field, const tt_port *port, tt_error *error);

#endif
