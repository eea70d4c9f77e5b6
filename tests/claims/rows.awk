# Turns the JSON of two `kvsim run`s into Markdown rows, one for each policy of the second.
# The first had a pool that never fills: what it found cached and a policy did not was evicted.
FNR == 1 { file++ }
{
    match($0, /^\t*/)
    depth = RLENGTH
    split($0, quoted, "\"")
    key[depth] = quoted[2]
    value = $NF
    sub(/,$/, "", value)
    if (key[1] != "runs") next
    if (depth == 3 && key[3] == "policy") name[runs[file] = runs[file] + 1] = quoted[4]
    if (depth == 3) figure[file, runs[file], key[3]] = value
    if (depth == 4) figure[file, runs[file], key[3] "." key[4]] = value
}

function of(run, field) { return figure[2, run, field] + 0 }
function seconds(value) { return sprintf(value >= 100 ? "%.0f" : "%.3g", value) }

END {
    if (runs[1] != 1 || runs[2] < 1) exit 1
    for (run = 1; run <= runs[2]; run++) {
        evicted = figure[1, 1, "cached_tokens"] - of(run, "cached_tokens")
        policy = name[run]
        sub(/^(lru|predictive):/, "", policy)
        forecast = of(run, "forecast.count") == 0 ? "" : \
            sprintf("%.0f / %.0f", of(run, "forecast.error_blocks"), of(run, "forecast.naive_error_blocks"))
        printf "| %s | `%s` | %.0f | %.0f | %.0f%% | %s | %d | %s | %.1f | %.0f | %s |\n",
            (run == 1 ? label : ""), policy, of(run, "recomputed_tokens") / 1000,
            (evicted > 0 ? evicted : 0) / 1000, 100 * of(run, "block_utilization.mean"),
            seconds(of(run, "queue_delay_s.p95")), of(run, "failed_allocations"),
            seconds(of(run, "latency_s.p95")), 1000 * of(run, "tpot_s.p99"),
            of(run, "output_tokens_per_s"), forecast
    }
}
