#!/bin/sh
# A sweep shared out by GNU parallel merges to the bytes of one process. KVSIM names the program.
set -eu

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export PARALLEL_HOME="$work"
set -- sweep scenarios/examples/sweep.json --count 1000 --vary replicas=1..4 --vary rate=20,40,60

"$KVSIM" "$@" --out "$work/whole.json" >/dev/null
parallel --quote --halt now,fail=1 \
    "$KVSIM" "$@" --jobs 1 --shard '{}/5' --out "$work/part-{}.json" ::: 1 2 3 4 5 >/dev/null
"$KVSIM" merge "$work"/part-*.json --out "$work/merged.json" >/dev/null
cmp "$work/whole.json" "$work/merged.json"
echo "GNU parallel: 5 shards merge to the bytes of one process"
