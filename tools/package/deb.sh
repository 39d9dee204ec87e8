#!/bin/sh
# Makes $BUILD/ttrain_$VERSION_ARCHITECTURE.deb, without root. package.mk sets the variables.
set -eu
: "${BUILD:?}" "${VERSION:?}" "${SONAME:?}"
maintainer="${DEBFULLNAME:-Local build} <${DEBEMAIL:-nobody@example.invalid}>"
# Debian's tools also accept a name inside DEBEMAIL.
case ${DEBEMAIL-} in
*\<*\>) maintainer=$DEBEMAIL ;;
esac
architecture=$(dpkg --print-architecture)
libdir=lib/$(dpkg-architecture --query DEB_HOST_MULTIARCH)
SOURCE_DATE_EPOCH=$(tools/package/source-date.sh)
export SOURCE_DATE_EPOCH

umask 022
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' HUP INT TERM
# dpkg-shlibdeps expects a source package's layout.
root=$work/debian/ttrain
library=$root/usr/$libdir/libttrain.so.$VERSION
docs=$root/usr/share/doc/ttrain

follow_debian_policy() {
    strip --strip-unneeded --remove-section=.comment "$root/usr/bin/ttrain" "$library"
    strip --strip-debug --remove-section=.comment -D "$root/usr/$libdir/libttrain.a"
    chmod 644 "$library"
    mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
    gzip -9n "$root/usr/share/man/man1/ttrain.1"
    gzip -9n >"$docs/changelog.gz" <<END
ttrain ($VERSION) unstable; urgency=medium

  * Built from the sources of ttrain $VERSION.

 -- $maintainer  $(date --utc --rfc-email --date "@$SOURCE_DATE_EPOCH")
END
}

write_copyright() {
    cat "$docs/LICENSE"
    [ -n "${NO_ONNX-}" ] || cat <<END

/usr/bin/ttrain holds code generated from ONNX's schema, which is copyright the
ONNX Project Contributors, under /usr/share/common-licenses/Apache-2.0.
END
    [ ! -d "$root/usr/lib/ttrain" ] || cat <<END

The programs for phones in /usr/lib/ttrain are statically linked. The NOTICE
beside each has the copyrights and licences of the libraries in it.
END
}

find_dependencies() (
    cd "$work"
    : >debian/control
    dpkg-shlibdeps -O --warnings=0 "$root/usr/bin/ttrain" "$library" >substitutions
    sed -n 's/^shlibs:Depends=//p' substitutions
)

write_control() {
    depends=$(find_dependencies)
    # Not du, whose answer depends on the file system.
    size=$(find "$root/usr" -printf '%y %s\n' |
        awk '{sum += $1 == "f" ? int(($2 + 1023) / 1024) : 1} END {print sum}')
    cat <<END
Package: ttrain
Version: $VERSION
Architecture: $architecture
Maintainer: $maintainer
Installed-Size: $size
Depends: $depends
Suggests: adb, libopenblas0, pkg-config
Section: science
Priority: optional
Description: train and run neural networks on a desktop or an Android phone
 A JSON spec describes the model, in PyTorch's terms and with PyTorch's
 numbers, and one checkpoint file holds the run. No Python is needed.
 .
 This package has the command, the C library with its header, and model specs.
END
}

DESTDIR=$root PREFIX=/usr LIBDIR=$libdir tools/package/install.sh install
follow_debian_policy
write_copyright >"$docs/copyright"
rm "$docs/LICENSE"

mkdir "$root/DEBIAN"
echo "libttrain ${SONAME##*.} ttrain (>= $VERSION)" >"$root/DEBIAN/shlibs"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
write_control >"$root/DEBIAN/control"
(cd "$root" && find usr -type f | LC_ALL=C sort | xargs -d '\n' md5sum >DEBIAN/md5sums)
find "$root" -exec touch --no-dereference --date "@$SOURCE_DATE_EPOCH" {} +

package=$BUILD/ttrain_${VERSION}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$work/ttrain.deb" >/dev/null
mv "$work/ttrain.deb" "$package"
echo "Wrote $package"
