#include "weights/quantize.h"

#include "base/random.h"
#include "base/size.h"
#include "base/xxh64.h"
#include "compute/quantized.h"
#include "io/destination.h"
#include "weights/match.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* ---- One matrix ---- */

/* Reads rows as kernels have them, [out, in]. `stored` has room for them in their own type. */
static void read_rows_to_quantize(const tt_state *state, size_t first, size_t count, void *stored,
                                  float *rows, const tt_compute *compute) {
    tt_state view = *state;
    view.shape = tt_state_stored_shape(state);
    view.permuted = false;
    size_t in = tt_shape_last(&view.shape);
    bool is_compact = tt_dtype_is_compact(state->storage);
    tt_state_read_stored(&view, first * in, count * in, is_compact ? stored : rows);
    if (is_compact)
        compute->kernels->half->widen(rows, stored, state->storage, 0, 1, count * in);
    if (state->origin)
        tt_file_release(state->origin->array.file);
}

static const tt_state *find_input_gains(const tt_state *state, const tt_store *store) {
    return state->input_gains ? tt_store_find(store, state->input_gains) : NULL;
}

/* Reads the weight of the norm before a matrix; false if there is none to go by. It is one that no
 * step changes, so that a resumed run has the same matrix. */
static bool read_input_gains(float *gains, const tt_state *state, const tt_store *store,
                             size_t in) {
    const tt_state *norm = find_input_gains(state, store);
    if (!norm || !tt_state_is_fixed(norm) || tt_shape_elements(&norm->shape) != in)
        return false;
    tt_state_read(norm, 0, in, gains);
    return true;
}

bool tt_is_quantized_from_base(const tt_state *state, const tt_store *store) {
    if (!tt_state_is_quantized(state) || !state->origin)
        return false;
    const tt_state *norm = find_input_gains(state, store);
    return !norm || norm->origin;
}

typedef struct {
    float *rows;
    void *stored, *head, *bands;
    double *sums;
} quantizing_room;

static size_t carve_quantizing_room(quantizing_room *room, void *base, size_t rows, size_t in,
                                    int bits) {
    tt_carver carver = {base, 0};
    room->rows = tt_carve(&carver, rows * in, sizeof *room->rows);
    room->stored = tt_carve(&carver, rows * in, sizeof(uint16_t));
    room->sums = tt_carve(&carver, in, sizeof *room->sums);
    room->head = tt_carve(&carver, (size_t)tt_quantized_size(0, in, bits), 1);
    room->bands = tt_carve(&carver, (size_t)tt_quantized_size(rows, in, bits), 1);
    return carver.used;
}

/* Reads the rows twice: to measure their columns, and then to round them. */
static bool stream_quantized_state(const tt_state *state, const tt_store *store,
                                   const tt_compute *compute, tt_sink sink, tt_error *error) {
    tt_shape shape = tt_state_stored_shape(state);
    size_t out = (size_t)shape.dims[0], in = (size_t)shape.dims[1];
    size_t step = TT_MIN(tt_round_up(tt_divide_up(TT_STATE_PIECE, in), TT_QUANTIZED_BAND), out);
    int bits = state->quantized.bits;
    quantizing_room room;
    void *memory = tt_allocate_aligned(carve_quantizing_room(&room, NULL, step, in, bits), error);
    if (!memory)
        return false;
    carve_quantizing_room(&room, memory, step, in, bits);

    memset(room.sums, 0, in * sizeof *room.sums);
    for (size_t first = 0; first < out; first += step) {
        size_t count = TT_MIN(step, out - first);
        read_rows_to_quantize(state, first, count, room.stored, room.rows, compute);
        tt_quantize_measure(room.sums, room.rows, count, in);
    }
    bool has_gains = read_input_gains(room.rows, state, store, in);
    tt_quantize_head(room.head, room.sums, has_gains ? room.rows : NULL, in, bits);

    size_t head_bytes = (size_t)tt_quantized_size(0, in, bits);
    bool sent = sink.write(sink.context, room.head, head_bytes, error);
    for (size_t first = 0; sent && first < out; first += step) {
        size_t count = TT_MIN(step, out - first);
        read_rows_to_quantize(state, first, count, room.stored, room.rows, compute);
        tt_quantize_bands(compute, room.bands, room.head, room.rows, count, in, bits);
        sent = sink.write(sink.context, room.bands,
                          (size_t)tt_quantized_size(count, in, bits) - head_bytes, error);
    }
    free(memory);
    return sent;
}

static bool append_quantized_bands(void *context, const void *bytes, size_t size, tt_error *error) {
    (void)error;
    char **end = context;
    memcpy(*end, bytes, size);
    *end += size;
    return true;
}

bool tt_quantize_in_memory(tt_state *state, const tt_store *store, const tt_compute *compute,
                           tt_error *error) {
    char *copy = tt_allocate_aligned(state->quantized.bytes, error), *end = copy;
    if (!copy || !stream_quantized_state(state, store, compute,
                                         (tt_sink){append_quantized_bands, (void *)&end}, error)) {
        free(copy);
        return tt_fail_at(error, "%s", state->name);
    }
    state->quantized.data = copy;
    state->quantized.is_owned = true;
    return true;
}

void tt_drop_copies_scaled_by(const tt_state *norm, const tt_store *store) {
    for (size_t i = 0; tt_state_is_fixed(norm) && i < store->count; i++) {
        tt_state *state = store->states[i];
        if (find_input_gains(state, store) != norm)
            continue;
        if (state->quantized.is_owned)
            free((void *)state->quantized.data);
        state->quantized.data = NULL;
        state->quantized.is_owned = false;
    }
}

/* ---- What the cached file holds ---- */

static bool list_replaced_files(tt_quantized_cache *cache, tt_error *error) {
    tt_quantized_contents *contents = &cache->contents;
    size_t count = tt_hub_entry_count(cache->base);
    contents->files =
        tt_arena_allocate(&contents->tensors.arena, count, sizeof *contents->files, error);
    for (size_t i = 0; contents->files && i < count; i++) {
        const tt_hub_entry *entry = tt_hub_entry_at(cache->base, i);
        if (!entry->is_weights)
            continue;
        tt_replaced_file *file = &contents->files[contents->file_count++];
        *file = (tt_replaced_file){entry->name, .size = tt_hub_entry_size(entry)};
        if (!tt_hub_entry_hash(entry, &file->hash, error))
            return false;
    }
    return contents->files != NULL;
}

/* Whether the tensor is a second copy of a tied weight that is quantised. */
static bool repeats_quantized_weight(const tt_named_array *tensor, const tt_store *store) {
    for (size_t i = 0; i < store->alias_count; i++) {
        const tt_state *state = store->aliases[i].state;
        if (tt_is_quantized_from_base(state, store) && state->origin != tensor &&
            strcmp(store->aliases[i].name, tensor->name) == 0)
            return true;
    }
    return false;
}

static bool list_cached_tensors(tt_quantized_cache *cache, const tt_store *store, tt_error *error) {
    const tt_safetensors *base = tt_hub_tensors(cache->base, error);
    tt_safetensors *set = &cache->contents.tensors;
    if (!base ||
        !(set->tensors =
              tt_arena_allocate(&set->arena, base->count, sizeof *set->tensors, error)) ||
        !(cache->states = tt_arena_allocate(&set->arena, base->count, sizeof(tt_state *), error)))
        return false;
    for (size_t i = 0; i < store->count; i++)
        if (tt_is_quantized_from_base(store->states[i], store))
            cache->states[store->states[i]->origin - base->tensors] = store->states[i];
    for (size_t i = 0; i < base->count; i++) {
        const tt_named_array *tensor = &base->tensors[i];
        const tt_state *state = cache->states[i];
        if (!state && (tt_is_bookkeeping(tensor->name, &tensor->array.shape) ||
                       repeats_quantized_weight(tensor, store)))
            continue;
        cache->states[set->count] = state;
        set->tensors[set->count] = (tt_named_array){
            tensor->name, tensor->array, .quantized_bits = state ? state->quantized.bits : 0,
            .is_transposed = state && state->permuted};
        cache->size += tt_quantized_file_span(&set->tensors[set->count++]);
    }
    return true;
}

/* The header names the base and each tensor's type. Which norm scales a matrix is up to the spec.
 */
static uint64_t cached_file_key(const tt_quantized_cache *cache) {
    tt_xxh64 hash = tt_xxh64_begin();
    uint64_t key = tt_xxh64_finish(&hash, cache->header.data, cache->header.size);
    for (size_t i = 0; i < cache->contents.tensors.count; i++) {
        const tt_state *norm =
            cache->states[i] ? find_input_gains(cache->states[i], cache->store) : NULL;
        key = tt_random_bits(key, norm ? tt_random_name_key(norm->origin->name) : 0);
    }
    return key;
}

static bool name_cached_file(tt_quantized_cache *cache, tt_error *error) {
    static const struct {
        const char *variable, *rest;
    } places[] = {{"TTRAIN_CACHE", ""}, {"XDG_CACHE_HOME", "/ttrain"}, {"HOME", "/.cache/ttrain"}};
    uint64_t key = cached_file_key(cache);
    for (size_t i = 0; i < TT_COUNT(places); i++) {
        const char *start = getenv(places[i].variable);
        if (!start || !*start)
            continue;
        cache->path = tt_arena_print(&cache->contents.tensors.arena, error,
                                     "%s%s/%016" PRIx64 ".quantized", start, places[i].rest, key);
        return cache->path != NULL;
    }
    return true;
}

bool tt_quantized_cache_plan(tt_quantized_cache *cache, tt_hub_folder *base, const tt_store *store,
                             tt_error *error) {
    *cache = (tt_quantized_cache){.base = base, .store = store};
    if (!list_replaced_files(cache, error) || !list_cached_tensors(cache, store, error) ||
        !tt_quantized_file_header(&cache->contents, &cache->header, error))
        return false;
    cache->size += cache->header.size + sizeof(uint64_t);
    return name_cached_file(cache, error);
}

void tt_quantized_cache_free(tt_quantized_cache *cache) {
    tt_safetensors_free(&cache->contents.tensors);
}

/* ---- Writing it ---- */

typedef struct {
    tt_replacement *file;
    tt_xxh64 hash;
} quantized_writer;

/* `size` is a multiple of TT_ALIGNMENT. */
static bool write_hashed_bytes(void *context, const void *bytes, size_t size, tt_error *error) {
    quantized_writer *writer = context;
    tt_xxh64_add(&writer->hash, bytes, size);
    return tt_replacement_write(writer->file, bytes, size, error);
}

static bool copy_unquantized_tensor(quantized_writer *writer, const tt_array *array,
                                    tt_error *error) {
    size_t size = tt_dtype_bytes(array->dtype, tt_shape_elements(&array->shape));
    size_t whole = size - size % TT_ALIGNMENT;
    for (size_t at = 0; at < whole; at += TT_FILE_STRIDE) {
        if (!write_hashed_bytes(writer, array->data + at,
                                TT_MIN(whole - at, (size_t)TT_FILE_STRIDE), error))
            return false;
        tt_file_release(array->file);
    }
    uint8_t last[TT_ALIGNMENT] = {0};
    memcpy(last, array->data + whole, size - whole);
    return size == whole || write_hashed_bytes(writer, last, sizeof last, error);
}

/* Only their owner may enter them, since a model may be private. */
static bool make_folders_above(const char *path, tt_arena *arena, tt_error *error) {
    char *folder = tt_arena_print(arena, error, "%s", path);
    for (char *slash = folder; slash && (slash = strchr(slash + 1, '/'));) {
        struct stat facts;
        *slash = '\0';
        if (stat(folder, &facts) != 0 && mkdir(folder, 0700) != 0 && errno != EEXIST)
            return tt_fail_to_write(folder, errno, error);
        *slash = '/';
    }
    return folder != NULL;
}

bool tt_quantized_cache_write(tt_quantized_cache *cache, const tt_compute *compute,
                              tt_error *error) {
    tt_safetensors *set = &cache->contents.tensors;
    if (!make_folders_above(cache->path, &set->arena, error))
        return false;
    quantized_writer writer = {tt_replacement_begin(cache->path, error), tt_xxh64_begin()};
    bool written = writer.file &&
                   tt_replacement_check_space(writer.file, cache->size, false, error) &&
                   write_hashed_bytes(&writer, cache->header.data, cache->header.size, error);
    for (size_t i = 0; written && i < set->count; i++)
        written = cache->states[i]
                      ? stream_quantized_state(cache->states[i], cache->store, compute,
                                               (tt_sink){write_hashed_bytes, &writer}, error)
                      : copy_unquantized_tensor(&writer, &set->tensors[i].array, error);
    uint64_t hash = tt_xxh64_finish(&writer.hash, "", 0);
    written = written && tt_replacement_write(writer.file, &hash, sizeof hash, error) &&
              tt_hub_folder_check(cache->base, error);
    return tt_replacement_finish(writer.file, written, error);
}
