#include "train/trainer.h"

#include "base/random.h"
#include "session/runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* ---- Stored gradients ---- */

/* The whole forward graph, unpruned, shows every parameter that may get a gradient. */
static bool declare_stored_sums(tt_trainer *trainer, const tt_update_request *updates,
                                tt_error *error) {
    const tt_instance *instance = trainer->instance;
    tt_program_request request = {.purpose = TT_EVALUATE,
                                  .rows = instance->spec->train.batch_size,
                                  .unoptimized = true,
                                  .own_loop = true,
                                  .gives_loss = instance->spec->loss != NULL};
    tt_program *whole =
        tt_program_compile(instance->network, &request, &instance->session->compute, error);
    if (!whole)
        return false;
    tt_declare_sums(&whole->graph, &trainer->stored.sums, updates);
    bool declared = tt_graph_check(&whole->graph, error);
    tt_program_free(whole);
    return declared;
}

static bool compile_stored_update(tt_trainer *trainer, const tt_update_request *updates,
                                  tt_error *error) {
    tt_stored_gradients *stored = &trainer->stored;
    if (!updates->settings->optimizer || !stored->sums.count)
        return true;
    stored->squares = tt_add_updates_from_sums(&stored->graph, &stored->sums, updates);
    stored->squares->kept = true;
    stored->plan = tt_plan_create(&stored->graph, &trainer->instance->session->compute, error);
    return stored->plan && (stored->memory = tt_allocate_aligned(stored->plan->arena_bytes, error));
}

static bool allocate_stored_sums(tt_stored_gradients *stored, tt_error *error) {
    tt_gradient_sums *sums = &stored->sums;
    tt_arena *arena = &sums->store.arena;
    for (size_t i = 0; i < sums->store.count; i++)
        if (!tt_state_allocate(sums->store.states[i], error))
            return false;
    stored->touched_copies =
        (int32_t **)tt_arena_allocate(arena, sums->count, sizeof(int32_t *), error);
    for (size_t i = 0; stored->touched_copies && i < sums->count; i++) {
        const tt_state *touched = sums->items[i].touched;
        if (touched && !(stored->touched_copies[i] =
                             tt_arena_allocate(arena, tt_state_bytes(touched), 1, error)))
            return false;
    }
    return stored->touched_copies &&
           (stored->holds = tt_arena_allocate(arena, sums->count, sizeof(bool), error));
}

bool tt_trainer_store_gradients(tt_trainer *trainer, tt_error *error) {
    const tt_spec *spec = trainer->instance->spec;
    tt_update_request updates =
        tt_request_updates(&spec->optimizer, &spec->schedule, spec->train.clip_grad_norm);
    if (declare_stored_sums(trainer, &updates, error) &&
        compile_stored_update(trainer, &updates, error) &&
        allocate_stored_sums(&trainer->stored, error))
        return true;
    tt_stored_gradients_free(&trainer->stored);
    return false;
}

void tt_stored_gradients_free(tt_stored_gradients *stored) {
    tt_plan_free(stored->plan);
    tt_graph_free(&stored->graph);
    tt_store_free(&stored->sums.store);
    free(stored->memory);
    *stored = (tt_stored_gradients){0};
}

/* Zeroing the gradients leaves their memory as it was, so a sum is cleared when it is first read.
 */
static void define_stored_sum(const tt_stored_gradients *stored, size_t index) {
    const tt_gradient_sum *item = &stored->sums.items[index];
    if (!stored->holds[index] && !item->touched)
        memset(item->sum->data, 0, tt_state_bytes(item->sum));
}

void tt_trainer_read_gradient(const tt_trainer *trainer, size_t index, float *values) {
    const tt_gradient_sum *item = &trainer->stored.sums.items[index];
    define_stored_sum(&trainer->stored, index);
    tt_sum_clear_untouched(item);
    tt_state_read(item->sum, 0, tt_shape_elements(&item->sum->shape), values);
}

void tt_trainer_write_gradient(tt_trainer *trainer, size_t index, const float *values) {
    const tt_gradient_sum *item = &trainer->stored.sums.items[index];
    tt_state_write(item->sum, 0, tt_shape_elements(&item->sum->shape), values);
    tt_sum_touch_nonzero(item);
    trainer->stored.holds[index] = trainer->has_gradients = true;
}

const tt_state *tt_trainer_find_nonfinite_gradient(const tt_trainer *trainer) {
    const tt_gradient_sums *sums = &trainer->stored.sums;
    for (const tt_gradient_sum *item = sums->items; item < sums->items + sums->count; item++) {
        tt_sum_clear_untouched(item);
        const float *values = item->sum->data;
        for (size_t i = 0, count = tt_shape_elements(&item->sum->shape); i < count; i++)
            if (!isfinite(values[i]))
                return item->parameter;
    }
    return NULL;
}

/* An update clears its touched rows, but a gradient lasts until it is zeroed. */
static void update_held_sum(const tt_stored_gradients *stored, size_t index, const tt_call *call) {
    const tt_state *touched = stored->sums.items[index].touched;
    if (touched)
        memcpy(stored->touched_copies[index], touched->data, tt_state_bytes(touched));
    call->node->op->run(call);
    if (touched)
        memcpy(touched->data, stored->touched_copies[index], tt_state_bytes(touched));
}

/* A parameter without a gradient is passed over, so it neither decays nor follows its momentum. */
static void update_held_sums(const tt_stored_gradients *stored) {
    const tt_plan *plan = stored->plan;
    bool holds_any = false;
    for (size_t i = 0; i < stored->sums.count; i++)
        holds_any |= stored->holds[i];
    for (size_t i = plan->phase_start[TT_UPDATE], sum = 0; holds_any && i < plan->call_count; i++) {
        const tt_call *call = &plan->calls[i];
        if (sum == stored->sums.count || call->node != stored->sums.items[sum].update)
            call->node->op->run(call);
        else if (stored->holds[sum++])
            update_held_sum(stored, sum - 1, call);
    }
}

/* The plan is bound each time, since loading weights may have moved them. */
static bool update_from_stored_sums(const tt_stored_gradients *stored, tt_step rates) {
    for (size_t i = 0; i < stored->sums.count; i++)
        define_stored_sum(stored, i);
    tt_plan_bind(stored->plan, stored->memory);
    stored->plan->step = rates;
    tt_plan_run(stored->plan, TT_BACKWARD);
    if (!isfinite(*(const float *)tt_plan_data(stored->plan, stored->squares)))
        return false;
    update_held_sums(stored);
    return true;
}

/* ---- The phases ---- */

tt_step tt_trainer_rates(const tt_trainer *trainer, int64_t steps_done) {
    const tt_spec *spec = trainer->instance->spec;
    if (trainer->position.has_rate) {
        double rate = trainer->position.rate;
        bool keeps_ratios = spec->optimizer.group_count && spec->optimizer.lr > 0;
        return keeps_ratios ? (tt_step){.rate_scale = rate / spec->optimizer.lr}
                            : (tt_step){.rate_offset = rate};
    }
    /* A schedule that spans the run holds its last rate after it. */
    if (spec->schedule.schedule && spec->schedule.schedule->spans_run)
        steps_done = TT_MIN(steps_done, TT_MAX(trainer->total_steps - 1, 0));
    return tt_scheduled_step(&spec->schedule, steps_done, trainer->total_steps);
}

/* The rates are set here, since a run's backward phase already updates weights. */
void tt_trainer_forward(const tt_trainer *trainer, const tt_program *program, int64_t batch_number,
                        int64_t first_row) {
    tt_plan *plan = program->plan;
    plan->step = tt_trainer_rates(trainer, trainer->position.steps);
    plan->step.first_row = first_row;
    plan->step.random_key =
        tt_random_bits((uint64_t)trainer->instance->spec->train.seed, (uint64_t)batch_number);
    tt_plan_run(plan, TT_FORWARD);
}

void tt_trainer_backward(tt_trainer *trainer, const tt_program *program) {
    if (!program->output_gradient && tt_program_scalar(program, program->loss_weight) == 0)
        return;
    tt_stored_gradients *stored = &trainer->stored;
    for (size_t i = 0; i < stored->sums.count; i++) {
        if (trainer->has_gradients && program->reached_sums[i])
            define_stored_sum(stored, i);
        stored->holds[i] |= program->reached_sums[i];
    }
    program->plan->step.accumulates = trainer->has_gradients;
    trainer->has_gradients = true;
    if (program->request.own_loop) {
        tt_plan_run(program->plan, TT_UPDATE); /* see tt_program_request */
    } else {
        tt_plan_run(program->plan, TT_BACKWARD);
        trainer->contributor = program;
    }
}

bool tt_trainer_update(tt_trainer *trainer) {
    const tt_program *program = trainer->contributor;
    bool is_finite = true;
    if (tt_trainer_stores_gradients(trainer)) {
        is_finite = update_from_stored_sums(&trainer->stored,
                                            tt_trainer_rates(trainer, trainer->position.steps));
    } else if (program) {
        tt_plan_run(program->plan, TT_UPDATE);
        is_finite = isfinite(tt_program_scalar(program, program->gradient_check));
    }
    trainer->position.steps += is_finite;
    return is_finite;
}

void tt_trainer_zero_gradients(tt_trainer *trainer) {
    tt_stored_gradients *stored = &trainer->stored;
    trainer->has_gradients = false;
    trainer->contributor = NULL;
    for (size_t i = 0; i < stored->sums.count; i++) {
        const tt_state *touched = stored->sums.items[i].touched;
        stored->holds[i] = false;
        if (touched)
            memset(touched->data, 0, tt_state_bytes(touched));
    }
}
