/* A spec's "data": how files become tensors. It can be read before the rest of the spec, whose
 * sizes may depend on the data. */
#ifndef TT_SPEC_DATA_SETTINGS_H
#define TT_SPEC_DATA_SETTINGS_H

#include "base/options.h"

/* The registry of the kinds of data, which are the choices of "type". Each has a folder in data/
 * that defines tt_reader_<name>: see data/reader.h. */
#define TT_EACH_DATA_KIND(KIND) \
    KIND(arrays) KIND(table) KIND(events) KIND(text) KIND(images) KIND(tokens)

/* The choices of "header", "decimal", "date_order", "na_label", "window_label" and "layout". */
enum { TT_HEADER_PRESENT, TT_HEADER_ABSENT };
enum { TT_DECIMAL_POINT, TT_DECIMAL_COMMA };
enum { TT_DAY_FIRST, TT_MONTH_FIRST };
enum { TT_NA_IS_CLASS, TT_NA_IS_MISSING };
enum { TT_LABEL_LAST, TT_LABEL_MAJORITY };
enum { TT_LAYOUT_JSON, TT_LAYOUT_TABLE, TT_LAYOUT_TEXT, TT_LAYOUT_LINES };

/* Those of "interpolation", "resize_order" and "crop_rounding". */
enum { TT_BILINEAR, TT_BICUBIC };
enum { TT_RESIZE_ROWS_FIRST, TT_RESIZE_AS_PILLOW };
enum { TT_CROP_TO_EVEN, TT_CROP_DOWN };

typedef struct {
    /* A float input x enters the model as (x / divide_by - mean) / std. `mean` and `std` have one
     * item, or one for each index of a row's first axis. */
    double divide_by;
    tt_numbers mean, std;

    int64_t type; /* an index into the registry, or TT_UNSET */

    const char *encoding; /* of a table, a log or a text; or NULL */
    int64_t date_order;   /* as above, or TT_UNSET */

    /* Tables. A column is a name, or a number counted from 1. */
    const cJSON *target, *ignore; /* a column or a list of them */
    const cJSON *numeric, *categorical, *recording;
    int64_t header, decimal, na_label; /* as above, or TT_UNSET */
    int64_t stride, window_label;

    /* Events */
    const cJSON *item, *user, *time;
    bool exclude_seen;

    /* Tokens */
    const cJSON *text;                   /* a column or a key, or a list of two */
    int64_t layout, context, max_tokens; /* or TT_UNSET */
    bool truncate, special_tokens;

    /* Images */
    int64_t resize; /* or TT_UNSET */
    int64_t interpolation, resize_order, crop_rounding, crop_padding, max_pixels;
    bool stretch, random_crop, random_flip;
} tt_data_settings;

extern const tt_option tt_data_options[];

/* Whether the setting of this key is neither null nor a flag that is off. */
bool tt_data_setting_is_given(const tt_data_settings *settings, const char *key);

#endif
