/* A model that predicts the next id at every position must not see it. If it can, it copies its
 * targets, and its loss says nothing. Trying the model finds every cause: attention, a
 * bidirectional layer, a padded convolution, a norm over positions, a mask that is off by one. */
#include "infer/evaluate.h"

#include "base/random.h"

#include <math.h>
#include <string.h>

enum { SAMPLED_ROWS = 32, LEAST_EVIDENCE = 8, TRIED_POSITIONS = 8, EXCERPT_POSITIONS = 12 };

/* Of the length of a position's scores. It is above the rounding of a fast convolution. */
static const double VISIBLE_CHANGE = 1e-5;

/* The scores of one position, in brief. */
typedef struct {
    double projection, length;
} score_sketch;

typedef struct {
    tt_instance *instance;
    const ttrain_data *data;
    tt_signature signature; /* the data's, but for only an excerpt of rows of mixed length */
    tt_arena arena;
    tt_program *program;
    tt_batch row;     /* one of the data's */
    size_t positions; /* of its targets */
    int64_t ignored;  /* the target of a position that is not scored */
    int input;        /* the one that the targets follow; -1 for none */
} look_ahead_probe;

static bool is_id_sequence(const tt_port *port) {
    return port->dtype == TT_INT32 && port->shape.rank == 1 && port->shape.dims[0] > 1;
}

static bool compile_probe(look_ahead_probe *probe, size_t entry, tt_error *error) {
    tt_program_cache *cache = &probe->instance->programs;
    tt_program_request request = {
        .purpose = TT_PREDICT, .rows = 1, .inputs = probe->signature.inputs, .output = &entry};
    probe->program = tt_cache_get(cache, request, false, error);
    return probe->program && tt_cache_bind(cache, probe->program, error);
}

static const void *run_probe(const look_ahead_probe *probe) {
    const tt_program *program = probe->program;
    for (int i = 0; i < probe->signature.input_count; i++) {
        void *to = tt_plan_data(program->plan, program->inputs[i]);
        if (to)
            memcpy(to, probe->row.inputs[i], tt_value_bytes(program->inputs[i]));
    }
    tt_plan_run(program->plan, TT_FORWARD);
    return tt_plan_data(program->plan, program->output);
}

/* ---- Whether the targets are the next ids ---- */

/* Leaves `positions` at 0 if the targets are no sequence of ids. */
static bool prepare_probe_row(look_ahead_probe *probe, tt_error *error) {
    const tt_signature *signature = &probe->signature;
    const tt_spec *spec = probe->instance->spec;
    tt_port target = signature->target;
    if (!signature->has_target && spec->loss_target != TT_NO_ENTRY) {
        tt_signature inner;
        if (!tt_network_describe(probe->instance->network, signature->inputs, spec->loss_target,
                                 &inner, error))
            return false;
        target = spec->loss->target(spec->loss_options, &signature->output.shape);
        target.dtype = inner.output.dtype;
        target.shape = inner.output.shape;
    }
    if (!is_id_sequence(&target))
        return true;
    probe->positions = (size_t)target.shape.dims[0];
    probe->ignored = target.ignores ? target.ignored : INT64_MIN;
    for (int i = 0; i < signature->input_count; i++)
        if (!(probe->row.inputs[i] =
                  tt_arena_allocate(&probe->arena, tt_shape_elements(&signature->inputs[i].shape),
                                    sizeof(float), error)))
            return false;
    probe->row.target = tt_arena_allocate(&probe->arena, probe->positions, sizeof(int32_t), error);
    return probe->row.target &&
           (signature->has_target || compile_probe(probe, spec->loss_target, error));
}

/* A row of mixed length may be long, so only its end is tried, which is where a chat is scored. A
 * shorter one is padded. */
static void cut_probe_excerpt(const look_ahead_probe *probe, size_t length) {
    size_t kept = TT_MIN(length, probe->positions);
    for (int i = 0; i <= probe->signature.input_count; i++) {
        bool is_target = i == probe->signature.input_count;
        int32_t *values = is_target ? probe->row.target : probe->row.inputs[i];
        memmove(values, values + length - kept, kept * sizeof *values);
        for (size_t at = kept; at < probe->positions; at++)
            values[at] = is_target ? -1 : 0;
    }
}

/* False unless the targets and all inputs are of one sequence. */
static bool shorten_probe_rows(look_ahead_probe *probe) {
    tt_signature *signature = &probe->signature;
    for (int i = 0; i < signature->input_count; i++)
        if (!signature->has_target ||
            !tt_shape_equal(&signature->inputs[i].shape, &signature->target.shape))
            return false;
    probe->positions = TT_MIN(probe->positions, (size_t)EXCERPT_POSITIONS);
    for (int i = 0; i < signature->input_count; i++)
        signature->inputs[i].shape.dims[0] = (int64_t)probe->positions;
    return true;
}

static void load_probe_row(look_ahead_probe *probe, size_t place) {
    tt_dataset *dataset = probe->data->dataset;
    size_t row;
    tt_subset_copy(&dataset->used, place, 1, &row);
    dataset->reader->gather(dataset, &row, 1, &probe->row);
    tt_mapped_release(&dataset->mapped);
    if (dataset->reader->length)
        cut_probe_excerpt(probe, dataset->reader->length(dataset, row, 0));
    if (!probe->signature.has_target)
        memcpy(probe->row.target, run_probe(probe), probe->positions * sizeof(int32_t));
}

static bool is_scored_position(const look_ahead_probe *probe, size_t at) {
    int32_t target = ((const int32_t *)probe->row.target)[at];
    return target >= 0 && target != probe->ignored;
}

/* How many positions of an input have a target, and an id after them. */
static size_t count_followed_positions(const look_ahead_probe *probe, int input) {
    const tt_port *port = &probe->signature.inputs[input];
    return is_id_sequence(port) ? TT_MIN(probe->positions, (size_t)port->shape.dims[0] - 1) : 0;
}

typedef struct {
    size_t matches, mismatches;
    size_t telling;              /* matches where the next id is not also the present one */
    size_t best_place, best_row; /* the row with the most of those, and how many it has */
} shift_evidence;

static void weigh_probe_row(const look_ahead_probe *probe, int input, size_t place,
                            shift_evidence *evidence) {
    const int32_t *ids = probe->row.inputs[input], *targets = probe->row.target;
    size_t telling = 0;
    for (size_t at = 0; at < count_followed_positions(probe, input); at++) {
        if (!is_scored_position(probe, at))
            continue;
        /* Padding may follow a sequence's last id. */
        bool is_last = at + 1 < probe->positions && !is_scored_position(probe, at + 1);
        bool matches = targets[at] == ids[at + 1];
        evidence->matches += matches;
        evidence->mismatches += !matches && !is_last;
        telling += matches && ids[at] != ids[at + 1];
    }
    evidence->telling += telling;
    if (telling > evidence->best_row) {
        evidence->best_place = place;
        evidence->best_row = telling;
    }
}

/* Sets `input`, and loads the row that shows it best. */
static void find_shifted_input(look_ahead_probe *probe) {
    const tt_dataset *dataset = probe->data->dataset;
    int input_count = probe->signature.input_count;
    shift_evidence evidence[TT_MAX_INPUTS] = {0};
    size_t rows = TT_MIN(dataset->used.count, (size_t)SAMPLED_ROWS);
    for (size_t i = 0; i < rows; i++) {
        size_t place = i * (dataset->used.count / rows);
        load_probe_row(probe, place);
        for (int input = 0; input < input_count; input++)
            weigh_probe_row(probe, input, place, &evidence[input]);
    }
    size_t needed = dataset->fitted && dataset->fitted->target.tokens ? 0 : LEAST_EVIDENCE;
    for (int input = 0; input < input_count && probe->input < 0; input++) {
        const shift_evidence *found = &evidence[input];
        if (found->telling >= needed && found->mismatches * 10 <= found->matches) {
            probe->input = input;
            load_probe_row(probe, found->best_place);
        }
    }
}

/* ---- Whether the model sees them ---- */

/* A linear layer treats each position alone, and a large vocabulary's costs much time and memory.
 */
static size_t find_probed_entry(const look_ahead_probe *probe) {
    const tt_spec *spec = probe->instance->spec;
    const tt_spec_entry *last = &spec->entries[spec->loss_input];
    return tt_layer_is(last->layer, "linear") ? last->inputs[0] : spec->loss_input;
}

static void sketch_scores(const look_ahead_probe *probe, score_sketch *sketches) {
    const float *scores = run_probe(probe);
    size_t width = tt_value_elements(probe->program->output) / probe->positions;
    for (size_t at = 0; at < probe->positions; at++) {
        double projection = 0, squares = 0;
        for (size_t i = 0; i < width; i++) {
            double score = isfinite(scores[at * width + i]) ? scores[at * width + i] : 0;
            projection += score * (2 * tt_random_uniform(width, i) - 1);
            squares += score * score;
        }
        sketches[at] = (score_sketch){projection, sqrt(squares)};
    }
}

/* Zeros are kept, and none is made, since a model may take them for padding. */
static void change_later_ids(const look_ahead_probe *probe, const int32_t *given, size_t first) {
    const tt_port *port = &probe->signature.inputs[probe->input];
    int32_t *ids = probe->row.inputs[probe->input];
    int64_t limit =
        port->limit ? port->limit : (int64_t)probe->data->dataset->ranges[probe->input].high + 1;
    for (size_t at = 0; at < (size_t)port->shape.dims[0]; at++) {
        int32_t id = given[at];
        if (at >= first && limit == 2)
            id = !id;
        else if (at >= first && id > 0 && id < limit)
            id = (int32_t)(1 + id % (limit - 1));
        ids[at] = id;
    }
}

/* The first and the last positions, and some between whose remainders differ, for a model that
 * works in blocks. */
static size_t choose_tried_position(size_t attempt, size_t first, size_t count) {
    if (count <= TRIED_POSITIONS || attempt == 0)
        return first + attempt;
    size_t stride = TT_MAX(count / TRIED_POSITIONS, 2) - 1;
    return first + (attempt == 1 ? count - 1 : TT_MIN((attempt - 1) * (stride | 1), count - 1));
}

/* Sets `seeing` to a position whose prediction depends on later ids, if there is one. */
static bool try_later_ids(look_ahead_probe *probe, size_t *seeing, tt_error *error) {
    size_t length = (size_t)probe->signature.inputs[probe->input].shape.dims[0];
    int32_t *given = tt_arena_allocate(&probe->arena, length, sizeof *given, error);
    score_sketch *before =
        tt_arena_allocate(&probe->arena, 2 * probe->positions, sizeof *before, error);
    if (!given || !before)
        return false;
    score_sketch *after = before + probe->positions;
    memcpy(given, probe->row.inputs[probe->input], length * sizeof *given);
    sketch_scores(probe, before);
    size_t first = 0, end = count_followed_positions(probe, probe->input);
    while (first < end && !is_scored_position(probe, first))
        first++;
    while (first < end && !is_scored_position(probe, end - 1))
        end--;
    for (size_t attempt = 0; attempt < TT_MIN(end - first, (size_t)TRIED_POSITIONS); attempt++) {
        size_t last = choose_tried_position(attempt, first, end - first);
        change_later_ids(probe, given, last + 1);
        sketch_scores(probe, after);
        for (size_t at = first; at <= last; at++) {
            if (is_scored_position(probe, at) &&
                fabs(after[at].projection - before[at].projection) >
                    VISIBLE_CHANGE * before[at].length) {
                *seeing = at;
                return true;
            }
        }
    }
    return true;
}

static bool is_blank_parameter(const tt_state *state) {
    if (state->kind != TT_STATE_PARAMETER || state->frozen || !state->data ||
        state->storage != TT_FLOAT32)
        return false;
    const uint8_t *bytes = state->data;
    size_t size = tt_state_bytes(state);
    return size && bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* A parameter that starts as zeros, such as a gate, hides a path until it has been trained. */
static bool try_with_blanks_filled(look_ahead_probe *probe, size_t *seeing, tt_error *error) {
    const tt_store *store = &probe->instance->network->store;
    bool *is_blank = tt_arena_allocate(&probe->arena, store->count + 1, sizeof *is_blank, error);
    if (!is_blank)
        return false;
    for (size_t i = 0; i < store->count; i++) {
        is_blank[i] = is_blank_parameter(store->states[i]);
        float *values = store->states[i]->data;
        for (size_t at = 0; is_blank[i] && at < tt_shape_elements(&store->states[i]->shape); at++)
            values[at] = (float)(0.1 * tt_random_normal(i, at));
    }
    bool tried = try_later_ids(probe, seeing, error);
    for (size_t i = 0; i < store->count; i++)
        if (is_blank[i])
            memset(store->states[i]->data, 0, tt_state_bytes(store->states[i]));
    return tried;
}

static bool probe_for_look_ahead(look_ahead_probe *probe, bool trains, tt_error *error) {
    if (!prepare_probe_row(probe, error))
        return false;
    if (probe->positions && (!probe->data->dataset->reader->length || shorten_probe_rows(probe)))
        find_shifted_input(probe);
    if (probe->input < 0)
        return true;
    if (!compile_probe(probe, find_probed_entry(probe), error))
        return false;
    /* Positions come first in what is scored, after the batch. */
    if (probe->program->output->shape.dims[1] != (int64_t)probe->positions &&
        !compile_probe(probe, probe->instance->spec->loss_input, error))
        return false;
    size_t seeing = SIZE_MAX;
    if (!(trains ? try_with_blanks_filled : try_later_ids)(probe, &seeing, error))
        return false;
    return seeing == SIZE_MAX ||
           tt_fail(error, TTRAIN_ERROR_SPEC,
                   "%s: each target of %s is the next id of \"%s\", and the prediction at position "
                   "%zu depends on later ids, so the model can copy its targets and its loss would "
                   "mean nothing; give attention \"is_causal\": true, pad convolutions only in "
                   "front, and use no bidirectional layer",
                   probe->instance->session->path, probe->data->dataset->path,
                   probe->signature.inputs[probe->input].name, seeing);
}

bool tt_refuse_visible_targets(tt_instance *instance, const ttrain_data *data, bool trains,
                               tt_error *error) {
    bool takes_ids = false;
    for (int i = 0; i < data->signature.input_count; i++)
        takes_ids |= is_id_sequence(&data->signature.inputs[i]);
    if (!takes_ids || !instance->spec->loss)
        return true;
    look_ahead_probe probe = {instance, data, data->signature, .input = -1};
    bool passed = probe_for_look_ahead(&probe, trains, error);
    tt_arena_free(&probe.arena);
    return passed;
}
