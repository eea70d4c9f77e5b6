#!/bin/sh
# Usage: check.sh BUILD VERSION JOBS
# Installs kvsim in each way that users do, and uses each copy from outside the checkout.
# The package is only unpacked, unless INSTALL_DEB=1 lets it be installed and purged for real.
set -eu
checkout=$(pwd)
build=$(cd "$1" && pwd) version=$2 jobs=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset MAKEFLAGS MAKELEVEL

fail() {
    echo "FAIL  $1" >&2
    exit 1
}

completes() { # script, expected word, then the command line
    script=$1 expected=$2
    shift 2
    # shellcheck disable=SC2016 # bash expands these
    bash -c '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _kvsim; echo " ${COMPREPLY[*]} "' \
        "$script" "$@" | grep -q -e " $expected " || fail "bash does not complete $expected"
}

use() { # name, the folder that stands for /, prefix, compiler
    root=$2$3
    kvsim=$root/bin/kvsim
    examples=$root/share/kvsim/examples
    mkdir "$scratch/use-$1"
    cd "$scratch/use-$1"
    "$kvsim" run "$examples/demo.json" --policy lru,fifo,predictive >table
    grep -q 'lru  *fifo  *predictive' table || fail "$1: the main job prints no table"

    cflags=$(PKG_CONFIG_SYSROOT_DIR=$2 PKG_CONFIG_PATH=$root/lib/pkgconfig pkg-config --cflags kvsim)
    libs=$(PKG_CONFIG_SYSROOT_DIR=$2 PKG_CONFIG_PATH=$root/lib/pkgconfig pkg-config --libs kvsim)
    # shellcheck disable=SC2086 # lists of flags
    "$4" -std=c11 -Wall -Werror $cflags "$examples/library/replay.c" $libs -o replay
    # Nine of the ten requests find half their prompt.
    ./replay | grep -q 'hit rate 0.45' || fail "$1: the library gives the wrong hit rate"
    # shellcheck disable=SC2086
    "$4" -shared -fPIC $cflags "$examples/plugins/loyalty.c" -o loyalty.so
    "$kvsim" run "$examples/demo.json" --plugin loyalty.so --policy loyalty | grep -q loyalty ||
        fail "$1: the plugin does not run"

    # shellcheck disable=SC2086
    "$4" -shared -fPIC $cflags "$examples/plugins/short_queue.c" -o router.so
    "$kvsim" run "$examples/demo.json" --count 100 --replicas 2 --plugin router.so \
        --router short-queue --json | grep -q short-queue || fail "$1: the router does not run"

    "$kvsim" import "$examples"/server/* --out server.json >/dev/null ||
        fail "$1: the example server is not imported"
    "$kvsim" tune server.json --count 300 --slo 'ttft_s.p95<=2' --vary tensor-parallel-size=2,4 |
        grep -q 'vllm serve' || fail "$1: tune gives no command"

    KVSIM='' PYTHONPATH=$root/lib/python3/dist-packages python3 -B -c \
        'import kvsim; assert kvsim.size(model="llama-3.1-8b", gpu="h200")["fits"]' ||
        fail "$1: the Python module does not run"

    nm "$root/lib/libkvsim.a" >symbols
    ! grep ' [A-TV-Z] ' symbols | grep -v ' kvsim_' ||
        fail "$1: the library exports more than its API"
    ! grep -E ' U (_?exit|f?printf|f?puts|fopen|std(out|err))$' symbols ||
        fail "$1: the library prints or exits"
    completes "$root/share/bash-completion/completions/kvsim" stats kvsim trace st
    completes "$root/share/bash-completion/completions/kvsim" --kv-blocks kvsim run --kv
    completes "$root/share/bash-completion/completions/kvsim" h100-sxm kvsim run --gpu h1
    completes "$root/share/bash-completion/completions/kvsim" --gpu-prices kvsim tune --gpu-p
    completes "$root/share/bash-completion/completions/kvsim" gpu= kvsim run --prefill gp
    zsh -n "$root"/share/zsh/*/_kvsim
    gzip -dcf "$root"/share/man/man1/kvsim.1* | groff -man -ww -Tascii -P-cbou 2>warnings >manual
    if [ -s warnings ] || ! grep -q -e --max-num-seqs manual; then
        fail "$1: the manual page is faulty"
    fi
    echo "ok    install from the $1"
}

from_source() { # name, folder, compiler
    stage="$scratch/stage-$1"
    make -s -C "$2" -j"$jobs" V=1 CC="$3" WERROR=1 install DESTDIR="$stage" PREFIX=/opt/kvsim
    use "$1" "$stage" /opt/kvsim "$3"
    make -s -C "$2" uninstall DESTDIR="$stage" PREFIX=/opt/kvsim
    [ -z "$(find "$stage" ! -type d)" ] || fail "$1: uninstall leaves files behind"
}

deb=$build/kvsim_${version}_$(dpkg --print-architecture).deb
if [ "${INSTALL_DEB:-}" = 1 ]; then
    trap 'rm -rf "$scratch"; dpkg --purge kvsim >/dev/null' EXIT
    dpkg --path-include='/usr/share/*' --install "$deb" >/dev/null
    use package '' /usr gcc
else
    dpkg-deb --extract "$deb" "$scratch/package"
    use package "$scratch/package" /usr gcc
fi

tar -xzf "$build/kvsim-$version.tar.gz" -C "$scratch"
from_source tarball "$scratch/kvsim-$version" gcc

if [ -e "$checkout/.git" ]; then
    git -c advice.detachedHead=false clone -q "file://$checkout" "$scratch/clone"
    from_source clone "$scratch/clone" clang
    # The clone has only what is committed, so the two may differ in a working tree.
    [ -n "$(git -C "$checkout" status --porcelain)" ] ||
        cmp "$scratch/use-tarball/table" "$scratch/use-clone/table" ||
        fail 'gcc and clang give different results'
else
    echo '      skipped the clone: this is no git checkout'
fi
