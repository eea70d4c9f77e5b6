#include "analysis/common/verdict.h"

#include <math.h>
#include <string.h>

#include "analysis/common/units.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

static unsigned miss_of(const Slo *slo)
{
    if (slo->statistic != NULL) {
        return MISSED_TIME;
    }
    if (!slo->at_least) {
        return MISSED_PREEMPTIONS;
    }
    return strcmp(slo->metric, "prefix_hit_rate") == 0 ? MISSED_HIT_RATE : MISSED_THROUGHPUT;
}

static const KvsimDistribution *distribution_of(const Slo *slo, const KvsimResult *result)
{
    static const char *const names[] = {"queue_delay_s", "ttft_s",   "tpot_s",   "itl_s",
                                        "prefill_s",     "decode_s", "latency_s"};
    const KvsimDistribution *const distributions[] = {
        &result->queue_delay_s, &result->ttft_s,   &result->tpot_s,   &result->itl_s,
        &result->prefill_s,     &result->decode_s, &result->latency_s};
    return distributions[name_index(names, COUNT_OF(names) - 1, slo->metric)];
}

static double statistic_of(const Slo *slo, const KvsimDistribution *times)
{
    static const char *const names[] = {"mean", "p50", "p90", "p95", "p99", "max"};
    const double values[] = {times->mean, times->p50, times->p90,
                             times->p95,  times->p99, times->max};
    return times->count > 0 ? values[name_index(names, COUNT_OF(names) - 1, slo->statistic)] : NAN;
}

double slo_figure(const Slo *slo, const KvsimResult *result)
{
    switch (miss_of(slo)) {
    case MISSED_TIME:
        return statistic_of(slo, distribution_of(slo, result));
    case MISSED_PREEMPTIONS:
        return (double)result->preemptions;
    case MISSED_HIT_RATE:
        return result->prefix_hit_rate;
    default:
        return result->output_tokens_per_s;
    }
}

const char *slo_show(Arena *arena, const Slo *slo, double value)
{
    switch (miss_of(slo)) {
    case MISSED_TIME:
        return show_time(arena, value);
    case MISSED_PREEMPTIONS:
        return show_count(arena, value);
    case MISSED_HIT_RATE:
        return show_share(arena, value);
    default:
        return show_number(arena, value);
    }
}

const char *slo_miss_clause(Arena *arena, const Slo *slo, double value)
{
    if (isnan(value)) {
        return text_format(arena, "no request gives a figure for %s", slo->path);
    }
    const char *shown = slo_show(arena, slo, value);
    const char *limit = slo_show(arena, slo, slo->limit);
    const char *side = slo->at_least ? "under" : "over";
    return strcmp(shown, limit) == 0
               ? text_format(arena, "%s is just %s %s", slo->path, side, limit)
               : text_format(arena, "%s is %s, %s %s", slo->path, shown, side, limit);
}

void verdict_add_miss(Arena *arena, Verdict *verdict, unsigned miss, const char *clause)
{
    verdict->misses |= miss;
    verdict->reason =
        verdict->reason != NULL ? text_format(arena, "%s; %s", verdict->reason, clause) : clause;
}

double rejected_share(const KvsimResult *result)
{
    const KvsimCounts *requests = &result->requests;
    return share_of((double)(requests->rejected + requests->timed_out), (double)requests->offered);
}

Verdict verdict_of(Arena *arena, const Slos *slos, const KvsimResult *result, double max_rejected)
{
    Verdict verdict = {0};
    for (size_t i = 0; i < slos->count; i++) {
        const Slo *slo = &slos->items[i];
        const double value = slo_figure(slo, result);
        if (!slo_is_met(slo, value)) {
            verdict_add_miss(arena, &verdict, miss_of(slo), slo_miss_clause(arena, slo, value));
        }
    }
    if (rejected_share(result) > max_rejected) {
        const double rejected = (double)(result->requests.rejected + result->requests.timed_out);
        verdict_add_miss(
            arena, &verdict, MISSED_BY_REJECTING,
            text_format(arena, "%s (%s) %s rejected", show_counted(arena, rejected, "request"),
                        show_share(arena, rejected_share(result)), rejected == 1 ? "is" : "are"));
    }
    if (result->overloaded) {
        verdict_add_miss(arena, &verdict, MISSED_BY_FALLING_BEHIND,
                         "the queue is still growing when the trace ends");
    }
    return verdict;
}
