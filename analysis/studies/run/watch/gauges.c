#include "analysis/studies/run/watch/gauges.h"

#include "sim/base/numbers.h"

const char *gauge_name(Gauge gauge)
{
    static const char *const names[GAUGE_COUNT] = {
        "replicas",           "pool_blocks",  "active_blocks", "reserved_blocks", "cached_blocks",
        "empty_blocks",       "running",      "waiting",       "demand_blocks",   "forecast_blocks",
        "peak_active_blocks", "peak_waiting", "preemptions",   "evictions",       "rejections",
        "output_tokens"};
    return names[gauge];
}

static void add_levels(Gauges *gauges, const KvsimGauges *replica)
{
    int64_t *values = gauges->values;
    values[GAUGE_POOL_BLOCKS] += replica->active_blocks + replica->reserved_blocks +
                                 replica->cached_blocks + replica->empty_blocks;
    values[GAUGE_ACTIVE_BLOCKS] += replica->active_blocks;
    values[GAUGE_RESERVED_BLOCKS] += replica->reserved_blocks;
    values[GAUGE_CACHED_BLOCKS] += replica->cached_blocks;
    values[GAUGE_EMPTY_BLOCKS] += replica->empty_blocks;
    values[GAUGE_RUNNING] += replica->running;
    values[GAUGE_WAITING] += replica->waiting;
    values[GAUGE_DEMAND_BLOCKS] += replica->demand_blocks;
    values[GAUGE_FORECAST_BLOCKS] += MAX(MIN(replica->forecast_blocks, KVSIM_MAX_BLOCKS), 0);
    gauges->has_forecast |= replica->forecast_blocks >= 0;
}

Gauges gauges_read(GaugeReader *reader, const KvsimSample *sample)
{
    const KvsimConfig *config = reader->config;
    Gauges *totals = &reader->totals;
    int64_t ranks[2] = {0}; /* that serve: the others, and the prefillers' */
    Gauges gauges = {.values[GAUGE_REJECTIONS] = sample->rejected};
    int64_t *values = gauges.values;
    for (int32_t i = 0; i < sample->replica_count; i++) {
        const KvsimGauges *replica = &sample->replicas[i];
        const bool prefills = replica->role == KVSIM_ROLE_PREFILL;
        if (reader->prefillers_only && !prefills) {
            continue;
        }
        if (replica->serving) {
            ranks[prefills]++;
            add_levels(&gauges, replica);
        }
        values[GAUGE_PEAK_ACTIVE_BLOCKS] += replica->peak_active_blocks;
        values[GAUGE_PEAK_WAITING] += replica->peak_waiting;
        values[GAUGE_PREEMPTIONS] += replica->preemptions;
        values[GAUGE_EVICTIONS] += replica->evictions;
        values[GAUGE_OUTPUT_TOKENS] += replica->output_tokens;
    }
    values[GAUGE_REPLICAS] =
        ceil_div(ranks[0], MAX(1, config->data_parallel_size)) +
        (config->prefill != NULL ? ceil_div(ranks[1], MAX(1, config->prefill->data_parallel_size))
                                 : 0);
    for (int gauge = FIRST_COUNT_GAUGE; gauge < GAUGE_COUNT; gauge++) {
        values[gauge] = MAX(values[gauge] - totals->values[gauge], 0);
        totals->values[gauge] += values[gauge];
    }
    return gauges;
}
