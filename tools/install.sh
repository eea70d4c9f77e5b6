#!/bin/sh
# Usage: install.sh install|uninstall BUILD DESTDIR PREFIX VERSION
set -eu
action=$1 build=$2 prefix=$4 version=$5
root=$3$4
umask 022
man_page=$root/share/man/man1/kvsim.1
pkg_config=$root/lib/pkgconfig/kvsim.pc
python_module=$root/lib/python3/dist-packages/kvsim
for_bash=$root/share/bash-completion/completions/kvsim
for_zsh=$root/share/zsh/site-functions/_kvsim
# Debian's zsh looks elsewhere for what packages install.
[ "$prefix" != /usr ] || [ ! -e /etc/debian_version ] || for_zsh=$root/share/zsh/vendor-completions/_kvsim

rm -f "$root/bin/kvsim" "$root/lib/libkvsim.a" "$man_page" "$pkg_config" "$for_bash" "$for_zsh"
rm -rf "$root/include/kvsim" "$root/share/kvsim" "$root/share/doc/kvsim" "$python_module"
[ "$action" = install ] || exit 0

write() { # file, then the command that prints it
    file=$1
    shift
    mkdir -p "$(dirname "$file")"
    "$@" >"$file"
}

mkdir -p "$root/bin" "$root/lib" "$root/include/kvsim" "$root/share/kvsim/examples" \
    "$root/share/doc/kvsim" "$python_module"
install -m 755 "$build/kvsim" "$root/bin"
install -m 644 "$build/libkvsim.a" "$root/lib"
install -m 644 sim/*.h "$root/include/kvsim"
install -m 644 python/kvsim/__init__.py python/kvsim/py.typed "$python_module"
cp -R scenarios/examples/. examples/. "$root/share/kvsim/examples"
cp -R README.md docs "$root/share/doc/kvsim"
chmod -R a+rX "$root/share/kvsim" "$root/share/doc/kvsim"
write "$man_page" "$build/kvsim" manual
write "$for_bash" "$build/kvsim" completion bash
write "$for_zsh" "$build/kvsim" completion zsh
write "$pkg_config" cat <<END
prefix=$prefix

Name: kvsim
Description: Simulator of KV-cache management in LLM serving
Version: $version
Cflags: -I\${prefix}/include/kvsim
Libs: -L\${prefix}/lib -lkvsim -lgsl -lgslcblas -lm -pthread
END
echo "Installed kvsim $version under $root"
