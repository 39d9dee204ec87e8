/* Reads a text file as windows of bytes, for a language model. It fits only which bytes occur. */
#include "base/random.h"
#include "base/size.h"
#include "data/readers.h"
#include "data/text.h"

#include <string.h>

enum { DEFAULT_TEXT_WINDOW = 64 };

typedef struct {
    const tt_file *file;
    tt_bytes text; /* with no byte order mark, and LF for CRLF */
    tt_bytes used, held_out;
    tt_byte_set present;
    const char *spec_file;

    tt_text_form form;
    int32_t ignored; /* the target where a window runs past the text */
} text_data;

static bool split_text(const tt_dataset *dataset, text_data *data, tt_error *error) {
    size_t size = data->text.size, least = dataset->share > 0 ? 4 : 2, held = 0;
    if (size < least)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: expected at least %zu bytes of text, found %zu", dataset->path, least,
                       size);
    if (dataset->share > 0)
        held = TT_MIN(TT_MAX((size_t)((double)size * dataset->share + 0.5), 2), size - 2);
    data->used = (tt_bytes){data->text.data, size - held};
    data->held_out = (tt_bytes){data->text.data + size - held, held};
    return true;
}

static void collect_bytes(text_data *data, tt_bytes part) {
    for (size_t i = 0; i < part.size; i++) {
        if (i % TT_FILE_STRIDE == 0)
            tt_file_release(data->file);
        data->present.has[part.data[i]] = true;
    }
}

/* Counts the text's bytes that are not in `allowed`, and describes the first of them. */
static size_t find_other_bytes(const text_data *data, const tt_byte_set *allowed, tt_error *first) {
    bool any = false;
    for (int byte = 0; byte < TT_BYTE_VALUES; byte++)
        any |= data->present.has[byte] && !allowed->has[byte];
    size_t count = 0, line = 1, column = 0;
    for (size_t i = 0; any && i < data->text.size; i++) {
        if (i % TT_FILE_STRIDE == 0)
            tt_file_release(data->file);
        uint8_t byte = data->text.data[i];
        column += column == 0 || (byte & 0xc0) != 0x80;
        if (!allowed->has[byte] && count++ == 0)
            tt_error_set(first, TTRAIN_ERROR_DATA, "line %zu, column %zu: byte %d", line, column,
                         byte);
        if (byte == '\n') {
            line++;
            column = 0;
        }
    }
    return count;
}

static bool fit_text(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    text_data *data = dataset->state;
    collect_bytes(data, data->used);
    tt_byte_set known = {0};
    if (context->fitted && !tt_text_known_bytes(context->fitted, &known, error))
        return tt_fail_at(error, "%s", context->fitted_file);
    if (!context->fitted && !context->may_fit)
        tt_dataset_say(dataset, true,
                       "%s was not trained on text; each byte of %s is taken as an id",
                       context->spec_file, dataset->path);
    if (!context->fitted || (context->may_fit && dataset->purpose == TT_DATA_TRAIN))
        for (int byte = 0; byte < TT_BYTE_VALUES; byte++)
            known.has[byte] |= data->present.has[byte];
    collect_bytes(data, data->held_out);

    tt_error first;
    size_t unknown = find_other_bytes(data, &known, &first);
    if (unknown)
        tt_dataset_say(dataset, true,
                       "%s: %s is not in the training text, so the model has not learnt it (%zu "
                       "such in all)",
                       dataset->path, first.message, unknown);
    if (data->present.has[0])
        tt_dataset_say(dataset, true,
                       "%s has zero bytes, which text does not; if it is UTF-16, save it as UTF-8",
                       dataset->path);
    dataset->fitted = tt_text_fitted(&known, error);
    return dataset->fitted != NULL;
}

static bool load_text(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    text_data *data = dataset->state;
    if (dataset->labels && tt_dataset_wants_target(dataset))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s is read as text, which is its own target; leave out --labels",
                       dataset->path);
    data->spec_file = tt_arena_print(&dataset->arena, error, "%s", context->spec_file);
    data->file = &dataset->file;
    data->text = dataset->file.bytes;
    if (!tt_text_clean(&data->text, data->file, &dataset->arena, error))
        return tt_fail_at(error, "%s", dataset->path);
    return data->spec_file && split_text(dataset, data, error) && fit_text(dataset, context, error);
}

static bool text_variable(const tt_dataset *dataset, const cJSON *document, const char *name,
                          int64_t *value, tt_error *error) {
    (void)document;
    *value = TT_BYTE_VALUES;
    return strcmp(name, "features") != 0 ||
           tt_fail(error, TTRAIN_ERROR_SPEC,
                   "%s is read as text, which has no \"$features\"; give the window's length",
                   dataset->path);
}

static bool complete_text_shapes(const tt_dataset *dataset, tt_port *inputs, int input_count,
                                 tt_error *error) {
    (void)dataset;
    (void)error;
    for (int i = 0; i < input_count; i++)
        for (int axis = 0; axis < inputs[i].shape.rank; axis++)
            if (inputs[i].shape.dims[axis] < 0)
                inputs[i].shape.dims[axis] = DEFAULT_TEXT_WINDOW;
    return true;
}

/* Every byte but the first is a target in one row. */
static size_t count_text_rows(const tt_text_form *form, tt_bytes part) {
    return part.size ? tt_divide_up(part.size - 1, form->every_position ? form->window : 1) : 0;
}

static bool bind_text(tt_dataset *dataset, const tt_signature *signature, tt_error *error) {
    text_data *data = dataset->state;
    if (!tt_text_form_of(signature, &data->form, error))
        return tt_fail_at(error, "%s: %s is read as text", data->spec_file, dataset->path);
    tt_byte_set usable = {0};
    for (int byte = 0; byte < data->form.limit; byte++)
        usable.has[byte] = true;
    if (find_other_bytes(data, &usable, error)) {
        tt_error_append(error, " is beyond the %d ids of %s; give it 256 embeddings and outputs",
                        data->form.limit, data->spec_file);
        return tt_fail_at(error, "%s", dataset->path);
    }
    if (data->form.every_position && !signature->target.ignores)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s: text needs a loss with an \"ignore_index\"",
                       data->spec_file);
    data->ignored = (int32_t)signature->target.ignored;
    tt_mapped_add(&dataset->mapped, data->file, data->text.data, data->form.window + 1);

    size_t used = count_text_rows(&data->form, data->used),
           held = count_text_rows(&data->form, data->held_out);
    dataset->rows = used + held;
    dataset->ranges[0] = (tt_value_range){0, data->form.limit - 1};
    if (!tt_subset_all(used, &dataset->used, error) ||
        (held && !tt_subset_all(held, &dataset->held_out, error)))
        return false;
    for (size_t i = 0; i < held; i++)
        dataset->held_out.rows[i] += used;
    if (dataset->purpose == TT_DATA_TRAIN && held)
        tt_dataset_say(dataset, false, "%s: text of %zu bytes; the last %zu are held out",
                       dataset->path, data->text.size, data->held_out.size);
    else if (dataset->purpose == TT_DATA_TRAIN)
        tt_dataset_say(dataset, false, "%s: text of %zu bytes", dataset->path, data->text.size);
    return true;
}

/* In training all windows move by up to half their length, either way, and stay inside the text. */
static size_t text_window_start(size_t window, size_t size, size_t row, const tt_batch *batch) {
    if (!batch->varies || size <= window)
        return row * window;
    size_t moved = row * window + (size_t)(tt_random_bits(batch->epoch_key, 0) % window);
    return TT_MIN(moved - TT_MIN(moved, window / 2), size - 1 - window);
}

/* The bound is for a mapped file that has been overwritten since its check. */
static void copy_text_ids(const tt_text_form *form, tt_bytes part, size_t start, size_t count,
                          int32_t filler, int32_t *to) {
    for (size_t i = 0; i < count; i++)
        to[i] = start + i < part.size ? TT_MIN(part.data[start + i], form->limit - 1) : filler;
}

static void gather_text(tt_dataset *dataset, const size_t *rows, size_t count,
                        const tt_batch *batch) {
    const text_data *data = dataset->state;
    size_t window = data->form.window, answers = data->form.every_position ? window : 1;
    int32_t *inputs = batch->inputs[0], *targets = batch->target;
    for (size_t i = 0; i < count; i++) {
        bool held = rows[i] >= dataset->used.count;
        tt_bytes part = held ? data->held_out : data->used;
        size_t row = held ? rows[i] - dataset->used.count : rows[i];
        /* The bytes from `first` on are those whose successors are the targets. */
        size_t first = answers > 1 ? text_window_start(window, part.size, row, batch) : row;
        size_t before = TT_MIN(first, window - answers), blank = window - answers - before;
        if (inputs) {
            copy_text_ids(&data->form, (tt_bytes){0}, 0, blank, TT_TEXT_FILLER,
                          inputs + i * window);
            copy_text_ids(&data->form, part, first - before, window - blank, TT_TEXT_FILLER,
                          inputs + i * window + blank);
        }
        if (targets)
            copy_text_ids(&data->form, part, first + 1, answers, data->ignored,
                          targets + i * answers);
    }
}

static uint64_t digest_text(const tt_dataset *dataset, bool of_targets) {
    tt_bytes text = ((const text_data *)dataset->state)->text;
    if (of_targets)
        return 0;
    return tt_random_bits(tt_random_bits(tt_random_name_key("text"), text.size),
                          tt_file_checksum(&dataset->file, text));
}

const tt_reader tt_reader_text = {
    .state_size = sizeof(text_data),
    .load = load_text,
    .variable = text_variable,
    .complete_shapes = complete_text_shapes,
    .bind = bind_text,
    .gather = gather_text,
    .digest = digest_text,
};
