#!/bin/sh
# Arrays of each type and order, alone and in archives, and an archive that NumPy wrote.
set -eu
# shellcheck source=tests/fuzz/fixtures.sh
. "$(dirname "$0")/fixtures.sh"
cp "$(dirname "$0")/../parity/tensors-slice.npz" "$1"
cd "$1"

labels() { part y.npy && npy '>i2' 4, && elements 4 2 1; }

for choice in 0 1 2 3 4 8 9 : ';' '<'; do
    { printf %s "$choice" && part x.npy && npy '|u1' '4, 2, 2' && elements 16 1 1 && labels; } >"$choice"
done
for type in '<f2' '<f4' '>f8' '|b1' '|i1' '<u2' '>i4' '<u4' '>i8' '<u8'; do
    { printf 1 && part x.npy && npy "$type" '4, 2, 2' True && elements 16 "${type#??}" 60 && labels; } >"fortran$type"
done
{ printf '<' && part x.npy+ && npy '<f4' '4, 8750' && labels; } >zeros
{ cat 8 && part patch && bytes 2 0 0 50 0 0; } >patched
{ cat '<' && part patch && bytes 2 0 0 50 0 0; } >deflated-and-patched
