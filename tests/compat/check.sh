#!/bin/sh
# Usage: check.sh BUILD_FOLDER
# Checks that what users built and stored with release 0.1.0 still works. release/ holds that
# release's public headers, examples and scenarios, and files that it wrote. Never update them.
# shellcheck disable=SC2317 # check() calls the functions by name
set -eu
build=$(cd "$1" && pwd)
kvsim=$build/kvsim
source=$(pwd)
old_headers=$source/tests/compat/release/include
work=$build/compat
cc=${CC:-cc}
rm -rf "$work"
cp -R tests/compat/release "$work"
cd "$work/stored"

status=0
check() { # what should hold, then a command that succeeds if it does
    claim=$1
    shift
    if "$@" >"$work/log" 2>&1; then
        echo "ok    $claim"
    else
        echo "FAIL  $claim"
        head -n 20 "$work/log"
        status=1
    fi
}

# A plugin defines these structs, or gets them by value, so they cannot grow.
fixed='KvsimPlugin KvsimPart KvsimPolicy KvsimParameter KvsimEviction KvsimAllocation KvsimOrder'
fixed="$fixed KvsimVictim KvsimRank KvsimVerdict KvsimState KvsimPrefix"

same_layout() {
    $cc -E -P "$old_headers/policy.h" |
        awk -v fixed="$fixed" -f "$source/tests/compat/fields.awk" >layout.c &&
        $cc -I "$old_headers" layout.c -o layout && ./layout >layout.old &&
        $cc -I "$source/sim" layout.c -o layout && ./layout >layout.new &&
        grep -q '^KvsimHost.true_output_tokens ' layout.old && diff layout.old layout.new
}

# Rows may have gained columns at their ends.
same_rows() { # the release's, and new ones
    columns=$(awk -F, 'NR == 1 { print NF }' "$1")
    cut -d, -f "1-$columns" "$2" | diff "$1" -
}

old_plugin_decides_alike() {
    $cc -shared -fPIC -I "$old_headers" ../loyalty.c -o loyalty.so &&
        "$kvsim" run fleet.json --plugin loyalty.so --policy loyalty --requests new.csv &&
        same_rows plugin.csv new.csv
}

library_example_runs_alike() {
    $cc -I "$source/sim" ../replay.c "$build/libkvsim.a" -lgsl -lgslcblas -lm -pthread -o replay &&
        ./replay | diff replay.txt -
}

# Compared both ways with no tolerance, so that no figure may be better or worse. The release
# did not count reprefilled_tokens.
reproduces() { # stored result, then the command that made it
    stored=$1
    shift
    "$kvsim" "$@" --out new.json &&
        "$kvsim" compare "$stored" new.json --tolerance all=0% &&
        "$kvsim" compare new.json "$stored" --tolerance all=0%,reprefilled_tokens=off
}

# Every point's p95 TTFT, found by its heading.
ttfts() {
    awk -F, 'NR == 1 { for (i = 1; i <= NF; i++) if ($i == "ttft_s.p95") column = i }
        { print $column } END { exit !column }' "$1"
}

same_points() { # a command that writes a sweep
    "$kvsim" "$@" --csv points.csv && ttfts sweep.csv >old.txt && ttfts points.csv | diff old.txt -
}

# Exit status 1 is a verdict, such as an SLO that is missed.
opens() { # command, scenario
    "$kvsim" "$1" "$2" || [ $? -eq 1 ]
}

check 'no public field or enumerator has moved' same_layout
check 'a plugin built against the old headers gives the same requests' old_plugin_decides_alike
check 'the library example builds and prints the same' library_example_runs_alike
check 'a run is a baseline' reproduces run.result.json run fleet.json
check 'a profile and a workload give the same run' reproduces profiled.result.json run profiled.json
check 'idle time stays in the figures of a run' reproduces idle.result.json run idle.json
check 'a cache study is a baseline' reproduces cache.result.json \
    cache --trace trace.jsonl --kv-blocks 100,400 --policy lru,fifo
check 'a sweep gives the same points' same_points \
    sweep fleet.json --policy lru --vary max-num-seqs=2,8
check 'shards merge' same_points merge shard-1.json shard-2.json
check 'a GPU file opens' "$kvsim" size --model llama-3.1-8b --gpu gpu.json
for result in *.result.json; do
    check "$result renders" "$kvsim" report "$result" --out page.html
done
for scenario in ../scenarios/*.json; do
    name=$(basename "$scenario" .json)
    case $name in
    capacity | headroom | sweep | tiers) command=$name ;;
    *) command=run ;;
    esac
    check "scenario $name opens" opens "$command" "$scenario"
done
exit $status
