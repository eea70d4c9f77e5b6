#include "analysis/studies/capacity/windows.h"

#include <gsl/gsl_statistics_double.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "scenarios/parse/words.h"
#include "sim/base/map.h"

typedef enum {
    QUEUE_DELAY,
    TTFT,
    TPOT,
    PREFILL,
    DECODE,
    LATENCY,
    TIME_COUNT
} Time;

static const char *const TIME_NAMES[TIME_COUNT] = {"queue_delay_s", "ttft_s",   "tpot_s",
                                                   "prefill_s",     "decode_s", "latency_s"};

typedef VECTOR(double) Times;

typedef struct {
    int64_t index;
    Times times_s[TIME_COUNT];
} Window;

struct Windows {
    Arena *arena;
    const Slos *slos;
    bool is_judged[TIME_COUNT];
    int64_t start_ns;
    double length_ns;
    Map by_index;
    VECTOR(Window *) all;
};

static Time time_of(const Slo *slo)
{
    return (Time)name_index(TIME_NAMES, TIME_COUNT, slo->metric);
}

bool windows_can_judge(const Slo *slo)
{
    return time_of(slo) < TIME_COUNT;
}

Windows *windows_create(Arena *arena, const Slos *slos, int64_t start_ns, double length_s)
{
    Windows *windows = ARENA_NEW(arena, Windows);
    *windows = (Windows){.arena = arena,
                         .slos = slos,
                         .start_ns = start_ns,
                         .length_ns = MAX(1, round(length_s * (double)NS_PER_S))};
    for (size_t i = 0; i < slos->count; i++) {
        if (windows_can_judge(&slos->items[i])) {
            windows->is_judged[time_of(&slos->items[i])] = true;
        }
    }
    return windows;
}

static Window *window_at(Windows *windows, int64_t time_ns)
{
    const int64_t index =
        (int64_t)((double)MAX(0, time_ns - windows->start_ns) / windows->length_ns);
    MapValue *slot = map_put(windows->arena, &windows->by_index, (uint64_t)index);
    if (slot->pointer == NULL) {
        Window *window = ARENA_NEW(windows->arena, Window);
        window->index = index;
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
    const int64_t decode_ns = outcome->finish_ns - outcome->first_token_ns;
    const double times_s[TIME_COUNT] = {
        [QUEUE_DELAY] = ns_to_s(outcome->scheduled_ns - outcome->arrival_ns),
        [TTFT] = ns_to_s(outcome->first_token_ns - outcome->arrival_ns),
        [TPOT] = share_of((double)decode_ns, outcome->output_tokens - 1) / (double)NS_PER_S,
        [PREFILL] = ns_to_s(outcome->first_token_ns - outcome->scheduled_ns),
        [DECODE] = ns_to_s(decode_ns),
        [LATENCY] = ns_to_s(outcome->finish_ns - outcome->arrival_ns)};
    Window *window = window_at(windows, outcome->arrival_ns);
    for (Time time = 0; time < TIME_COUNT; time++) {
        if (windows->is_judged[time] && (time != TPOT || outcome->output_tokens > 1)) {
            VECTOR_PUSH(windows->arena, &window->times_s[time], times_s[time]);
        }
    }
    return true;
}

KvsimObserver windows_observer(Windows *windows)
{
    return (KvsimObserver){.context = windows, .request_ended = request_ended};
}

static double statistic_of(Times *times, const char *statistic)
{
    if (strcmp(statistic, "mean") == 0) {
        return gsl_stats_mean(times->items, 1, times->count);
    }
    const double share = statistic[0] == 'p' ? strtod(statistic + 1, NULL) / 100 : 1;
    const double rank = share * (double)(times->count - 1);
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

static void judge_window(const Slos *slos, Window *window, WorstWindow *worst)
{
    bool missed = false;
    for (size_t i = 0; i < slos->count; i++) {
        const Slo *slo = &slos->items[i];
        Times *times = windows_can_judge(slo) ? &window->times_s[time_of(slo)] : NULL;
        if (times == NULL || times->count == 0) {
            continue;
        }
        const double value = statistic_of(times, slo->statistic);
        missed |= !slo_is_met(slo, value);
        if (is_worse(slo, value, worst)) {
            worst->slo = slo;
            worst->index = window->index;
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
    for (size_t i = 0; i < windows->all.count; i++) {
        judge_window(windows->slos, windows->all.items[i], &worst);
    }
    return worst;
}
