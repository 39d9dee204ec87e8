/* Reads a text file as windows of bytes, for a language model. It fits which bytes occur. */
#include "base/random.h"
#include "base/size.h"
#include "data/readers.h"
#include "data/text/split.h"
#include "data/text/text.h"
#include "io/encoding.h"

#include <string.h>

enum { DEFAULT_TEXT_WINDOW = 64 };

/* No window crosses from one part of the text to another. */
typedef struct {
    tt_bytes bytes;
    size_t first_row;
} text_segment;

typedef struct {
    tt_bytes text;       /* cleaned */
    const tt_file *file; /* that it lies in: the dataset's, or else the copy */
    tt_file copy;
    const char *spec_file;
    tt_byte_set present, known; /* in this text, and in all training text */
    bool is_normalized;         /* the model's text, as fitted */
    bool extends_known;         /* its bytes become known */
    tt_text_split split;

    tt_language_model model;
    int32_t ignored;        /* the target where a window runs past the text */
    text_segment *segments; /* those in use, and then those held out */
    size_t segment_count;
} text_data;

static void mark_present_bytes(text_data *data, tt_spans spans) {
    for (size_t span = 0; span < spans.count; span++) {
        for (size_t i = spans.items[span].start; i < spans.items[span].end; i++) {
            if (i % TT_FILE_STRIDE == 0 || i == spans.items[span].start)
                tt_file_release(data->file);
            data->present.has[data->text.data[i]] = true;
        }
    }
}

/* Counts the text's bytes that are not in `allowed`, and describes the first of them. */
static size_t count_disallowed(const text_data *data, const tt_byte_set *allowed, tt_error *first) {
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

static bool write_fitted_text(tt_dataset *dataset, tt_error *error) {
    const text_data *data = dataset->state;
    int bytes[TT_BYTE_VALUES], count = 0;
    for (int byte = 0; byte < TT_BYTE_VALUES; byte++)
        if (data->known.has[byte])
            bytes[count++] = byte;
    tt_fitted *fitted = dataset->fitted = tt_fitted_create(dataset->reader, error);
    if (!fitted || !tt_fitted_add_target(fitted, error))
        return false;
    fitted->target.tokens = true;
    return (!data->is_normalized ||
            tt_json_put(fitted->own, "normalized", cJSON_CreateTrue(), error)) &&
           tt_json_put(fitted->own, "bytes", cJSON_CreateIntArray(bytes, count), error) &&
           (!dataset->trains || tt_text_split_write(&data->split, fitted->own, error));
}

static bool fit_text(tt_dataset *dataset, tt_error *error) {
    text_data *data = dataset->state;
    mark_present_bytes(data, data->split.used);
    for (int byte = 0; data->extends_known && byte < TT_BYTE_VALUES; byte++)
        data->known.has[byte] |= data->present.has[byte];
    mark_present_bytes(data, data->split.held_out);

    tt_error first;
    size_t unknown = count_disallowed(data, &data->known, &first);
    if (unknown)
        tt_dataset_warn(
            dataset,
            "%s is not in the training text, so the model has not learnt it (%zu such in all)",
            first.message, unknown);
    return write_fitted_text(dataset, error);
}

/* Read as bytes, such a text would not be the one that its prompts and other files spell. */
static bool require_utf8(const tt_file *file, tt_error *error) {
    size_t valid = tt_measure_utf8(file->bytes, file), line = 1;
    if (valid == file->bytes.size)
        return true;
    for (size_t i = 0; i < valid; i++) {
        if (i % TT_FILE_STRIDE == 0)
            tt_file_release(file);
        line += file->bytes.data[i] == '\n';
    }
    (void)tt_fail_not_utf8(file->bytes.data[valid], error);
    tt_error_append(error, ", or to learn its bytes as they are, give %s " TT_RAW_BYTES,
                    tt_setting_name("data.encoding"));
    return tt_fail_at(error, "line %zu", line);
}

static bool read_text(tt_dataset *dataset, const tt_fitted *fitted, tt_error *error) {
    text_data *data = dataset->state;
    const char *encoding = dataset->settings.encoding;
    bool is_raw = encoding && strcmp(encoding, TT_RAW_BYTES) == 0;
    data->is_normalized = fitted ? tt_text_is_normalized(fitted) : !is_raw;
    bool normalizes = data->is_normalized && !is_raw;
    if ((normalizes && !require_utf8(&dataset->file, error)) ||
        !tt_text_clean(&dataset->file, normalizes, &data->text, &data->copy, error))
        return false;
    data->file = data->copy.bytes.data ? &data->copy : &dataset->file;
    size_t least = dataset->share > 0 ? 4 : 2;
    return data->text.size >= least ||
           tt_fail(error, TTRAIN_ERROR_DATA, "expected at least %zu bytes of text, found %zu",
                   least, data->text.size);
}

static bool load_text(tt_dataset *dataset, const tt_data_context *context, tt_error *error) {
    text_data *data = dataset->state;
    const tt_fitted *fitted = context->fitted;
    if (dataset->labels && tt_dataset_wants_target(dataset))
        return tt_fail(error, TTRAIN_ERROR_USAGE,
                       "%s is read as text, which is its own target; leave out %s", dataset->path,
                       tt_setting_name("labels"));
    if (!fitted && (!context->may_fit || context->trained) &&
        !tt_settings_ask_for_text(&dataset->settings))
        return tt_fail_data(
            dataset, error,
            "%s was not trained on a text file, so its ids may not be bytes; encode the text with "
            "the model's tokenizer and save it as .npz, or if they are, give %s data.type=text",
            context->spec_file, tt_setting_name("the override"));
    if (fitted && (!tt_text_known_bytes(fitted, &data->known, error) ||
                   !tt_text_split_read(&data->split, fitted, &dataset->arena, error)))
        return tt_fail_at(error, "%s", context->fitted_file);
    data->extends_known = !fitted || (context->may_fit && dataset->purpose == TTRAIN_FOR_TRAINING);
    data->spec_file = tt_arena_print(&dataset->arena, error, "%s", context->spec_file);
    return data->spec_file &&
           (read_text(dataset, fitted, error) || tt_fail_at(error, "%s", dataset->path));
}

static void unload_text(tt_dataset *dataset) {
    tt_file_close(&((text_data *)dataset->state)->copy);
}

static bool measure_text(const tt_dataset *dataset, tt_data_size size, int64_t *value,
                         tt_error *error) {
    *value = TT_BYTE_VALUES;
    return size != TT_SIZE_FEATURES ||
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

static uint64_t digest_text(const tt_dataset *dataset, bool of_targets) {
    const text_data *data = dataset->state;
    if (of_targets)
        return 0;
    return tt_random_bits(tt_random_bits(tt_random_name_key("text"), data->text.size),
                          tt_file_checksum(data->file, data->text));
}

static size_t count_row_targets(const tt_language_model *model) {
    return model->every_position ? model->window : 1;
}

/* Every byte of a span but its first is a target in one row. */
static tt_subset add_text_segments(tt_dataset *dataset, tt_spans spans) {
    text_data *data = dataset->state;
    size_t first_row = dataset->rows;
    for (size_t i = 0; i < spans.count; i++) {
        tt_bytes bytes = {data->text.data + spans.items[i].start,
                          spans.items[i].end - spans.items[i].start};
        data->segments[data->segment_count++] = (text_segment){bytes, dataset->rows};
        dataset->rows += tt_divide_up(bytes.size - 1, count_row_targets(&data->model));
    }
    return tt_subset_range(first_row, dataset->rows - first_row);
}

static bool divide_text(tt_dataset *dataset, tt_error *error) {
    text_data *data = dataset->state;
    tt_text_to_split text = {data->text, data->file,
                             dataset->trains ? digest_text(dataset, false) : 0,
                             count_row_targets(&data->model)};
    if (!tt_split_text(dataset, &text, &data->split, error))
        return false;
    data->segments =
        tt_arena_allocate(&dataset->arena, data->split.used.count + data->split.held_out.count,
                          sizeof *data->segments, error);
    if (!data->segments)
        return false;
    dataset->used = add_text_segments(dataset, data->split.used);
    dataset->held_out = add_text_segments(dataset, data->split.held_out);
    return true;
}

static void describe_text(const tt_dataset *dataset) {
    const text_data *data = dataset->state;
    tt_spans held_out = data->split.held_out;
    size_t size = data->text.size, held = tt_spans_size(held_out);
    size_t left_out = size - held - tt_spans_size(data->split.used);
    tt_error note;
    tt_error_set(&note, TTRAIN_OK, "%s: text of %zu bytes", dataset->path, size);
    if (held && held_out.items[0].start == size - held)
        tt_error_append(&note, "; the last %zu are held out", held);
    else if (held)
        tt_error_append(&note, "; the last %zu that are new to the model are held out", held);
    if (left_out)
        tt_error_append(&note, ", and %zu that repeat them are left out", left_out);
    tt_dataset_say(dataset, false, "%s", note.message);
}

static bool bind_text(tt_dataset *dataset, const tt_signature *signature, tt_error *error) {
    text_data *data = dataset->state;
    if (!tt_describe_byte_model(signature, &data->model, error))
        return tt_fail_at(error, "%s: %s is read as text", data->spec_file, dataset->path);
    if (data->model.every_position && !signature->target.ignores)
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s: text needs a loss with an \"ignore_index\"",
                       data->spec_file);
    if (!divide_text(dataset, error) || !fit_text(dataset, error))
        return false;
    tt_byte_set usable = {0};
    for (int byte = 0; byte < data->model.limit; byte++)
        usable.has[byte] = true;
    if (count_disallowed(data, &usable, error)) {
        tt_error_append(error, " is beyond the %d ids of %s; give it 256 embeddings and outputs",
                        data->model.limit, data->spec_file);
        return tt_fail_at(error, "%s", dataset->path);
    }
    data->ignored = (int32_t)signature->target.ignored;
    tt_mapped_add(&dataset->mapped, data->file, data->text.data, data->model.window + 1);
    dataset->ranges[0] = (tt_value_range){0, data->model.limit - 1};
    if (dataset->purpose == TTRAIN_FOR_TRAINING)
        describe_text(dataset);
    return true;
}

static const text_segment *find_text_segment(const text_data *data, size_t row) {
    size_t low = 0;
    for (size_t high = data->segment_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(data->segments[middle].first_row <= row ? &low : &high) = middle;
    }
    return &data->segments[low];
}

/* In training all windows move by up to half their length, either way, and stay inside the text. */
static size_t text_window_start(size_t window, size_t size, size_t row, const tt_batch *batch) {
    if (!batch->varies || size <= window)
        return row * window;
    size_t moved = row * window + (size_t)(tt_random_bits(batch->epoch_key, 0) % window);
    return TT_MIN(moved - TT_MIN(moved, window / 2), size - 1 - window);
}

/* The bound is for a mapped file that has been overwritten since its check. */
static void copy_text_ids(const tt_language_model *model, tt_bytes part, size_t start, size_t count,
                          int32_t filler, int32_t *to) {
    for (size_t i = 0; i < count; i++)
        to[i] = start + i < part.size ? TT_MIN(part.data[start + i], model->limit - 1) : filler;
}

static void gather_text(tt_dataset *dataset, const size_t *rows, size_t count,
                        const tt_batch *batch) {
    const text_data *data = dataset->state;
    size_t window = data->model.window, answers = count_row_targets(&data->model);
    int32_t *inputs = batch->inputs[0], *targets = batch->target;
    for (size_t i = 0; i < count; i++) {
        const text_segment *found = find_text_segment(data, rows[i]);
        tt_bytes part = found->bytes;
        size_t row = rows[i] - found->first_row;
        /* The bytes from `first` on are those whose successors are the targets. */
        size_t first = answers > 1 ? text_window_start(window, part.size, row, batch) : row;
        size_t before = TT_MIN(first, window - answers), blank = window - answers - before;
        if (inputs) {
            copy_text_ids(&data->model, (tt_bytes){0}, 0, blank, TT_TEXT_FILLER,
                          inputs + i * window);
            copy_text_ids(&data->model, part, first - before, window - blank, TT_TEXT_FILLER,
                          inputs + i * window + blank);
        }
        if (targets)
            copy_text_ids(&data->model, part, first + 1, answers, data->ignored,
                          targets + i * answers);
    }
}

static bool text_windows_move(const tt_dataset *dataset) {
    (void)dataset;
    return true;
}

static tt_data_claim claim_text(const tt_dataset *dataset) {
    return tt_needs_ids(dataset->needs) && !dataset->settings.target ? TT_CLAIM_BY_INPUTS
                                                                     : TT_CLAIM_NONE;
}

const tt_reader tt_reader_text = {
    .name = "text",
    .claim = claim_text,
    .local_key = "split",
    .state_size = sizeof(text_data),
    .load = load_text,
    .measure = measure_text,
    .complete_shapes = complete_text_shapes,
    .bind = bind_text,
    .gather = gather_text,
    .varies = text_windows_move,
    .digest = digest_text,
    .unload = unload_text,
};
