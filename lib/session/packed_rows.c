#include "session/packed_rows.h"

#include <stdlib.h>

static size_t packed_row_length(const tt_dataset *dataset, const tt_subset *subset, size_t place,
                                int sequence) {
    size_t row;
    tt_subset_copy(subset, place, 1, &row);
    return dataset->reader->length(dataset, row, sequence);
}

static size_t find_longest_row(const tt_dataset *dataset, const tt_subset *subset, int sequence) {
    size_t longest = 0;
    for (size_t place = 0; place < subset->count; place++)
        longest = TT_MAX(longest, packed_row_length(dataset, subset, place, sequence));
    return longest;
}

/* The largest batch is that of the longest rows. Rows with an unknown label are scored too. */
static bool measure_sequence(const tt_dataset *dataset, const tt_subset *subset, size_t batch_size,
                             int sequence, tt_packed_request *request, tt_error *error) {
    size_t longest = TT_MAX(find_longest_row(dataset, subset, sequence),
                            find_longest_row(dataset, &dataset->unknown, sequence));
    size_t *rows_of_length = calloc(longest + 1, sizeof *rows_of_length);
    if (!rows_of_length)
        return tt_fail_memory(error);
    for (size_t place = 0; place < subset->count; place++)
        rows_of_length[packed_row_length(dataset, subset, place, sequence)]++;
    uint64_t positions = 0;
    for (size_t length = longest, left = batch_size; length > 0; length--) {
        size_t taken = TT_MIN(left, rows_of_length[length]);
        positions += (uint64_t)taken * length;
        left -= taken;
    }
    free(rows_of_length);
    request->longest[sequence] = longest;
    request->largest[sequence] = (size_t)TT_MIN(TT_MAX(positions, longest), SIZE_MAX);
    return true;
}

bool tt_measure_packed_rows(const ttrain_data *data, const tt_subset *subset, size_t batch_size,
                            tt_packed_request *request, tt_error *error) {
    for (int i = 0; i < data->signature.input_count; i++) {
        if (data->slots[i] < 0)
            continue;
        const tt_port *port = &data->signature.inputs[i];
        if (port->shape.rank != 1)
            return tt_fail_data(data->dataset, error,
                                "its rows are sequences, but the input \"%s\" has the shape %s",
                                port->name, tt_shape_format(&port->shape).text);
        int sequence = data->dataset->sequence_of[data->slots[i]];
        request->pair_inputs |= (size_t)sequence << i;
        if (!request->longest[sequence] &&
            !measure_sequence(data->dataset, subset, batch_size, sequence, request, error))
            return false;
    }
    return true;
}

void tt_pack_rows(tt_program *program, const tt_dataset *dataset, const size_t *batch, size_t first,
                  size_t end) {
    size_t count = end - first;
    for (int i = 0; i < TT_MAX_SEQUENCES; i++) {
        tt_packing *packing = &program->packed->sequences[i];
        size_t room = program->packed->room[i], *starts = packing->starts;
        packing->earlier_positions = 0;
        for (size_t row = 0; room && row < first; row++)
            packing->earlier_positions += dataset->reader->length(dataset, batch[row], i);
        for (size_t row = 0; room && row < count; row++) {
            starts[row + 1] = starts[row] + dataset->reader->length(dataset, batch[first + row], i);
            if (starts[row + 1] > room)
                count = row;
        }
    }
    tt_resize_packed(program, count);
}

/* The larger program decides where parts end, so that the other changes no bit. */
tt_program *tt_pack_part(tt_program *whole, tt_program *shorter, const tt_dataset *dataset,
                         const size_t *batch, size_t first, size_t end) {
    tt_pack_rows(whole, dataset, batch, first, end);
    for (int i = 0; i < TT_MAX_SEQUENCES; i++)
        if (!shorter || whole->packed->sequences[i].positions > shorter->packed->room[i])
            return whole;
    tt_pack_rows(shorter, dataset, batch, first, first + whole->rows);
    return shorter;
}
