#!/bin/sh
# Weights for safetensors.c's model: in one file, in shards, under a prefix, and as peft's adapter.
set -eu
# shellcheck source=tests/fuzz/fixtures.sh
. "$(dirname "$0")/fixtures.sh"
cd "$1"

# tensors TYPE BYTES NAME:SHAPE...; the fuzzer fills in the header's length.
tensors() {
    type=$1 size=$2 end=0
    shift 2
    printf '00000000{"__metadata__":{"format":"pt"}'
    for tensor; do
        start=$end end=$((end + size * $(echo "${tensor#*:}" | tr , '*')))
        printf ',"%s":{"dtype":"%s","shape":[%s],"data_offsets":[%d,%d]}' "${tensor%:*}" "$type" \
            "${tensor#*:}" "$start" "$end"
    done
    printf '}' && elements $((end / size)) "$size" 60
}

# The names and shapes in each shard, under prefix $1.
first() { echo "$1ids.weight:3,2 tied.weight:3,2 $1fc.weight:2,2 $1fc.bias:2"; }
second() { for name in gamma beta running_mean running_var; do echo "$1LayerNorm.$name:2"; done; }

# shellcheck disable=SC2046 # a list of words
whole() { printf %s "$1" && part "$2" && tensors "$3" "$4" $(first "$5") $(second "$5") ${6:+$6}; }

whole 0 model.safetensors F32 4 a. >plain
whole 1 model.safetensors F16 2 a. >frozen-halves
whole 3 model.safetensors BF16 2 model.a. >longer-names
whole 4 model.safetensors F64 8 '' >shorter-names
whole 8 model.safetensors F32 4 b. attn.bias:1,1,2,2 >given-prefix
{
    whole 2 adapter_model.safetensors F32 4 base_model.model.a. \
        'base_model.model.a.fc.lora_A.weight:1,2 base_model.model.a.fc.lora_B.weight:2,1'
    part adapter_config.json
    echo '{"peft_type": "LORA", "r": 1, "lora_alpha": 8, "use_rslora": false, "use_dora": false,
        "rank_pattern": {}, "init_lora_weights": true}'
} >adapter
# shellcheck disable=SC2046
{
    printf 0 && part model.safetensors.index.json
    echo '{"weight_map": {"a": "1.safetensors", "b": "2.safetensors", "c": "1.safetensors"}}'
    part 1.safetensors && tensors F32 4 $(first a.)
    part 2.safetensors && tensors F16 2 $(second a.)
} >shards
