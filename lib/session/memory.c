#include "session/memory.h"

#include "base/machine.h"
#include "format/safetensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEBIBYTE (1024.0 * 1024.0)

/* For what a run has yet to touch: code, threads' stacks, the history, the buffers of a save. */
static const double SPARE_BYTES = 2 * MEBIBYTE;

/* Of the program and its libraries, whose pages in memory differ from one run to the next. */
static const double CODE_BYTES = 4 * MEBIBYTE;

/* In graphs the size of a run's first. It has others for validation and for last batches, a search
 * holds two, and one that recomputes is larger. */
static const double GRAPHS_AT_ONCE = 4;

static double state_bytes(const tt_network *network, tt_purpose purpose, bool allocated_too) {
    const tt_store *store = &network->store;
    bool has_copy = purpose == TT_TRAIN && network->spec->train.keep_best;
    double bytes = 0;
    for (size_t i = 0; i < store->count; i++) {
        const tt_state *state = store->states[i];
        if (purpose == TT_TRAIN || !tt_state_serves_training(state))
            bytes += tt_state_held_bytes(state, !allocated_too);
        if (has_copy && tt_selection_has(TT_SELECT_WEIGHTS, state) && !tt_state_is_fixed(state))
            bytes += (double)tt_state_bytes(state);
    }
    return bytes;
}

double tt_peak_bytes(const tt_network *network, const tt_program *program) {
    return (double)program->plan->arena_bytes +
           state_bytes(network, program->request.purpose, true);
}

static double whole_mebibytes(double bytes) {
    return MEBIBYTE * ceil(bytes / MEBIBYTE);
}

bool tt_budget_begin(tt_memory_budget *budget, tt_error *error) {
    (void)error;
    budget->peak = tt_read_process_memory().peak;
    return true;
}

void tt_budget_add_data(tt_memory_budget *budget, const tt_dataset *dataset, tt_purpose purpose,
                        bool validates) {
    tt_footprint *footprint = &budget->footprint;
    if (!validates)
        *footprint = (tt_footprint){.trains = purpose == TT_TRAIN};
    double batch_rows =
        TT_MIN((double)budget->network->spec->train.batch_size, (double)dataset->rows);
    size_t order_bytes = purpose == TT_TRAIN ? dataset->used.count * sizeof(size_t) : 0;
    footprint->data += dataset->mapped.row_bytes + dataset->gather_bytes +
                       batch_rows * dataset->gather_row_bytes + (double)order_bytes;
    if (dataset->fitted && !validates)
        footprint->data += tt_fitted_working_bytes(dataset->fitted, footprint->trains);
    footprint->mapped += dataset->mapped.all_bytes - dataset->mapped.row_bytes;
}

/* Rounded up, so that equal commands choose equal parts. A peak from before the model was opened is
 * its host's affair. */
static void measure_footprint(tt_memory_budget *budget) {
    tt_footprint *footprint = &budget->footprint;
    tt_process_memory now = tt_read_process_memory();
    footprint->held =
        whole_mebibytes(now.own) + whole_mebibytes(TT_MAX(now.files, CODE_BYTES)) + SPARE_BYTES;
    footprint->loaded = now.peak > budget->peak ? now.peak : 0;
    budget->peak = now.peak;
}

/* A training program's gradients and moments join the store when it is compiled. */
static double bytes_beside_arena(const tt_memory_budget *budget, tt_purpose purpose) {
    const tt_footprint *footprint = &budget->footprint;
    return footprint->held + footprint->graphs + footprint->data +
           state_bytes(budget->network, footprint->trains ? TT_TRAIN : purpose, false);
}

bool tt_budget_must_release_data(const tt_memory_budget *budget, tt_purpose purpose,
                                 size_t arena_bytes) {
    return budget->footprint.mapped > 0 &&
           bytes_beside_arena(budget, purpose) + (double)arena_bytes + budget->footprint.mapped >
               budget->session->memory_limit;
}

double tt_budget_spare_bytes(const tt_memory_budget *budget, tt_purpose purpose,
                             size_t arena_bytes) {
    if (budget->session->memory_limit <= 0)
        return INFINITY;
    double mapped =
        tt_budget_must_release_data(budget, purpose, arena_bytes) ? 0 : budget->footprint.mapped;
    return budget->session->memory_limit - bytes_beside_arena(budget, purpose) -
           (double)arena_bytes - mapped;
}

typedef struct {
    tt_memory_budget *budget;
    double least;           /* of the limits that a program so far would have met */
    const char *joins_rows; /* as in those programs; it lives in the spec */
    tt_error *error;
    bool failed;
} memory_search;

/* NULL if it does not fit, or on failure. */
static tt_program *compile_if_fits(memory_search *search, tt_program_request request,
                                   bool may_recompute) {
    tt_memory_budget *budget = search->budget;
    tt_program *program = search->failed
                              ? NULL
                              : tt_program_compile(budget->network, &request,
                                                   &budget->session->compute, search->error);
    if (program && budget->footprint.graphs <= 0)
        budget->footprint.graphs = GRAPHS_AT_ONCE * (double)(tt_arena_bytes(&program->graph.arena) +
                                                             tt_arena_bytes(&program->plan->arena));
    double beside = bytes_beside_arena(budget, request.purpose),
           available = budget->session->memory_limit - beside;
    if (program && may_recompute && request.purpose == TT_TRAIN &&
        (double)program->plan->arena_bytes > available)
        program = tt_program_shrink(program, budget->network, &budget->session->compute,
                                    (size_t)TT_MAX(available, 0), search->error);
    search->failed = !program;
    if (!program)
        return NULL;
    double needed = TT_MAX(beside + (double)program->plan->arena_bytes, budget->footprint.loaded);
    search->least = TT_MIN(search->least, needed);
    search->joins_rows = program->joins_rows;
    if (needed <= budget->session->memory_limit)
        return program;
    tt_program_free(program);
    return NULL;
}

/* A smaller part costs less time than recomputation does, so that is left for a part of one row. */
static tt_program *compile_largest_part(memory_search *search, tt_program_request request) {
    int64_t rows = request.rows, fitting = 1, too_many = rows;
    request.is_part = request.purpose == TT_TRAIN;
    tt_program *largest = NULL;
    while (fitting + 1 < too_many) {
        request.rows = (fitting + too_many) / 2;
        tt_program *program = compile_if_fits(search, request, false);
        *(program ? &fitting : &too_many) = request.rows;
        if (program) {
            tt_program_free(largest);
            largest = program;
        }
    }
    int64_t parts = (rows + fitting - 1) / fitting;
    request.rows = (rows + parts - 1) / parts;
    if (largest && request.rows == fitting && !search->failed)
        return largest;
    tt_program_free(largest);
    return compile_if_fits(search, request, true);
}

/* The same for packed rows, whose parts are halved until they are those of the longest row. */
static tt_program *compile_packed_part(memory_search *search, tt_program_request request) {
    tt_packed_request *packed = &request.packed;
    size_t least = TT_MAX(packed->longest[0], packed->longest[1]);
    size_t *size = &packed->part_positions;
    *size = TT_MIN(*size, TT_MAX(packed->largest[0], packed->largest[1]));
    tt_program *program = NULL;
    while (!program && *size > least) {
        *size = TT_MAX(*size / 2, least);
        program = compile_if_fits(search, request, *size == least);
    }
    return program;
}

/* The shorter program must accumulate its gradients just if the other does. */
bool tt_budget_shorten_parts(tt_memory_budget *budget, tt_program_request *request,
                             tt_error *error) {
    enum { FEWEST_POSITIONS = 32 };
    memory_search search = {.budget = budget, .least = INFINITY, .error = error};
    tt_packed_request *packed = &request->packed;
    size_t size = TT_MAX(packed->longest[0], packed->longest[1]);
    while ((size -= size / 4) >= FEWEST_POSITIONS && !search.failed) {
        packed->part_positions = size;
        for (int i = 0; i < TT_MAX_SEQUENCES; i++) {
            packed->longest[i] = TT_MIN(packed->longest[i], size);
            if (!request->is_part)
                packed->largest[i] = TT_MIN(packed->largest[i], size);
        }
        tt_program *program = compile_if_fits(&search, *request, false);
        bool fits = program != NULL;
        tt_program_free(program);
        if (fits)
            return true;
    }
    packed->part_positions = 0;
    return !search.failed;
}

tt_program *tt_compile_within_budget(tt_memory_budget *budget, tt_program_request request,
                                     bool may_split, tt_error *error) {
    /* Measured once, so that all the programs of a run are held to the same figure. */
    if (budget->footprint.held <= 0)
        measure_footprint(budget);
    memory_search search = {.budget = budget, .least = INFINITY, .error = error};
    tt_program *program = compile_if_fits(&search, request, true);
    const char *joining = search.joins_rows;
    if (!program && may_split && !joining && request.rows > 1)
        program = (tt_request_packs(&request) ? compile_packed_part
                                              : compile_largest_part)(&search, request);
    if (program || search.failed)
        return program;

    /* One more, since the process is not measured to the page from run to run. */
    tt_error_set(error, TTRAIN_ERROR_MEMORY,
                 "%s does not fit in %.4gM; the least %s that would do is %.0fM",
                 budget->session->path, budget->session->memory_limit / MEBIBYTE,
                 tt_setting_name("memory_limit"), ceil(search.least / MEBIBYTE) + 1);
    if (search.least <= budget->footprint.loaded)
        tt_error_append(error, ", which is what reading the model and its data took");
    else if (joining)
        tt_error_append(error,
                        ". Its batch of %" PRId64
                        " cannot be split, since the rows affect one another in \"%s\"; a smaller "
                        "train.batch_size%s needs less",
                        request.rows, joining, tt_setting_aside("train.batch_size"));
    else if (may_split && tt_request_packs(&request))
        tt_error_append(error, ", for its longest row of %zu tokens",
                        TT_MAX(request.packed.longest[0], request.packed.longest[1]));
    else if (request.own_loop && request.rows > 1)
        tt_error_append(error, "; a batch of fewer rows needs less");
    else if (!may_split && request.rows > 1)
        tt_error_append(error, ", without splitting its batch otherwise than the run began");
    return NULL;
}
