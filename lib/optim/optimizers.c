/* The optimizers that a spec can name, with torch.optim's options and defaults. */
#include "optim/optimizer.h"

#define COMMON_UPDATE_OPTIONS(default_lr, default_decay, decay_help)                            \
    {TT_NUMBER(tt_update_common, lr), .fallback = (default_lr), .range = TT_NOT_NEGATIVE,       \
     .help = "The learning rate."},                                                             \
        {TT_NUMBER(tt_update_common, weight_decay), .fallback = (default_decay),                \
         .range = TT_NOT_NEGATIVE, .help = (decay_help)},                                       \
    {                                                                                           \
        TT_FLAG(tt_update_common, maximize), .fallback = "false",                               \
                                             .help = "Climb the loss instead of descending it." \
    }

static const char l2_help[] = "Adds this multiple of each weight to its gradient.";

static const tt_option sgd_table[] = {
    COMMON_UPDATE_OPTIONS("0.001", "0", l2_help),
    {TT_NUMBER(tt_sgd, momentum), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "The share of the last step's velocity that is kept."},
    {TT_NUMBER(tt_sgd, dampening), .fallback = "0",
     .help = "The share of the gradient that is kept out of the velocity."},
    {TT_FLAG(tt_sgd, nesterov), .fallback = "false", .help = "Use Nesterov's momentum."},
    {0},
};

static bool sgd_check(const void *options, tt_error *error) {
    const tt_sgd *sgd = options;
    if (sgd->nesterov && (sgd->momentum == 0 || sgd->dampening != 0))
        return tt_fail(error, TTRAIN_ERROR_SPEC,
                       "\"nesterov\" needs a \"momentum\" above 0 and no \"dampening\"");
    return true;
}

static tt_value *sgd_build(const tt_update *update, const void *options) {
    const tt_sgd *sgd = options;
    const char *keys[3] = {sgd->momentum != 0 ? "momentum_buffer" : NULL};
    return tt_apply_update(update, &tt_op_sgd, sgd, keys);
}

static const tt_optimizer sgd_optimizer = {
    .type = "sgd",
    .summary = "Stochastic gradient descent, optionally with momentum.",
    .options = sgd_table,
    .options_size = sizeof(tt_sgd),
    .check = sgd_check,
    .build = TT_TRAINING(sgd_build),
};

typedef struct {
    tt_update_common common;
    tt_numbers betas;
    double eps;
    bool amsgrad, decoupled_weight_decay;
} adam_options;

#define ADAM_OPTIONS                                                                           \
    {TT_NUMBERS(adam_options, betas), .fallback = "[0.9, 0.999]", .range = TT_BELOW_ONE,       \
     .length = 2, .help = "How slowly the gradient's mean and mean square forget."},           \
        {TT_NUMBER(adam_options, eps), .fallback = "1e-8", .range = TT_NOT_NEGATIVE,           \
         .help = "Added to the root of the mean square."},                                     \
    {                                                                                          \
        TT_FLAG(adam_options, amsgrad),                                                        \
            .fallback = "false", .help = "Divide by the largest mean square so far (AMSGrad)." \
    }

static const tt_option adam_table[] = {
    COMMON_UPDATE_OPTIONS("0.001", "0", l2_help),
    ADAM_OPTIONS,
    {TT_FLAG(adam_options, decoupled_weight_decay), .fallback = "false",
     .help = "Decay the weights as `adamw` does."},
    {0},
};

static const tt_option adamw_table[] = {
    COMMON_UPDATE_OPTIONS("0.001", "0.01", "Each step shrinks the weights by this times the rate."),
    ADAM_OPTIONS,
    {0},
};

static tt_value *adam_build(const tt_update *update, const void *options) {
    const adam_options *o = options;
    tt_adam adam = {o->common, o->betas.items[0], o->betas.items[1], o->eps,
                    o->decoupled_weight_decay};
    const char *keys[3] = {"exp_avg", "exp_avg_sq", o->amsgrad ? "max_exp_avg_sq" : NULL};
    return tt_apply_update(update, &tt_op_adam, &adam, keys);
}

static tt_value *adamw_build(const tt_update *update, const void *options) {
    adam_options decoupled = *(const adam_options *)options;
    decoupled.decoupled_weight_decay = true;
    return adam_build(update, &decoupled);
}

static const tt_optimizer adam_optimizer = {
    .type = "adam",
    .summary = "Adam: steps scaled by running means of the gradient and of its square.",
    .options = adam_table,
    .options_size = sizeof(adam_options),
    .build = TT_TRAINING(adam_build),
};

static const tt_optimizer adamw_optimizer = {
    .type = "adamw",
    .summary = "Adam with weight decay that is applied to the weights, not to the gradient.",
    .options = adamw_table,
    .options_size = sizeof(adam_options),
    .build = TT_TRAINING(adamw_build),
};

const tt_optimizer *const tt_optimizers[] = {&sgd_optimizer, &adam_optimizer, &adamw_optimizer,
                                             NULL};
