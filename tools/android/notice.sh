#!/bin/sh
# Prints the licences of what is statically linked into the phone's program.
#
#   notice.sh SOURCES zig|ndk TOOLCHAIN LIBRARY...
set -eu

heading() {
    printf '\n======== %s\n\n' "$1"
}

# show FOLDER FILE...: those of the files that are there. They vary between releases, and a source
# that is not Debian's has no debian/.
show() {
    folder=$1 shown=''
    shift
    for file; do
        [ ! -f "$folder/$file" ] || { cat "$folder/$file" && echo && shown=yes; }
    done
    [ -n "$shown" ] || echo "Warning: no licence to go with the program in $folder; looked for: $*" >&2
}

# package TITLE PACKAGE FILE...
package() {
    source=$sources/$2
    heading "$1"
    [ ! -f "$source/debian/changelog" ] ||
        sed -n "1s/^\(.*\) (\(.*\)).*/From Debian's source package \1, version \2.\n/p" \
            "$source/debian/changelog"
    shift 2
    show "$source" "$@"
}

notice() {
    case $1 in
    cjson) package cJSON libcjson-dev LICENSE ;;
    zlib) package zlib zlib1g-dev LICENSE README ;;
    minizip) package MiniZip libminizip-dev debian/copyright MiniZip64_info.txt ;;
    utf8proc) package utf8proc libutf8proc-dev LICENSE.md ;;
    pcre2) package PCRE2 libpcre2-dev LICENCE LICENCE.md ;;
    spng) package libspng libspng-dev LICENSE ;;
    openblas) package OpenBLAS libopenblas-dev LICENSE ;;
    jpeg)
        package libjpeg-turbo libturbojpeg0-dev LICENSE.md README.ijg
        echo "This software is based in part on the work of the Independent JPEG Group."
        ;;
    exif)
        package libexif libexif-dev debian/copyright COPYING
        echo "To link with another libexif, put its source in ANDROID_CACHE and run \"make android\""
        echo "in ttrain's sources: see docs/android.md."
        ;;
    protobuf)
        package protobuf-c libprotobuf-c-dev LICENSE
        heading "ONNX's schema"
        echo "Copyright the ONNX Project Contributors, under the Apache License, Version 2.0."
        show /usr/share/common-licenses Apache-2.0
        ;;
    *) echo "$0: no notice for \"$1\"" >&2 && exit 2 ;;
    esac
}

[ $# -ge 3 ] || { echo "usage: $0 SOURCES zig|ndk TOOLCHAIN LIBRARY..." >&2 && exit 2; }
sources=$1
echo "The program beside this file is statically linked. These are the licences of its parts."
heading ttrain
cat LICENSE
if [ "$2" = zig ]; then
    heading musl && show "$3" lib/libc/musl/COPYRIGHT
    heading "Zig's compiler runtime" && show "$3" LICENSE
else
    heading "The NDK's C library and compiler runtime" && show "$3" sysroot/NOTICE NOTICE
fi
shift 3
for library; do
    notice "$library"
done
