#!/bin/sh
# Usage: check.sh KVSIM
# Runs each threaded study on four threads and on one. KVSIM is built with ThreadSanitizer, which
# must report nothing, and the two results must be the same.
set -eu
kvsim=$(realpath "$1")
checkout=$(pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export TSAN_OPTIONS='halt_on_error=1 exitcode=66'

# Older ThreadSanitizers cannot start where the kernel randomizes addresses widely.
launcher='env'
if setarch -R true 2>/dev/null; then
    launcher='setarch -R'
fi

check() {
    for jobs in 4 1; do
        status=0
        $launcher "$kvsim" "$@" --jobs $jobs --quiet --out $jobs.json >/dev/null || status=$?
        if [ $status -gt 1 ]; then
            echo "FAIL  kvsim $* --jobs $jobs: exit $status"
            exit 1
        fi
    done
    cmp 4.json 1.json
    echo "ok    $*"
}

$launcher "$kvsim" trace generate --preset chat --count 120 --rate 20 --out chat.jsonl --quiet >/dev/null
cat >trace.json <<'END'
{"trace": "chat.jsonl", "model": "llama-3.1-8b", "gpu": "h100-sxm", "max_model_len": "auto",
 "kv_blocks": 1500}
END
cat >preset.json <<'END'
{"preset": "agent", "count": 60, "model": "llama-3.1-8b", "gpu": "h100-sxm"}
END
# Long enough to be kept in a temporary file, which the threads then share.
$launcher "$kvsim" trace generate --prompt-tokens 4000 --output-tokens 2 --rate 1 --count 700 \
    --format mooncake --out-hash-block-size 1 --out long.jsonl --quiet >/dev/null

check run trace.json --policy lru,fifo,predictive,belady --timeline gauges.csv --perfetto steps.json
check run trace.json --policy lru,predictive --repeat 3 --requests requests.csv
check run preset.json --repeat 2 --replicas 3 --router kv-cost --tier dram:8GiB
check run --trace long.jsonl --hash-block-size 1 --limit 20 --kv-blocks 1000 --step-time 10ms
# Long enough for several threads to replay the replicas, and for one to unpack the trace.
$launcher "$kvsim" trace generate --preset chat --count 3000 --rate 40 --out fleet.jsonl.gz --quiet >/dev/null
cat >fleet.json <<'END'
{"trace": "fleet.jsonl.gz", "model": "llama-3.1-8b", "gpu": "h100-sxm", "max_model_len": "auto",
 "kv_blocks": 2000, "replicas": 6}
END
check run fleet.json --policy predictive --tier dram:4GiB --warmup-requests 100
check run fleet.json --policy s3fifo --router session --engine sglang
check run fleet.json --policy lru --model gpt-oss-20b -pp 2 --router random
cc -shared -fPIC -I"$checkout/sim" "$checkout/examples/plugins/short_queue.c" -o router.so
check run trace.json --replicas 17 --plugin ./router.so --router short-queue
check run preset.json --model gpt-oss-20b -dp 2 --prefill-replicas 1 --router predictive
check sweep trace.json --vary replicas=1,2 --vary rate-scale=1,2 --vary gpu=h100-sxm,h200
check sweep preset.json --policy lru --vary seed=1..6
check capacity trace.json --slo 'ttft_s.p95<=0.2'
check capacity preset.json --policy lru --slo 'ttft_s.p95<=1' --find rate-scale --vary gpu=h100-sxm,h200
check cache --trace chat.jsonl --kv-blocks 500,2000 --policy lru,predictive,belady,s3fifo
check headroom trace.json --replicas 2
check tiers trace.json --replicas 2
check calibrate preset.json --count 12 --observed rate=1,latency_s.p95=3 --observed rate=2,latency_s.p95=4
check tune trace.json --slo 'ttft_s.p95<=0.2' --vary tensor-parallel-size=1,2 --vary prefill-replicas=0,1
