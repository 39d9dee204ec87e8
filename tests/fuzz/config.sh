#!/bin/sh
# shellcheck disable=SC2094 # a family's name is an argument, and names the file too
# A config for each kind of family, with the keys that decide its structure.
set -eu
# shellcheck source=tests/fuzz/fixtures.sh
. "$(dirname "$0")/fixtures.sh"
cd "$1"

# model CHOICE TYPE MEMBERS
model() {
    printf %s "$1" && part model.safetensors
    printf '00000000{"classifier.weight":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]}}0000'
    part config.json
    echo "{\"model_type\": \"$2\", \"vocab_size\": 9, \"hidden_size\": 8, \"intermediate_size\": 4,
        \"num_hidden_layers\": 2, \"num_attention_heads\": 2, \"max_position_embeddings\": 20, $3}"
}

heads='"num_key_value_heads": 1, "head_dim": 4, "pad_token_id": 0, "tie_word_embeddings": true'
layers='"sliding_window": 3, "layer_types": ["sliding_attention", "full_attention"]'
model 0 llama "$heads"', "hidden_act": "silu", "rope_theta": 100, "rope_scaling": {"factor": 8,
    "rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4}' >llama
model 1 qwen2 "$heads"', "use_sliding_window": true, "max_window_layers": 1' >qwen2
model 4 qwen3 "$heads, $layers"', "use_sliding_window": true, "attention_bias": true,
    "rope_parameters": {"rope_type": "linear", "factor": 2}' >qwen3
model 3 gemma3_text "$heads"', "sliding_window_pattern": 2, "query_pre_attn_scalar": 4,
    "final_logit_softcapping": 30, "rope_parameters": {"sliding_attention": {"rope_theta": 9}}' >gemma
model 0 gpt2 '"n_inner": 4, "scale_attn_by_inverse_layer_idx": true, "attn_pdrop": 0.1' >gpt2
model 2 roberta '"pad_token_id": 1, "id2label": {"0": "a"}, "problem_type": "regression"' >roberta
{
    model 0 bert '"architectures": ["BertModel"], "type_vocab_size": 2'
    part modules.json
    echo '[{"path": "", "type": "a.Transformer"}, {"path": "1_Pooling", "type": "a.Pooling"}]'
    part 1_Pooling/config.json
    echo '{"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": true}'
} >bert
{
    model 4 vit '"image_size": 8, "patch_size": 4, "qkv_bias": true'
    part preprocessor_config.json
    echo '{"size": {"height": 8, "width": 8}, "resample": 3, "image_mean": [0.5, 0.5, 0.5]}'
} >vit
model 2 resnet '"depths": [1, 2], "hidden_sizes": [4, 8], "layer_type": "basic"' >resnet
