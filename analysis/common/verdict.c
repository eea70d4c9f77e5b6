#include "analysis/common/verdict.h"

#include <math.h>
#include <string.h>

#include "analysis/common/active_time.h"
#include "analysis/common/metrics.h"
#include "analysis/common/units.h"
#include "scenarios/parse/words.h"
#include "sim/base/text.h"

/* Keeps the excess of rejections finite where none is allowed. */
static const double SMALL_SHARE = 0.01;

unsigned slo_miss_kind(const Slo *slo)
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
    static const char *const names[] = {"queue_delay_s", "ttft_s",   "tpot_s",    "itl_s",
                                        "prefill_s",     "decode_s", "latency_s", "client_ttft_s"};
    const KvsimDistribution *const distributions[] = {
        &result->queue_delay_s, &result->ttft_s,   &result->tpot_s,    &result->itl_s,
        &result->prefill_s,     &result->decode_s, &result->latency_s, &result->client_ttft_s};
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
    switch (slo_miss_kind(slo)) {
    case MISSED_TIME:
        return statistic_of(slo, distribution_of(slo, result));
    case MISSED_PREEMPTIONS:
        return (double)result->preemptions;
    case MISSED_HIT_RATE:
        return result->prefix_hit_rate;
    default:
        return active_rate_per_s(result, result->output_tokens);
    }
}

const char *slo_show(Arena *arena, const Slo *slo, double value)
{
    switch (slo_miss_kind(slo)) {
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

/* Without the zeros that three digits add to a round limit: "2 s", "20%". */
static const char *show_limit(Arena *arena, const Slo *slo)
{
    const char *shown = slo_show(arena, slo, slo->limit);
    const size_t digits = strspn(shown, "0123456789.,");
    size_t kept = digits;
    if (memchr(shown, '.', digits) != NULL && shown[digits] != 'e') {
        while (shown[kept - 1] == '0') {
            kept--;
        }
        kept -= shown[kept - 1] == '.';
    }
    return text_format(arena, "%.*s%s", (int)kept, shown, shown + digits);
}

const char *slo_target_phrase(Arena *arena, const Slo *slo)
{
    return text_format(arena, "%s at %s %s", metric_title(arena, slo->path),
                       slo->at_least ? "least" : "most", show_limit(arena, slo));
}

const char *slo_miss_clause(Arena *arena, const Slo *slo, double value)
{
    const char *title = metric_title(arena, slo->path);
    if (isnan(value)) {
        return text_format(arena, "no request gives a figure for %s", title);
    }
    const char *shown = slo_show(arena, slo, value);
    const bool looks_equal = strcmp(shown, slo_show(arena, slo, slo->limit)) == 0;
    return text_format(
        arena, "%s%s %s %s%s %s the %s target", slo_miss_kind(slo) == MISSED_HIT_RATE ? "the " : "",
        title, slo->statistic != NULL || slo_miss_kind(slo) == MISSED_HIT_RATE ? "is" : "are",
        looks_equal ? "just" : shown, looks_equal ? "" : ",", slo->at_least ? "below" : "above",
        show_limit(arena, slo));
}

double slo_excess(const Slo *slo, double value)
{
    const double over = slo->at_least ? slo->limit : value;
    const double under = slo->at_least ? value : slo->limit;
    if (isnan(value)) {
        return INFINITY;
    }
    return under > 0 ? over / under : over > 0 ? 2 + over : 0;
}

void verdict_add_miss(Arena *arena, Verdict *verdict, unsigned miss, const char *clause)
{
    verdict->misses |= miss;
    verdict->excess = MAX(verdict->excess, 1);
    verdict->reason =
        verdict->reason != NULL ? text_format(arena, "%s; %s", verdict->reason, clause) : clause;
}

void slos_to_json(Arena *arena, const Slos *slos, cJSON *result)
{
    cJSON *objectives = json_add_array(arena, result, "objectives");
    for (size_t i = 0; i < slos->count; i++) {
        const Slo *slo = &slos->items[i];
        cJSON *objective = json_add_object(arena, objectives, NULL);
        json_add_string(arena, objective, "objective", slo->text);
        json_add_string(arena, objective, "path", slo->path);
        json_add_number(arena, objective, "limit", slo->limit);
        json_add_bool(arena, objective, "at_least", slo->at_least);
        json_add_string(arena, objective, "description", slo_target_phrase(arena, slo));
    }
}

bool slos_check_given(const Slos *slos, KvsimError *error)
{
    return slos->count > 0 ||
           FAIL(error, "say what good service is, as in --slo 'ttft_s.p95<=2' --slo "
                       "'tpot_s.p95<=100ms'");
}

double rejected_share(const KvsimResult *result)
{
    const KvsimCounts *requests = &result->requests;
    return share_of((double)(requests->rejected + requests->timed_out), (double)requests->offered);
}

void verdict_add_rejections(Arena *arena, Verdict *verdict, int64_t rejected, int64_t offered,
                            double max_rejected)
{
    const double share = share_of((double)rejected, (double)offered);
    verdict_add_miss(arena, verdict, MISSED_BY_REJECTING,
                     text_format(arena, "%s (%s) %s rejected",
                                 show_counted(arena, (double)rejected, "request"),
                                 show_share(arena, share), rejected == 1 ? "is" : "are"));
    verdict->excess = MAX(verdict->excess, (share + SMALL_SHARE) / (max_rejected + SMALL_SHARE));
}

Verdict verdict_of(Arena *arena, const Slos *slos, const KvsimResult *result, double max_rejected)
{
    Verdict verdict = {0};
    for (size_t i = 0; i < slos->count; i++) {
        const Slo *slo = &slos->items[i];
        const double value = slo_figure(slo, result);
        verdict.excess = MAX(verdict.excess, slo_excess(slo, value));
        if (!slo_is_met(slo, value)) {
            verdict_add_miss(arena, &verdict, slo_miss_kind(slo),
                             slo_miss_clause(arena, slo, value));
        }
    }
    const KvsimCounts *requests = &result->requests;
    if (rejected_share(result) > max_rejected) {
        verdict_add_rejections(arena, &verdict, requests->rejected + requests->timed_out,
                               requests->offered, max_rejected);
    }
    /* The queue of a batch that arrives all at once only shrinks, so the SLO alone decides. */
    if (result->overloaded && result->queue_growth > 0) {
        verdict_add_miss(arena, &verdict, MISSED_BY_FALLING_BEHIND,
                         "the queue is still growing when the traffic ends");
        verdict.excess = MAX(verdict.excess, 1 + result->queue_growth);
    }
    return verdict;
}
