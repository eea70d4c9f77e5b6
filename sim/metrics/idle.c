#include "sim/metrics/idle.h"

#include <gsl/gsl_sort_long.h>

/* Gaps that follow more of the requests than this are the traffic's own rhythm. */
#define MAX_IDLE_GAP_SHARE 0.25

/* Whether the traffic is nothing but short bursts, none of which is most of it. */
static bool is_only_bursts(const TimeRanges *gaps, TimeRange span)
{
    int64_t longest_ns = 0;
    int64_t sum_ns = 0;
    for (size_t i = 0; i <= gaps->count; i++) {
        const int64_t length_ns = (i < gaps->count ? gaps->items[i].from_ns : span.until_ns) -
                                  (i > 0 ? gaps->items[i - 1].until_ns : span.from_ns);
        longest_ns = MAX(longest_ns, length_ns);
        sum_ns += length_ns;
    }
    return gaps->count > 2 && longest_ns < MIN_IDLE_NS && 2 * longest_ns <= sum_ns;
}

static int64_t shortest_idle_ns(Arena *arena, const TimeRanges *gaps, TimeRange span,
                                int64_t requests)
{
    long *lengths_ns = ARENA_ARRAY(arena, long, gaps->count + 1);
    for (size_t i = 0; i < gaps->count; i++) {
        lengths_ns[i] = gaps->items[i].until_ns - gaps->items[i].from_ns;
    }
    gsl_sort_long(lengths_ns, 1, gaps->count);
    const bool only_bursts = is_only_bursts(gaps, span);
    int64_t span_ns = span.until_ns - span.from_ns;
    int64_t shortest_ns = INT64_MAX;
    for (size_t i = gaps->count; i > 0; i--) {
        const int64_t longer = (int64_t)(gaps->count - i);
        const int64_t length_ns = lengths_ns[i - 1];
        const bool is_idle = only_bursts
                                 ? gap_is_idle(length_ns, lengths_ns[(gaps->count - 1) / 2], 1)
                                 : (double)longer < MAX_IDLE_GAP_SHARE * (double)requests &&
                                       gap_is_idle(length_ns, span_ns, requests - longer);
        shortest_ns = is_idle ? length_ns : shortest_ns;
        span_ns -= length_ns;
    }
    arena_free(lengths_ns);
    return shortest_ns;
}

int64_t keep_idle_gaps(Arena *arena, TimeRanges *gaps, TimeRange span, int64_t requests)
{
    const int64_t shortest_ns = shortest_idle_ns(arena, gaps, span, requests);
    int64_t idle_ns = 0;
    size_t kept = 0;
    for (size_t i = 0; i < gaps->count; i++) {
        const TimeRange gap = gaps->items[i];
        if (gap.until_ns - gap.from_ns >= shortest_ns) {
            gaps->items[kept++] = gap;
            idle_ns += gap.until_ns - gap.from_ns;
        }
    }
    gaps->count = kept;
    return idle_ns;
}

int64_t busy_periods_idle_ns(Arena *arena, const TimeRanges *periods, int64_t requests)
{
    if (periods->count < 2) {
        return 0;
    }
    const TimeRange *items = periods->items;
    TimeRanges gaps = {0};
    for (size_t i = 1; i < periods->count; i++) {
        VECTOR_PUSH(arena, &gaps, (TimeRange){items[i - 1].until_ns, items[i].from_ns});
    }
    return keep_idle_gaps(
        arena, &gaps, (TimeRange){items[0].from_ns, items[periods->count - 1].until_ns}, requests);
}
