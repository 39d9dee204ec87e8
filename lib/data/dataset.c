#include "data/dataset.h"

#include "data/feed.h"
#include "data/fields.h"
#include "data/indices.h"
#include "data/mnist.h"
#include "data/reshape.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct tt_dataset {
    tt_data_purpose purpose;
    tt_source *source;
    tt_source *labels; /* NULL unless the target has a file of its own */

    /* Of the latest binding. */
    tt_arena arena;
    tt_feed inputs[TT_MAX_INPUTS], target;
    int input_count;
    bool has_target;
};

static bool open_dataset_sources(tt_dataset *dataset, tt_data_request request, tt_error *error) {
    dataset->purpose = request.purpose;
    if (!tt_mnist_resolve(&request, &dataset->arena, error))
        return false;
    dataset->source = tt_source_open(request.path, error);
    if (!dataset->source || !request.labels || !tt_dataset_wants_target(dataset))
        return dataset->source != NULL;
    dataset->labels = tt_source_open(request.labels, error);
    return dataset->labels != NULL;
}

tt_dataset *tt_dataset_open(const tt_data_request *request, tt_error *error) {
    tt_dataset *dataset = calloc(1, sizeof *dataset);
    if ((dataset || tt_fail_memory(error)) && open_dataset_sources(dataset, *request, error))
        return dataset;
    tt_dataset_close(dataset);
    return NULL;
}

void tt_dataset_close(tt_dataset *dataset) {
    if (!dataset)
        return;
    tt_source_close(dataset->source);
    tt_source_close(dataset->labels);
    tt_arena_free(&dataset->arena);
    free(dataset);
}

bool tt_dataset_input_field(const tt_dataset *dataset, const char *name, int input_count,
                            tt_field *field, tt_error *error) {
    if (input_count > 1 && !dataset->source->type->named)
        return tt_fail(
            error, TTRAIN_ERROR_DATA,
            "%s: this is one array, but the model has %d inputs; give an .npz that holds "
            "each by its name",
            dataset->source->path, input_count);
    return tt_source_field(dataset->source, name, field, error);
}

bool tt_dataset_wants_target(const tt_dataset *dataset) {
    return dataset->purpose != TT_DATA_PREDICT;
}

bool tt_dataset_target_field(const tt_dataset *dataset, tt_field *field, tt_error *error) {
    if (!dataset->labels && !dataset->source->type->named)
        return tt_fail(error, TTRAIN_ERROR_DATA,
                       "%s: this is one array, with no target; give that with --labels FILE, or "
                       "both in an .npz, as x and y",
                       dataset->source->path);
    return tt_source_field(dataset->labels ? dataset->labels : dataset->source, "y", field, error);
}

bool tt_dataset_complete_shapes(const tt_dataset *dataset, tt_port *inputs, int input_count,
                                tt_error *error) {
    for (int i = 0; i < input_count; i++) {
        tt_field field;
        if (!tt_dataset_input_field(dataset, inputs[i].name, input_count, &field, error) ||
            !tt_rows_conform(&field, inputs[i].name, &inputs[i].shape, error))
            return false;
    }
    return true;
}

static bool bind_dataset_feed(tt_dataset *dataset, tt_feed *feed, const tt_field *field,
                              tt_port port, const tt_data_settings *settings, tt_error *error) {
    const tt_field *first = feed == dataset->inputs ? field : &dataset->inputs[0].field;
    if (field->array.shape.dims[0] != first->array.shape.dims[0])
        return tt_fail(error, TTRAIN_ERROR_DATA, "%s has %" PRId64 " rows, but %s has %" PRId64,
                       field->place, field->array.shape.dims[0], first->place,
                       first->array.shape.dims[0]);
    return tt_rows_conform(field, settings ? port.name : "target", &port.shape, error) &&
           tt_feed_bind(feed, field, &port, settings, &dataset->arena, error);
}

bool tt_dataset_bind(tt_dataset *dataset, const tt_signature *signature,
                     const tt_data_settings *settings, tt_error *error) {
    tt_arena_free(&dataset->arena);
    dataset->input_count = signature->input_count;
    dataset->has_target = signature->has_target && tt_dataset_wants_target(dataset);
    tt_field field;
    for (int i = 0; i < signature->input_count; i++) {
        const tt_port *port = &signature->inputs[i];
        if (!tt_dataset_input_field(dataset, port->name, signature->input_count, &field, error) ||
            !bind_dataset_feed(dataset, &dataset->inputs[i], &field, *port, settings, error))
            return false;
    }
    return !dataset->has_target ||
           (tt_dataset_target_field(dataset, &field, error) &&
            tt_indices_refuse_one_hot(&field, &signature->target, error) &&
            bind_dataset_feed(dataset, &dataset->target, &field, signature->target, NULL, error));
}

size_t tt_dataset_rows(const tt_dataset *dataset) {
    return (size_t)dataset->inputs[0].field.array.shape.dims[0];
}

tt_fingerprint tt_dataset_fingerprint(const tt_dataset *dataset) {
    uint64_t key = 0;
    for (int i = 0; i < dataset->input_count; i++)
        key = tt_feed_digest(&dataset->inputs[i], key);
    if (dataset->has_target)
        key = tt_feed_digest(&dataset->target, key);
    tt_fingerprint fingerprint;
    snprintf(fingerprint.text, sizeof fingerprint.text, "%016" PRIx64, key);
    return fingerprint;
}

tt_value_range tt_dataset_range(const tt_dataset *dataset, int input) {
    return dataset->inputs[input].range;
}

void tt_dataset_gather(const tt_dataset *dataset, const size_t *rows, size_t count,
                       const tt_batch *batch) {
    for (int i = 0; i < dataset->input_count; i++)
        if (batch->inputs[i])
            tt_feed_gather(&dataset->inputs[i], rows, count, batch->inputs[i]);
    if (dataset->has_target && batch->target)
        tt_feed_gather(&dataset->target, rows, count, batch->target);
}
