#include "analysis/studies/capacity/windows.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>

#include "analysis/common/request_times.h"
#include "sim/base/map.h"

/* A window of stragglers has fewer requests than this, and under this part of the busiest one's. */
enum {
    FEW_REQUESTS = 20
};

typedef VECTOR(double) Durations;

typedef struct {
    int64_t start_ns, requests;
    Durations times_s[TIME_COUNT];
} SloWindow;

struct Windows {
    Arena *arena;
    const Slos *slos;
    VECTOR(RequestTime) judged;
    const ArrivalSpan *span;
    int64_t length_ns;
    double speed_up;
    Map by_start;
    VECTOR(SloWindow *) all;
};

bool windows_can_judge(const Slo *slo)
{
    return request_time_of(slo) < TIME_COUNT;
}

Windows *windows_create(Arena *arena, const Slos *slos, const ArrivalSpan *span, double length_s,
                        double speed_up)
{
    Windows *windows = ARENA_NEW(arena, Windows);
    *windows = (Windows){.arena = arena,
                         .slos = slos,
                         .span = span,
                         .length_ns = MAX(1, s_to_ns(length_s)),
                         .speed_up = speed_up};
    bool is_judged[TIME_COUNT + 1] = {[TIME_COUNT] = true};
    for (size_t i = 0; i < slos->count; i++) {
        const RequestTime time = request_time_of(&slos->items[i]);
        if (!is_judged[time]) {
            VECTOR_PUSH(arena, &windows->judged, time);
        }
        is_judged[time] = true;
    }
    return windows;
}

static SloWindow *window_at(Windows *windows, int64_t arrival_ns)
{
    /* The replay's times were rounded to whole nanoseconds, which must not cross an edge. */
    const double unscaled_ns = ((double)arrival_ns + 1) * windows->speed_up;
    const int64_t time_ns =
        MAX(windows->span->first_ns, (int64_t)MIN(unscaled_ns, (double)KVSIM_MAX_TIME_NS));
    const int64_t start_ns =
        time_ns - (time_ns - arrival_span_resumed_ns(windows->span, time_ns)) % windows->length_ns;
    MapValue *slot = map_put(windows->arena, &windows->by_start, (uint64_t)start_ns);
    if (slot->pointer == NULL) {
        SloWindow *window = ARENA_NEW(windows->arena, SloWindow);
        window->start_ns = start_ns - windows->span->first_ns;
        VECTOR_PUSH(windows->arena, &windows->all, window);
        slot->pointer = window;
    }
    return slot->pointer;
}

static bool request_ended(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    (void)error;
    Windows *windows = context;
    if (outcome->warmup || outcome->end != KVSIM_COMPLETED) {
        return true;
    }
    SloWindow *window = window_at(windows, outcome->arrival_ns);
    window->requests++;
    for (size_t i = 0; i < windows->judged.count; i++) {
        const RequestTime time = windows->judged.items[i];
        const double time_s = request_time_s(time, outcome);
        if (!isnan(time_s)) {
            VECTOR_PUSH(windows->arena, &window->times_s[time], time_s);
        }
    }
    return true;
}

KvsimObserver windows_observer(Windows *windows)
{
    return (KvsimObserver){.context = windows, .request_ended = request_ended};
}

static double statistic_of(Durations *times, const Slo *slo)
{
    const double rank = slo_quantile(slo) * (double)(times->count - 1);
    if (isnan(rank)) {
        return gsl_stats_mean(times->items, 1, times->count);
    }
    const double below = gsl_stats_select(times->items, 1, times->count, (size_t)floor(rank));
    const double above = gsl_stats_select(times->items, 1, times->count, (size_t)ceil(rank));
    return below + (above - below) * (rank - floor(rank));
}

static bool is_worse(const Slo *slo, double value, const WorstWindow *worst)
{
    return worst->slo == NULL ||
           (slo == worst->slo ? value > worst->value
                              : value * worst->slo->limit > worst->value * slo->limit);
}

static void judge_window(const Slos *slos, SloWindow *window, WorstWindow *worst)
{
    bool missed = false;
    for (size_t i = 0; i < slos->count; i++) {
        const Slo *slo = &slos->items[i];
        Durations *times = windows_can_judge(slo) ? &window->times_s[request_time_of(slo)] : NULL;
        if (times == NULL || times->count == 0) {
            continue;
        }
        const double value = statistic_of(times, slo);
        missed |= !slo_is_met(slo, value);
        if (is_worse(slo, value, worst)) {
            worst->slo = slo;
            worst->start_s = ns_to_s(window->start_ns);
            worst->requests = (int64_t)times->count;
            worst->value = value;
        }
    }
    worst->windows++;
    worst->windows_missed += missed;
}

WorstWindow windows_worst(Windows *windows)
{
    WorstWindow worst = {0};
    int64_t busiest = 0;
    for (size_t i = 0; i < windows->all.count; i++) {
        busiest = MAX(busiest, windows->all.items[i]->requests);
    }
    for (size_t i = 0; i < windows->all.count; i++) {
        SloWindow *window = windows->all.items[i];
        if (window->requests >= MIN(FEW_REQUESTS, busiest / FEW_REQUESTS)) {
            judge_window(windows->slos, window, &worst);
        }
    }
    return worst;
}
