#!/bin/sh
# Usage: claims.sh KVSIM DATA TABLE...
# Prints Markdown tables of the predictive policy against its rivals. Every pool is the size that the
# GPU gives Llama-3.1-8B, and the loads run from light to more than the fleet can serve.
set -eu
kvsim=$1 data=$2
shift 2
here=$(dirname "$0")
azure=$data/traces/azure-conv-2023.csv
mooncake=$data/traces/mooncake-conversation.jsonl
sharegpt=$data/measured/rtx4090-llama-3.1-8b.jsonl
for trace in "$azure" "$mooncake" "$sharegpt"; do
    [ -f "$trace" ] || { echo "claims: $trace is missing; set MEASURED_DATA" >&2; exit 2; }
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# replay NAME OPTION...: warnings about overload are expected, so only a failure is shown.
replay() {
    name=$1
    shift
    "$kvsim" run --model llama-3.1-8b --json "$@" >"$scratch/$name" 2>"$scratch/log" ||
        { cat "$scratch/log" >&2; exit 2; }
}

# rows LABEL OPTION...: a row for each of $policies.
rows() {
    label=$1
    shift
    replay endless "$@" --policy lru --kv-blocks 1000000000
    replay policies "$@" --policy "$policies"
    awk -v label="$label" -f "$here/rows.awk" "$scratch/endless" "$scratch/policies"
}

heading() {
    printf '\n### %s\n\n' "$1"
    printf '| %s ' workload policy 'preempted, k tokens' 'evicted, k tokens' utilization \
        'queue p95, s' 'failed allocations' 'latency p95, s' 'TPOT p99, ms' tokens/s \
        'forecast / naive error'
    printf '|\n|---|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n'
}

azure() { rows "Azure, 4 RTX 4090, x$1" --trace "$azure" --gpu rtx-4090 --replicas 4 --rate-scale "$1"; }
mooncake() {
    rows "Mooncake, 4 H100, x$1" --trace "$mooncake" --gpu h100-sxm --replicas 4 --rate-scale "$1"
}
sharegpt() {
    rows "ShareGPT, RTX 4090, x$1" --trace "$sharegpt" --gpu rtx-4090 --engine vllm-0.19 \
        --max-model-len 32768 --rate-scale "$1"
}

under_pressure() {
    azure 2
    mooncake 1.5
    sharegpt 1
}

baselines() {
    heading Baselines
    policies=lru:allocation=at-arrival,lru,fifo,predictive
    for load in 1 2 3; do azure $load; done
    for load in 0.5 1 1.5 2; do mooncake $load; done
    for load in 0.1 0.2 1; do sharegpt $load; done
}

ablation() {
    heading 'Each part switched off'
    policies=predictive
    for off in projection=off predictor=off cohorts=off backfill=off feedback=off feedback=learned \
        order=fcfs victim=newest eviction=lru; do
        policies=$policies,predictive:$off
    done
    under_pressure
    policies=predictive,predictive:prefetch=off
    rows 'Mooncake, 4 H100, 512 GiB DRAM each' --trace "$mooncake" --gpu h100-sxm --replicas 4 \
        --tier dram:512GiB
    policies=predictive,predictive:pacing=off
    rows '1,024 in, 1,024 out, 128 clients, RTX 4090' --gpu rtx-4090 --prompt-tokens 1024 \
        --output-tokens 1024 --clients 128 --count 1000
    policies=predictive,predictive:admission=off
    rows 'Azure, 4 RTX 4090, x3, TTFT within 5 s' --trace "$azure" --gpu rtx-4090 --replicas 4 \
        --rate-scale 3 --slo 'ttft_s.p95<=5'
}

rivals() {
    heading 'Rival allocations and orders'
    policies=lru
    for rival in allocation=forecast allocation=oracle allocation=token-ratio allocation=guaranteed \
        allocation=contiguous order=shortest order=longest-prefix; do
        policies=$policies,lru:$rival
    done
    under_pressure
}

presets() {
    heading 'Generated traffic'
    policies=lru,predictive
    for preset in chat code rag agent long-context bursty; do
        rows "$preset, H100" --preset $preset --gpu h100-sxm
    done
    rows '1,024 in, 1,024 out, 128 clients, RTX 4090' --gpu rtx-4090 --prompt-tokens 1024 \
        --output-tokens 1024 --clients 128 --count 1000
    rows '100 in, 4,000 out, 64 clients, RTX 4090' --gpu rtx-4090 --prompt-tokens 100 \
        --output-tokens 4000 --clients 64 --count 500
    rows '128 in, 128 out, 1,000 at once, H100' --gpu h100-sxm --prompt-tokens 128 \
        --output-tokens 128 --clients 1000 --count 1000
}

for table in "$@"; do
    case $table in
    baselines) baselines ;;
    ablation) ablation ;;
    rivals) rivals ;;
    presets) presets ;;
    *) echo "claims: unknown table $table; use baselines, ablation, rivals or presets" >&2; exit 2 ;;
    esac
done
