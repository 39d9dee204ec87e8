#include "model/rig.h"

#include "base/random.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

cJSON *rig_parse(const char *text, tt_error *error) {
    char *json = strdup(text);
    cr_assert(json);
    for (char *quote = json; (quote = strchr(quote, '\''));)
        *quote = '"';
    cJSON *document = tt_json_parse(json, strlen(json), TTRAIN_ERROR_SPEC, error);
    free(json);
    return document;
}

bool rig_open(model_rig *rig, const char *spec) {
    *rig = (model_rig){0};
    rig->document = rig_parse(spec, &rig->error);
    rig->spec = rig->document ? tt_spec_read(rig->document, "m.json", &rig->error) : NULL;
    rig->network = rig->spec ? tt_network_create(rig->spec, &rig->error) : NULL;
    return rig->network != NULL;
}

bool rig_compile(model_rig *rig, tt_program_request request, int threads, const char *isa) {
    tt_program_free(rig->program);
    tt_compute_close(&rig->compute);
    free(rig->memory);
    rig->program = rig->memory = NULL;
    request.rows = request.rows ? request.rows : rig->spec->train.batch_size;
    if (!tt_compute_open(&rig->compute, threads, isa, "native", &rig->error))
        return false;
    rig->program = tt_program_compile(rig->network, &request, &rig->compute, &rig->error);
    if (rig->program && rig->arena_limit)
        rig->program = tt_program_shrink(rig->program, rig->network, &rig->compute,
                                         rig->arena_limit, &rig->error);
    if (!rig->program || !tt_network_initialize(rig->network, &rig->error))
        return false;
    rig->memory = tt_allocate_aligned(rig->program->plan->arena_bytes, &rig->error);
    if (rig->memory)
        tt_plan_bind(rig->program->plan, rig->memory);
    return rig->memory != NULL;
}

void rig_train(model_rig *rig, const char *spec) {
    cr_assert(rig_open(rig, spec) &&
                  rig_compile(rig, (tt_program_request){.purpose = TT_TRAIN}, 1, NULL),
              "%s", rig->error.message);
}

void *rig_data(const model_rig *rig, tt_value *value) {
    return tt_plan_data(rig->program->plan, value);
}

static void fill_port(const model_rig *rig, tt_value *value, const tt_port *port, uint64_t key) {
    void *data = rig_data(rig, value);
    for (size_t i = 0; i < tt_value_elements(value); i++) {
        if (port->dtype == TT_FLOAT32)
            ((float *)data)[i] = (float)tt_random_normal(key, i);
        else
            ((int32_t *)data)[i] =
                (int32_t)(tt_random_bits(key, i) % (uint64_t)(port->limit ? port->limit : 2));
    }
}

void rig_fill(model_rig *rig, uint64_t step) {
    const tt_signature *signature = &rig->network->signature;
    tt_program *program = rig->program;
    memset(rig->memory, 0xff, program->plan->arena_bytes);
    program->plan->step.random_key = step;
    for (int i = 0; i < signature->input_count; i++)
        fill_port(rig, program->inputs[i], &signature->inputs[i],
                  tt_random_bits(step, (uint64_t)i));
    if (program->target)
        fill_port(rig, program->target, &signature->target, tt_random_bits(step, TT_MAX_INPUTS));
}

float rig_run(model_rig *rig) {
    for (tt_phase phase = TT_FORWARD; phase < TT_PHASE_COUNT; phase++)
        tt_plan_run(rig->program->plan, phase);
    return rig->program->loss ? *(float *)rig_data(rig, rig->program->loss) : 0;
}

tt_state *rig_state(const model_rig *rig, const char *name) {
    tt_state *state = tt_store_find(&rig->network->store, name);
    cr_assert(state, "no state is named %s", name);
    return state;
}

bool rig_states_equal(const model_rig *a, const model_rig *b) {
    const tt_store *store = &a->network->store;
    for (size_t i = 0; i < store->count; i++) {
        const tt_state *state = store->states[i];
        if (memcmp(state->data, rig_state(b, state->name)->data, tt_state_bytes(state)) != 0)
            return false;
    }
    return store->count == b->network->store.count;
}

void rig_close(model_rig *rig) {
    free(rig->memory);
    tt_program_free(rig->program);
    tt_compute_close(&rig->compute);
    tt_network_free(rig->network);
    tt_spec_free(rig->spec);
    cJSON_Delete(rig->document);
}

void rig_expect_refusal(const char *spec, const char *expected) {
    model_rig rig;
    bool accepted = rig_open(&rig, spec) &&
                    rig_compile(&rig, (tt_program_request){.purpose = TT_TRAIN}, 1, NULL);
    cr_expect(!accepted && rig.error.status == TTRAIN_ERROR_SPEC &&
                  strstr(rig.error.message, expected),
              "%s\n  should be refused with: %s\n  but gave: %s", spec, expected,
              accepted ? "no error" : rig.error.message);
    rig_close(&rig);
}
