#include "ops/update.h"

#include "base/scalar_math.h"
#include "base/size.h"
#include "compute/gemm_stream.h"
#include "ops/linear.h"
#include "ops/touched.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

enum {
    UPDATE_BLOCK = 4096,
    UPDATE_SHORTEST_ROW = 64, /* that is worth a call of the kernel */
    UPDATE_PREFETCHED = 128,  /* floats at the start of a row; the hardware follows from there */
    UPDATE_TABLE_TASKS = 32,  /* at most, for a sparse gradient, whose rows may lie in clusters */
    UPDATED_INPUTS = 1U << TT_UPDATE_WEIGHT | 7U << TT_UPDATE_STATE | 1U << TT_UPDATE_TOUCHED,
};

typedef union {
    tt_update_factors common; /* which each of the others starts with */
    tt_sgd_factors sgd;
    tt_adam_factors adam;
    tt_rmsprop_factors rmsprop;
} update_factors;

typedef struct {
    const tt_call *call;
    tt_update_kernel *kernel;
    update_factors factors;
    atomic_bool *non_finite;
} update_job;

static void update_from_gradient_piece(const void *context, size_t first, const float *gradient,
                                       size_t count) {
    const update_job *job = context;
    void *const *inputs = job->call->inputs;
    tt_update_arrays arrays = {.weight = (float *)inputs[TT_UPDATE_WEIGHT] + first,
                               .gradient = gradient};
    for (size_t i = 0; i < TT_COUNT(arrays.state); i++)
        if (inputs[TT_UPDATE_STATE + i])
            arrays.state[i] = (float *)inputs[TT_UPDATE_STATE + i] + first;
    if (!job->kernel(arrays, &job->factors, count))
        atomic_store(job->non_finite, true);
}

static void update_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    const update_job *job = context;
    const float *gradient = job->call->inputs[TT_UPDATE_GRADIENT];
    update_from_gradient_piece(job, first, gradient + first, end - first);
}

/* The rows of a large table are far apart and in no cache, so the hardware cannot foresee them. */
static void prefetch_update_row(const tt_call *call, size_t row, size_t width) {
    static const int arrays[] = {TT_UPDATE_WEIGHT, TT_UPDATE_GRADIENT, TT_UPDATE_STATE,
                                 TT_UPDATE_STATE + 1, TT_UPDATE_STATE + 2};
    for (size_t i = 0; i < TT_COUNT(arrays); i++) {
        const float *array = call->inputs[arrays[i]];
        for (size_t at = 0; array && at < TT_MIN(width, UPDATE_PREFETCHED);
             at += TT_ALIGNMENT / sizeof *array)
            __builtin_prefetch(array + row * width + at);
    }
}

static void update_rows_task(const void *context, size_t first, size_t end, int worker) {
    const update_job *job = context;
    uint32_t *touched = job->call->inputs[TT_UPDATE_TOUCHED];
    size_t width = tt_table_width(&job->call->node->inputs[TT_UPDATE_WEIGHT]->shape);
    for (size_t row = tt_next_touched(touched, first, end), next; row < end; row = next) {
        next = tt_next_touched(touched, row + 1, end);
        if (next < end)
            prefetch_update_row(job->call, next, width);
        update_task(job, row * width, (row + 1) * width, worker);
    }
    memset(touched + first / TT_TOUCHED_WORD, 0,
           tt_divide_up(end - first, TT_TOUCHED_WORD) * sizeof *touched);
}

/* For a single example, a row of the gradient is x itself, scaled by one element of dy. */
static void update_outer_task(const void *context, size_t first, size_t end, int worker) {
    (void)worker;
    update_job job = *(const update_job *)context;
    const float *dy = job.call->inputs[TT_UPDATE_GRADIENT], scale = job.factors.common.scale;
    size_t width = tt_value_elements(job.call->node->inputs[TT_UPDATE_LINEAR_INPUT]);
    for (size_t row = first; row < end; row++) {
        job.factors.common.scale = scale * dy[row];
        update_from_gradient_piece(&job, row * width, job.call->inputs[TT_UPDATE_LINEAR_INPUT],
                                   width);
    }
}

/* The lengths of dy' x. */
static tt_gemm_stream_problem weight_gradient_product(const tt_value *dy, const tt_value *x) {
    return (tt_gemm_stream_problem){.m = tt_shape_last(&dy->shape),
                                    .n = tt_shape_last(&x->shape),
                                    .k = tt_shape_span(&x->shape, 0, x->shape.rank - 1)};
}

static tt_gemm_stream_problem fused_gradient_product(const tt_node *node) {
    const tt_value *x = node->inputs[TT_UPDATE_LINEAR_INPUT];
    return x ? weight_gradient_product(node->inputs[TT_UPDATE_GRADIENT], x)
             : (tt_gemm_stream_problem){0};
}

static bool is_outer_product(const tt_gemm_stream_problem *product) {
    return product->k == 1 && product->n >= UPDATE_SHORTEST_ROW;
}

static size_t update_scratch(const tt_node *node, const tt_compute *compute) {
    tt_gemm_stream_problem product = fused_gradient_product(node);
    return product.k && !is_outer_product(&product) ? tt_gemm_stream_scratch(compute, &product) : 0;
}

static double update_flops(const tt_node *node) {
    tt_gemm_stream_problem product = fused_gradient_product(node);
    return 2 * (double)product.m * (double)product.n * (double)product.k;
}

bool tt_update_can_absorb(const tt_node *node, const tt_node *gradient) {
    if (node->op->scratch != update_scratch || gradient->op != &tt_op_linear_weight_gradient)
        return false;
    tt_gemm_stream_problem product =
        weight_gradient_product(gradient->inputs[0], gradient->inputs[1]);
    return product.m * product.n > UPDATE_BLOCK && product.k > 0 &&
           product.k <= TT_GEMM_STREAM_DEEPEST;
}

static void run_update(const tt_call *call, tt_update_kernel *kernel, update_factors factors) {
    atomic_bool non_finite = false;
    update_job job = {call, kernel, factors, &non_finite};
    const tt_value *weight = call->node->inputs[TT_UPDATE_WEIGHT];
    tt_gemm_stream_problem product = fused_gradient_product(call->node);
    if (is_outer_product(&product)) {
        tt_parallel_for(call->compute->pool, product.m, tt_divide_up(UPDATE_BLOCK, product.n),
                        update_outer_task, &job);
    } else if (product.k) {
        product.a = (tt_matrix){call->inputs[TT_UPDATE_GRADIENT], 1, product.m};
        product.b = (tt_matrix){call->inputs[TT_UPDATE_LINEAR_INPUT], product.n, 1};
        product.consume = update_from_gradient_piece;
        product.context = &job;
        tt_gemm_stream(call->compute, &product, call->scratch);
    } else if (call->inputs[TT_UPDATE_TOUCHED]) {
        size_t rows = (size_t)weight->shape.dims[0];
        size_t tasks = tt_divide_up(tt_value_elements(weight), UPDATE_BLOCK);
        tt_parallel_for(call->compute->pool, rows,
                        tt_touched_block(rows, TT_MIN(tasks, UPDATE_TABLE_TASKS)), update_rows_task,
                        &job);
    } else {
        tt_parallel_for(call->compute->pool, tt_value_elements(weight), UPDATE_BLOCK, update_task,
                        &job);
    }
    *(float *)call->outputs[0] = atomic_load(&non_finite) ? NAN : 0;
}

static int64_t earlier_update_count(const tt_call *call) {
    return *(const int64_t *)call->inputs[TT_UPDATE_COUNT];
}

static double scheduled_momentum(const tt_call *call, double own) {
    return call->step->sets_momentum ? call->step->momentum : own;
}

static tt_update_factors common_factors(const tt_call *call, const tt_update_common *common) {
    float scale = call->inputs[TT_UPDATE_SCALE] ? *(const float *)call->inputs[TT_UPDATE_SCALE] : 1;
    return (tt_update_factors){.scale = common->maximize ? -scale : scale,
                               .decay = (float)common->weight_decay,
                               .rate = (float)tt_step_rate(call->step, common->lr)};
}

static void sgd_run(const tt_call *call) {
    const tt_sgd *sgd = call->attributes;
    tt_sgd_factors factors = {
        .common = common_factors(call, &sgd->common),
        .momentum = (float)scheduled_momentum(call, sgd->momentum),
        /* The buffer starts as the first gradient, whole. */
        .undamped = earlier_update_count(call) ? (float)(1 - sgd->dampening) : 1,
        .nesterov = sgd->nesterov,
    };
    run_update(call, call->compute->kernels->update->sgd, (update_factors){.sgd = factors});
}

const tt_op tt_op_sgd = {
    .name = "sgd",
    .attributes_size = sizeof(tt_sgd),
    .output_count = 1,
    .infer = tt_infer_scalars,
    .run = sgd_run,
    .scratch = update_scratch,
    .flops = update_flops,
    .updates = UPDATED_INPUTS,
};

static void adam_run(const tt_call *call) {
    const tt_adam *adam = call->attributes;
    int64_t number = earlier_update_count(call) + 1;
    double rate = tt_step_rate(call->step, adam->common.lr),
           beta1 = scheduled_momentum(call, adam->beta1);
    tt_adam_factors factors = {
        .common = common_factors(call, &adam->common),
        .shrink = 1,
        .one_minus_beta1 = (float)(1 - beta1),
        .beta2 = (float)adam->beta2,
        .one_minus_beta2 = (float)(1 - adam->beta2),
        .root_scale = (float)(1 / sqrt(1 - tt_power(adam->beta2, number))),
        .eps = (float)adam->eps,
    };
    factors.common.rate = (float)(rate / (1 - tt_power(beta1, number)));
    if (call->inputs[TT_UPDATE_TOUCHED]) /* SparseAdam adds eps before it corrects the bias */
        factors.eps *= factors.root_scale;
    if (adam->decoupled) {
        factors.common.decay = 0;
        factors.shrink = (float)(1 - rate * adam->common.weight_decay);
    }
    run_update(call, call->compute->kernels->update->adam, (update_factors){.adam = factors});
}

const tt_op tt_op_adam = {
    .name = "adam",
    .attributes_size = sizeof(tt_adam),
    .output_count = 1,
    .infer = tt_infer_scalars,
    .run = adam_run,
    .scratch = update_scratch,
    .flops = update_flops,
    .updates = UPDATED_INPUTS,
};

static void rmsprop_run(const tt_call *call) {
    const tt_rmsprop *rmsprop = call->attributes;
    tt_rmsprop_factors factors = {
        .common = common_factors(call, &rmsprop->common),
        .alpha = (float)rmsprop->alpha,
        .one_minus_alpha = (float)(1 - rmsprop->alpha),
        .eps = (float)rmsprop->eps,
        .momentum = (float)scheduled_momentum(call, rmsprop->momentum),
    };
    run_update(call, call->compute->kernels->update->rmsprop, (update_factors){.rmsprop = factors});
}

const tt_op tt_op_rmsprop = {
    .name = "rmsprop",
    .attributes_size = sizeof(tt_rmsprop),
    .output_count = 1,
    .infer = tt_infer_scalars,
    .run = rmsprop_run,
    .scratch = update_scratch,
    .flops = update_flops,
    .updates = UPDATED_INPUTS,
};

static void increment_run(const tt_call *call) {
    ++*(int64_t *)call->inputs[0];
}

const tt_op tt_op_increment = {
    .name = "increment",
    .infer = tt_infer_scalars,
    .run = increment_run,
    .updates = 1U << 0,
};
