#!/bin/sh
# Cross-compiles one library with $CC and $AR, for $ABI.
#
#   dependency.sh NAME SOURCES FOLDER   leaves FOLDER/library.a and FOLDER/include
#
# To add a library, write its build_NAME here and list it in android.mk's DEVICE_LIBRARIES.
# FOLDER appears whole or not at all, so builds may share it.
set -eu

# unpack PACKAGE: goes to the source of that Debian package, which other builds share.
unpack() {
    "$tools/fetch.sh" source "$1" "$sources/$1"
    cd "$sources/$1"
}

# compile FLAGS FILE...: adds the files to the library.
compile() {
    flags=$1
    shift
    for file; do
        object=$work/$(basename "$file" .c).o
        # shellcheck disable=SC2086 # lists of words
        $CC -O2 -g -w -D_FILE_OFFSET_BITS=64 $flags -c "$file" -o "$object"
        $AR qcs "$result/library.a" "$object"
    done
}

# headers FOLDER FILE...: offers the files as <FOLDER/FILE>.
headers() {
    mkdir -p "$result/include/$1"
    place=$result/include/$1
    shift
    cp "$@" "$place"
}

build_cjson() {
    unpack libcjson-dev
    compile -DENABLE_LOCALES cJSON.c
    headers cjson cJSON.h
}

build_zlib() {
    unpack zlib1g-dev
    compile -DHAVE_UNISTD_H ./*.c
    headers . zlib.h zconf.h
}

build_minizip() {
    unpack zlib1g-dev
    unpack libminizip-dev
    # Since Debian 13 it is a part of zlib's package.
    [ -f unzip.c ] || cd contrib/minizip
    compile "-I$sources/zlib1g-dev -D_LARGEFILE64_SOURCE -DNOCRYPT" ioapi.c unzip.c zip.c
    headers minizip ioapi.h unzip.h zip.h
}

[ $# -eq 3 ] || { echo "usage: $0 NAME SOURCES FOLDER" >&2 && exit 2; }
tools=$(cd "$(dirname "$0")" && pwd)
sources=$2
folder=$3
mkdir -p "$(dirname "$folder")"
exec 8>"$folder.lock"
! command -v flock >/dev/null || flock 8
[ ! -f "$folder/library.a" ] || exit 0

work=$(mktemp -d "$folder.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
result=$work/result
mkdir -p "$result/include"
echo "Building $1 for $ABI" >&2
"build_$1"
rm -rf "$folder"
mv "$result" "$folder"
