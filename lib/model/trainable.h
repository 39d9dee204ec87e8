/* Which of a network's parameters train, and which get adapters. This is recorded in the store
 * while the network is created, before any state has memory. */
#ifndef TT_MODEL_TRAINABLE_H
#define TT_MODEL_TRAINABLE_H

#include "model/network.h"

/* Applies train.train_only, train.freeze and lora, and checks the optimizer's groups. `graph` is
 * the one that declared the network's states. */
bool tt_choose_trainable(tt_network *network, tt_graph *graph, tt_error *error);

/* Whether training changes it: a parameter that is not frozen, or the statistics of such a norm. */
bool tt_state_learns(const tt_store *store, const tt_state *state);

/* Marks as tuned what a run of the `earlier` spec trained beside its adapters. One that had none
 * made a new base, unless it `had_base`: a published one, which an adapter will name. */
void tt_mark_tuned(tt_store *store, const tt_spec *earlier, bool had_base);

/* Makes a copy of the network's document that of the model with its adapters merged in. */
bool tt_remove_adapters(const tt_network *network, cJSON *document, tt_error *error);

#endif
