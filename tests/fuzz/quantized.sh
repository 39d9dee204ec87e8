#!/bin/sh
# Headers with one tensor of each type, and tensors of several lengths.
set -eu
header=$(dirname "$0")/../../lib/compute/quantized.h
version=$(sed -n 's/.*TT_QUANTIZED_VERSION = \([0-9]*\).*/\1/p' "$header")
cd "$1"

for bits in 0 4 8; do
    for size in 64 2880 4864; do
        {
            printf '{"version": %d,' "$version"
            printf '"files": [{"name": "a", "size": 9, "xxh64": "0123456789abcdef"}],'
            printf '"tensors": [{"name": "w", "dtype": "float32", "shape": [2, 3], "bits": %s,' $bits
            printf '"transposed": false}]}'
            head -c $((1 + size)) /dev/zero
        } >"$bits-$size"
    done
done
