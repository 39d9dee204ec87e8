#!/bin/sh
# Fetches what the device build needs, without root and without touching the system.
#
#   fetch.sh zig VERSION FOLDER      the toolchain, from pip's index
#   fetch.sh source PACKAGE FOLDER   the source of a Debian package, unpacked and patched
#
# FOLDER appears whole or not at all, and is never fetched twice, so builds may share its parent.
set -eu

fail() {
    printf '%s\n' "$@" >&2
    exit 1
}

fetch_zig() {
    python3 -m venv "$work/venv"
    "$work/venv/bin/pip" install --quiet --disable-pip-version-check --no-compile \
        --only-binary :all: --target "$work/wheel" "ziglang==$1" ||
        fail "Cannot fetch ziglang $1: check the network and pip's index (pip config list)."
    mv "$work/wheel/ziglang" "$work/result"
}

# The system's mirrors, proxy and keys, with lists of our own. Hooks would act on the system's.
private_apt() {
    apt-get -qq -c "$apt/apt.conf" "$@"
}

configure_apt() {
    mkdir -p "$apt/sources" "$apt/lists/partial" "$apt/cache"
    cat >"$apt/apt.conf" <<END
Dir::Etc::SourceList "/dev/null";
Dir::Etc::SourceParts "$apt/sources";
Dir::State::Lists "$apt/lists";
Dir::Cache "$apt/cache";
APT::Sandbox::User "$(id -un)";
#clear APT::Update;
END
    list='' parts=''
    eval "$(apt-config shell list Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
    for file in "$list" "$parts/debian.sources" "$parts/ubuntu.sources"; do
        [ ! -f "$file" ] ||
            sed -E 's/^deb[[:space:]]/deb-src /; s/^Types:.*/Types: deb-src/' "$file" \
                >"$apt/sources/${file##*/}"
    done
}

# A mirror's index can run ahead of its files, so each version it lists is tried, the newest first.
download_source() {
    versions=$(apt-cache -c "$apt/apt.conf" showsrc "$1" 2>/dev/null |
        awk '$1 == "Package:" {name = $2} $1 == "Version:" {print name "=" $2}' | sort -urV)
    missed=''
    for version in $versions; do
        if private_apt source --only-source --download-only "$version" >/dev/null; then
            [ -z "$missed" ] || printf '%s\n' \
                "Warning: could not download$missed, so the phone's program gets the older" \
                "$version, which may lack security fixes. To try again, delete ANDROID_CACHE." >&2
            return 0
        fi
        missed="$missed $version"
        rm -f ./*
    done
    return 1
}

fetch_source() {
    "$(dirname "$0")/../packages.sh" check android-sources
    apt=$parent/.apt
    configure_apt
    # One unreachable source fails the update, though the others may have all that is needed.
    private_apt update || true
    mkdir "$work/download"
    cd "$work/download"
    download_source "$1" ||
        fail "Cannot fetch Debian's source package for $1: check the network and apt's mirrors," \
            "or unpack the library's source as $folder."
    echo "Unpacking" ./*.dsc >&2
    # apt has checked the files against the signed index.
    dpkg-source --no-check -q -x ./*.dsc "$work/result" >/dev/null
}

case $#:${1-} in
3:zig | 3:source) ;;
*) echo "usage: $0 zig VERSION FOLDER | source PACKAGE FOLDER" >&2 && exit 2 ;;
esac
mkdir -p "$(dirname "$3")"
parent=$(cd "$(dirname "$3")" && pwd)
folder=$parent/$(basename "$3")
exec 9>"$parent/.lock"
! command -v flock >/dev/null || flock 9
[ ! -d "$folder" ] || exit 0

work=$(mktemp -d "$parent/.fetch.XXXXXX")
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
echo "Fetching $(basename "$folder")" >&2
"fetch_$1" "$2"
mv "$work/result" "$folder"
