#!/bin/sh
# Usage: claims.sh KVSIM DATA TABLE...
# Measures the predictive policy against its rivals, and prints Markdown tables. It fails if a claim
# does not hold, or if a row is not as docs/predictive.md has it.
# Variables that hold several options are split on purpose.
# shellcheck disable=SC2086
set -eu
kvsim=$1 data=$2
shift 2
here=$(dirname "$0")
page=$here/../../docs/predictive.md
weka=$data/traces/weka-agents.jsonl.gz
azure=$data/traces/azure-conv-2023.csv
mooncake=$data/traces/mooncake-conversation.jsonl
sharegpt=$data/measured/rtx4090-llama-3.1-8b.jsonl
for trace in "$weka" "$azure" "$mooncake" "$sharegpt"; do
    [ -f "$trace" ] || { echo "claims: $trace is missing; set MEASURED_DATA" >&2; exit 2; }
done
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
failed=0

qwen='--model qwen3-30b-a3b --gpu h200 --max-model-len 262144 --kv-blocks 46000'
llama70='--model llama-3.1-70b --gpu h200 --tensor-parallel-size 4 --max-model-len 262144'
h100='--model llama-3.1-8b --gpu h100-sxm'
rtx='--model llama-3.1-8b --gpu rtx-4090 --max-model-len 32768'
rival='lru:order=longest-prefix --max-num-seqs 2'

# replay NAME OPTION...: warnings about overload are expected, so only a failure is shown.
replay() {
    name=$1
    shift
    "$kvsim" run --json "$@" >"$scratch/$name" 2>"$scratch/log" || { cat "$scratch/log" >&2; exit 2; }
}

figure() { awk -v path="$2" -f "$here/figure.awk" "$scratch/$1"; }
show() { awk "BEGIN { printf \"$1\", ($2) }"; }
short() { show "$(show %s "$1 >= 100 ? \"%.0f\" : \"%.3g\"")" "$1"; }
holds() { awk "BEGIN { exit !($1) }"; }

claim() {
    holds "$2" || { echo "claims: FAILED: $1: expected $2" >&2; failed=1; }
}

heading() { printf '\n%s\n%s\n' "$1" "$(echo "$1" | sed 's/[^|][^|]*/---/g')"; }

documented() {
    echo "$1"
    awk -v row="$1" -f "$here/documented.awk" "$page" ||
        { echo "claims: FAILED: docs/predictive.md does not have the row above" >&2; failed=1; }
}

# three_ways OPTION...: sets lru, riv and predictive to the mean latencies.
three_ways() {
    replay lru --trace "$weka" "$@" --policy lru
    replay rival --trace "$weka" "$@" --policy $rival
    replay predictive --trace "$weka" "$@" --policy predictive ${router:+--router "$router"}
    lru=$(figure lru latency_s.mean)
    riv=$(figure rival latency_s.mean)
    predictive=$(figure predictive latency_s.mean)
}

# gain LABEL MIN_RATIO OPTION...
gain() {
    label=$1 min_ratio=$2
    shift 2
    three_ways "$@"
    documented "| $label | $(short "$lru") s | $(short "$riv") s | $(short "$predictive") s | $(show %.1f "$lru / $predictive") |"
    claim "$label" "$lru >= $min_ratio * $predictive && $predictive <= $riv"
}

# The highest rate of conversations an hour with a mean latency within 20 s, by bisection.
hourly_rate() {
    low=2 high=34
    for _ in 1 2 3 4 5 6 7 8 9 10 11; do
        middle=$(show %g "($low + $high) / 2")
        replay probe --trace "$weka" $qwen --rate "$(show %g "$middle / 3600")" --policy "$@"
        if holds "$(figure probe latency_s.mean) <= 20"; then low=$middle; else high=$middle; fi
    done
    echo "$low"
}

# shellcheck disable=SC2016
agents() {
    heading '| mean latency, with | `lru` | rival | `predictive` | gain |'
    gain '16 agents' 4 $qwen --clients 16
    gain '32 agents and 256 GiB of DRAM' 2.5 $qwen --clients 32 --tier dram:256GiB
    router=predictive
    gain '96 agents on 8 replicas' 2.8 $qwen --clients 96 --replicas 8 --loop 3 --router prefix-aware
    router=
    gain '24 agents, Llama-70B on four H200s' 3.5 $llama70 --clients 24
    lru=$(hourly_rate lru) riv=$(hourly_rate $rival) predictive=$(hourly_rate predictive)
    documented "| conversations an hour within 20 s | $(short "$lru") | $(short "$riv") | $(short "$predictive") | $(show %.1f "$predictive / $lru") |"
    claim 'open loop' "$predictive >= 1.6 * $lru && $predictive > $riv"
}

# earns LABEL FIGURE ON OFF OPTION...: the figure is lower with the setting ON than with OFF.
earns() {
    label=$1 path=$2 on=$3 off=$4
    shift 4
    replay on "$@" --policy "predictive${on:+:$on}"
    replay off "$@" --policy "predictive${off:+:$off}"
    on=$(figure on "$path") off=$(figure off "$path")
    documented "| $label | $(short "$on") | $(short "$off") |"
    claim "$label" "$on <= 0.98 * $off"
}

components() {
    heading '| component: what it lowers | on | off |'
    set -- --trace "$weka" $qwen
    earns 'working set: mean latency, 16 agents, s' latency_s.mean '' working_set=off "$@" --clients 16
    earns 'tier hits: mean latency, 48 agents with DRAM, s' latency_s.mean '' tier_hits=off "$@" \
        --clients 48 --tier dram:256GiB
    earns 'fairness: longest TTFT, 64 agents with DRAM, s' ttft_s.max '' fairness=off "$@" \
        --clients 64 --tier dram:256GiB
    earns 'expected returns: error of a 30 s forecast, blocks' forecast.error_blocks horizon_s=30 \
        horizon_s=30:expected_returns=off "$@" --clients 16
    claim 'the forecast against "same as now"' \
        "$(figure on forecast.error_blocks) <= 0.9 * $(figure on forecast.naive_error_blocks)"
    earns 'prefetch: mean latency, NVMe and three sequences, s' latency_s.mean '' prefetch=off "$@" \
        --clients 32 --tier nvme:4TiB --max-num-seqs 3
    earns 'projection: preemptions, ShareGPT' preemptions '' projection=off --trace "$sharegpt" $rtx
    earns 'backfill: p95 latency, mixed lengths, s' latency_s.p95 '' backfill=off \
        --workload "$here/mixed-lengths.json" $rtx
    earns 'feedback: p95 latency, ShareGPT in 600 blocks, s' latency_s.p95 '' feedback=off \
        --trace "$sharegpt" $rtx --kv-blocks 600 --max-model-len 9600
    earns 'cohorts: p95 TTFT of the high priority, s' classes.ttft_s.p95 cohorts=on '' \
        --workload "$here/priorities.json" $rtx
}

# ttft_limit LABEL USUAL: the two rows that docs/predictive.md lists as losses have their own.
ttft_limit() {
    case $1 in
    'agent, H100') echo 10 ;;
    'Llama-70B, 16 agents, 256 GiB') echo 1.35 ;;
    *) echo "$2" ;;
    esac
}

# no_loss LABEL OPTION...: p95 latency is within 1% of lru's, and p95 TTFT within 2%.
no_loss() {
    label=$1
    shift
    replay lru "$@" --policy lru
    replay predictive "$@" --policy predictive
    latency=$(show %g "100 * ($(figure predictive latency_s.p95) / $(figure lru latency_s.p95) - 1)")
    ttft=$(show %g "100 * ($(figure predictive ttft_s.p95) / $(figure lru ttft_s.p95) - 1)")
    $report "| $label | $(show %+.1f "$latency")% | $(show %+.1f "$ttft")% | $(figure lru preemptions) | $(figure predictive preemptions) |"
    claim "$label" "$latency <= 1 && $ttft <= $(ttft_limit "$label" 2)"
}

# shellcheck disable=SC2016
no_loss_heading() { heading '| against `lru` | p95 latency | p95 TTFT | preemptions, `lru` | `predictive` |'; }

elsewhere() {
    no_loss_heading
    report=documented
    no_loss 'ShareGPT, a saturated RTX 4090' --trace "$sharegpt" $rtx --engine vllm-0.19
    claim 'preemptions' "$(figure predictive preemptions) <= 0.1 * $(figure lru preemptions)"
    no_loss 'Azure, an H100 with 1,200 blocks' --trace "$azure" $h100 --kv-blocks 1200
    no_loss 'Mooncake, four H100s' --trace "$mooncake" $h100 --replicas 4
}

presets() {
    no_loss_heading
    report='echo'
    for load in 1 2 3; do
        no_loss "Azure, four RTX 4090s, x$load" --trace "$azure" $rtx --replicas 4 --rate-scale $load
    done
    for load in 0.5 1.5 2; do
        no_loss "Mooncake, four H100s, x$load" --trace "$mooncake" $h100 --replicas 4 --rate-scale $load
    done
    for preset in chat code rag agent long-context bursty; do
        no_loss "$preset, H100" --preset $preset $h100
    done
    no_loss 'two priorities, RTX 4090' --workload "$here/priorities.json" $rtx
    no_loss '1,024 in, 1,024 out, RTX 4090' $rtx --prompt-tokens 1024 --output-tokens 1024 \
        --clients 128 --count 1000
}

# grid_rows LABEL OPTION...
grid_rows() {
    model=$1
    shift
    for tier in 0 64 256 1024; do
        for clients in 4 8 16 32 64; do
            three_ways "$@" --clients $clients --tier dram:${tier}GiB
            ratio=$(show %.2f "$(figure predictive ttft_s.p99) / $(figure lru ttft_s.p99)")
            label="$model, $clients agents, $tier GiB"
            echo "| $label | $(short "$lru") s | $(short "$riv") s | $(short "$predictive") s | $ratio |"
            claim "$label" "$predictive <= 1.01 * $riv && $ratio <= $(ttft_limit "$label" 1.25)"
        done
    done
}

# shellcheck disable=SC2016
grid() {
    heading '| mean latency, with | `lru` | rival | `predictive` | its p99 TTFT over `lru`'"'"'s |'
    grid_rows Qwen3-30B $qwen
    grid_rows Llama-70B $llama70
}

for table in "$@"; do
    case $table in
    agents) agents ;;
    components) components ;;
    elsewhere) elsewhere ;;
    presets) presets ;;
    grid) grid ;;
    *) echo "claims: unknown table $table; use agents, components, elsewhere, presets or grid" >&2; exit 2 ;;
    esac
done
exit $failed
