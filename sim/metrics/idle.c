#include "sim/metrics/idle.h"

#include <gsl/gsl_sort_long.h>

int64_t keep_idle_gaps(Arena *arena, TimeRanges *gaps, int64_t span_ns, int64_t requests)
{
    long *lengths_ns = ARENA_ARRAY(arena, long, gaps->count + 1);
    for (size_t i = 0; i < gaps->count; i++) {
        lengths_ns[i] = gaps->items[i].until_ns - gaps->items[i].from_ns;
    }
    gsl_sort_long(lengths_ns, 1, gaps->count);
    int64_t shortest_ns = INT64_MAX;
    for (size_t i = gaps->count; i > 0 && gap_is_idle(lengths_ns[i - 1], span_ns, requests); i--) {
        shortest_ns = lengths_ns[i - 1];
        span_ns -= shortest_ns;
    }
    arena_free(lengths_ns);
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
    return keep_idle_gaps(arena, &gaps, items[periods->count - 1].until_ns - items[0].from_ns,
                          requests);
}
