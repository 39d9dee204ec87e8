#!/bin/sh
# Cross-compiles one library with $CC and $AR, for $ABI.
#
#   dependency.sh NAME SOURCES FOLDER   leaves FOLDER/library.a and FOLDER/include
#
# To add a library, write its build_NAME here and list it in device.mk's DEVICE_LIBRARIES.
# FOLDER appears whole or not at all, so builds may share it.
set -eu

# unpack PACKAGE: sets $source to the source of that Debian package, which other builds share.
unpack() {
    source=$sources/$1
    "$tools/fetch.sh" source "$1" "$source"
}

# compile FLAGS FILE...: adds those files of $source to the library.
compile() {
    flags=$1
    shift
    for file; do
        object=$work/$(basename "$file" .c).o
        # shellcheck disable=SC2086 # lists of words
        $CC -O2 -g -w -D_FILE_OFFSET_BITS=64 $flags -c "$source/$file" -o "$object"
        $AR qcs "$result/library.a" "$object"
    done
}

# headers FOLDER FILE...: offers the files as <FOLDER/FILE>.
headers() {
    mkdir -p "$result/include/$1"
    place=$result/include/$1
    shift
    for file; do
        cp "$source/$file" "$place"
    done
}

build_cjson() {
    unpack libcjson-dev
    compile -DENABLE_LOCALES cJSON.c
    headers cjson cJSON.h
}

build_zlib() {
    unpack zlib1g-dev
    compile -DHAVE_UNISTD_H adler32.c compress.c crc32.c deflate.c gzclose.c gzlib.c gzread.c \
        gzwrite.c inffast.c inflate.c inftrees.c trees.c uncompr.c zutil.c
    headers . zlib.h zconf.h
}

build_minizip() {
    unpack zlib1g-dev
    unpack libminizip-dev
    # Since Debian 13 it is a part of zlib's package.
    [ -f "$source/unzip.c" ] || source=$source/contrib/minizip
    compile "-I$sources/zlib1g-dev -D_LARGEFILE64_SOURCE -DNOCRYPT" ioapi.c unzip.c zip.c
    headers minizip ioapi.h unzip.h zip.h
}

build_utf8proc() {
    unpack libutf8proc-dev
    compile -DUTF8PROC_STATIC utf8proc.c
    headers . utf8proc.h
}

# For UTF-8, and without JIT, which would need executable memory.
build_pcre2() {
    unpack libpcre2-dev
    cp "$source/src/pcre2.h.generic" "$result/include/pcre2.h"
    cp "$source/src/config.h.generic" "$work/config.h"
    cp "$source/src/pcre2_chartables.c.dist" "$work/pcre2_chartables.c"
    options="-I$result/include -I$work -I$source/src -DHAVE_CONFIG_H -DHAVE_MEMMOVE"
    options="$options -DPCRE2_CODE_UNIT_WIDTH=8 -DPCRE2_STATIC -DSUPPORT_UNICODE"
    # The others are programs, or parts that other files include.
    # shellcheck disable=SC2046 # a list of words
    compile "$options" $(cd "$source" && printf '%s\n' src/pcre2_*.c |
        grep -Ev 'dftables|fuzzsupport|jit_(match|misc|test)|printint|ucptables')
    source=$work
    compile "$options" pcre2_chartables.c
}

# The decoder alone, in plain C. Its vector code is written to give the same pixels.
build_jpeg() {
    unpack libturbojpeg0-dev
    cat >"$result/include/jconfig.h" <<END
#define JPEG_LIB_VERSION 62
#define BITS_IN_JSAMPLE 8
#define D_ARITH_CODING_SUPPORTED 1
#define MEM_SRCDST_SUPPORTED 1
END
    cat >"$work/jconfigint.h" <<END
#define INLINE inline __attribute__((always_inline))
#define FALLTHROUGH
#define SIZEOF_SIZE_T __SIZEOF_SIZE_T__
END
    cp "$source/jversion.h.in" "$work/jversion.h"
    compile "-I$result/include -I$work -DNO_GETENV -DNO_PUTENV" jaricom.c jcomapi.c jdapimin.c jdapistd.c \
        jdarith.c jdatasrc.c jdcoefct.c jdcolor.c jddctmgr.c jdhuff.c jdinput.c jdmainct.c \
        jdmarker.c jdmaster.c jdmerge.c jdphuff.c jdpostct.c jdsample.c jerror.c jidctflt.c \
        jidctfst.c jidctint.c jidctred.c jmemmgr.c jmemnobs.c jquant1.c jquant2.c jsimd_none.c \
        jutils.c
    headers . jerror.h jmorecfg.h jpeglib.h
}

build_spng() {
    unpack zlib1g-dev
    unpack libspng-dev
    compile "-I$sources/zlib1g-dev -DSPNG_STATIC" spng/spng.c
    headers . spng/spng.h
}

build_exif() {
    unpack libexif-dev
    echo '#define GETTEXT_PACKAGE "libexif"' >"$work/config.h"
    # shellcheck disable=SC2046 # lists of words
    headers libexif $(cd "$source" && echo libexif/exif-*.h)
    echo '#include <stdint.h>' >"$result/include/libexif/_stdint.h"
    # shellcheck disable=SC2046
    compile "-I$source -I$work -I$result/include -DNO_VERBOSE_TAG_STRINGS -DNO_VERBOSE_TAG_DATA" \
        $(cd "$source" && echo libexif/*.c libexif/*/*.c)
}

build_protobuf() {
    unpack libprotobuf-c-dev
    compile -DNDEBUG protobuf-c/protobuf-c.c
    headers protobuf-c protobuf-c/protobuf-c.h
}

# Single precision only. It gets threads, and as few as it allows, because our threads would have
# to take turns at a serial build.
build_openblas() {
    case $ABI:$CC in
    arm64:*) target="TARGET=ARMV8" ;;
    armeabi-v7a:*androideabi*) target="TARGET=ARMV7 ARM_SOFTFP_ABI=1" ;;
    armeabi-v7a:*) target="TARGET=ARMV7" ;;
    x86_64:*) target="TARGET=NEHALEM" ;;
    esac
    "$tools/../packages.sh" check android-openblas
    unpack libopenblas-dev
    copy=$work/source
    cp -R "$source" "$copy"
    case $CC in
    /*) ;;
    *) CC=$PWD/$CC AR=$PWD/$AR ;;
    esac
    # $CC already names the processor, and zig does not know gcc's names for them.
    sed -i.old -E 's/-m(arch|fpu)=[^ ]*//g' "$copy/Makefile.arm" "$copy/Makefile.arm64"
    # __LSB_VERSION__ leaves out its call of mbind, for which Android kills an app's process.
    # shellcheck disable=SC2086 # a list of words
    MAKEFLAGS='' make -C "$copy" libs $target CC="$CC" AR="$AR" RANLIB="$AR s" \
        HOSTCC=cc CROSS=1 ONLY_CBLAS=1 BUILD_SINGLE=1 USE_THREAD=1 NUM_THREADS=2 \
        COMMON_OPT='-O2 -w -D__LSB_VERSION__' >"$work/log" 2>&1 ||
        { tail -n 20 "$work/log" >&2 && exit 1; }
    cp "$copy/libopenblas.a" "$result/library.a"
}

[ $# -eq 3 ] || { echo "usage: $0 NAME SOURCES FOLDER" >&2 && exit 2; }
tools=$(dirname "$0")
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
