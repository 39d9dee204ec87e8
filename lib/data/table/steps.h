/* The steps that reader.c takes a table through, in order. Between them it calls profile.h,
 * order.h and rows.h, which these steps build on too. */
#ifndef TT_DATA_TABLE_STEPS_H
#define TT_DATA_TABLE_STEPS_H

#include "data/table/table.h"

/* columns.c: sets the window's length and the order of its axes, by the model's input. */
bool tt_table_choose_window(tt_table *table, tt_error *error);

/* Makes the file's columns the table's, with the roles that the settings give them. */
bool tt_table_assign_columns(tt_table *table, bool with_target, tt_error *error);

/* Finds the fitted columns in the file. */
bool tt_table_match_columns(tt_table *table, tt_error *error);

/* Whether a file that may be no table at all has the fitted columns: by their names, or if training
 * had none, by their number and the first row. */
bool tt_table_is_like_training(tt_table *table, tt_error *error);

/* Whether the cell is one of the model's labels, or a number. */
bool tt_table_could_be_target(const tt_table *table, const char *cell);

/* roles.c: makes each input a number or a category, or leaves it out. `width` is how many
 * features the spec asks for, or 0. */
bool tt_table_decide_roles(tt_table *table, size_t width, tt_error *error);

/* split.c: sets the dataset's `used` and `held_out`, and adds to its `trained`. */
bool tt_table_split(tt_table *table, tt_error *error);

/* labels.c: makes a class of each label that the training examples have. */
bool tt_table_fit_labels(tt_table *table, tt_error *error);

/* Whether they are numbers that do not seem to be classes. */
bool tt_table_labels_are_quantity(const tt_table *table);

/* Gives this file's labels their classes, and sets apart the examples of those that have none. */
bool tt_table_match_labels(tt_table *table, bool extends, tt_error *error);

/* fit.c: learns scales and categories from the training examples. `width` is as above. */
bool tt_table_fit(tt_table *table, size_t width, tt_error *error);

/* Fails if a fitted model is to train on many rows of categories that it has no features for. */
bool tt_table_check_categories(tt_table *table, tt_error *error);

/* fitted.c: these write and read what a checkpoint keeps. */
bool tt_table_write_fitted(const tt_table *table, tt_error *error);
bool tt_table_read_fitted(tt_table *table, const tt_fitted *fitted, tt_error *error);
bool tt_table_read_fitted_target(tt_table *table, const tt_fitted_target *target, tt_error *error);

#endif
