#include "api/memory.h"

#include "format/safetensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MEBIBYTE (1024.0 * 1024.0)

/* For what a run has yet to touch: code, threads' stacks, the history, the buffers of a save. */
static const double SPARE_BYTES = 2 * MEBIBYTE;

/* Of the program and its libraries, whose pages in memory differ from one run to the next. */
static const double CODE_BYTES = 4 * MEBIBYTE;

/* Of mapped files. Larger data is let go of after each batch. */
static const double MOST_MAPPED_BYTES = 16 * MEBIBYTE;

static double state_bytes(const ttrain_model *model, tt_purpose purpose, bool allocated_too) {
    const tt_store *store = &model->network->store;
    bool has_copy = purpose == TT_TRAIN && model->spec->train.keep_best;
    double bytes = 0;
    for (size_t i = 0; i < store->count; i++) {
        const tt_state *state = store->states[i];
        int copies = (allocated_too || !state->data) +
                     (has_copy && tt_selection_has(TT_SELECT_WEIGHTS, state));
        if (purpose == TT_TRAIN || !tt_state_serves_training(state))
            bytes += copies * (double)tt_state_bytes(state);
    }
    return bytes;
}

double tt_peak_bytes(const ttrain_model *model, const tt_program *program) {
    return (double)program->plan->arena_bytes + state_bytes(model, program->request.purpose, true);
}

bool tt_must_release(const ttrain_model *model, size_t mapped_bytes) {
    return model->memory_limit > 0 && (double)mapped_bytes > MOST_MAPPED_BYTES / 2;
}

/* What the process holds now: its second number in pages, of which the third are files'. It is
 * rounded up, so that equal commands choose equal parts. */
static double process_bytes(void) {
    char line[128] = "", *next = line;
    FILE *file = fopen("/proc/self/statm", "re");
    if (file && !fgets(line, sizeof line, file))
        *line = '\0';
    if (file)
        fclose(file);
    double page = (double)sysconf(_SC_PAGESIZE), numbers[3];
    for (size_t i = 0; i < TT_COUNT(numbers); i++)
        numbers[i] = page * (double)strtoll(next, &next, 10);
    double mapped = TT_MIN(TT_MAX(numbers[2], CODE_BYTES), MOST_MAPPED_BYTES);
    return MEBIBYTE * (ceil((numbers[1] - numbers[2]) / MEBIBYTE) + ceil(mapped / MEBIBYTE)) +
           SPARE_BYTES;
}

typedef struct {
    ttrain_model *model;
    double held;  /* by the process, before any of this */
    double least; /* of the limits that a program so far would have met */
    tt_error *error;
    bool failed;
} memory_search;

static double bytes_beside_arena(const memory_search *search, tt_purpose purpose) {
    /* A training program's gradients and moments join the store when it is compiled. */
    return search->held +
           state_bytes(search->model, purpose == TT_EVALUATE ? TT_TRAIN : purpose, false);
}

/* NULL if it does not fit, or on failure. */
static tt_program *compile_if_fits(memory_search *search, tt_program_request request,
                                   bool may_recompute) {
    ttrain_model *model = search->model;
    request.arena_limit = 0;
    tt_program *program = search->failed ? NULL
                                         : tt_program_compile(model->network, &request,
                                                              &model->compute, search->error);
    double room = model->memory_limit - bytes_beside_arena(search, request.purpose);
    if (program && may_recompute && request.purpose == TT_TRAIN &&
        (double)program->plan->arena_bytes > room) {
        tt_program_free(program);
        request.arena_limit = (size_t)TT_MAX(room, 1);
        program = tt_program_compile(model->network, &request, &model->compute, search->error);
    }
    search->failed = !program;
    if (!program)
        return NULL;
    search->least =
        TT_MIN(search->least, model->memory_limit - room + (double)program->plan->arena_bytes);
    if ((double)program->plan->arena_bytes <= room)
        return program;
    tt_program_free(program);
    return NULL;
}

/* A smaller part costs less time than recomputation does, so that is left for a part of one row. */
static tt_program *compile_largest_part(memory_search *search, tt_program_request request) {
    int64_t rows = request.rows, fitting = 1, too_many = rows;
    request.is_part = request.purpose == TT_TRAIN;
    while (fitting + 1 < too_many) {
        request.rows = (fitting + too_many) / 2;
        tt_program *program = compile_if_fits(search, request, false);
        *(program ? &fitting : &too_many) = request.rows;
        tt_program_free(program);
    }
    int64_t parts = (rows + fitting - 1) / fitting;
    request.rows = (rows + parts - 1) / parts;
    return compile_if_fits(search, request, true);
}

/* The name lives in the spec. */
static const char *find_joining_layer(memory_search *search, const tt_program_request *request) {
    ttrain_model *model = search->model;
    tt_program *program =
        tt_program_compile(model->network, request, &model->compute, search->error);
    const char *layer = program ? program->joins_rows : NULL;
    search->failed = !program;
    tt_program_free(program);
    return layer;
}

tt_program *tt_compile_within_limit(ttrain_model *model, tt_program_request request, bool may_split,
                                    tt_error *error) {
    if (model->memory_limit <= 0)
        return tt_program_compile(model->network, &request, &model->compute, error);
    /* Measured once, so that all the programs of a run are held to the same figure. */
    if (model->held_bytes <= 0)
        model->held_bytes = process_bytes();
    memory_search search = {model, model->held_bytes, INFINITY, error, false};
    tt_program *program = compile_if_fits(&search, request, true);
    const char *joining = program || search.failed ? NULL : find_joining_layer(&search, &request);
    if (!program && may_split && !joining && request.rows > 1)
        program = compile_largest_part(&search, request);
    if (program || search.failed)
        return program;

    /* One more, since the process is not measured to the page from run to run. */
    tt_error_set(error, TTRAIN_ERROR_MEMORY,
                 "%s does not fit in %.4gM; the least --memory-limit that would do is %.0fM",
                 model->path, model->memory_limit / MEBIBYTE, ceil(search.least / MEBIBYTE) + 1);
    if (joining)
        tt_error_append(error,
                        ". Its batch of %" PRId64
                        " cannot be split, since the rows affect one another in \"%s\"; a smaller "
                        "--batch-size needs less",
                        request.rows, joining);
    else if (!may_split && request.rows > 1)
        tt_error_append(error, ", without splitting its batch otherwise than the run began");
    return NULL;
}
