#!/bin/sh
# Prints the time, in seconds, that the tarball and the package give their files. An unpacked
# tarball gives the one that it was made with.
set -eu
if [ -n "${SOURCE_DATE_EPOCH-}" ]; then
    echo "$SOURCE_DATE_EPOCH"
elif [ ! -e .git ] || ! git log -1 --no-show-signature --format=%ct 2>/dev/null; then
    stat -c %Y Makefile
fi
