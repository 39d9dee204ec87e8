/* The keys of a spec's "train" and "lora": the settings of a run. */
#include "spec/needs.h"

const tt_option tt_train_options[] = {
    {TT_INT(tt_train_settings, batch_size), .fallback = "32", .range = TT_POSITIVE,
     .help = "Rows in a batch. An epoch's last, smaller batch is trained on too."},
    {TT_LONG(tt_train_settings, epochs), .fallback = "null", .range = TT_NOT_NEGATIVE,
     .help = "Passes over the data; one, if neither this nor `steps` is given."},
    {TT_LONG(tt_train_settings, steps), .fallback = "null", .range = TT_NOT_NEGATIVE,
     .help = "Updates, through as many epochs as that takes."},
    {TT_INT(tt_train_settings, min_steps), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "Where `epochs` gives fewer updates than this, as on little data, the run has more "
             "epochs. Overriding `epochs` or `steps` clears it."},
    {TT_LONG(tt_train_settings, seed), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "Decides the initial weights, the order of the rows and dropout."},
    {TT_FLAG(tt_train_settings, shuffle), .fallback = "true",
     .help = "Take the rows in a new order in each epoch."},
    {TT_INT(tt_train_settings, accumulate), .fallback = "1", .range = TT_POSITIVE,
     .help = "Batches in a step. Their gradients are weighted by their targets, as if they were "
             "one batch."},
    {TT_NUMBER(tt_train_settings, clip_grad_norm), .fallback = "null", .range = TT_POSITIVE,
     .help = "Scales the gradients down wherever the norm of them all together is above this."},
    {TT_STRINGS(tt_train_settings, train_only), .fallback = "null",
     .help = "Globs for the only parameters that are trained, beside any adapters."},
    {TT_STRINGS(tt_train_settings, freeze), .fallback = "null",
     .help = "Globs for the parameters that are not trained, even if `train_only` names them."},
    {TT_NUMBER(tt_train_settings, front_cache), .fallback = "null", .range = TT_NOT_NEGATIVE,
     .help = "The most MiB in which to keep what the frozen first layers give for each row, which "
             "changes no result. By default a sixteenth of the machine's memory, or what a memory "
             "limit leaves."},
    {TT_STRING(tt_train_settings, monitor), .fallback = "null",
     .help = "The metric that `patience` and `keep_best` go by. By default `val_loss`, or without "
             "validation data `loss`."},
    {TT_INT(tt_train_settings, patience), .fallback = "null", .range = TT_POSITIVE,
     .help = "Ends the run after this many epochs in a row without improvement."},
    {TT_NUMBER(tt_train_settings, min_delta), .fallback = "0", .range = TT_NOT_NEGATIVE,
     .help = "An improvement must be larger than this."},
    {TT_FLAG(tt_train_settings, keep_best), .fallback = "false",
     .help = "Also save the weights of the best epoch, and use those for evaluation, prediction "
             "and export."},
    {0},
};

const tt_option tt_lora_options[] = {
    {TT_STRINGS(tt_lora_settings, match), .help = "Globs for the linear layers that get adapters."},
    {TT_INT(tt_lora_settings, rank), .fallback = "8", .range = TT_POSITIVE,
     .help = "The width between an adapter's two factors."},
    {TT_NUMBER(tt_lora_settings, alpha), .fallback = "8", .range = TT_POSITIVE,
     .help = "An adapter's output is multiplied by alpha / rank."},
    {TT_NUMBER(tt_lora_settings, dropout), .fallback = "0", .range = TT_BELOW_ONE,
     .help = "In training, the probability that an element of an adapter's input is dropped."},
    {0},
};
