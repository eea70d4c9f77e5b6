#include "analysis/common/early_stop.h"

#include <math.h>

#include "analysis/common/request_times.h"
#include "analysis/common/units.h"
#include "sim/base/quantiles.h"
#include "sim/base/text.h"

/* An objective, and how much of its allowance the requests have used. */
typedef struct {
    const Slo *slo;
    RequestTime time;
    double quantile;
    double used, allowed; /* requests over the limit; for a mean, seconds; or preemptions */
    Histogram *times_ns;
} Allowance;

struct EarlyStop {
    KvsimObserver observer, inner;
    Allowance *allowances;
    size_t count;
    int64_t requests, ended, rejected;
    double max_rejected;
    bool has_fired;
};

static Allowance allowance_for(Arena *arena, const Slo *slo, double requests)
{
    Allowance allowance = {.slo = slo, .time = request_time_of(slo), .allowed = INFINITY};
    if (allowance.time < TIME_COUNT) {
        allowance.times_ns = ARENA_NEW(arena, Histogram);
        allowance.quantile = slo_quantile(slo);
        /* Percentiles interpolate, so the value below the rank must be over the limit too. */
        allowance.allowed = isnan(allowance.quantile)
                                ? slo->limit * requests
                                : requests - 1 - floor(allowance.quantile * (requests - 1));
    } else if (slo_miss_kind(slo) == MISSED_PREEMPTIONS) {
        allowance.allowed = slo->limit;
    }
    return allowance;
}

static void use_allowance(Allowance *allowance, const KvsimOutcome *outcome)
{
    if (allowance->time == TIME_COUNT) {
        allowance->used += outcome->preemptions;
        return;
    }
    const double time_s =
        outcome->end == KVSIM_COMPLETED ? request_time_s(allowance->time, outcome) : NAN;
    if (!isnan(time_s)) {
        histogram_add(allowance->times_ns, (int64_t)(time_s * (double)NS_PER_S), 1);
        allowance->used += isnan(allowance->quantile) ? time_s : time_s > allowance->slo->limit;
    }
}

static bool rejects_too_many(const EarlyStop *stop)
{
    return (double)stop->rejected / (double)stop->requests > stop->max_rejected;
}

static bool request_ended(void *context, const KvsimOutcome *outcome, KvsimError *error)
{
    EarlyStop *stop = context;
    const KvsimObserver *inner = &stop->inner;
    if (inner->request_ended != NULL && !inner->request_ended(inner->context, outcome, error)) {
        return false;
    }
    if (outcome->warmup || outcome->will_retry) {
        return true;
    }
    stop->ended++;
    if (outcome->end != KVSIM_COMPLETED) {
        stop->rejected++;
        stop->has_fired |= rejects_too_many(stop);
    }
    for (size_t i = 0; i < stop->count; i++) {
        use_allowance(&stop->allowances[i], outcome);
        stop->has_fired |= stop->allowances[i].used > stop->allowances[i].allowed;
    }
    return !stop->has_fired || FAIL(error, "the replay has missed the SLO");
}

static void forward_moment(void *context, const KvsimMoment *moment)
{
    const EarlyStop *stop = context;
    stop->inner.moment(stop->inner.context, moment);
}

static int64_t forward_sample(void *context, const KvsimSample *sample)
{
    const EarlyStop *stop = context;
    return stop->inner.sample(stop->inner.context, sample);
}

EarlyStop *early_stop_create(Arena *arena, const Slos *slos, double max_rejected, int64_t requests,
                             const KvsimObserver *inner)
{
    EarlyStop *stop = ARENA_NEW(arena, EarlyStop);
    *stop = (EarlyStop){.inner = inner != NULL ? *inner : (KvsimObserver){0},
                        .allowances = ARENA_ARRAY(arena, Allowance, slos->count + 1),
                        .count = slos->count,
                        .requests = requests,
                        .max_rejected = max_rejected};
    stop->observer = (KvsimObserver){.context = stop,
                                     .request_ended = request_ended,
                                     .moment = stop->inner.moment != NULL ? forward_moment : NULL,
                                     .sample = stop->inner.sample != NULL ? forward_sample : NULL};
    for (size_t i = 0; i < slos->count; i++) {
        stop->allowances[i] = allowance_for(arena, &slos->items[i], (double)requests);
    }
    return stop;
}

const KvsimObserver *early_stop_observer(EarlyStop *stop)
{
    return &stop->observer;
}

bool early_stop_has_fired(const EarlyStop *stop)
{
    return stop->has_fired;
}

int64_t early_stop_ended_requests(const EarlyStop *stop)
{
    return stop->ended;
}

double early_stop_rejected_share(const EarlyStop *stop)
{
    return share_of((double)stop->rejected, (double)stop->ended);
}

double early_stop_figure(const EarlyStop *stop, size_t objective)
{
    const Allowance *allowance = &stop->allowances[objective];
    const Histogram *times_ns = allowance->times_ns;
    if (times_ns == NULL || times_ns->count == 0) {
        return slo_miss_kind(allowance->slo) == MISSED_PREEMPTIONS ? allowance->used : NAN;
    }
    return isnan(allowance->quantile)
               ? allowance->used / (double)times_ns->count
               : histogram_quantile(times_ns, allowance->quantile) / (double)NS_PER_S;
}

Verdict early_stop_verdict(Arena *arena, const EarlyStop *stop)
{
    Verdict verdict = {.excess = 1};
    for (size_t i = 0; i < stop->count; i++) {
        const Allowance *allowance = &stop->allowances[i];
        if (allowance->used > allowance->allowed) {
            const Slo *slo = allowance->slo;
            const double figure = MAX(slo->limit, early_stop_figure(stop, i));
            verdict_add_miss(arena, &verdict, slo_miss_kind(slo),
                             slo_miss_clause(arena, slo, figure));
            verdict.excess = MAX(verdict.excess, slo_excess(slo, figure));
        }
    }
    if (rejects_too_many(stop)) {
        verdict_add_rejections(arena, &verdict, stop->rejected, stop->ended, stop->max_rejected);
    }
    /* The sooner it failed, the further off it is. */
    verdict.excess *= MAX(1, (double)stop->requests / (double)stop->ended);
    verdict.reason = text_format(arena, "%s after %s of the %s", verdict.reason,
                                 show_count(arena, (double)stop->ended),
                                 show_counted(arena, (double)stop->requests, "request"));
    return verdict;
}
