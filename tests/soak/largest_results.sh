#!/bin/sh
# Usage: largest_results.sh KVSIM
# Writes each kind of result at its largest allowed size, and reads it back with each command that
# takes it.
set -eu
kvsim=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

quietly() {
    "$kvsim" "$@" --quiet >/dev/null
}

tiny() {
    quietly "$@" --prompt-tokens 9 --output-tokens 2 --count 2 --rate 1 --step-time 1ms \
        --kv-blocks 9 --policy lru
}

tiny sweep --vary seed=1..100 --vary max-num-seqs=1..100 --replicas 4 --shard 1/1 \
    --out "$scratch/shard.json"
quietly merge "$scratch/shard.json" --out "$scratch/sweep.json"
tiny capacity --vary seed=1..100 --vary max-num-seqs=1..100 --slo 'ttft_s.p95<=1' \
    --out "$scratch/capacity.json"
tiny run --replicas 65536 --out "$scratch/fleet.json"
tiny run --repeat 1000 --out "$scratch/repeats.json"

for name in sweep capacity fleet repeats; do
    result=$scratch/$name.json
    quietly report "$result" --out "$scratch/page.html"
    quietly run "$result"
    [ "$name" = capacity ] || quietly compare "$result" "$result"
    echo "read  $name, $(wc -c <"$result") bytes"
done
