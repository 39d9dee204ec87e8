#!/bin/sh
# The system packages that the project needs, in groups.
#
#   packages.sh check GROUP...     fails, saying what to do, if anything is missing
#   packages.sh install GROUP...   installs what is missing with apt, as root only if need be
#
# It looks for the thing itself, not for Debian's package, so other systems and private builds of
# a library count.
set -eu

: "${CC:=cc}" "${CXX:=g++}"
: "${PKG_CONFIG:=pkg-config}" "${FASHION_MNIST:=/usr/share/datasets/fashion-mnist}"
: "${OBJCOPY:=llvm-objcopy}" "${PROTOC_C:=protoc-c}" "${ONNX_SCHEMA:=/usr/include/onnx/onnx.proto}"

# need PACKAGE PROBE...: PACKAGE is missing unless the command PROBE succeeds.
need() {
    package=$1
    shift
    "$@" >/dev/null 2>&1 || missing="$missing $package"
}

program() { command -v "$1"; }
library() { $PKG_CONFIG --exists "$1"; }
header() { echo "#include <$1>" | $CC -E -; }
sanitizers() { ls "$(clang -print-runtime-dir)"/libclang_rt.asan*; }

probe_group() {
    case $1 in
    build)
        need make program make
        need gcc program "${CC%% *}"
        need libc6-dev header stdio.h
        need pkg-config program "${PKG_CONFIG%% *}"
        need libcjson-dev library libcjson
        need libminizip-dev library minizip
        need zlib1g-dev library zlib
        need libutf8proc-dev library libutf8proc
        need libpcre2-dev library libpcre2-8
        if [ -z "${NO_ONNX-}" ]; then
            need libprotobuf-c-dev library libprotobuf-c
            probe_group onnx-schema
        fi
        [ -z "${NO_IMAGES-}" ] || return 0
        need libjpeg-dev library libjpeg
        need libspng-dev library spng
        need libexif-dev library libexif
        ;;
    onnx-schema)
        need protobuf-c-compiler program "$PROTOC_C"
        need libonnx-dev test -f "$ONNX_SCHEMA"
        ;;
    test)
        need g++ program "${CXX%% *}"
        need libcriterion-dev library criterion
        need libopenblas-dev library openblas
        ;;
    demo)
        need dataset-fashion-mnist test -d "$FASHION_MNIST"
        ;;
    clang)
        need clang program clang
        need libclang-rt-dev sanitizers
        need unzip program unzip
        ;;
    lint)
        need clang-format program clang-format
        need clang-tidy program clang-tidy
        need shellcheck program shellcheck
        ;;
    bench)
        need time program /usr/bin/time
        need libopenblas-dev library openblas
        ;;
    python)
        need python3-venv python3 -c 'import ensurepip, venv'
        ;;
    android)
        need llvm program "$OBJCOPY"
        need binutils program readelf
        [ -n "${NO_ONNX-}" ] || probe_group onnx-schema
        ;;
    android-sources)
        need apt program apt-get
        need dpkg-dev program dpkg-source
        ;;
    android-openblas)
        need gcc program cc
        ;;
    java)
        need default-jdk-headless program "${JAVA_HOME:+$JAVA_HOME/bin/}javac"
        ;;
    cmake)
        need cmake program cmake
        need binutils program readelf
        ;;
    adb)
        need adb program adb
        ;;
    deb)
        need dpkg-dev program dpkg-shlibdeps
        need binutils program strip
        ;;
    package)
        probe_group deb
        need gcc program gcc
        need git program git
        need mandoc program mandoc
        need bsdutils program script
        need zsh program zsh
        need fish program fish
        ;;
    cross)
        need qemu-user program qemu-aarch64
        need llvm-22 program llvm-mca-22
        need unzip program unzip
        need gcc-aarch64-linux-gnu program aarch64-linux-gnu-gcc
        need libc6-dev-arm64-cross test -f /usr/aarch64-linux-gnu/include/stdio.h
        ;;
    emulator)
        need bochs program bochs
        need bochs-term ls /usr/lib/*/bochs/plugins/libbx_term_gui.so
        need bochsbios test -f /usr/share/bochs/BIOS-bochs-latest
        need vgabios test -f /usr/share/bochs/VGABIOS-lgpl-latest
        need isolinux test -f /usr/lib/ISOLINUX/isolinux.bin
        need syslinux-common test -f /usr/lib/syslinux/modules/bios/ldlinux.c32
        need genisoimage program genisoimage
        need cpio program cpio
        need busybox test -x /bin/busybox
        ;;
    *)
        echo "$0: unknown group \"$1\"" >&2
        exit 2
        ;;
    esac
}

probe() {
    missing=
    for group; do
        probe_group "$group"
    done
}

fail() {
    printf '%s\n' "Missing, by Debian's names:$missing" "$1" >&2
    exit 1
}

check_groups() {
    probe "$@"
    case $* in
    build | test | demo) installer="make setup" ;;
    *) installer="tools/packages.sh install $*" ;;
    esac
    [ -z "$missing" ] || fail "Run \"$installer\", or install them with your package manager."
}

install_groups() {
    probe "$@"
    [ -n "$missing" ] || return 0
    if ! program apt-get >/dev/null; then
        # Few systems package the data set, and only the demo needs it.
        [ "$missing" = " dataset-fashion-mnist" ] ||
            fail "There is no apt-get here: install their equivalents with your package manager."
        echo "For the demo, set FASHION_MNIST to a folder with Fashion-MNIST's four files." >&2
        return 0
    fi
    as_root=
    if [ "$(id -u)" -ne 0 ]; then
        program sudo >/dev/null || fail "There is no sudo here. As root: apt-get install$missing"
        as_root=sudo
    fi
    echo "Installing$missing" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    $as_root apt-get -qq update || true
    # shellcheck disable=SC2086 # a list of words
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 \
        install --no-install-recommends $missing
    probe "$@"
    [ -z "$missing" ] || fail "Installed, yet not found: check CC, PKG_CONFIG and FASHION_MNIST."
}

case ${1-} in
check) shift && check_groups "$@" ;;
install) shift && install_groups "$@" ;;
*) echo "usage: $0 check|install GROUP..." >&2 && exit 2 ;;
esac
