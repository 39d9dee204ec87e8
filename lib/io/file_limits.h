/* The most that the readers take from a file. docs/checkpoint.md states these. Each is far above
 * real use, and whatever ttrain writes is within them. */
#ifndef TT_IO_FILE_LIMITS_H
#define TT_IO_FILE_LIMITS_H

enum {
    /* Packed bytes that are not an array may unpack to this much, and to so many more for each. */
    TT_MAX_UNPACKED_FREELY = 64 << 20,
    TT_MAX_UNPACKING_RATIO = 250,

    TT_MAX_NPY_HEADER = 65535,
    TT_MAX_ZIP_MEMBERS = 100000,
    TT_MAX_CHECKPOINT_MEMBERS = 1000,

    /* A JSON value takes about 100 bytes of memory. The first limit is for headers, indexes and
     * settings. data.json can hold all the columns, features and labels below. */
    TT_MAX_JSON_VALUES = 2000000,
    TT_MAX_FITTED_VALUES = 10000000,

    /* Of a safetensors file, or of all its shards together. The first is the format's own. */
    TT_MAX_TENSOR_HEADER = 100000000,
    TT_MAX_FILE_TENSORS = 250000,
    TT_MAX_TENSOR_NAME = 1024,
    TT_MAX_SHARDS = 4096,

    /* Of a published model: the bytes of a file that is not its weights, and the modules of
     * sentence-transformers. */
    TT_MAX_HUB_FILE = 128 << 20,
    TT_MAX_HUB_MODULES = 64,
    TT_MAX_BASE_FILES = TT_MAX_SHARDS + TT_MAX_HUB_MODULES + 64, /* that a run lists */

    /* A published model's config.json: the keys of its top level, and the values that all its
     * architecture's expressions look at together. */
    TT_MAX_CONFIG_KEYS = 1000,
    TT_MAX_CONFIG_READS = 5000000,

    TT_MAX_COLUMNS = 500000,
    TT_MAX_CELL_BYTES = 16 << 20,
    TT_MAX_FEATURES = 2000000,
    TT_MAX_LABELS = 1000000, /* or items of a log */

    /* Of a Jinja template, and of one rendering. A step is an operation, or 8 bytes read. */
    TT_MAX_TEMPLATE_BYTES = 256 << 10,
    TT_MAX_TEMPLATE_NAME = 128,
    TT_MAX_TEMPLATE_DEPTH = 64, /* a level may take 1.4 KiB of stack */
    TT_MAX_TEMPLATE_STEPS = 20000000,
    TT_MAX_TEMPLATE_MEMORY = 256 << 20,
    TT_MAX_CHAT_MESSAGES = 10000,
    TT_MAX_STOP_TOKENS = 64,
    TT_MAX_TOKENIZER_SETTINGS = 1000, /* keys of tokenizer_config.json */

    /* Of tokenizer.json. The steps are those of each part, such as the normalizer. */
    TT_MAX_TOKENIZER_BYTES = 128 << 20,
    TT_MAX_TOKENS = 2000000,
    TT_MAX_MERGES = 4000000,
    TT_MAX_TOKEN_BYTES = 4096,
    TT_MAX_TOKENIZER_STEPS = 32,
    /* Of tokenizing one text. The growth and the steps are for each of its bytes. */
    TT_MAX_TOKENIZED_BYTES = 256 << 20,
    TT_MAX_TOKENIZER_GROWTH = 32,
    TT_MAX_REGEX_STEPS = 1000,
    TT_MAX_REGEX_MEMORY = 64 << 20,

    /* A JSON record, or a line that is a row of text; and the keys that records may have between
     * them, where those stand for columns. */
    TT_MAX_RECORD_BYTES = 64 << 20,
    TT_MAX_RECORD_KEYS = 1000,

    TT_MAX_FOLDER_DEPTH = 64,
    TT_MAX_REVISITED_FOLDERS = 1000 /* that links lead to once more */
};

#endif
