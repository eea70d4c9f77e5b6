#include "analysis/common/verdict.h"

#include <math.h>
#include <string.h>

#include "analysis/common/run_facts.h"
#include "analysis/common/units.h"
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

Verdict verdict_of(Arena *arena, const Slos *slos, const cJSON *run, double most_rejected)
{
    Verdict verdict = {0};
    for (size_t i = 0; i < slos->count; i++) {
        const Slo *slo = &slos->items[i];
        const double value = json_number_at(run, slo->path, NAN);
        if (!slo_is_met(slo, value)) {
            verdict_add_miss(arena, &verdict, miss_of(slo), slo_miss_clause(arena, slo, value));
        }
    }
    if (run_rejected_share(run) > most_rejected) {
        const double rejected = run_rejected_requests(run);
        verdict_add_miss(
            arena, &verdict, MISSED_BY_REJECTING,
            text_format(arena, "%s (%s) %s rejected", show_counted(arena, rejected, "request"),
                        show_share(arena, run_rejected_share(run)), rejected == 1 ? "is" : "are"));
    }
    if (run_is_overloaded(run)) {
        verdict_add_miss(arena, &verdict, MISSED_BY_FALLING_BEHIND,
                         "the queue is still growing when the trace ends");
    }
    return verdict;
}
