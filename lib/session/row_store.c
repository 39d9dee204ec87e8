#include "session/row_store.h"

#include <stdlib.h>

double tt_row_store_bytes(const tt_row_store_sizes *sizes) {
    return (double)sizes->dataset_rows * sizeof(unsigned char *) + (double)sizes->lasting_bytes +
           2 * ((double)sizes->round_bytes + (double)sizes->round_rows * sizeof(size_t));
}

static bool reserve_row_area(tt_row_area *area, size_t size) {
    *area = (tt_row_area){.memory = size ? malloc(size) : NULL, .size = size};
    return area->memory || !size;
}

bool tt_row_store_create(tt_row_store *store, const tt_row_store_sizes *sizes, tt_error *error) {
    store->places = (unsigned char **)calloc(sizes->dataset_rows, sizeof *store->places);
    bool created = store->places && reserve_row_area(&store->lasting, sizes->lasting_bytes);
    for (size_t i = 0; created && i < TT_COUNT(store->rounds); i++) {
        tt_passing_rows *round = &store->rounds[i];
        round->rows = calloc(sizes->round_rows, sizeof *round->rows);
        created = round->rows && reserve_row_area(&round->area, sizes->round_bytes);
    }
    return created || tt_fail_memory(error);
}

void tt_row_store_free(tt_row_store *store) {
    free((void *)store->places);
    free(store->lasting.memory);
    for (size_t i = 0; i < TT_COUNT(store->rounds); i++) {
        free(store->rounds[i].area.memory);
        free(store->rounds[i].rows);
    }
}

void tt_row_store_begin_round(tt_row_store *store) {
    tt_passing_rows oldest = store->rounds[1];
    while (oldest.count)
        store->places[oldest.rows[--oldest.count]] = NULL;
    oldest.area.used = 0;
    store->rounds[1] = store->rounds[0];
    store->rounds[0] = oldest;
}

static unsigned char *take_from_row_area(tt_row_area *area, size_t bytes) {
    if (bytes > area->size - area->used)
        return NULL;
    area->used += bytes;
    return area->memory + area->used - bytes;
}

unsigned char *tt_row_store_add(tt_row_store *store, size_t row, size_t bytes) {
    tt_passing_rows *round = &store->rounds[0];
    unsigned char *place = take_from_row_area(&store->lasting, bytes);
    if (!place && (place = take_from_row_area(&round->area, bytes)))
        round->rows[round->count++] = row;
    return store->places[row] = place;
}
