#include "analysis/common/arrivals.h"

#include "analysis/common/units.h"
#include "traces/transforms/stream.h"

static void add_arrival(Arena *arena, ArrivalSpan *span, int64_t arrival_ns, int64_t min_gap_ns)
{
    if (span->requests++ == 0) {
        span->first_ns = span->last_ns = arrival_ns;
    }
    if (arrival_ns - span->last_ns >= min_gap_ns) {
        VECTOR_PUSH(arena, &span->idle, (TimeRange){span->last_ns, arrival_ns});
    }
    span->last_ns = MAX(span->last_ns, arrival_ns);
}

bool arrival_span(Arena *arena, const Traffic *traffic, ArrivalSpan *span, KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    const KvsimSource source = traffic_timed_source(scratch, traffic);
    /* The step of coarse timestamps is no pause in the traffic. */
    const int64_t min_gap_ns = MAX(MIN_IDLE_NS, 2 * traffic_facts(traffic)->time_step_ns);
    *span = (ArrivalSpan){0};
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        span->all_requests++;
        span->all_tokens += (int64_t)request.prompt_tokens + request.output_tokens;
        span->longest_prompt_tokens = MAX(span->longest_prompt_tokens, request.prompt_tokens);
        if (!request.warmup) {
            add_arrival(arena, span, request.arrival_ns, min_gap_ns);
        }
    }
    span->idle_ns = keep_idle_gaps(scratch, &span->idle, (TimeRange){span->first_ns, span->last_ns},
                                   span->requests);
    int64_t *idle_before_ns = ARENA_ARRAY(arena, int64_t, span->idle.count + 1);
    for (size_t i = 0; i < span->idle.count; i++) {
        const TimeRange *gap = &span->idle.items[i];
        idle_before_ns[i + 1] = idle_before_ns[i] + gap->until_ns - gap->from_ns;
    }
    span->idle_before_ns = idle_before_ns;
    arena_destroy(scratch);
    return next == KVSIM_NEXT_END &&
           (span->requests > 0 ||
            FAIL(error, "no request is left to measure; check --warmup, --from and --until"));
}

/* How many of the gaps have ended by that time. */
static size_t gaps_before(const ArrivalSpan *span, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = span->idle.count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (span->idle.items[middle].until_ns <= time_ns) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

int64_t arrival_span_active_time(const ArrivalSpan *span, int64_t time_ns)
{
    const size_t ended = gaps_before(span, time_ns);
    return (ended < span->idle.count ? MIN(time_ns, span->idle.items[ended].from_ns) : time_ns) -
           span->idle_before_ns[ended];
}

int64_t arrival_span_resumed_ns(const ArrivalSpan *span, int64_t time_ns)
{
    const size_t ended = gaps_before(span, time_ns);
    return ended > 0 ? span->idle.items[ended - 1].until_ns : span->first_ns;
}

void arrival_span_note(Notes *notes, const ArrivalSpan *span)
{
    Arena *arena = notes->arena;
    if (span->idle.count > 0) {
        notes_add(notes,
                  "The trace is idle for %s, in %s. That time is left out: rates, percentiles "
                  "and prices are over the %s with traffic.",
                  show_time(arena, ns_to_s(span->idle_ns)),
                  show_counted(arena, (double)span->idle.count, "gap"),
                  show_time(arena, ns_to_s(arrival_span_active_ns(span))));
    }
}
