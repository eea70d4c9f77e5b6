#!/bin/sh
# Usage: deb.sh BUILD VERSION
set -eu
build=$1 version=$2
if ! command -v dpkg-shlibdeps >/dev/null; then
    echo 'make deb needs dpkg-dev: apt-get install dpkg-dev' >&2
    exit 1
fi
architecture=$(dpkg --print-architecture)
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022
root=$stage/root

sh tools/install.sh install "$build" "$root" /usr "$version" >/dev/null
strip "$root/usr/bin/kvsim"
strip --strip-debug "$root/usr/lib/libkvsim.a"
gzip -9n "$root/usr/share/man/man1/kvsim.1"

mkdir "$stage/debian" "$root/DEBIAN"
: >"$stage/debian/control" # dpkg-shlibdeps insists on one
depends=$(cd "$stage" && dpkg-shlibdeps -O root/usr/bin/kvsim 2>/dev/null)
cat >"$root/DEBIAN/control" <<END
Package: kvsim
Version: $version
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-kvsim maintainers}
Installed-Size: $(du -sk "$root/usr" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Suggests: libgsl-dev, python3
Section: science
Priority: optional
Description: simulator of KV-cache management in LLM serving
 Replays request traces through cache policies on a modelled GPU fleet, for
 regression gates and capacity studies. Includes the library and its headers.
END
dpkg-deb --root-owner-group --build "$root" "$build/kvsim_${version}_$architecture.deb"
