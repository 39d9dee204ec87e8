/* Frozen weights that are used where their file is mapped. */
#include "model/rig.h"
#include "support/expect.h"
#include "support/files.h"
#include "support/weights.h"
#include "weights/import.h"
#include "weights/source.h"

#include <math.h>
#include <stdio.h>

#define LAYERS                                                                        \
    "{'inputs': {'x': {'shape': [19]}}, 'layers': ["                                  \
    "{'type': 'linear', 'name': 'body', 'out_features': 48}, {'type': 'layer_norm'}," \
    "{'type': 'linear', 'name': 'turned', 'out_features': 33, 'transposed': true},"   \
    "{'type': 'linear', 'name': 'head', 'out_features': 3}],"                         \
    "'loss': {'type': 'cross_entropy'}, 'optimizer': {'type': 'adam'}, 'train': {'batch_size': 9}"

static const char whole_spec[] = LAYERS "}";
static const char lora_spec[] = LAYERS ", 'lora': {'match': ['body', 'head']}}";

static tt_error error;
static model_rig copied, mapped;

static void close_rigs(void) {
    rig_close(&copied);
    rig_close(&mapped);
    scratch_leave();
}

TestSuite(mapped_weights, .init = scratch_enter, .fini = close_rigs);

static void write_base_weights(tt_dtype dtype) {
    model_rig base;
    rig_train(&base, whole_spec);
    tt_store file = {0};
    for (size_t i = 0; i < base.network->store.count; i++) {
        const tt_state *weight = base.network->store.states[i];
        if (!tt_selection_has(TT_SELECT_WEIGHTS, weight))
            continue;
        tt_state *state = tt_store_add(
            &file, &(tt_state){.name = weight->name, .dtype = dtype, .shape = weight->shape},
            &error);
        assert_succeeds(state && tt_state_allocate(state, &error));
        tt_dtype_convert(TT_FLOAT32, weight->data, tt_shape_elements(&state->shape), dtype,
                         state->data);
    }
    assert_succeeds(save_weights("base", &file, &error));
    tt_store_free(&file);
    rig_close(&base);
}

/* The file is closed again, so only the states keep it mapped. */
static void load_base_weights(model_rig *rig, const char *spec, bool is_base) {
    cr_assert(rig_open(rig, spec), "%s", rig->error.message);
    tt_weights_file file;
    tt_arena arena = {0};
    ttrain_init_report report;
    assert_succeeds(tt_weights_file_open(&file, "base", false, (tt_base_hint){0}, &error));
    for (size_t i = 0; is_base && i < file.tensors.count; i++)
        file.tensors.tensors[i].origin = &file.tensors.tensors[i];
    assert_succeeds(tt_weights_import(&file.tensors, &(tt_weights_rules){0}, &rig->network->store,
                                      &arena, &report, &error));
    tt_arena_free(&arena);
    tt_weights_file_close(&file);
}

static void run_steps(model_rig *rig, tt_purpose purpose) {
    cr_assert(rig_compile(rig, (tt_program_request){.purpose = purpose}, 2, NULL), "%s",
              rig->error.message);
    for (uint64_t step = 0; step < 3; step++) {
        rig_fill(rig, step);
        rig_run(rig);
    }
}

static void expect_same_training_and_prediction(void) {
    run_steps(&copied, TT_TRAIN);
    run_steps(&mapped, TT_TRAIN);
    cr_expect(rig_states_equal(&copied, &mapped));
    run_steps(&copied, TT_PREDICT);
    run_steps(&mapped, TT_PREDICT);
    cr_expect_arr_eq(rig_data(&copied, copied.program->output),
                     rig_data(&mapped, mapped.program->output),
                     tt_value_bytes(copied.program->output));
}

static void check_lora(tt_dtype dtype, bool is_mappable) {
    write_base_weights(dtype);
    load_base_weights(&copied, lora_spec, false);
    load_base_weights(&mapped, lora_spec, true);
    cr_assert(remove("base") == 0);
    expect_same_training_and_prediction();
    cr_expect(((float *)rig_state(&mapped, "body.lora_B.weight")->data)[0] != 0);
    cr_expect((rig_state(&mapped, "body.weight")->mapping != NULL) == is_mappable);
    cr_expect(!rig_state(&mapped, "turned.weight")->mapping);
    cr_expect(!rig_state(&copied, "body.weight")->mapping);
}

Test(mapped_weights, float32_trains_lora_and_predicts_to_the_same_bits) {
    check_lora(TT_FLOAT32, true);
}

Test(mapped_weights, bfloat16_trains_lora_and_predicts_to_the_same_bits) {
    check_lora(TT_BFLOAT16, true);
}

Test(mapped_weights, a_dtype_that_no_kernel_reads_is_copied) {
    check_lora(TT_FLOAT64, false);
}

Test(mapped_weights, are_copied_once_they_train) {
    write_base_weights(TT_FLOAT32);
    model_rig frozen;
    load_base_weights(&frozen, lora_spec, true);
    load_base_weights(&copied, whole_spec, false);
    cr_assert(rig_open(&mapped, whole_spec));
    tt_store_take(&mapped.network->store, &frozen.network->store);
    rig_close(&frozen);
    cr_assert(rig_state(&mapped, "body.weight")->mapping != NULL);
    expect_same_training_and_prediction();
    cr_expect(!rig_state(&mapped, "body.weight")->mapping);
}

Test(mapped_weights, a_write_copies_one_and_has_it_checked_again) {
    write_base_weights(TT_FLOAT32);
    load_base_weights(&mapped, lora_spec, true);
    tt_state *weight = rig_state(&mapped, "body.weight");
    const tt_shared *file = weight->mapping;
    size_t references = file->references;
    float last = ((float *)weight->data)[48 * 19 - 1];
    cr_assert(!tt_state_is_writable(weight));
    assert_succeeds(tt_state_allocate(weight, &error));
    cr_assert(tt_state_is_writable(weight) && file->references == references - 1);
    cr_expect(((float *)weight->data)[48 * 19 - 1] == last);
    cr_expect(!tt_state_has_non_finite(weight) && weight->known_finite);
    tt_state_write(weight, 5, 1, &(float){NAN});
    cr_expect(tt_state_has_non_finite(weight));
}
