#include "spec/data_settings.h"

#include <string.h>

#define DATA_KIND_NAME(name) #name,
static const char *const data_kind_choices[] = {TT_EACH_DATA_KIND(DATA_KIND_NAME) NULL};
static const char *const table_header_choices[] = {"present", "absent", NULL};
static const char *const table_decimal_choices[] = {"point", "comma", NULL};
static const char *const date_order_choices[] = {"dmy", "mdy", NULL};
static const char *const na_label_choices[] = {"class", "missing", NULL};
static const char *const window_label_choices[] = {"last", "majority", NULL};
static const char *const text_layout_choices[] = {"json", "table", "text", "lines", NULL};
static const char *const interpolation_choices[] = {"bilinear", "bicubic", NULL};
static const char *const resize_order_choices[] = {"rows", "pillow", NULL};
static const char *const crop_rounding_choices[] = {"even", "down", NULL};

const tt_option tt_data_options[] = {
    {TT_CHOICE(tt_data_settings, type), .fallback = "null", .choices = data_kind_choices,
     .help = "What the model reads. By default that follows from the file and the inputs. Array "
             "files are always read as arrays."},
    {TT_NUMBER(tt_data_settings, divide_by), .fallback = "1", .range = TT_POSITIVE,
     .help = "Float inputs are first divided by this: 255 for pixels."},
    {TT_NUMBERS(tt_data_settings, mean), .fallback = "0",
     .help = "Then this is subtracted: one number, or one for each channel."},
    {TT_NUMBERS(tt_data_settings, std), .fallback = "1", .range = TT_POSITIVE,
     .help = "Then they are divided by this, likewise."},
    {TT_STRING(tt_data_settings, encoding), .fallback = "null",
     .help = "The encoding of a table, a log or a text that is neither UTF-8 nor marked as UTF-16 "
             "or UTF-32, by iconv's name for it (`{data.encoding}`)."},
    {TT_CHOICE(tt_data_settings, date_order), .fallback = "null", .choices = date_order_choices,
     .help = "Whether 3/4/2024 starts with the day or the month (`{data.date_order}`). By default "
             "each column's dates show it."},

    /* Tables */
    {TT_ANY(tt_data_settings, target), .fallback = "null",
     .help = "Tables: the column to predict, by name or by number from 1, or a list of them "
             "(`{data.target}`)."},
    {TT_ANY(tt_data_settings, ignore), .fallback = "null",
     .help = "Tables: columns to leave out (`{data.ignore}`)."},
    {TT_ANY(tt_data_settings, numeric), .fallback = "null",
     .help = "Tables: columns to read as numbers, whatever they look like. Text in them counts as "
             "missing."},
    {TT_ANY(tt_data_settings, categorical), .fallback = "null",
     .help = "Tables: columns to read as categories, whatever they look like."},
    {TT_CHOICE(tt_data_settings, header), .fallback = "null", .choices = table_header_choices,
     .help = "Tables: whether the training file has a header. By default its first rows show "
             "that."},
    {TT_CHOICE(tt_data_settings, decimal), .fallback = "null", .choices = table_decimal_choices,
     .help = "Tables: the decimal mark. By default each file's numbers show it."},
    {TT_CHOICE(tt_data_settings, na_label), .fallback = "null", .choices = na_label_choices,
     .help = "Tables: whether a label such as `NA`, `null` or `?` is a class or a missing label. "
             "By default it is refused, except for `NA` among codes such as `EU`."},
    {TT_ANY(tt_data_settings, recording), .fallback = "null",
     .help = "Series: a column that names each row's recording. No window spans two."},
    {TT_INT(tt_data_settings, stride), .fallback = "1", .range = TT_POSITIVE,
     .help = "Series: the rows from the start of one window to that of the next."},
    {TT_CHOICE(tt_data_settings, window_label), .fallback = "\"last\"",
     .choices = window_label_choices,
     .help = "Series: a window has the label of its last row, or the commonest among its rows."},

    /* Events */
    {TT_ANY(tt_data_settings, item), .fallback = "null",
     .help = "Events: the column that says what was chosen (`{data.item}`)."},
    {TT_ANY(tt_data_settings, user), .fallback = "null",
     .help = "Events: the column that says by whom (`{data.user}`). Without it, or with `false`, "
             "the log is one person's."},
    {TT_ANY(tt_data_settings, time), .fallback = "null",
     .help = "Events: the column that says when (`{data.time}`). Without it, or with `false`, the "
             "rows are in order. Series: the clock, if its name does not show that."},
    {TT_FLAG(tt_data_settings, exclude_seen), .fallback = "false",
     .help = "Events: never rank an item that the user has already had (`{data.exclude_seen}`)."},

    /* Tokens */
    {TT_ANY(tt_data_settings, text), .fallback = "null",
     .help = "Tokens: the column or the key that holds the text, or two that hold a pair "
             "(`{data.text}`). By default it is `text`, or the only one beside the target."},
    {TT_CHOICE(tt_data_settings, layout), .fallback = "null", .choices = text_layout_choices,
     .help = "Tokens: whether the file holds JSON records, a table, one running text, or a text on "
             "each line. By default its name and its start show that."},
    {TT_INT(tt_data_settings, context), .fallback = "null", .range = TT_POSITIVE,
     .help = "Tokens: the most that the model can take in a row. An architecture sets it."},
    {TT_INT(tt_data_settings, max_tokens), .fallback = "null", .range = TT_POSITIVE,
     .help = "Tokens: a lower limit on a row (`{data.max_tokens}`). A language model's plain text "
             "is split to fit, and any other row that is longer is refused."},
    {TT_FLAG(tt_data_settings, truncate), .fallback = "false",
     .help = "Tokens: cut the end off a row that is too long, and say how many were cut "
             "(`{data.truncate}`)."},
    {TT_FLAG(tt_data_settings, special_tokens), .fallback = "false",
     .help = "Tokens: a special token that a plain text spells out is that token, as in chats that "
             "were rendered beforehand. It never applies to messages."},

    /* Images */
    {TT_INT(tt_data_settings, resize), .fallback = "null", .range = TT_POSITIVE,
     .help = "Images: the length of the shorter side before the input's size is cropped out. By "
             "default an image just covers the input."},
    {TT_FLAG(tt_data_settings, stretch), .fallback = "false",
     .help = "Images: resize both sides, to `resize` or the input's size, whatever the "
             "proportions."},
    {TT_CHOICE(tt_data_settings, interpolation), .fallback = "\"bilinear\"",
     .choices = interpolation_choices,
     .help = "Images: the filter that resizes them. Both antialias, and are Pillow's."},
    {TT_CHOICE(tt_data_settings, resize_order), .fallback = "\"rows\"",
     .choices = resize_order_choices,
     .help = "Images: whether a file's rows are resized first, which takes least memory, or the "
             "axis that Pillow 13 would start with. A pixel may differ by 1."},
    {TT_CHOICE(tt_data_settings, crop_rounding), .fallback = "\"even\"",
     .choices = crop_rounding_choices,
     .help = "Images: where a centre crop starts if that falls between two pixels. torchvision and "
             "timm round to the even one, and transformers rounds down."},
    {TT_FLAG(tt_data_settings, random_crop), .fallback = "false",
     .help = "Images: in training, crop at a random place instead of the centre."},
    {TT_INT(tt_data_settings, crop_padding), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "Images: how many black pixels a random crop may take from beyond each edge."},
    {TT_FLAG(tt_data_settings, random_flip), .fallback = "false",
     .help = "Images: in training, mirror half of them from left to right."},
    {TT_INT(tt_data_settings, max_pixels), .fallback = "128000000", .range = TT_POSITIVE,
     .help = "Images: a file with more pixels than this is not decoded."},

    {0},
};

bool tt_data_setting_is_given(const tt_data_settings *settings, const char *key) {
    const tt_option *option = tt_data_options;
    while (option->name && strcmp(option->name, key) != 0)
        option++;
    const void *value = (const char *)settings + option->offset;
    if (option->type == TT_OPTION_FLAG)
        return option->name && *(const bool *)value;
    if (option->type == TT_OPTION_INT || option->type == TT_OPTION_CHOICE)
        return *(const int64_t *)value != TT_UNSET;
    return *(const void *const *)value != NULL;
}
