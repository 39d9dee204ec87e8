#include "infer/decoder.h"

#include "base/size.h"
#include "passes/pieces.h"
#include "session/quantize.h"

#include <string.h>

enum {
    SHORTEST_TEXT_WINDOW = 8,
    CACHE_GRANULE = 64, /* positions */
    /* Enough rows for a product to be bound by arithmetic, and no longer by reading its weight. */
    LONGEST_PROMPT_PIECE = 128,
};

static bool decoder_is_limited(const tt_decoder *decoder) {
    return decoder->instance->session->memory_limit > 0;
}

static bool decoder_should_stop(const tt_decoder *decoder) {
    return decoder->should_stop && decoder->should_stop(decoder->context);
}

/* `input` gets the port that the request points to. */
static tt_program_request request_for_text(const tt_decoder *decoder, size_t length,
                                           tt_port *input) {
    const tt_spec *spec = decoder->instance->spec;
    *input = spec->inputs[0];
    input->shape.dims[0] = (int64_t)length;
    return (tt_program_request){
        .purpose = TT_PREDICT, .rows = 1, .inputs = input, .output = &spec->loss_input};
}

static size_t decoder_classes(const tt_decoder *decoder) {
    return (size_t)decoder->instance->network->signature.target.limit;
}

/* ---- Without a cache ---- */

/* A model that cannot take that length gives TTRAIN_ERROR_SPEC. */
static bool use_window(tt_decoder *decoder, size_t length, tt_error *error) {
    tt_program_cache *programs = &decoder->instance->programs;
    tt_port input;
    tt_cache_trim(programs);
    decoder->window =
        tt_cache_get(programs, request_for_text(decoder, length, &input), false, error);
    decoder->window_length = length;
    return decoder->window && tt_cache_bind(programs, decoder->window, error);
}

/* A text that is shorter than the model's window runs in a shorter one, if the layers allow. */
static bool fit_window_to_text(tt_decoder *decoder, size_t count, tt_error *error) {
    if (decoder->window_length >= count)
        return true;
    size_t length = SHORTEST_TEXT_WINDOW;
    while (length < count)
        length *= 2;
    if (decoder->text.every_position && length < decoder->text.window) {
        bool compiled = use_window(decoder, length, error);
        if (compiled &&
            tt_value_elements(decoder->window->scores) == length * decoder_classes(decoder))
            return true;
        if (!compiled && error->status != TTRAIN_ERROR_SPEC)
            return false;
    }
    return use_window(decoder, decoder->text.window, error);
}

/* The text is placed as in training: at the window's start, or at its end if only that is scored.
 */
static const float *score_in_window(const tt_decoder *decoder, const int32_t *ids, size_t count) {
    const tt_program *program = decoder->window;
    int32_t *window = tt_plan_data(program->plan, program->inputs[0]);
    size_t first = decoder->text.every_position ? 0 : decoder->window_length - count;
    for (size_t i = 0; i < decoder->window_length; i++)
        window[i] = i >= first && i - first < count ? ids[i - first] : decoder->filler;
    tt_plan_run(program->plan, TT_FORWARD);
    const float *scores = tt_plan_data(program->plan, program->scores);
    return scores + (decoder->text.every_position ? (count - 1) * decoder_classes(decoder) : 0);
}

/* ---- With a cache ---- */

static void free_piece_programs(tt_decoder *decoder) {
    tt_program_free(decoder->stepper);
    tt_program_free(decoder->reader);
    decoder->stepper = decoder->reader = NULL;
    tt_scratch_free(&decoder->arena);
}

/* The program for pieces of `length` over `cache`, or with a length of 0 the stepper. */
static tt_program *compile_piece(const tt_decoder *decoder, tt_key_cache *cache, size_t length,
                                 bool within_limit, tt_error *error) {
    tt_instance *instance = decoder->instance;
    tt_pieces pieces = {TT_MAX(length, 1), .gives_output = length == 0, .cache = &cache->states};
    tt_port input;
    tt_program_request request = request_for_text(decoder, cache->capacity, &input);
    request.pieces = &pieces;
    if (within_limit)
        return tt_compile_within_budget(&instance->programs.budget, request, false, error);
    return tt_program_compile(instance->network, &request, &instance->session->compute, error);
}

/* Finds the longest piece that fits beside `cache`, whose states may have no memory yet. */
static bool fit_pieces_to_limit(tt_decoder *decoder, tt_key_cache *cache, tt_error *error) {
    tt_footprint *footprint = &decoder->instance->programs.budget.footprint;
    *footprint = (tt_footprint){0};
    for (size_t i = 0; i < cache->states.count; i++)
        if (!cache->states.states[i]->data)
            footprint->data += (double)tt_state_bytes(cache->states.states[i]);
    tt_program *program = compile_piece(decoder, cache, 0, true, error);
    if (!program)
        return false;
    for (; decoder->longest_piece > 1; decoder->longest_piece /= 2) {
        tt_program_free(program);
        if ((program = compile_piece(decoder, cache, decoder->longest_piece, true, error)))
            break;
        if (error->status != TTRAIN_ERROR_MEMORY)
            return false;
    }
    tt_program_free(program);
    return true;
}

/* Compiles the stepper for `cache`, which declares its states if it has none. */
static bool compile_stepper(tt_decoder *decoder, tt_key_cache *cache, tt_error *error) {
    free_piece_programs(decoder);
    decoder->longest_piece = TT_MIN((size_t)LONGEST_PROMPT_PIECE, cache->capacity);
    decoder->stepper = compile_piece(decoder, cache, 0, false, error);
    if (decoder->stepper && tt_value_elements(decoder->stepper->scores) != decoder_classes(decoder))
        return tt_fail(error, TTRAIN_ERROR_SPEC, "%s: the scores do not follow the text's length",
                       decoder->instance->session->path);
    return decoder->stepper &&
           (!decoder_is_limited(decoder) || fit_pieces_to_limit(decoder, cache, error));
}

/* Gives `to` its memory and the positions of `from`, whose own memory goes state by state. */
static bool move_cached_keys(tt_key_cache *to, tt_key_cache *from, tt_error *error) {
    if (!tt_scratch_reserve(&to->ids, to->capacity * sizeof(int32_t), error))
        return false;
    for (size_t i = 0; i < to->states.count; i++) {
        tt_state *state = to->states.states[i];
        if (!tt_state_allocate(state, error))
            return false;
        if (!from->count)
            continue;
        tt_state *old = from->states.states[i];
        size_t width = tt_shape_last(&state->shape);
        for (size_t run = 0; run < tt_shape_span(&state->shape, 0, state->shape.rank - 2); run++)
            memcpy((float *)state->data + run * to->capacity * width,
                   (float *)old->data + run * from->capacity * width,
                   from->count * width * sizeof(float));
        tt_state_release(old);
    }
    if ((to->count = from->count))
        memcpy(to->ids.data, from->ids.data, to->count * sizeof(int32_t));
    return true;
}

static bool resize_key_cache(tt_decoder *decoder, size_t capacity, tt_error *error) {
    tt_key_cache resized = {.capacity = capacity};
    bool done = compile_stepper(decoder, &resized, error);
    if (done) {
        done = move_cached_keys(&resized, decoder->cache, error);
        tt_key_cache_free(decoder->cache);
    }
    if (done) {
        *decoder->cache = resized;
    } else {
        free_piece_programs(decoder);
        tt_key_cache_free(&resized);
    }
    return done;
}

/* Readies the cache for `count` positions, with room for `wanted` if it has to grow. Afterwards the
 * decoder has no cache if the model can use none. */
static bool fit_cache_to_text(tt_decoder *decoder, size_t count, size_t wanted, tt_error *error) {
    tt_key_cache *cache = decoder->cache;
    size_t window = decoder->text.window;
    size_t capacity = TT_MIN(tt_round_up(wanted, CACHE_GRANULE), window);
    bool done = count <= cache->capacity
                    ? decoder->stepper || compile_stepper(decoder, cache, error)
                    : resize_key_cache(decoder, capacity, error);
    if (!done && error->status == TTRAIN_ERROR_MEMORY && cache->capacity) {
        tt_key_cache_free(cache); /* reading the text again takes only time */
        done = resize_key_cache(decoder, capacity, error);
    }
    if (!done && error->status == TTRAIN_ERROR_SPEC && capacity < window)
        done = resize_key_cache(decoder, window, error); /* its layers take no other length */
    if (done || error->status != TTRAIN_ERROR_UNSUPPORTED)
        return done;
    tt_key_cache_free(cache);
    decoder->cache = NULL;
    return true;
}

/* Takes the next `count` ids into the cache. */
static bool run_piece(tt_decoder *decoder, tt_program *program, const int32_t *ids, size_t count,
                      tt_error *error) {
    tt_key_cache *cache = decoder->cache;
    tt_plan *plan = program->plan;
    tt_network *network = decoder->instance->network;
    if (!tt_network_initialize(network, error) ||
        !tt_quantize_weights(decoder->instance->session, &network->store, error) ||
        !tt_scratch_reserve(&decoder->arena, plan->arena_bytes, error))
        return false;
    if (plan->memory != decoder->arena.data)
        tt_plan_bind(plan, decoder->arena.data);
    memcpy(tt_plan_data(plan, program->inputs[0]), ids, count * sizeof *ids);
    plan->step.first_position = cache->count;
    tt_plan_run(plan, TT_FORWARD);
    memcpy((int32_t *)cache->ids.data + cache->count, ids, count * sizeof *ids);
    cache->count += count;
    return true;
}

static bool read_piece(tt_decoder *decoder, const int32_t *ids, size_t count, tt_error *error) {
    if (!decoder->reader || tt_value_elements(decoder->reader->inputs[0]) != count) {
        tt_program_free(decoder->reader);
        decoder->reader = compile_piece(decoder, decoder->cache, count, false, error);
    }
    return decoder->reader && run_piece(decoder, decoder->reader, ids, count, error);
}

/* Only the last id needs the layers after the last attention, such as the vocabulary's product. */
static bool score_with_cache(tt_decoder *decoder, const int32_t *ids, size_t count,
                             const float **scores, tt_error *error) {
    tt_key_cache *cache = decoder->cache;
    cache->count = tt_decoder_known(decoder, ids, count);
    while (cache->count + 1 < count) {
        size_t length = TT_MIN(count - 1 - cache->count, decoder->longest_piece);
        if (!read_piece(decoder, ids + cache->count, length, error))
            return false;
        if (decoder_should_stop(decoder))
            return true;
    }
    if (!run_piece(decoder, decoder->stepper, ids + cache->count, 1, error))
        return false;
    *scores = tt_plan_data(decoder->stepper->plan, decoder->stepper->scores);
    return true;
}

/* ---- Either way ---- */

static bool make_room_for_text(tt_decoder *decoder, size_t count, size_t wanted, tt_error *error) {
    if (!decoder->text.every_position)
        decoder->cache = NULL;
    return (!decoder->cache || fit_cache_to_text(decoder, count, wanted, error)) &&
           (decoder->cache || fit_window_to_text(decoder, count, error));
}

bool tt_decoder_reserve(tt_decoder *decoder, size_t longest, tt_error *error) {
    if (!decoder_is_limited(decoder))
        return true;
    free_piece_programs(decoder);
    tt_cache_trim(&decoder->instance->programs);
    decoder->instance->programs.budget.footprint = (tt_footprint){0};
    bool fits = make_room_for_text(decoder, longest, longest, error);
    decoder->window_length = 0;
    return fits;
}

size_t tt_decoder_known(const tt_decoder *decoder, const int32_t *ids, size_t count) {
    const tt_key_cache *cache = decoder->cache;
    size_t known = 0;
    while (cache && known < cache->count && known + 1 < count &&
           ((const int32_t *)cache->ids.data)[known] == ids[known])
        known++;
    return known;
}

bool tt_decoder_score(tt_decoder *decoder, const int32_t *ids, size_t count, const float **scores,
                      tt_error *error) {
    *scores = NULL;
    if (decoder_should_stop(decoder))
        return true;
    if (!make_room_for_text(decoder, count, count + count / 2, error))
        return false;
    if (decoder->cache)
        return score_with_cache(decoder, ids, count, scores, error);
    *scores = score_in_window(decoder, ids, count);
    return true;
}

void tt_decoder_end(tt_decoder *decoder) {
    free_piece_programs(decoder);
    tt_cache_trim(&decoder->instance->programs);
}
