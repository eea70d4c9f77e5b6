#!/bin/sh
# Usage: docs.sh BUILD PAGE...
# Runs each page's ```sh blocks in order, in a scratch copy of the checkout, and checks its links.
set -eu
checkout=$(pwd)
build=$(cd "$1" && pwd)
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
[ ! -d ../shared ] || ln -s "$checkout/../shared" "$scratch/shared"
status=0

check_links() {
    targets=$(grep -o '\]([^)#:][^)#:]*[)#]' "$1" | sed 's/^..//; s/.$//')
    for target in $targets; do
        if [ ! -e "$(dirname "$1")/$target" ]; then
            echo "FAIL  $1 links to $target, which does not exist"
            status=1
        fi
    done
}

run_blocks() {
    rm -rf "$scratch/page" "$scratch"/block-*
    mkdir -p "$scratch/page/build"
    ln -s "$checkout/scenarios" "$checkout/examples" "$checkout/sim" "$checkout/tests" \
        "$checkout/tools" "$scratch/page"
    ln -s "$build/kvsim" "$build/libkvsim.a" "$scratch/page/build"
    awk -v folder="$scratch" '/^```/ { file = $0 == "```sh" ? sprintf("%s/block-%04d", folder, NR) : "" ; next }
        file != "" { print >file }' "$1"
    ran=0
    for block in "$scratch"/block-*; do
        [ -e "$block" ] || continue
        if grep -q '\.\./shared/' "$block" && [ ! -d "$scratch/shared/data" ]; then
            echo "      skipped $1, line ${block##*-}: ../shared/data is absent"
        elif (cd "$scratch/page" && bash -e "$block" </dev/null >"$scratch/log" 2>&1); then
            ran=$((ran + 1))
        else
            tail -n 5 "$scratch/log"
            echo "FAIL  $1, the block at line ${block##*-}"
            status=1
        fi
    done
    echo "ran   $1 ($ran blocks)"
}

for page in "$@"; do
    check_links "$page"
    run_blocks "$page"
done
exit $status
