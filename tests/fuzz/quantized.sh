#!/bin/sh
# Headers with one tensor of each type, and tensors of several lengths.
set -eu
cd "$1"

for bits in 0 4 8; do
    for size in 64 2368 4352 4608; do
        {
            printf '{"version": 1, "files": [{"name": "a", "size": 9, "xxh64": "0123456789abcdef"}],'
            printf '"tensors": [{"name": "w", "dtype": "float32", "shape": [2, 3], "bits": %s,' $bits
            printf '"transposed": false}]}'
            head -c $((1 + size)) /dev/zero
        } >"$bits-$size"
    done
done
