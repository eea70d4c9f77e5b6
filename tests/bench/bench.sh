#!/bin/sh
# Usage: bench.sh BUILD_FOLDER GROUP...
# SIZES gives the multiples of the usual size at which the shorter groups run. ONLY, a regular
# expression, picks rows by name.
# Prints each speed figure as a ratio to something measured beside it, with its target.
# shellcheck disable=SC2086 # commands are kept in strings, and split into words on purpose
set -eu
build=$1
shift
kvsim=$build/kvsim
work=$build/bench
mkdir -p "$work"
data=${MEASURED_DATA:-../shared/data}
azure=$data/traces/azure-conv-2023.csv
mooncake=$data/traces/mooncake-conversation.jsonl
h100='--model llama-3.1-8b --gpu h100-sxm'
run="$kvsim run $h100 --jobs 1"

# shellcheck source=tests/bench/table.sh
. tests/bench/table.sh
# shellcheck source=tests/bench/blis.sh
. tests/bench/blis.sh

has_traces() {
    [ -r $azure ] && [ -r $mooncake ] && return
    echo "skipped $1: the public traces are not in $data/traces"
    return 1
}

# Sets `azure_now` and `mooncake_now` to the traces, played `size` times.
scale_traces() {
    azure_now=$azure mooncake_now=$mooncake
    [ "$size" -gt 1 ] || return 0
    azure_now=$work/azure-$size.csv mooncake_now=$work/mooncake-$size.jsonl
    $kvsim trace convert $azure $azure_now --loop $size --quiet >/dev/null
    $kvsim trace convert $mooncake $mooncake_now --format mooncake --loop $size --quiet >/dev/null
}

group_traces() {
    has_traces 'the public traces' || return 0
    scale_traces
    on_azure="$run --trace $azure_now"
    on_mooncake="$run --trace $mooncake_now --replicas 8"
    tight="$on_azure --kv-blocks 1200"
    short 'Azure, 1 H100, lru / gzip -6' 0.5 "$on_azure --policy lru" "gzip -6 -c $azure_now"
    short 'Mooncake, 8 H100s, lru / gzip -6' 0.3 "$on_mooncake --policy lru" \
        "gzip -6 -c $mooncake_now"
    short 'Azure, 1,200 blocks / with room' 2 "$tight --policy lru" "$on_azure --policy lru"
    short 'Azure, predictive / lru' 2 "$on_azure --policy predictive" "$on_azure --policy lru"
    short 'Azure, 1,200 blocks, predictive / lru' 2 "$tight --policy predictive" \
        "$tight --policy lru"
    short 'Mooncake, predictive / lru' 2 "$on_mooncake --policy predictive" \
        "$on_mooncake --policy lru"
    short 'Mooncake, kv-cost and DRAM / plain' 3 \
        "$on_mooncake --policy lru --router kv-cost --tier dram:2TiB" "$on_mooncake --policy lru"

    $kvsim trace convert $azure_now $work/azure.csv --quiet >/dev/null
    awk -F, -v OFS=, 'NR > 1 { $3 *= 10 } 1' $work/azure.csv >$work/azure-long.csv
    short 'Azure, outputs x 10 at rate / 10 / as it is' 2 \
        "$run --policy lru --trace $work/azure-long.csv --rate-scale 0.1" \
        "$run --policy lru --trace $work/azure.csv"
}

group_deployments() {
    has_traces 'the deployments' || return 0
    scale_traces
    replay="$kvsim run --jobs 1 --policy lru --trace $mooncake_now"
    plain="$replay $h100 --replicas 8"
    for model in gpt-oss-120b qwen3-next-80b-a3b; do
        short "Mooncake, $model / a dense model" 2 \
            "$replay --model $model --gpu h200 -tp 2 --replicas 8 --enable-prefix-caching" "$plain"
    done
    experts="$replay --model qwen3-30b-a3b --gpu h200 --max-model-len 40960"
    short 'Mooncake, 8 ranks in lockstep / 8 replicas' 3 "$experts --data-parallel-size 8" \
        "$experts --replicas 8"
    short 'Mooncake, 4 prefillers and 4 decoders / plain' 2 \
        "$replay $h100 --prefill-replicas 4 --replicas 4" "$plain"
    short 'Mooncake, SGLang / vLLM' 2 "$plain --engine sglang" "$plain"
}

group_routers() {
    fleet="$run --policy lru --preset chat --count $((200000 * size)) --rate 1280 --replicas 256"
    for router in prefix-aware kv-cost weighted weighted:kv_events=on predictive; do
        long "256 replicas, $router / round-robin" 3 "$fleet --router $router" "$fleet"
    done
}

group_studies() {
    traffic="--preset chat --count $((200000 * size)) --rate 40 --policy lru --jobs 1"
    fleet="$traffic $h100 --replicas 8"
    long 'capacity / one replay' 6 "$kvsim capacity $traffic $h100 --slo ttft_s.p95<=0.5" \
        "$kvsim run $fleet"
    long 'tiers / one replay' 25 "$kvsim tiers $fleet" "$kvsim run $fleet"
    long 'cache with a target hit rate / one replay' 10 \
        "$kvsim cache ${traffic% --policy*} --jobs 1 --target-hit-rate 50%" "$kvsim run $fleet"
}

# One conversation, each turn of which adds 32 tokens of prompt and 16 of output.
write_conversation() { # turns
    awk -v turns="$1" 'BEGIN {
        print "arrival_s,prompt_tokens,output_tokens,session"
        for (i = 0; i < turns; i++) printf "%d,%d,16,one\n", i, 32 + 48 * i
    }' >"$work/turns-$1.csv"
}

# Quadratic cost would make the ratio 10.
group_conversation() {
    turns=$((10000 * size))
    write_conversation $turns
    write_conversation $((turns / 10))
    talk="$kvsim run --jobs 1 --kv-blocks 1000000 --step-time 10ms --turns whole"
    $kvsim list policies | sed -n 's/^eviction=\([^ ]*\).*/\1/p' >$work/evictions
    while read -r policy; do
        for lag in '' '--router-lag 5s'; do
            replay="$talk --policy $policy ${lag:+--replicas 2 --router kv-cost $lag}"
            row 5 "10,000 turns / a tenth, per turn, $policy${lag:+, router lag}" cpu 10 1.5 \
                "$replay --trace $work/turns-$turns.csv" \
                "$replay --trace $work/turns-$((turns / 10)).csv"
        done
    done <$work/evictions
}

group_tune() {
    has_traces tune || return 0
    scale_traces
    scenario="--trace $mooncake_now --model deepseek-v3 --gpu h200 -tp 8 --replicas 8 --policy lru"
    row 1 'tune, DeepSeek-V3 on Mooncake / one replay' cpu 1 1000 \
        "$kvsim tune $scenario --jobs 1 --slo ttft_s.p95<=10,tpot_s.p95<=0.1" \
        "$kvsim run $scenario --jobs 1"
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
    write_week 27000000 $work/week-10.csv.gz
    write_week 2700000 $work/week-1.csv.gz
    fleet="$run --policy lru --replicas 64"
    name='the week of 27 million rows / a tenth, per request'
    row 1 "$name" cpu 10 1.2 "$fleet --trace $work/week-10.csv.gz" \
        "$fleet --trace $work/week-1.csv.gz"
    ! is_wanted "$name" || memory_row 'the week, on 64 replicas' 256
}

# The usual size is a tenth of the week.
group_threads() {
    trace=$work/week-$size.csv.gz
    write_week $((2700000 * size)) $trace
    fleet="$kvsim run $h100 --policy lru --replicas 64 --trace $trace"
    name='2.7 million rows, 64 replicas, 1 thread'
    row $((size == 1 ? 3 : 1)) "$name / 2, elapsed" elapsed 1 '>=1.6' "$fleet --jobs 1" "$fleet --jobs 2"
    cores=$(getconf _NPROCESSORS_ONLN)
    [ "$cores" -le 2 ] ||
        row 1 "$name / $cores, elapsed" elapsed 1 - "$fleet --jobs 1" "$fleet --jobs $cores"
}

group_turns() {
    turns="$run --policy predictive --preset chat --rate 40 --replicas 8 --tier dram:256GiB"
    row 1 '5 million turns / a quarter, peak memory' memory 1 1.1 "$turns --count 5000000" \
        "$turns --count 1250000"
}

group_fleet() {
    spread="$run --policy lru --preset chat --count 1000000"
    long '1,024 replicas / 8, per request' 2 "$spread --replicas 1024 --rate 5120" \
        "$spread --replicas 8 --rate 40"
}

# Quadratic cost would make the ratio 10.
group_queue() {
    flood="$run --preset chat --rate 1000000 --kv-blocks 4000"
    $kvsim list policies | sed -n 's/^\(eviction\|allocation\|order\|victim\)=\([^ ]*\).*/\1=\2/p' |
        sed 's/^/lru:/; 1i predictive' >$work/policies
    while read -r policy; do
        row 1 "a million waiting / a tenth, ${policy#lru:}" cpu 10 3 \
            "$flood --policy $policy --count 1000000" "$flood --policy $policy --count 100000"
    done <$work/policies
}

group_sweep() {
    sweep="$kvsim sweep $h100 --preset chat --count 20000 --policy lru"
    sweep="$sweep --vary rate-scale=$(seq -s, 1 10) --vary kv-blocks=$(seq -s, 2000 2000 20000)"
    row 3 '100-point sweep, 1 thread / 2, elapsed' elapsed 1 '>=1.7' "$sweep --jobs 1" "$sweep --jobs 2"
}

heading
for group in "$@"; do
    case $group in
    traces | deployments | routers | studies | conversation | tune | threads) sizes=${SIZES:-1 10} ;;
    *) sizes=1 ;;
    esac
    for size in $sizes; do
        "group_$group"
    done
done
