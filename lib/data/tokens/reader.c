/* Reads text for a model that has a tokenizer. Rows are tokenized once, and keep their own lengths.
 */
#include "data/readers.h"
#include "data/table/rows.h"
#include "data/table/steps.h"
#include "data/tokens/sources.h"

#include <inttypes.h>
#include <string.h>

size_t tt_tokens_text_count(const tt_dataset *dataset) {
    return ((const tt_token_data *)dataset->state)->text_count;
}

static void unload_tokens(tt_dataset *dataset) {
    tt_token_data *data = dataset->state;
    tt_token_store_free(&data->store);
    tt_table_close(&data->table);
}

static bool measure_tokens(const tt_dataset *dataset, tt_data_size size, int64_t *value,
                           tt_error *error) {
    const tt_token_data *data = dataset->state;
    if (size != TT_SIZE_CLASSES || !data->reads_targets)
        return tt_fail_data(dataset, error, "it is read as tokens, which give this model no $%s",
                            tt_data_vars[size]);
    *value = tt_table_output_count(&data->table);
    return true;
}

/* A language model reads all of a row but its last token, and predicts all but its first. */
static size_t count_row_positions(const tt_token_data *data, size_t tokens) {
    return tokens - (data->model == TT_MODEL_LANGUAGE);
}

static size_t token_row_length(const tt_dataset *dataset, size_t row, int sequence) {
    const tt_token_data *data = dataset->state;
    return count_row_positions(data, data->store.rows[row].counts[sequence]);
}

static bool identify_token_input(const tt_dataset *dataset, const tt_port *port, int *sequence,
                                 tt_token_input *kind, tt_error *error) {
    static const char *const names[] = {[TT_INPUT_IDS] = "input_ids",
                                        [TT_INPUT_MASK] = "attention_mask",
                                        [TT_INPUT_TYPES] = "token_type_ids"};
    const tt_token_data *data = dataset->state;
    *sequence = strncmp(port->name, "pair_", 5) == 0;
    const char *name = port->name + (*sequence ? 5 : 0);
    for (*kind = 0; *kind < TT_COUNT(names) && strcmp(name, names[*kind]) != 0;)
        ++*kind;
    if (*kind == TT_COUNT(names) || port->shape.rank != 1 ||
        (*kind == TT_INPUT_IDS && port->dtype != TT_INT32))
        return tt_fail_data(dataset, error,
                            "text gives a row of input_ids, attention_mask and token_type_ids, and "
                            "not the model's input %s of shape %s",
                            port->name, tt_shape_format(&port->shape).text);
    return data->store.longest[*sequence] ||
           tt_fail_data(dataset, error, "it has no second text for the model's input %s",
                        port->name);
}

static bool complete_token_shapes(const tt_dataset *dataset, tt_port *inputs, int input_count,
                                  tt_error *error) {
    const tt_token_data *data = dataset->state;
    for (int i = 0, sequence; i < input_count; i++) {
        tt_token_input kind;
        if (!identify_token_input(dataset, &inputs[i], &sequence, &kind, error))
            return false;
        if (inputs[i].shape.dims[0] >= 0)
            return tt_fail(
                error, TTRAIN_ERROR_SPEC,
                "%s: its rows keep their own lengths, so inputs.%s.shape must be [null]; "
                "to limit them, give %s",
                dataset->path, inputs[i].name, tt_setting_name("data.max_tokens"));
        inputs[i].shape.dims[0] = (int64_t)count_row_positions(data, data->store.longest[sequence]);
    }
    return true;
}

static bool check_token_ids(const tt_dataset *dataset, const tt_port *port, tt_error *error) {
    const tt_token_store *store = &((const tt_token_data *)dataset->state)->store;
    return !port->limit || store->largest_id < port->limit ||
           tt_fail_data(dataset, error,
                        "line %zu: the tokenizer gives the id %d, but the model has only %" PRId64
                        " tokens",
                        store->largest_id_line, store->largest_id, port->limit);
}

static bool bind_token_input(tt_dataset *dataset, const tt_port *port, int index, tt_error *error) {
    tt_token_data *data = dataset->state;
    int sequence;
    tt_token_input kind;
    if (!identify_token_input(dataset, port, &sequence, &kind, error) ||
        (kind == TT_INPUT_IDS && !check_token_ids(dataset, port, error)))
        return false;
    if (port->limit == 1 &&
        (kind == TT_INPUT_MASK || (kind == TT_INPUT_TYPES && data->store.has_types)))
        return tt_fail_data(dataset, error, "its %s hold 1, but the model takes only 0",
                            port->name);
    data->inputs[index].kind = kind;
    data->inputs[index].dtype = port->dtype;
    dataset->sequence_of[index] = (uint8_t)sequence;
    dataset->ranges[index] = (tt_value_range){0, kind == TT_INPUT_IDS ? data->store.largest_id : 1};
    return true;
}

static bool bind_token_target(tt_dataset *dataset, const tt_signature *signature, tt_error *error) {
    tt_token_data *data = dataset->state;
    const tt_port *target = &signature->target;
    if (data->model != TT_MODEL_LANGUAGE) {
        if (data->table.task == TT_TABLE_VALUES && target->dtype == TT_INT32)
            return tt_fail_data(dataset, error,
                                "the target \"%s\" is a quantity, but the model's loss takes "
                                "classes; if they are, name it in data.categorical",
                                data->table.targets[0]->name);
        return tt_table_check_target(&data->table, target, error);
    }
    data->ignored = (int32_t)target->ignored;
    if (target->dtype != TT_INT32 || !target->ignores ||
        tt_shape_elements(&target->shape) != tt_shape_elements(&signature->inputs[0].shape))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "%s: a language model predicts a token at each position, by cross_entropy "
                       "with an \"ignore_index\"",
                       dataset->path);
    return (target->ignored < 0 || target->ignored >= target->limit ||
            tt_fail(error, TTRAIN_ERROR_SPEC,
                    "loss.ignore_index: %" PRId64 " is a token, which would never be learnt; leave "
                    "it at -100, since rows are not padded",
                    target->ignored)) &&
           check_token_ids(dataset, target, error);
}

static bool bind_tokens(tt_dataset *dataset, const tt_signature *signature, tt_error *error) {
    tt_token_data *data = dataset->state;
    const tt_token_store *store = &data->store;
    data->input_count = signature->input_count;
    for (int i = 0; i < signature->input_count; i++)
        if (!bind_token_input(dataset, &signature->inputs[i], i, error))
            return false;
    tt_mapped_add(&dataset->mapped, &store->file, store->file.bytes.data,
                  (store->longest[0] + store->longest[1]) * TT_STORED_TOKEN_BYTES);
    return !signature->has_target || bind_token_target(dataset, signature, error);
}

static void gather_token_input(const tt_dataset *dataset, const size_t *rows, size_t count,
                               int index, void *to) {
    const tt_token_data *data = dataset->state;
    tt_token_input kind = data->inputs[index].kind;
    int sequence = dataset->sequence_of[index];
    for (size_t i = 0, at = 0; i < count; i++) {
        const tt_stored_row *row = &data->store.rows[rows[i]];
        size_t start = row->start + (sequence ? row->counts[0] : 0);
        size_t end = start + count_row_positions(data, row->counts[sequence]);
        for (size_t position = start; position < end; position++, at++) {
            tt_stored_token token = tt_token_store_get(&data->store, position);
            int32_t value = kind == TT_INPUT_IDS    ? token.id
                            : kind == TT_INPUT_MASK ? 1
                                                    : data->store.has_types && token.is_marked;
            if (data->inputs[index].dtype == TT_INT32)
                ((int32_t *)to)[at] = value;
            else
                ((float *)to)[at] = (float)value;
        }
    }
}

static void gather_next_tokens(const tt_token_data *data, const size_t *rows, size_t count,
                               int32_t *to) {
    for (size_t i = 0; i < count; i++) {
        const tt_stored_row *row = &data->store.rows[rows[i]];
        for (size_t position = 1; position < row->counts[0]; position++) {
            tt_stored_token token = tt_token_store_get(&data->store, row->start + position);
            *to++ = token.is_marked ? token.id : data->ignored;
        }
    }
}

static void gather_tokens(tt_dataset *dataset, const size_t *rows, size_t count,
                          const tt_batch *batch) {
    const tt_token_data *data = dataset->state;
    for (int i = 0; i < data->input_count; i++)
        if (batch->inputs[i])
            gather_token_input(dataset, rows, count, i, batch->inputs[i]);
    if (batch->target && data->model == TT_MODEL_LANGUAGE)
        gather_next_tokens(data, rows, count, batch->target);
    for (size_t i = 0; batch->target && data->reads_targets && i < count; i++)
        tt_table_write_targets(&data->table, &rows[i], i, batch->target);
}

static uint64_t digest_tokens(const tt_dataset *dataset, bool of_targets) {
    tt_token_data *data = dataset->state;
    return of_targets ? tt_table_digest_targets(&data->table) : data->store.digest;
}

static tt_data_claim claim_tokens(const tt_dataset *dataset) {
    return dataset->has_base && tt_needs_ids(dataset->needs) ? TT_CLAIM_BY_SETTINGS : TT_CLAIM_NONE;
}

const tt_reader tt_reader_tokens = {
    .name = "tokens",
    .claim = claim_tokens,
    .settings =
        (const char *const[]){"text", "layout", "max_tokens", "truncate", "special_tokens", NULL},
    .borrowed_settings = (const char *const[]){"target", "ignore", "categorical", NULL},
    .refits_new_layers = true,
    .local_key = "split",
    .state_size = sizeof(tt_token_data),
    .load = tt_tokens_load,
    .measure = measure_tokens,
    .complete_shapes = complete_token_shapes,
    .bind = bind_tokens,
    .length = token_row_length,
    .gather = gather_tokens,
    .digest = digest_tokens,
    .unload = unload_tokens,
};
