#!/bin/sh
# Writes the spec fuzzer's first inputs into the folder $1.
set -eu

top=$(dirname "$0")/../..
cp "$top"/models/*.json "$1"
for spec in "$top"/tests/model/specs/*.json; do
    cp "$spec" "$1/test-$(basename "$spec")"
done
for recording in "$top"/tests/parity/*.npz; do
    unzip -p "$recording" model.json >"$1/$(basename "$recording" .npz).json"
done

# Each override follows a zero byte.
{
    cat "$top/models/fashion-mlp.json"
    printf '\0%s' 'inputs.x.shape=[1,3,3]' 'layers[-1].bias=false' 'lora.match=*' \
        'optimizer.groups=[{"match":"*.lora_A","lr":0.1}]' train.accumulate=2
} >"$1/overridden"
