/* A table whose inputs are one or two columns of text, for the reader of tokens. Its columns, its
 * labels, its numbers and its held-out rows go by the rules of any other table. */
#ifndef TT_DATA_TABLE_TEXTS_H
#define TT_DATA_TABLE_TEXTS_H

#include "data/table/table.h"

/* Whether a cell is short and no sentence, and whether it is a name such as "text" or "label". */
bool tt_could_name_column(const char *cell);
bool tt_is_usual_heading(const char *cell);

/* Makes the file's columns the table's, by its `given_text` and `given_answer`. Without the first,
 * the text is the column of that name, or the only one that is left. */
bool tt_table_assign_texts(tt_table *table, bool with_target, tt_error *error);

/* Takes the columns of a model that was fitted to such a table. If `takes_one_text`, a second is
 * not looked for. The second call finds them in this file. */
bool tt_table_read_fitted_texts(tt_table *table, const tt_data_context *context, tt_error *error);
bool tt_table_match_texts(tt_table *table, tt_error *error);

/* Fits or matches the targets, holds rows out, and lists the examples. `keeps_columns` is false
 * after tt_table_assign_texts. Labels that are plainly a quantity change the table's task. */
bool tt_table_load_text_targets(tt_table *table, const tt_data_context *context, bool keeps_columns,
                                tt_error *error);

#endif
