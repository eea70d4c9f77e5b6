#include "analysis/studies/tiers/meter.h"

#include "sim/base/map.h"
#include "sim/base/quantiles.h"
#include "sim/timing/step_model.h"

struct Meter {
    Arena *arena;
    const KvsimConfig *config;
    const ArrivalSpan *span;
    int64_t from_ns, until_ns;
    double prompt_tokens, cached_tokens, spared_s;
    Sample ttft_ns, load_ns, recompute_ns;
    Map loading_since_ns; /* by request */
    KvsimSample last;
    TierFlow levels[KVSIM_MAX_TIERS], all; /* reads and writes in bytes, until they are read out */
};

Meter *meter_create(Arena *arena, const KvsimConfig *config, const ArrivalSpan *span,
                    int64_t from_ns, int64_t until_ns)
{
    Meter *meter = ARENA_NEW(arena, Meter);
    meter->arena = arena;
    meter->config = config;
    meter->span = span;
    meter->from_ns = from_ns;
    meter->until_ns = until_ns;
    return meter;
}

static bool is_measured(const Meter *meter, int64_t time_ns)
{
    return time_ns >= meter->from_ns && time_ns < meter->until_ns;
}

static bool request_ended(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    (void)error;
    Meter *meter = context;
    map_remove(&meter->loading_since_ns, (uint64_t)outcome->id);
    if (outcome->end == KVSIM_COMPLETED && !outcome->warmup &&
        is_measured(meter, outcome->arrival_ns)) {
        meter->prompt_tokens += outcome->prompt_tokens;
        meter->cached_tokens += outcome->cached_tokens;
        meter->spared_s += prefill_cost_s(meter->config, outcome->cached_tokens);
        sample_add(meter->arena, &meter->ttft_ns, outcome->first_token_ns - outcome->arrival_ns);
    }
    return true;
}

static void see_moment(void *context, const KvsimMoment *moment)
{
    Meter *meter = context;
    const uint64_t id = (uint64_t)moment->id;
    if (moment->kind == KVSIM_MOMENT_LOADING && is_measured(meter, moment->time_ns)) {
        map_put(meter->arena, &meter->loading_since_ns, id)->number = moment->time_ns;
        sample_add(meter->arena, &meter->recompute_ns,
                   s_to_ns(MIN(prefill_cost_s(meter->config, moment->tokens), 1e9)));
    } else if (moment->kind == KVSIM_MOMENT_ADMITTED) {
        const MapValue *since = map_find(&meter->loading_since_ns, id);
        if (since != NULL) {
            sample_add(meter->arena, &meter->load_ns, moment->time_ns - since->number);
            map_remove(&meter->loading_since_ns, id);
        }
    }
}

static void add_flow(TierFlow *flow, double read_bytes, double written_bytes, double interval_s)
{
    flow->read_bytes_per_s += read_bytes;
    flow->write_bytes_per_s += written_bytes;
    flow->peak_bytes_per_s = MAX(flow->peak_bytes_per_s, (read_bytes + written_bytes) / interval_s);
}

static int64_t take_sample(void *context, const KvsimSample *sample)
{
    Meter *meter = context;
    const KvsimSample *last = &meter->last;
    if (sample->time_ns > meter->from_ns && last->time_ns < meter->until_ns) {
        const double interval_s = MAX(1, ns_to_s(sample->time_ns - last->time_ns));
        double all_read = 0;
        double all_written = 0;
        for (int32_t i = 0; i < meter->config->tier_count; i++) {
            const double read = (double)(sample->tier_read_bytes[i] - last->tier_read_bytes[i]);
            const double written =
                (double)(sample->tier_written_bytes[i] - last->tier_written_bytes[i]);
            add_flow(&meter->levels[i], read, written, interval_s);
            all_read += read;
            all_written += written;
        }
        add_flow(&meter->all, all_read, all_written, interval_s);
    }
    meter->last = *sample;
    const int64_t next_ns = sample->time_ns + NS_PER_S;
    return sample->time_ns < meter->from_ns ? meter->from_ns : next_ns;
}

KvsimObserver meter_observer(Meter *meter)
{
    return (KvsimObserver){meter, request_ended, see_moment, take_sample};
}

static TierFlow per_second(TierFlow flow, double duration_s)
{
    flow.read_bytes_per_s /= duration_s;
    flow.write_bytes_per_s /= duration_s;
    return flow;
}

TierReadings meter_read(Meter *meter)
{
    const double ns_per_s = (double)NS_PER_S;
    const double duration_s = MAX(
        1,
        ns_to_s(arrival_span_active_time(meter->span, MIN(meter->last.time_ns, meter->until_ns)) -
                arrival_span_active_time(meter->span, meter->from_ns)));
    TierReadings readings = {
        .prefix_hit_rate = share_of(meter->cached_tokens, meter->prompt_tokens),
        .ttft_s = sample_summary(meter->arena, &meter->ttft_ns, ns_per_s),
        .load_s = sample_summary(meter->arena, &meter->load_ns, ns_per_s),
        .recompute_s = sample_summary(meter->arena, &meter->recompute_ns, ns_per_s),
        .spared_s = meter->spared_s,
        .all = per_second(meter->all, duration_s)};
    for (size_t i = 0; i < KVSIM_MAX_TIERS; i++) {
        readings.levels[i] = per_second(meter->levels[i], duration_s);
    }
    return readings;
}
