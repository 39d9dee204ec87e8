#!/usr/bin/env bash
# Checks the AVX-512 kernels on a machine that lacks AVX-512, by emulating their machine code.
# The tests that match FILTER must pass there, and short trainings must give the same weights on
# emulated AVX-512 as on this machine's own AVX2.
#
#   check.sh BUILD FASHION_MNIST FILTER
set -euo pipefail

build=$1 data=$2 filter=$3
here=$(dirname "$0")
work=$build/avx512
files=$work/files

rm -rf "$files"
mkdir -p "$files"
cp "$build/ttrain" "$build/ttrain-tests" "$here/train.sh" "$here/odd-sizes.json" \
    models/fashion-{mlp,cnn}.json "$files/"
cp "$data/t10k-images-idx3-ubyte.gz" "$files/images.gz"
cp "$data/t10k-labels-idx1-ubyte.gz" "$files/labels.gz"
printf '%s' "$filter" >"$files/filter"

echo "Training on AVX2 here, and on AVX-512 under emulation"
(cd "$files" && ./train.sh avx2) >"$work/avx2.sums"
"$here/emulate.sh" "$work" './train.sh avx512' "$files"/* | tee "$work/avx512.sums"
diff "$work/avx2.sums" "$work/avx512.sums"
echo "The weights are the same, bit for bit"

echo "Running the tests $filter under emulation"
# shellcheck disable=SC2016 # the guest's shell expands it
"$here/emulate.sh" "$work" './ttrain-tests --filter "$(cat filter)"' "$files"/*
