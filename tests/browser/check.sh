#!/bin/sh
# Opens one report of every study in headless Chromium, at a desktop's width and at a phone's.
# probe.js checks it from inside. Usage: check.sh KVSIM FOLDER; CHROMIUM names another browser.
set -eu
kvsim=$1
rm -rf "$2"
mkdir -p "$2/<"
work=$(cd "$2" && pwd)

study() { # name, then the command line; a failed check is a result too
    name=$1
    shift
    "$kvsim" "$@" --quiet --json >"$work/$name.json" || [ $? -eq 1 ]
}

served() {
    study "$@" --trace "$trace" --model llama-3.1-8b --gpu h100-sxm --kv-blocks 1500
}

trace="$work/</script><b>.csv"
"$kvsim" trace generate --preset chat --count 1000 --quiet --out "$trace" >/dev/null
study 0-sweep sweep scenarios/examples/sweep.json
served 1-capacity capacity --policy lru --slo 'ttft_s.p95<=0.5' --find replicas --rate-scale 8
served 2-headroom headroom --window 2s
served 3-tiers tiers
study 4-cache cache --trace "$trace" --policy lru,belady
study 5-size size --model llama-3.1-8b --gpu h100-sxm
study 6-validate validate scenarios/examples/t4-long-context.json
served 7-tune tune --policy lru --slo 'ttft_s.p95<=0.5' --rate-scale 8 --vary max-num-seqs=8,64
study 8-stats trace stats "$trace"
# The run has the most charts, so it follows the results that leave it room on the page.
served 9-run run --replicas 2 --tier dram:4GiB --rate-scale 8
sed 's|"fifo"|"</script><b>\\"fifo"|' "$work/9-run.json" >"$work/renamed"
mv "$work/renamed" "$work/9-run.json"
study last-compare compare "$work/9-run.json" "$work/9-run.json" --base-policy lru --new-policy predictive
"$kvsim" report "$work"/*.json --out "$work/report.html" >/dev/null

{
    cat "$work/report.html"
    for result in "$work"/*.json; do
        printf '<script type="application/json">%s</script>\n' "$(sed 's/</\\u003c/g' "$result")"
    done
    printf '<script>%s</script>\n' "$(cat tests/browser/probe.js)"
} >"$work/probed.html"

set -- --headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --host-resolver-rules='MAP * ~NOTFOUND' \
    --enable-logging=stderr --dump-dom
# Chromium will not start as root with its sandbox.
[ "$(id -u)" -ne 0 ] || set -- "$@" --no-sandbox

for width in 1200 500; do
    log=$work/$width.log
    if ! timeout 120 "${CHROMIUM:-chromium}" "$@" --user-data-dir="$work/profile-$width" \
        --window-size="$width,900" "$work/probed.html" >"$work/$width.dom" 2>"$log"; then
        cat "$log" >&2
        exit 1
    fi
    # The page's policy blocks any request, and the browser says so on the console.
    if grep CONSOLE "$log" >&2 || ! grep -o 'data-probe="[^"]*"' "$work/$width.dom"; then
        echo "At $width pixels, $work/probed.html failed its checks." >&2
        exit 1
    fi
done
