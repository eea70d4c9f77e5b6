#!/bin/sh
# Usage: docs.sh BUILD PAGE...
# Runs each page's ```sh blocks in order, in a scratch copy of the checkout, and checks its links.
# Blocks that read public traces from MEASURED_DATA are skipped where that folder is absent.
set -eu
checkout=$(pwd)
build=$(cd "$1" && pwd)
shift
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
case ${MEASURED_DATA:=../shared/data} in /*) ;; *) MEASURED_DATA=$checkout/$MEASURED_DATA ;; esac
export MEASURED_DATA
status=0

# A page's headings, as GitHub spells their anchors.
anchors_of() {
    sed -n 's/^##* //p' "$1" | tr '[:upper:] ' '[:lower:]-' | tr -cd 'a-z0-9_\n-'
}

check_links() {
    links=$(grep -o '\]([^):]*)' "$1" | sed 's/^..//; s/.$//')
    for link in $links; do
        target=$(dirname "$1")/${link%%#*}
        [ -n "${link%%#*}" ] || target=$1
        if [ ! -e "$target" ] ||
            { [ "$link" != "${link#*#}" ] && ! anchors_of "$target" | grep -qx -- "${link#*#}"; }; then
            echo "FAIL  $1 links to $link, which does not exist"
            status=1
        fi
    done
}

run_blocks() {
    rm -rf "$scratch/page" "$scratch"/block-*
    mkdir -p "$scratch/page/build"
    ln -s "$checkout/scenarios" "$checkout/examples" "$checkout/sim" "$checkout/tests" \
        "$checkout/tools" "$checkout/python" "$scratch/page"
    ln -s "$build/kvsim" "$build/libkvsim.a" "$scratch/page/build"
    awk -v folder="$scratch" '/^```/ { file = $0 == "```sh" ? sprintf("%s/block-%04d", folder, NR) : "" ; next }
        file != "" { print >file }' "$1"
    ran=0
    for block in "$scratch"/block-*; do
        [ -e "$block" ] || continue
        if grep -q MEASURED_DATA "$block" && [ ! -d "$MEASURED_DATA" ]; then
            echo "      skipped $1, line ${block##*-}: MEASURED_DATA is absent"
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
