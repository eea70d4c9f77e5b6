#!/bin/sh
# Usage: bench.sh BUILD_FOLDER GROUP...
# Prints each speed figure as a ratio to something measured beside it, with its target.
# shellcheck disable=SC2086 # commands are kept in strings, and split into words on purpose
set -eu
build=$1
shift
kvsim=$build/kvsim
work=$build/bench
mkdir -p "$work"
azure=../shared/data/traces/azure-conv-2023.csv
mooncake=../shared/data/traces/mooncake-conversation.jsonl
h100='--model llama-3.1-8b --gpu h100-sxm'
run="$kvsim run $h100 --jobs 1"

# shellcheck source=tests/bench/table.sh
. tests/bench/table.sh
# shellcheck source=tests/bench/blis.sh
. tests/bench/blis.sh

has_traces() {
    [ -r $azure ] && [ -r $mooncake ] && return
    echo "skipped $1: the public traces are not in ../shared/data/traces"
    return 1
}

group_traces() {
    has_traces 'the public traces' || return 0
    on_azure="$run --trace $azure"
    on_mooncake="$run --trace $mooncake --replicas 8"
    tight="$on_azure --kv-blocks 1200"
    short 'Azure, 1 H100, lru / gzip -6' 0.5 "$on_azure --policy lru" "gzip -6 -c $azure"
    short 'Mooncake, 8 H100s, lru / gzip -6' 0.3 "$on_mooncake --policy lru" "gzip -6 -c $mooncake"
    short 'Azure, 1,200 blocks / with room' 2 "$tight --policy lru" "$on_azure --policy lru"
    short 'Azure, predictive / lru' 2 "$on_azure --policy predictive" "$on_azure --policy lru"
    short 'Azure, 1,200 blocks, predictive / lru' 2 "$tight --policy predictive" \
        "$tight --policy lru"
    short 'Mooncake, predictive / lru' 2 "$on_mooncake --policy predictive" \
        "$on_mooncake --policy lru"
    short 'Mooncake, kv-cost and DRAM / plain' 3 \
        "$on_mooncake --policy lru --router kv-cost --tier dram:2TiB" "$on_mooncake --policy lru"

    $kvsim trace convert $azure $work/azure.csv --quiet >/dev/null
    awk -F, -v OFS=, 'NR > 1 { $3 *= 10 } 1' $work/azure.csv >$work/azure-long.csv
    short 'Azure, outputs x 10 at rate / 10 / as it is' 2 \
        "$run --policy lru --trace $work/azure-long.csv --rate-scale 0.1" \
        "$run --policy lru --trace $work/azure.csv"
}

group_peer() {
    [ -n "${BLIS:-}" ] && has_traces BLIS || return 0
    $kvsim trace convert $azure $work/azure.csv --quiet >/dev/null
    $kvsim trace convert $mooncake $work/mooncake.csv --quiet >/dev/null
    against_blis 'Azure, 1 H100' $work/azure.csv 1 300 "$run --trace $azure --policy lru"
    against_blis 'Mooncake, 8 H100s' $work/mooncake.csv 8 - \
        "$run --trace $mooncake --replicas 8 --policy lru"
}

# Azure's 2024 format and lengths like its own, at 45 requests a second.
write_week() { # requests, file
    [ -s "$2" ] && return
    awk -v requests="$1" 'BEGIN {
        print "TIMESTAMP,ContextTokens,GeneratedTokens"
        srand(1)
        for (i = 0; i < requests; i++) {
            t -= log(1 - rand()) / 45
            s = int(t)
            printf "2024-05-%02d %02d:%02d:%02d.%06d+00:00,%d,%d\n", 12 + s / 86400, s / 3600 % 24,
                s / 60 % 60, s % 60, (t - s) * 1e6, 1 - 1600 * log(1 - rand()),
                1 - 110 * log(1 - rand())
        }
    }' | gzip -1 >"$2.part"
    mv "$2.part" "$2"
}

group_week() {
    write_week 27000000 $work/week.csv.gz
    write_week 2700000 $work/tenth.csv.gz
    fleet="$run --policy lru --replicas 64"
    measure 1 "$fleet --trace $work/week.csv.gz" "$fleet --trace $work/tenth.csv.gz"
    row '27 million rows / a tenth, per request' cpu 10 1.2
    memory_row '27 million rows, 64 replicas' 256
}

group_turns() {
    turns="$run --policy predictive --preset chat --rate 40 --replicas 8 --tier dram:256GiB"
    measure 1 "$turns --count 5000000" "$turns --count 1250000"
    row '5 million turns / a quarter, peak memory' memory 1 1.1
}

group_fleet() {
    spread="$run --policy lru --preset chat --count 1000000"
    measure 3 "$spread --replicas 1024 --rate 5120" "$spread --replicas 8 --rate 40"
    row '1,024 replicas / 8, per request' cpu 1 2
}

# Quadratic cost would make the ratio 10.
group_queue() {
    flood="$run --preset chat --rate 1000000 --kv-blocks 4000"
    $kvsim list policies | sed -n 's/^\(eviction\|allocation\|order\|victim\)=\([^ ]*\).*/\1=\2/p' |
        sed 's/^/lru:/; 1i predictive' >$work/policies
    while read -r policy; do
        measure 1 "$flood --policy $policy --count 1000000" "$flood --policy $policy --count 100000"
        row "a million waiting / a tenth, ${policy#lru:}" cpu 10 3
    done <$work/policies
}

group_sweep() {
    sweep="$kvsim sweep $h100 --preset chat --count 20000 --policy lru"
    sweep="$sweep --vary rate-scale=$(seq -s, 1 10) --vary kv-blocks=$(seq -s, 2000 2000 20000)"
    measure 3 "$sweep --jobs 1" "$sweep --jobs 2"
    row '100-point sweep, 1 thread / 2, elapsed' elapsed 1 '>=1.7'
}

heading
for group in "$@"; do
    "group_$group"
done
