#include "analysis/studies/run/watch/pictures.h"

#include <math.h>
#include <string.h>

#include "analysis/studies/run/watch/gauges.h"
#include "sim/base/quantiles.h"

/* When the points run out, neighbours merge and the interval doubles. */
enum {
    MOST_POINTS = 200
};
#define SHORTEST_INTERVAL_NS (NS_PER_S / 64)

enum {
    CURVE_QUEUE_DELAY,
    CURVE_TTFT,
    CURVE_TPOT,
    CURVE_LATENCY,
    CURVE_COUNT
};

struct Pictures {
    KvsimObserver also;
    Histogram curves_ns[CURVE_COUNT];
    int64_t start_ns, interval_ns;
    Gauges totals;
    Gauges points[MOST_POINTS]; /* point i ends at start + (i + 1) x interval */
    size_t point_count;
};

Pictures *pictures_create(Arena *arena, const KvsimObserver *also)
{
    Pictures *pictures = ARENA_NEW(arena, Pictures);
    pictures->also = also != NULL ? *also : (KvsimObserver){0};
    return pictures;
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

static void double_interval(Pictures *pictures)
{
    Gauges *points = pictures->points;
    for (size_t i = 0; i < pictures->point_count; i += 2) {
        points[i / 2] =
            i + 1 < pictures->point_count ? merged(points[i], points[i + 1]) : points[i];
    }
    pictures->point_count = (pictures->point_count + 1) / 2;
    pictures->interval_ns *= 2;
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

static int64_t add_sample(void *context, const KvsimSample *sample)
{
    Pictures *pictures = context;
    if (pictures->point_count == 0) {
        pictures->start_ns = sample->time_ns;
        pictures->interval_ns = first_interval_ns(sample->replica_count);
    }
    const int64_t elapsed_ns = sample->time_ns - pictures->start_ns;
    while (MAX(elapsed_ns - 1, 0) / pictures->interval_ns >= MOST_POINTS) {
        double_interval(pictures);
    }
    const size_t index = (size_t)(MAX(elapsed_ns - 1, 0) / pictures->interval_ns);
    for (; pictures->point_count <= index; pictures->point_count++) {
        const size_t next = pictures->point_count;
        pictures->points[next] = next > 0 ? idle_after(pictures->points[next - 1]) : (Gauges){0};
    }
    pictures->points[index] =
        merged(pictures->points[index], gauges_read(sample, &pictures->totals));
    return pictures->start_ns + next_tick_ns(elapsed_ns, pictures->interval_ns);
}

static bool add_request(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    Pictures *pictures = context;
    if (outcome->end == KVSIM_COMPLETED && !outcome->warmup) {
        Histogram *curves = pictures->curves_ns;
        histogram_add(&curves[CURVE_QUEUE_DELAY], outcome->scheduled_ns - outcome->arrival_ns, 1);
        histogram_add(&curves[CURVE_TTFT], outcome->first_token_ns - outcome->arrival_ns, 1);
        histogram_add(&curves[CURVE_LATENCY], outcome->finish_ns - outcome->arrival_ns, 1);
        if (outcome->output_tokens > 1) {
            const int64_t decode_ns = outcome->finish_ns - outcome->first_token_ns;
            histogram_add(&curves[CURVE_TPOT], decode_ns / (outcome->output_tokens - 1), 1);
        }
    }
    const KvsimObserver *also = &pictures->also;
    return also->request_ended == NULL || also->request_ended(also->context, outcome, error);
}

KvsimObserver pictures_observer(Pictures *pictures)
{
    return (KvsimObserver){.context = pictures, .request_ended = add_request, .sample = add_sample};
}

static void add_timeline(Arena *arena, const Pictures *pictures, cJSON *run)
{
    cJSON *timeline = json_add_object(arena, run, "timeline");
    json_add_number(arena, timeline, "interval_s", ns_to_s(pictures->interval_ns));
    cJSON *times = json_add_array(arena, timeline, "time_s");
    bool has_forecast = false;
    for (size_t i = 0; i < pictures->point_count; i++) {
        const int64_t end_ns = pictures->start_ns + (int64_t)(i + 1) * pictures->interval_ns;
        json_add_number(arena, times, NULL, ns_to_s(end_ns));
        has_forecast |= pictures->points[i].has_forecast;
    }
    for (int gauge = 0; gauge < GAUGE_COUNT; gauge++) {
        if (gauge == GAUGE_FORECAST_BLOCKS && !has_forecast) {
            continue;
        }
        cJSON *values = json_add_array(arena, timeline, gauge_name(gauge));
        for (size_t i = 0; i < pictures->point_count; i++) {
            json_add_integer(arena, values, NULL, pictures->points[i].values[gauge]);
        }
    }
}

static void add_curves(Arena *arena, const Pictures *pictures, cJSON *run)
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
        const Histogram *histogram = &pictures->curves_ns[curve];
        cJSON *values = json_add_array(arena, curves, names[curve]);
        for (size_t i = 0; i < COUNT_OF(shares) && histogram->count > 0; i++) {
            json_add_number(arena, values, NULL,
                            round(histogram_quantile(histogram, shares[i])) / (double)NS_PER_S);
        }
    }
}

void pictures_to_json(Arena *arena, const Pictures *pictures, cJSON *run)
{
    add_timeline(arena, pictures, run);
    add_curves(arena, pictures, run);
}
