#!/bin/sh
# made-up-images.sh FOLDER: 256 rows laid out like MNIST, the same on every machine.
set -eu
mkdir -p "$1"
for part in train t10k; do
    {
        printf '\0\0\10\3\0\0\1\0\0\0\0\34\0\0\0\34'
        seq 99999 | head -c $((256 * 784))
    } >"$1/$part-images-idx3-ubyte"
    {
        printf '\0\0\10\1\0\0\1\0'
        seq 999 | tr -d '\n' | tr 0-9 '\000-\011' | head -c 256
    } >"$1/$part-labels-idx1-ubyte"
done
