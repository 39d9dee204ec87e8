/* A spec taken all the way to a runnable program, for tests of the engine. Specs are written with
 * single quotes, which stand for double ones. */
#ifndef TESTS_MODEL_RIG_H
#define TESTS_MODEL_RIG_H

#include "model/program.h"

typedef struct {
    cJSON *document;
    tt_spec *spec;
    tt_network *network;
    tt_compute compute;
    tt_program *program;
    void *memory;
    tt_error error;
    size_t arena_limit; /* that rig_compile shrinks a program to, or 0 */
} model_rig;

cJSON *rig_parse(const char *text, tt_error *error);

/* As far as the network. Close the rig whatever these return. */
bool rig_open(model_rig *rig, const char *spec);

/* On to a bound program. With no `rows` in the request, it takes the spec's batch size. */
bool rig_compile(model_rig *rig, tt_program_request request, int threads, const char *isa);

/* Both, for training on one thread; fails the test if they fail. */
void rig_train(model_rig *rig, const char *spec);

/* Fills the inputs and the target with random data that depends on `step` alone. */
void rig_fill(model_rig *rig, uint64_t step);

/* Runs every phase, and returns the loss if there is one. */
float rig_run(model_rig *rig);

void *rig_data(const model_rig *rig, tt_value *value);
tt_state *rig_state(const model_rig *rig, const char *name);
bool rig_states_equal(const model_rig *a, const model_rig *b);
void rig_close(model_rig *rig);

/* Fails the test unless the spec is refused with a message that contains `expected`. */
void rig_expect_refusal(const char *spec, const char *expected);

#endif
