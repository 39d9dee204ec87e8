/* An adapter's factors mean nothing without their rank and alpha. Starting weights record those in
 * a checkpoint's spec, or in the adapter_config.json that peft writes beside its tensors. */
#ifndef TT_WEIGHTS_ADAPTER_SETTINGS_H
#define TT_WEIGHTS_ADAPTER_SETTINGS_H

#include "spec/spec.h"
#include "weights/source.h"

#define TT_PEFT_SETTINGS "adapter_config.json"

bool tt_weights_hold_factors(const tt_weights_file *weights);

/* The "lora" of a spec that has a place for its factors. The caller deletes it. */
cJSON *tt_adapter_settings_read(const tt_weights_file *weights, tt_error *error);

/* Refuses factors that were trained with another rank or alpha than `lora` has, or by a variant of
 * LoRA that computes something else. So are factors with no such record. */
bool tt_adapter_settings_check(const tt_weights_file *weights, const tt_lora_settings *lora,
                               tt_error *error);

/* Marks the states that the checkpoint's own run trained beside its adapters or its base, so that
 * they stay part of an exported adapter even if the model now freezes them. */
bool tt_adapter_mark_tuned(tt_checkpoint *checkpoint, tt_store *store, tt_error *error);

#endif
