#!/usr/bin/env bash
# Installs ttrain from the tarball, a git clone and the .deb, each under a temporary folder, and uses
# it as a stranger would. "make test-package" makes the first and the last, and sets the variables.
set -euo pipefail
: "${BUILD:?}" "${VERSION:?}" "${SONAME:?}" "${ABIS:?}"
checkout=$PWD
build=$(realpath "$BUILD")
name=ttrain-$VERSION
SOURCE_DATE_EPOCH=$(tools/package/source-date.sh)
export SOURCE_DATE_EPOCH
# Of the caller's make, only its share of the cores carries over.
MAKEFLAGS="--silent $(grep -oE -- ' (-j[0-9]*|--jobserver-[^ ]*)' <<<" ${MAKEFLAGS-}" | tr -d '\n' || true)"
unset BUILD DESTDIR PREFIX LIBDIR IMAGES ONNX GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE
# Only the packaging is under test, so these builds are the quickest.
export CFLAGS=-O0 GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1

work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
trap 'echo "package: failed at line $LINENO: $BASH_COMMAND" >&2' ERR
set -o errtrace

fail() {
    echo "package: $*" >&2
    exit 1
}

# has PART TEXT
has() { [[ $2 == *"$1"* ]] || fail "expected \"$1\" in: $2"; }
lacks() { [[ $2 && $2 != *"$1"* ]] || fail "did not expect \"$1\" in: $2"; }

# These use the installation in $prefix, with its libraries in $libdir.

check_command() {
    local models=$prefix/share/ttrain/models
    has "models   $models" "$(ttrain info)"
    diff -r "$checkout/models" "$models"
    "$checkout/tools/made-up-images.sh" images
    ttrain train "$models/fashion-mlp.json" --data images --steps 3 --out run.ttrain >log 2>&1 ||
        fail "$(cat log)"
    has '"rows":256' "$(ttrain eval run.ttrain --data images --json | tr -d ' ')"
}

check_exports() {
    local library=$libdir/libttrain.so
    # The compiler's own list, which owes nothing to how the Makefile reads the header.
    gcc -fsyntax-only -aux-info declarations -x c "$prefix/include/ttrain.h"
    sed -nE 's|^/\* .*/ttrain\.h:.* \*/ extern [^(]*[ *](\w+) \(.*|\1|p' declarations | sort >declared
    grep -qx ttrain_train declared
    nm --dynamic --defined-only --format=just-symbols "$library" | sort | diff declared -
    [[ $(readlink "$library") == "$SONAME" && $(readlink "$libdir/$SONAME") == "libttrain.so.$VERSION" ]]
    has "soname: [$SONAME]" "$(readelf --dynamic "$library")"
    lacks protobuf "$(readelf --dynamic "$library")"
    lacks undefined "$(ldd -r "$library" 2>&1)"
}

# compile PROGRAM OPTION...: the example, with pkg-config's flags. Those have their spaces escaped.
compile() {
    local program=$1 flags
    shift
    # shellcheck disable=SC2162
    read -a flags <<<"$(pkg-config "$@" --cflags --libs ttrain)"
    [[ $program == shared ]] || flags=("${flags[@]/#-lttrain/-l:libttrain.a}")
    cc "$prefix/share/doc/ttrain/docs/examples/train.c" "${flags[@]}" -o "$program"
}

check_example() {
    [[ $(pkg-config --modversion ttrain) == "$VERSION" ]]
    lacks protobuf "$(pkg-config --static --libs ttrain)"
    compile shared
    compile static --static
    has "[$SONAME]" "$(readelf --dynamic shared)"
    lacks libttrain "$(readelf --dynamic static)"
    mkdir by-shared by-static
    (cd by-shared && LD_LIBRARY_PATH=$libdir "$OLDPWD/shared" >output)
    (cd by-static && "$OLDPWD/static" >output)
    [[ -s by-shared/output ]]
    diff -r by-shared by-static
}

# check_installation PREFIX LIBDIR
check_installation() (
    prefix=$1 libdir=$1/$2
    # No other library's .pc file is in reach, as on a machine without their headers.
    export PATH=$prefix/bin:$PATH PKG_CONFIG_LIBDIR=$libdir/pkgconfig PKG_CONFIG_PATH=
    cd "$(mktemp -d -p "$work")"
    [[ ! $(find "$prefix" ! -type l \( ! -perm -444 -o -perm /022 \)) ]] || fail "wrong modes in $prefix"
    check_command
    check_exports
    check_example
)

# Without git, with a strict umask, staged in a path with spaces, and moved before it is used.
from_tarball() (
    umask 077
    tar -xzf "$build/$name.tar.gz" -C "$work"
    cd "$work/$name"
    env -u SOURCE_DATE_EPOCH make dist >/dev/null
    cmp "build/$name.tar.gz" "$build/$name.tar.gz"
    local places=(DESTDIR="$work/staging area" PREFIX="/opt/it's here" LDCONFIG="touch $work/ldconfig")
    local staged="$work/staging area/opt/it's here" moved="$work/moved here"
    make install "${places[@]}"
    [[ ! -e $work/ldconfig ]] || fail "a staged install ran ldconfig"
    mv "$staged" "$moved"
    check_installation "$moved" lib
    mandoc -T lint -W warning "$moved/share/man/man1/ttrain.1"
    tests/package/completion.sh "$moved"

    mv "$moved" "$staged"
    touch "$staged/share/ttrain/models/mine.json"
    make uninstall "${places[@]}"
    [[ $(find "$staged" ! -type d) == "$staged/share/ttrain/models/mine.json" ]] ||
        fail "uninstall left: $(find "$staged" ! -type d)"
)

# The repository is made here from the sources as they stand, since the checkout may have changes
# or be no repository. This build has neither images nor ONNX.
from_clone() (
    git init --quiet --bare "$work/origin"
    export GIT_{AUTHOR,COMMITTER}_NAME=test GIT_{AUTHOR,COMMITTER}_EMAIL=test@example.invalid
    local git=(git --git-dir "$work/origin" --work-tree "$checkout")
    tar -tzf "$build/$name.tar.gz" | cut -d / -f 2 | uniq | "${git[@]}" add --pathspec-from-file=-
    "${git[@]}" commit --quiet --message sources
    git clone --quiet "$work/origin" "$work/a clone"
    cd "$work/a clone"
    make dist >/dev/null
    cmp "build/$name.tar.gz" "$build/$name.tar.gz"
    make install IMAGES=no ONNX=no PREFIX="$work/local" LIBDIR=lib64 LDCONFIG="touch $work/ldconfig"
    [[ $EUID != 0 || -e $work/ldconfig ]] || fail "root's install did not run ldconfig"
    [[ ! $(git status --porcelain) ]] || fail "the build changed the clone: $(git status --porcelain)"
    cd "$work"
    rm -rf "a clone"
    lacks jpeg "$(cat local/lib64/pkgconfig/ttrain.pc)"
    check_installation "$work/local" lib64
)

from_deb() (
    local package root=$work/root abi library
    package=$build/ttrain_${VERSION}_$(dpkg --print-architecture).deb
    dpkg-deb --raw-extract "$package" "$root"
    cd "$root"
    md5sum --check --quiet DEBIAN/md5sums
    has ldconfig "$(cat DEBIAN/triggers)"
    has 'MIT License' "$(cat usr/share/doc/ttrain/copyright)"
    for library in libc6 libcjson1 libminizip1 zlib1g; do
        has "$library" "$(dpkg-deb --field "$package" Depends)"
    done
    dpkg-checkbuilddeps -I -d "$(dpkg-deb --field "$package" Depends)" /dev/null
    for abi in $ABIS; do
        [[ -f $build/android-$abi/ttrain ]] || continue
        cmp "$build/android-$abi/ttrain" "usr/lib/ttrain/android-$abi/ttrain"
        has '== cJSON' "$(cat "usr/lib/ttrain/android-$abi/NOTICE")"
    done
    check_installation "$root/usr" "lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)"
)

for source in deb tarball clone; do
    "from_$source"
    echo "package: from the $source: ok"
done
