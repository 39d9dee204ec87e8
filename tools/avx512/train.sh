#!/bin/sh
# Trains each spec in the current folder for a few steps on instruction set $1, and prints the
# SHA-256 of its weights. It runs both on the host and in the emulated machine.
set -eu

for spec in *.json; do
    ./ttrain train "$spec" --data images.gz --labels labels.gz --isa "$1" --gemm native \
        --threads 1 --steps 5 --batch-size 19 --out run.ttrain --force >log 2>&1 ||
        { cat log >&2 && exit 1; }
    ./ttrain export run.ttrain --out "$spec.safetensors" >log 2>&1 || { cat log >&2 && exit 1; }
    sha256sum "$spec.safetensors"
    rm "$spec.safetensors"
done
