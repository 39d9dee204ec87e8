/* Token data while it is read, and the kinds of file that it comes from. */
#ifndef TT_DATA_TOKENS_SOURCES_H
#define TT_DATA_TOKENS_SOURCES_H

#include "data/table/table.h"
#include "data/text/split.h"
#include "data/tokens/encoder.h"

typedef enum {
    TT_MODEL_LANGUAGE, /* it predicts the next token */
    TT_MODEL_ENCODER,
    TT_MODEL_TWINS /* an encoder that takes a pair's texts apart */
} tt_token_model;

typedef enum { TT_INPUT_IDS, TT_INPUT_MASK, TT_INPUT_TYPES } tt_token_input;

typedef struct {
    tt_token_model model;
    tt_token_store store;
    size_t text_count;
    bool reads_targets; /* from `table` */
    bool is_divided;    /* the dataset's `used` and `held_out` are set */
    tt_table table;     /* zeroed unless the file has columns or named keys */
    tt_text_split split;

    /* Of its binding. */
    struct {
        tt_token_input kind;
        tt_dtype dtype;
    } inputs[TT_MAX_INPUTS];
    int input_count;
    int32_t ignored; /* the target of a token that is not scored */
} tt_token_data;

/* One load. The encoder gets each row. */
typedef struct {
    tt_dataset *dataset;
    const tt_data_context *context;
    tt_token_data *data;
    tt_row_encoder encoder;
    /* data.text and data.target are as they were in training, and so may not be about this file. */
    bool inherits_text, inherits_target;
    bool is_guessed; /* only its first lines show it to be JSON or a table */
    bool is_running_text;
} tt_token_load;

/* load.c: the reader's `load`. */
bool tt_tokens_load(tt_dataset *dataset, const tt_data_context *context, tt_error *error);

/* layout.c: gives one of data.layout's values. */
bool tt_tokens_choose_layout(tt_token_load *load, int64_t *layout, tt_error *error);

/* plain.c: a running text for a language model, and a text on each line. */
bool tt_tokens_read_passages(tt_token_load *load, tt_error *error);
bool tt_tokens_read_lines(tt_token_load *load, tt_error *error);

/* fields.c: JSON records, and a table. */
bool tt_tokens_read_records(tt_token_load *load, tt_error *error);
bool tt_tokens_read_table(tt_token_load *load, tt_error *error);

/* Whether the file is plainly a table like the one that the model was fitted to. */
bool tt_tokens_file_is_like_training(tt_token_load *load, bool *is_alike, tt_error *error);

#endif
