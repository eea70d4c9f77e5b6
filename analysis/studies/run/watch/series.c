#include "analysis/studies/run/watch/series.h"

#include <math.h>
#include <string.h>

#include "analysis/studies/run/watch/gauges.h"
#include "sim/base/quantiles.h"

/* When the points run out, neighbours merge and the interval doubles. */
enum {
    MAX_SERIES_POINTS = 200
};
#define SHORTEST_INTERVAL_NS (NS_PER_S / 64)

enum {
    CURVE_QUEUE_DELAY,
    CURVE_TTFT,
    CURVE_TPOT,
    CURVE_LATENCY,
    CURVE_COUNT
};

typedef struct {
    GaugeReader reader;
    int64_t start_ns, interval_ns;
    Gauges points[MAX_SERIES_POINTS]; /* point i ends at start + (i + 1) x interval */
    size_t point_count;
} Timeline;

struct SeriesRecorder {
    KvsimObserver also;
    Histogram curves_ns[CURVE_COUNT];
    Timeline fleet;
    Timeline *prefillers; /* NULL unless the fleet is disaggregated */
};

SeriesRecorder *run_series_create(Arena *arena, const KvsimConfig *config,
                                  const KvsimObserver *also)
{
    SeriesRecorder *recorder = ARENA_NEW(arena, SeriesRecorder);
    recorder->also = also != NULL ? *also : (KvsimObserver){0};
    recorder->fleet.reader.config = config;
    if (config->prefill != NULL) {
        recorder->prefillers = ARENA_NEW(arena, Timeline);
        recorder->prefillers->reader = (GaugeReader){.config = config, .prefillers_only = true};
    }
    return recorder;
}

/* Levels are the later ones; peaks and counts cover both, so a burst is never thinned away. */
static Gauges merged(Gauges earlier, Gauges later)
{
    for (int gauge = FIRST_PEAK_GAUGE; gauge < GAUGE_COUNT; gauge++) {
        later.values[gauge] = gauge < FIRST_COUNT_GAUGE
                                  ? MAX(earlier.values[gauge], later.values[gauge])
                                  : earlier.values[gauge] + later.values[gauge];
    }
    later.has_forecast |= earlier.has_forecast;
    return later;
}

static void double_interval(Timeline *timeline)
{
    Gauges *points = timeline->points;
    for (size_t i = 0; i < timeline->point_count; i += 2) {
        points[i / 2] =
            i + 1 < timeline->point_count ? merged(points[i], points[i + 1]) : points[i];
    }
    timeline->point_count = (timeline->point_count + 1) / 2;
    timeline->interval_ns *= 2;
}

/* An idle fleet is not sampled: it stays as it was, and nothing happens. */
static Gauges idle_after(Gauges last)
{
    memset(&last.values[FIRST_PEAK_GAUGE], 0, (GAUGE_COUNT - FIRST_PEAK_GAUGE) * sizeof(int64_t));
    return last;
}

/* A sample visits every replica, so a large fleet starts with fewer of them. */
static int64_t first_interval_ns(int32_t replicas)
{
    int64_t interval_ns = SHORTEST_INTERVAL_NS;
    for (; replicas > 1 && interval_ns < 2 * NS_PER_S; replicas /= 2) {
        interval_ns *= 2;
    }
    return interval_ns;
}

static int64_t timeline_add(Timeline *timeline, const KvsimSample *sample)
{
    if (timeline->point_count == 0) {
        timeline->start_ns = sample->time_ns;
        timeline->interval_ns = first_interval_ns(sample->replica_count);
    }
    const int64_t elapsed_ns = sample->time_ns - timeline->start_ns;
    while (MAX(elapsed_ns - 1, 0) / timeline->interval_ns >= MAX_SERIES_POINTS) {
        double_interval(timeline);
    }
    const size_t index = (size_t)(MAX(elapsed_ns - 1, 0) / timeline->interval_ns);
    for (; timeline->point_count <= index; timeline->point_count++) {
        const size_t next = timeline->point_count;
        timeline->points[next] = next > 0 ? idle_after(timeline->points[next - 1]) : (Gauges){0};
    }
    timeline->points[index] =
        merged(timeline->points[index], gauges_read(&timeline->reader, sample));
    return timeline->start_ns + next_tick_ns(elapsed_ns, timeline->interval_ns);
}

static int64_t add_sample(void *context, const KvsimSample *sample)
{
    SeriesRecorder *recorder = context;
    if (recorder->prefillers != NULL) {
        timeline_add(recorder->prefillers, sample);
    }
    return timeline_add(&recorder->fleet, sample);
}

static bool add_request(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    SeriesRecorder *recorder = context;
    if (outcome->end == KVSIM_COMPLETED && !outcome->warmup) {
        Histogram *curves = recorder->curves_ns;
        histogram_add(&curves[CURVE_QUEUE_DELAY], outcome->scheduled_ns - outcome->arrival_ns, 1);
        histogram_add(&curves[CURVE_TTFT], outcome->first_token_ns - outcome->arrival_ns, 1);
        histogram_add(&curves[CURVE_LATENCY], outcome->finish_ns - outcome->arrival_ns, 1);
        if (outcome->output_tokens > 1) {
            const int64_t decode_ns = outcome->finish_ns - outcome->first_token_ns;
            histogram_add(&curves[CURVE_TPOT], decode_ns / (outcome->output_tokens - 1), 1);
        }
    }
    const KvsimObserver *also = &recorder->also;
    return also->request_ended == NULL || also->request_ended(also->context, outcome, error);
}

KvsimObserver run_series_observer(SeriesRecorder *recorder)
{
    return (KvsimObserver){.context = recorder, .request_ended = add_request, .sample = add_sample};
}

static void add_timeline(Arena *arena, const Timeline *recorded, cJSON *run)
{
    cJSON *timeline = json_add_object(
        arena, run, recorded->reader.prefillers_only ? "prefill_timeline" : "timeline");
    json_add_number(arena, timeline, "interval_s", ns_to_s(recorded->interval_ns));
    cJSON *times = json_add_array(arena, timeline, "time_s");
    bool has_forecast = false;
    for (size_t i = 0; i < recorded->point_count; i++) {
        const int64_t end_ns = recorded->start_ns + (int64_t)(i + 1) * recorded->interval_ns;
        json_add_number(arena, times, NULL, ns_to_s(end_ns));
        has_forecast |= recorded->points[i].has_forecast;
    }
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        if ((gauge == GAUGE_FORECAST_BLOCKS && !has_forecast) ||
            (recorded->reader.prefillers_only && !gauge_is_by_role(gauge))) {
            continue;
        }
        cJSON *values = json_add_array(arena, timeline, gauge_name(gauge));
        for (size_t i = 0; i < recorded->point_count; i++) {
            json_add_integer(arena, values, NULL, recorded->points[i].values[gauge]);
        }
    }
}

static void add_curves(Arena *arena, const SeriesRecorder *recorder, cJSON *run)
{
    static const double shares[] = {0,    0.01, 0.02, 0.05, 0.1,  0.15,  0.2,   0.25,
                                    0.3,  0.35, 0.4,  0.45, 0.5,  0.55,  0.6,   0.65,
                                    0.7,  0.75, 0.8,  0.85, 0.88, 0.9,   0.92,  0.94,
                                    0.95, 0.96, 0.97, 0.98, 0.99, 0.995, 0.999, 1};
    static const char *const names[CURVE_COUNT] = {"queue_delay_s", "ttft_s", "tpot_s",
                                                   "latency_s"};
    cJSON *curves = json_add_object(arena, run, "curves");
    cJSON *axis = json_add_array(arena, curves, "share");
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        json_add_number(arena, axis, NULL, shares[i]);
    }
    for (int curve = 0; curve < CURVE_COUNT; curve++) {
        const Histogram *histogram = &recorder->curves_ns[curve];
        cJSON *values = json_add_array(arena, curves, names[curve]);
        for (size_t i = 0; i < COUNT_OF(shares) && histogram->count > 0; i++) {
            json_add_number(arena, values, NULL,
                            round(histogram_quantile(histogram, shares[i])) / (double)NS_PER_S);
        }
    }
}

void run_series_to_json(Arena *arena, const SeriesRecorder *recorder, cJSON *run)
{
    add_timeline(arena, &recorder->fleet, run);
    if (recorder->prefillers != NULL) {
        add_timeline(arena, recorder->prefillers, run);
    }
    add_curves(arena, recorder, run);
}
