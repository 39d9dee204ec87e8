#include "ops/update.h"

#include "base/scalar_math.h"

#include <math.h>
#include <stdatomic.h>

enum {
    UPDATE_BLOCK = 4096,
    UPDATED_INPUTS = 1U << TT_UPDATE_WEIGHT | 7U << TT_UPDATE_STATE,
};

typedef struct {
    const tt_call *call;
    tt_update_kernel *kernel;
    const void *factors;
    atomic_bool *spoilt;
} update_job;

static void update_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const update_job *job = context;
    void *const *inputs = job->call->inputs;
    tt_update_arrays arrays = {.weight = (float *)inputs[TT_UPDATE_WEIGHT] + first,
                               .gradient = (const float *)inputs[TT_UPDATE_GRADIENT] + first};
    for (size_t i = 0; i < TT_COUNT(arrays.state); i++)
        if (inputs[TT_UPDATE_STATE + i])
            arrays.state[i] = (float *)inputs[TT_UPDATE_STATE + i] + first;
    if (!job->kernel(arrays, job->factors, end - first))
        atomic_store(job->spoilt, true);
}

static void run_update(const tt_call *call, tt_update_kernel *kernel, const void *factors) {
    atomic_bool spoilt = false;
    tt_parallel_for(call->compute->pool, tt_value_elements(call->node->inputs[TT_UPDATE_WEIGHT]),
                    UPDATE_BLOCK, update_task, &(update_job){call, kernel, factors, &spoilt});
    *(float *)call->outputs[0] = atomic_load(&spoilt) ? NAN : 0;
}

static bool infer_scalar_or_nothing(tt_node *node, tt_error *error) {
    (void)node, (void)error;
    return true;
}

static int64_t earlier_updates(const tt_call *call) {
    return *(const int64_t *)call->inputs[TT_UPDATE_COUNT];
}

static double scheduled_rate(const tt_call *call, const tt_update_common *common) {
    return common->lr * call->step->rate_scale;
}

static tt_update_factors common_factors(const tt_call *call, const tt_update_common *common) {
    return (tt_update_factors){.scale = common->maximize ? -1.0F : 1.0F,
                               .decay = (float)common->weight_decay,
                               .rate = (float)scheduled_rate(call, common)};
}

static void sgd_run(const tt_call *call) {
    const tt_sgd *sgd = call->attributes;
    tt_sgd_factors factors = {
        .common = common_factors(call, &sgd->common),
        .momentum = (float)sgd->momentum,
        /* The buffer starts as the first gradient, whole. */
        .undamped = earlier_updates(call) ? (float)(1 - sgd->dampening) : 1,
        .nesterov = sgd->nesterov,
    };
    run_update(call, call->compute->kernels->update->sgd, &factors);
}

const tt_op tt_op_sgd = {
    .name = "sgd",
    .attributes_size = sizeof(tt_sgd),
    .output_count = 1,
    .infer = infer_scalar_or_nothing,
    .run = sgd_run,
    .updates = UPDATED_INPUTS,
};

static void adam_run(const tt_call *call) {
    const tt_adam *adam = call->attributes;
    int64_t number = earlier_updates(call) + 1;
    double rate = scheduled_rate(call, &adam->common);
    tt_adam_factors factors = {
        .common = common_factors(call, &adam->common),
        .shrink = 1,
        .one_minus_beta1 = (float)(1 - adam->beta1),
        .beta2 = (float)adam->beta2,
        .one_minus_beta2 = (float)(1 - adam->beta2),
        .root_scale = (float)(1 / sqrt(1 - tt_power(adam->beta2, number))),
        .eps = (float)adam->eps,
    };
    factors.common.rate = (float)(rate / (1 - tt_power(adam->beta1, number)));
    if (adam->decoupled) {
        factors.common.decay = 0;
        factors.shrink = (float)(1 - rate * adam->common.weight_decay);
    }
    run_update(call, call->compute->kernels->update->adam, &factors);
}

const tt_op tt_op_adam = {
    .name = "adam",
    .attributes_size = sizeof(tt_adam),
    .output_count = 1,
    .infer = infer_scalar_or_nothing,
    .run = adam_run,
    .updates = UPDATED_INPUTS,
};

static void increment_run(const tt_call *call) {
    ++*(int64_t *)call->inputs[0];
}

const tt_op tt_op_increment = {
    .name = "increment",
    .infer = infer_scalar_or_nothing,
    .run = increment_run,
    .updates = 1U << 0,
};
