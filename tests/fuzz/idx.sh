#!/bin/sh
# IDX files of each type, for each of arrays.c's models, plain and gzipped.
set -eu
# shellcheck source=tests/fuzz/fixtures.sh
. "$(dirname "$0")/fixtures.sh"
cd "$1"

labels() { part y && bytes 0 0 8 1 0 0 0 4 0 1 1 0; }
rows() { bytes 0 0 "$1" 3 0 0 0 4 0 0 0 2 0 0 0 2 && elements 16 "$2" 1; }

for model in 0 1 2 3 4; do
    for type in 8:1 9:1 11:2 12:4 13:4 14:8; do
        { printf %s $model && part x && rows "${type%:*}" "${type#*:}" && labels; } >"$model-$type"
    done
done
{ printf 0 && part x && rows 8 1 | gzip -n && labels; } >gzipped
{ printf 4 && part x+ && bytes 0 0 8 2 0 0 0 4 0 0 136 184 && labels; } >zeros
