#include "model/rig.h"
#include "support/allocations.h"
#include "support/listing.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Has a residual connection, a value with three readers, both layouts and a branch to nowhere. */
static const char residual_net[] =
    "{'inputs': {'x': {'shape': [3, 9, 7]}}, 'layers': ["
    "{'type': 'conv2d', 'out_channels': 20, 'kernel_size': 3, 'padding': 1}, {'type': 'relu', "
    "'name': 'stem'},"
    "{'type': 'conv2d', 'name': 'unused', 'out_channels': 2, 'kernel_size': 1},"
    "{'type': 'conv2d', 'name': 'a', 'out_channels': 20, 'kernel_size': 3, 'padding': 1, 'inputs': "
    "['stem']},"
    "{'type': 'conv2d', 'name': 'b', 'out_channels': 20, 'kernel_size': 1, 'inputs': ['stem']},"
    "{'type': 'add', 'name': 'both', 'inputs': ['b', 'a']}, {'type': 'add', 'inputs': ['both', "
    "'stem']}, {'type': 'relu'},"
    "{'type': 'max_pool2d', 'kernel_size': 2}, {'type': 'flatten'}, {'type': 'dropout', 'p': 0.2},"
    "{'type': 'linear', 'name': 'fc', 'out_features': 37}, {'type': 'relu'},"
    "{'type': 'linear', 'name': 'loop', 'out_features': 37}, {'type': 'linear', 'out_features': "
    "37, 'share': 'loop'}],"
    "'loss': {'type': 'cross_entropy'}, 'optimizer': {'type': 'adamw', 'lr': 0.01}, 'train': "
    "{'batch_size': 11}}";

static void train_residual_net(model_rig *rig, bool unoptimized, int threads, const char *isa) {
    tt_program_request request = {.purpose = TT_TRAIN, .unoptimized = unoptimized};
    cr_assert(rig_open(rig, residual_net) && rig_compile(rig, request, threads, isa), "%s",
              rig->error.message);
    for (uint64_t step = 0; step < 4; step++) {
        rig_fill(rig, step);
        cr_assert(isfinite(rig_run(rig)));
    }
}

Test(program, passes_and_threads_change_no_bit) {
    const tt_kernels *kernels;
    for (size_t i = 0; (kernels = tt_kernels_usable(i)); i++) {
        model_rig plain, optimized;
        train_residual_net(&plain, true, 1, kernels->isa);
        train_residual_net(&optimized, false, 3, kernels->isa);
        cr_assert(optimized.program->plan->call_count < plain.program->plan->call_count);
        cr_assert(rig_states_equal(&plain, &optimized), "on %s", kernels->isa);
        rig_close(&plain);
        rig_close(&optimized);
    }
}

/* The first product has its activation second, and the last one's is read twice. */
static const char gated_net[] =
    "{'inputs': {'x': {'shape': [19]}}, 'layers': [{'type': 'linear', 'name': 'up', "
    "'out_features': 301}, {'type': 'linear', 'inputs': ['x'], 'out_features': 301}, {'type': "
    "'silu', 'name': 'a'}, {'type': 'mul', 'inputs': ['up', 'a']}, {'type': 'gelu', 'name': 'b'}, "
    "{'type': 'mul', 'inputs': ['b', 'up']}, {'type': 'silu', 'name': 'c'}, {'type': 'mul', "
    "'name': 'd', 'inputs': ['c', 'up']}, {'type': 'add', 'inputs': ['c', 'd']}], 'loss': {'type': "
    "'cross_entropy'}, 'optimizer': {'type': 'adam'}, 'train': {'batch_size': 31}}";

Test(program, a_gate_joins_its_product_with_the_same_bits) {
    model_rig rigs[2];
    for (int plain = 0; plain < 2; plain++) {
        model_rig *rig = &rigs[plain];
        tt_program_request request = {.purpose = TT_TRAIN, .unoptimized = plain};
        cr_assert(rig_open(rig, gated_net) && rig_compile(rig, request, 2 - plain, NULL), "%s",
                  rig->error.message);
        for (uint64_t step = 0; step < 2; step++) {
            rig_fill(rig, step);
            cr_assert(isfinite(rig_run(rig)));
        }
        int fused = 0;
        TT_EACH_NODE (node, &rig->program->graph)
            fused += strcmp(node->op->name, "gated") == 0;
        cr_assert_eq(fused, plain ? 0 : 2);
    }
    cr_assert(rig_states_equal(&rigs[0], &rigs[1]));
    rig_close(&rigs[0]);
    rig_close(&rigs[1]);
}

/* Weights wider than one block of a streamed product, and narrower than a row is worth. */
static void train_wide_net(model_rig *rig, int batch, const char *optimizer, bool unoptimized,
                           int threads) {
    char spec[512];
    snprintf(spec, sizeof spec,
             "{'inputs': {'x': {'shape': [1031]}}, 'layers': [{'type': 'linear', 'out_features': "
             "29}, {'type': 'relu'}, {'type': 'linear', 'out_features': 177}, {'type': 'linear', "
             "'out_features': 53}], 'loss': {'type': 'cross_entropy'}, 'optimizer': {'type': %s}, "
             "'train': {'batch_size': %d}}",
             optimizer, batch);
    tt_program_request request = {.purpose = TT_TRAIN, .unoptimized = unoptimized};
    cr_assert(rig_open(rig, spec) && rig_compile(rig, request, threads, NULL), "%s",
              rig->error.message);
    for (uint64_t step = 0; step < 3; step++) {
        rig_fill(rig, step);
        cr_assert(isfinite(rig_run(rig)));
    }
}

Test(program, an_update_computes_its_own_gradient_to_the_same_bits) {
    const char *const optimizers[] = {"'adam'", "'adam', 'amsgrad': true, 'weight_decay': 0.1",
                                      "'sgd', 'momentum': 0.9, 'maximize': true", "'rmsprop'"};
    const int batches[] = {1, 2, 70};
    for (size_t i = 0; i < TT_COUNT(optimizers) * TT_COUNT(batches); i++) {
        const char *optimizer = optimizers[i / TT_COUNT(batches)];
        int batch = batches[i % TT_COUNT(batches)];
        model_rig plain, fused;
        train_wide_net(&plain, batch, optimizer, true, 1);
        train_wide_net(&fused, batch, optimizer, false, 1 + (int)(i % 4));
        char *listing = tt_graph_list(&fused.program->graph, &fused.error);
        cr_assert(!strstr(listing, "linear_weight_gradient"), "%s", listing);
        cr_assert(rig_states_equal(&plain, &fused), "%s at batch size %d", optimizer, batch);
        free(listing);
        rig_close(&plain);
        rig_close(&fused);
    }
}

Test(program, a_step_allocates_nothing) {
    model_rig rig;
    train_residual_net(&rig, false, 2, NULL);
    rig_fill(&rig, 4);
    size_t before = allocation_count();
    rig_run(&rig);
    size_t after = allocation_count();
    cr_assert(before > 0 && after == before);
    rig_close(&rig);
}

Test(program, fuses_prunes_and_updates_early) {
    model_rig rig;
    rig_train(&rig, residual_net);
    char *listing = tt_graph_list(&rig.program->graph, &rig.error);
    cr_expect(strstr(listing, "linear+clamp(") && strstr(listing, "+add") &&
                  strstr(listing, "+gate("),
              "%s", listing);
    cr_expect(!strstr(listing, "unused"), "%s", listing);
    cr_expect(strstr(listing, "backward fc.weight:") < strstr(listing, "backward a:"), "%s",
              listing);
    free(listing);
    rig_close(&rig);
}

Test(program, prediction_reuses_memory_along_a_chain) {
    model_rig rig;
    size_t bytes[2];
    const char *specs[] = {"{'inputs': {'x': {'shape': [64]}}, 'layers': [{'type': 'linear', "
                           "'out_features': 64, 'repeat': 2}]}",
                           "{'inputs': {'x': {'shape': [64]}}, 'layers': [{'type': 'linear', "
                           "'out_features': 64, 'repeat': 50}]}"};
    for (size_t i = 0; i < 2; i++) {
        cr_assert(rig_open(&rig, specs[i]) &&
                  rig_compile(&rig, (tt_program_request){.purpose = TT_PREDICT}, 1, NULL));
        bytes[i] = rig.program->plan->arena_bytes;
        rig_close(&rig);
    }
    cr_assert(bytes[1] == bytes[0]);
}

Test(program, fits_one_batch) {
    model_rig rig;
    rig_train(&rig, residual_net);
    float first = 0, last = 0;
    for (int step = 0; step < 40; step++) {
        rig_fill(&rig, 0);
        last = rig_run(&rig);
        first = step ? first : last;
    }
    cr_assert(first > 3 && last < 0.1, "the loss went from %g to %g", first, last);
    rig_close(&rig);
}

#define ONE_WEIGHT(optimizer)                                                                     \
    "{'inputs': {'x': {'shape': [1]}}, 'layers': [{'type': 'linear', 'out_features': 1, 'bias': " \
    "false}],"                                                                                    \
    "'loss': {'type': 'mse'}, 'optimizer': " optimizer ", 'train': {'batch_size': 1}}"

/* Sets the weight to 1 and takes a step in which the gradient is 2 x (x - y). */
static float step_one_weight(model_rig *rig, float x, float y) {
    float *weight = rig_state(rig, "0.weight")->data;
    *weight = 1;
    *(float *)rig_data(rig, rig->program->inputs[0]) = x;
    *(float *)rig_data(rig, rig->program->target) = y;
    rig_run(rig);
    return *weight;
}

Test(program, adamw_decays_the_weight_and_adam_the_gradient) {
    model_rig rig;
    rig_train(&rig, ONE_WEIGHT("{'type': 'adamw', 'lr': 0.1, 'weight_decay': 0.1}"));
    cr_expect(fabs(step_one_weight(&rig, 0, 0) - 0.99) < 1e-6);
    rig_close(&rig);
    rig_train(&rig, ONE_WEIGHT("{'type': 'adam', 'lr': 0.1, 'weight_decay': 0.1}"));
    cr_expect(fabs(step_one_weight(&rig, 0, 0) - 0.9) < 1e-6);
    rig_close(&rig);
}

Test(program, moments_never_become_denormal) {
    model_rig rig;
    rig_train(&rig, ONE_WEIGHT("{'type': 'adam', 'betas': [0.5, 0.5]}"));
    const float *mean = rig_state(&rig, "0.weight.exp_avg")->data;
    const float *square = rig_state(&rig, "0.weight.exp_avg_sq")->data;
    for (int step = 0; step < 140; step++) {
        step_one_weight(&rig, step == 0 ? 1.0F : 0.0F, 0);
        cr_assert(fpclassify(*mean) != FP_SUBNORMAL && fpclassify(*square) != FP_SUBNORMAL);
    }
    cr_assert(*mean == 0 && *square == 0);
    rig_close(&rig);
}

Test(program, reports_a_gradient_that_is_not_finite) {
    model_rig rig;
    rig_train(&rig, ONE_WEIGHT("{'type': 'sgd'}"));
    step_one_weight(&rig, 1, 0);
    cr_assert(*(float *)rig_data(&rig, rig.program->gradient_check) == 0);
    step_one_weight(&rig, 1.5e19F, 0); /* the loss just fits in a float, and twice that does not */
    cr_assert(isfinite(*(float *)rig_data(&rig, rig.program->loss)));
    cr_assert(isnan(*(float *)rig_data(&rig, rig.program->gradient_check)));
    rig_close(&rig);
}

Test(program, survives_the_failure_of_each_allocation) {
    for (size_t skipped = 0;; skipped++) {
        model_rig rig;
        size_t doomed = allocation_count() + skipped;
        fail_allocation(doomed);
        bool ok = rig_open(&rig, residual_net) &&
                  rig_compile(&rig, (tt_program_request){.purpose = TT_TRAIN}, 2, NULL);
        bool reached = allocation_count() > doomed;
        fail_allocation(SIZE_MAX);
        cr_assert(ok != reached && (ok || rig.error.status == TTRAIN_ERROR_MEMORY),
                  "allocation %zu: %s", skipped, rig.error.message);
        rig_close(&rig);
        if (ok)
            break;
    }
}
