#include "session/cache.h"

#include "session/quantize.h"

#include <stdlib.h>
#include <string.h>

bool tt_scratch_reserve(tt_scratch *scratch, size_t size, tt_error *error) {
    if (scratch->data && size <= scratch->size)
        return true;
    free(scratch->data);
    *scratch = (tt_scratch){tt_allocate_aligned(size, error), size};
    return scratch->data != NULL;
}

void tt_scratch_free(tt_scratch *scratch) {
    free(scratch->data);
    *scratch = (tt_scratch){0};
}

/* All that tells one program of a network from another. */
typedef struct {
    unsigned mode; /* the request's purpose and flags */
    size_t output;
    int64_t rows;
    tt_packed_request packed;
    tt_shape inputs[TT_MAX_INPUTS]; /* of rank -1 for one that is absent */
} program_key;

typedef struct tt_cached_program {
    program_key key;
    tt_program *program;
    struct tt_cached_program *older;
} cached_program;

static program_key key_of_request(const tt_spec *spec, const tt_program_request *request) {
    program_key key = {request->purpose, request->output ? *request->output : spec->output,
                       .rows = request->rows, .packed = request->packed};
    const bool flags[] = {request->is_part,       request->unoptimized,  request->gradients_only,
                          request->own_loop,      request->gives_output, request->gives_loss,
                          request->takes_gradient};
    for (size_t i = 0; i < TT_COUNT(flags); i++)
        key.mode = 2 * key.mode + flags[i];
    const tt_port *inputs = request->inputs ? request->inputs : spec->inputs;
    for (int i = 0; i < spec->input_count; i++)
        key.inputs[i] = inputs[i].absent ? (tt_shape){.rank = -1} : inputs[i].shape;
    return key;
}

static bool keys_have_same_shapes(const program_key *a, const program_key *b) {
    bool same = a->rows == b->rows && memcmp(&a->packed, &b->packed, sizeof a->packed) == 0;
    for (int i = 0; same && i < TT_MAX_INPUTS; i++)
        same = a->inputs[i].rank == b->inputs[i].rank &&
               (a->inputs[i].rank < 0 || tt_shape_equal(&a->inputs[i], &b->inputs[i]));
    return same;
}

/* Keeps the programs of the `shapes` most recently used shapes, among those of a caller's own loop
 * or among the others. */
static void evict_programs(tt_program_cache *cache, bool own_loop, size_t shapes) {
    const program_key *kept[TT_CACHED_SHAPES];
    size_t count = 0;
    for (cached_program **link = &cache->newest, *entry; (entry = *link);) {
        bool stays = entry->program->request.own_loop != own_loop;
        for (size_t i = 0; !stays && i < count; i++)
            stays = keys_have_same_shapes(kept[i], &entry->key);
        if (!stays && count < shapes) {
            kept[count++] = &entry->key;
            stays = true;
        }
        if (stays) {
            link = &entry->older;
            continue;
        }
        if (cache->last_bound == entry->program)
            cache->last_bound = NULL;
        *link = entry->older;
        tt_program_free(entry->program);
        free(entry);
    }
}

static void free_cache_arena(tt_program_cache *cache) {
    tt_scratch_free(&cache->arena);
    cache->last_bound = NULL;
    for (cached_program *entry = cache->newest; entry; entry = entry->older)
        entry->program->plan->memory = NULL;
}

static tt_program *compile_for_cache(tt_program_cache *cache, const tt_program_request *request,
                                     bool may_split, tt_error *error) {
    tt_memory_budget *budget = &cache->budget;
    if (budget->session->memory_limit <= 0)
        return tt_program_compile(budget->network, request, &budget->session->compute, error);
    if (request->own_loop) { /* each of its passes is a call, so the process is measured anew */
        free_cache_arena(cache);
        budget->footprint = (tt_footprint){0};
    }
    return tt_compile_within_budget(budget, *request, may_split, error);
}

tt_program *tt_cache_get(tt_program_cache *cache, tt_program_request request, bool may_split,
                         tt_error *error) {
    const tt_spec *spec = cache->budget.network->spec;
    program_key key = key_of_request(spec, &request);
    cached_program **link = &cache->newest, *entry;
    while ((entry = *link) && !(entry->key.mode == key.mode && entry->key.output == key.output &&
                                keys_have_same_shapes(&entry->key, &key)))
        link = &entry->older;
    if (entry) {
        *link = entry->older;
    } else {
        tt_program *program = compile_for_cache(cache, &request, may_split, error);
        if (!program)
            return NULL;
        if (!(entry = malloc(sizeof *entry))) {
            tt_program_free(program);
            (void)tt_fail_memory(error);
            return NULL;
        }
        *entry = (cached_program){key_of_request(spec, &program->request), .program = program};
    }
    entry->older = cache->newest;
    cache->newest = entry;
    evict_programs(cache, request.own_loop, TT_CACHED_SHAPES);
    return entry->program;
}

/* The programs that were bound follow the arena to its new place. */
static bool grow_cache_arena(tt_program_cache *cache, size_t bytes, tt_error *error) {
    if (!tt_scratch_reserve(&cache->arena, bytes, error)) {
        free_cache_arena(cache);
        return false;
    }
    for (cached_program *entry = cache->newest; entry; entry = entry->older)
        if (entry->program->plan->memory)
            tt_plan_bind(entry->program->plan, cache->arena.data);
    return true;
}

bool tt_cache_bind(tt_program_cache *cache, tt_program *program, tt_error *error) {
    tt_network *network = cache->budget.network;
    tt_plan *plan = program->plan;
    bool grows = !plan->memory && (!cache->arena.data || plan->arena_bytes > cache->arena.size);
    if ((grows && !tt_network_fits(network, plan->arena_bytes, error)) ||
        (!plan->memory && !tt_network_initialize(network, error)) ||
        !tt_quantize_weights(cache->budget.session, &network->store, error) ||
        (grows && !grow_cache_arena(cache, plan->arena_bytes, error)))
        return false;
    if (!plan->memory)
        tt_plan_bind(plan, cache->arena.data);
    cache->last_bound = program;
    return true;
}

void tt_cache_trim(tt_program_cache *cache) {
    bool is_limited = cache->budget.session->memory_limit > 0, serves_loop = false;
    if (is_limited)
        evict_programs(cache, false, 0);
    for (cached_program *entry = cache->newest; entry; entry = entry->older)
        serves_loop |= entry->program->request.own_loop;
    if (is_limited || !serves_loop)
        free_cache_arena(cache);
}

void tt_cache_clear(tt_program_cache *cache) {
    evict_programs(cache, false, 0);
    evict_programs(cache, true, 0);
    free_cache_arena(cache);
}
