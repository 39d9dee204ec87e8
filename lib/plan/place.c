#include "plan/place.h"

#include "base/size.h"

#include <stdlib.h>
#include <string.h>

/* A piece of the arena. Time counts nodes from 1; at 0 the caller fills the inputs. */
typedef struct place_buffer {
    size_t bytes, offset;
    size_t first, last;        /* when it is written, and last read */
    struct place_buffer *host; /* whose memory it takes over, if any */
} place_buffer;

/* Of a buffer that has its offset. These are searched for each new one, so they lie together. */
typedef struct {
    size_t offset, end, first, last;
} placed_span;

/* One buffer for each value by id, then one for each node's scratch area. Those of states and
 * views stay empty. */
typedef struct {
    const tt_graph *graph;
    place_buffer *buffers;
    size_t count;
} place_table;

static place_buffer *buffer_of(const place_table *table, tt_value *value) {
    place_buffer *buffer = &table->buffers[tt_value_base(value)->id];
    return buffer->host ? buffer->host : buffer;
}

static void measure_lifetimes(const place_table *table, const tt_compute *compute) {
    const tt_graph *graph = table->graph;
    size_t time = 0;
    TT_EACH_NODE (node, graph) {
        time++;
        for (int i = 0; i < node->input_count; i++)
            if (node->inputs[i])
                buffer_of(table, node->inputs[i])->last = time;
        for (int i = 0; i < node->op->output_count && !node->op->is_view; i++)
            if (node->outputs[i])
                *buffer_of(table, node->outputs[i]) = (place_buffer){
                    .bytes = tt_value_bytes(node->outputs[i]), .first = time, .last = time};
        table->buffers[graph->value_count + time - 1] =
            (place_buffer){.bytes = node->op->scratch ? node->op->scratch(node, compute) : 0,
                           .first = time,
                           .last = time};
    }
    for (size_t id = 0; id < graph->value_count; id++) {
        tt_value *value = graph->values[id];
        if (!value->producer && !value->state)
            table->buffers[id].bytes = tt_value_bytes(value);
        if (value->kept)
            buffer_of(table, value)->last = SIZE_MAX;
    }
}

/* Whether the node's output may be written over `buffer`, however many inputs share that. */
static bool may_overwrite(const place_table *table, const tt_node *node, place_buffer *buffer) {
    for (int i = 0; i < node->input_count; i++)
        if (node->inputs[i] && buffer_of(table, node->inputs[i]) == buffer &&
            (i >= 32 || !(node->op->overwrites >> i & 1)))
            return false;
    return true;
}

static void reuse_dying_inputs(const place_table *table) {
    TT_EACH_NODE (node, table->graph) {
        if (!node->op->overwrites || !node->outputs[0])
            continue;
        place_buffer *output = buffer_of(table, node->outputs[0]);
        for (int i = 0; i < node->input_count && !output->host; i++) {
            place_buffer *input = node->inputs[i] ? buffer_of(table, node->inputs[i]) : NULL;
            if (input && input->last == output->first && input->bytes == output->bytes &&
                may_overwrite(table, node, input)) {
                input->last = output->last;
                output->host = input;
            }
        }
    }
}

static int compare_larger_first(const void *first, const void *second) {
    const place_buffer *a = *(place_buffer *const *)first, *b = *(place_buffer *const *)second;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

/* Puts the buffer in the lowest gap between those that are alive with it, and into `placed`, which
 * is sorted by offset. */
static void place_lowest(place_buffer *buffer, placed_span *placed, size_t count) {
    size_t offset = 0, at = 0;
    for (; at < count && placed[at].offset < offset + buffer->bytes; at++)
        if (placed[at].end > offset && placed[at].first <= buffer->last &&
            buffer->first <= placed[at].last)
            offset = placed[at].end;
    while (at > 0 && placed[at - 1].offset > offset)
        at--;
    memmove(placed + at + 1, placed + at, (count - at) * sizeof *placed);
    placed[at] = (placed_span){offset, offset + buffer->bytes, buffer->first, buffer->last};
    buffer->offset = offset;
}

/* Largest first, which comes close to the least that the order of the nodes allows. */
static bool assign_offsets(const place_table *table, place_buffer **order, placed_span *placed,
                           size_t *bytes, tt_error *error) {
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++)
        if (table->buffers[i].bytes && !table->buffers[i].host)
            order[count++] = &table->buffers[i];
    qsort(order, count, sizeof(place_buffer *), compare_larger_first);

    for (size_t i = 0; i < count; i++) {
        if (order[i]->bytes >
            PTRDIFF_MAX - TT_ALIGNMENT - TT_MIN(*bytes, (size_t)PTRDIFF_MAX - TT_ALIGNMENT))
            return tt_fail(error, TTRAIN_ERROR_MEMORY,
                           "a step needs more memory than can be addressed; use a smaller batch");
        order[i]->bytes = tt_round_up(order[i]->bytes, TT_ALIGNMENT);
        place_lowest(order[i], placed, i);
        *bytes = TT_MAX(*bytes, order[i]->offset + order[i]->bytes);
    }
    return true;
}

tt_placement *tt_place(const tt_graph *graph, const tt_compute *compute, tt_arena *arena,
                       tt_error *error) {
    tt_arena work = {0};
    place_table table = {graph, NULL, graph->value_count + tt_graph_node_count(graph)};
    table.buffers = tt_arena_allocate(&work, table.count, sizeof *table.buffers, error);
    place_buffer **order = tt_arena_allocate(&work, table.count, sizeof(place_buffer *), error);
    placed_span *placed = tt_arena_allocate(&work, table.count, sizeof *placed, error);
    tt_placement *placement = tt_arena_allocate(arena, 1, sizeof *placement, error);
    size_t *offsets = tt_arena_allocate(arena, table.count, sizeof *offsets, error);

    bool ok = table.buffers && order && placed && placement && offsets;
    if (ok) {
        measure_lifetimes(&table, compute);
        reuse_dying_inputs(&table);
        ok = assign_offsets(&table, order, placed, &placement->bytes, error);
        placement->of_value = offsets;
        placement->of_scratch = offsets + graph->value_count;
    }
    for (size_t i = 0; ok && i < table.count; i++)
        offsets[i] =
            (i < graph->value_count ? buffer_of(&table, graph->values[i]) : &table.buffers[i])
                ->offset;
    tt_arena_free(&work);
    return ok ? placement : NULL;
}
