#include "traces/measures/arrival_span.h"

#include "traces/source.h"

ArrivalSpan arrival_span_start(int64_t time_step_ns)
{
    return (ArrivalSpan){.min_gap_ns = MAX(MIN_IDLE_NS, 2 * time_step_ns)};
}

void arrival_span_add(Arena *arena, ArrivalSpan *span, const KvsimRequest *request)
{
    const int64_t arrival_ns = request->arrival_ns;
    span->all_requests++;
    span->all_tokens += (int64_t)request->prompt_tokens + request->output_tokens;
    span->longest_prompt_tokens = MAX(span->longest_prompt_tokens, request->prompt_tokens);
    if (request->warmup) {
        return;
    }
    if (span->requests++ == 0) {
        span->first_ns = span->last_ns = arrival_ns;
    }
    if (arrival_ns - span->last_ns >= span->min_gap_ns) {
        VECTOR_PUSH(arena, &span->idle, (TimeRange){span->last_ns, arrival_ns});
    }
    span->last_ns = MAX(span->last_ns, arrival_ns);
}

void arrival_span_finish(Arena *arena, ArrivalSpan *span)
{
    span->idle_ns = keep_idle_gaps(arena, &span->idle, (TimeRange){span->first_ns, span->last_ns},
                                   span->requests);
    int64_t *idle_before_ns = ARENA_ARRAY(arena, int64_t, span->idle.count + 1);
    for (size_t i = 0; i < span->idle.count; i++) {
        const TimeRange *gap = &span->idle.items[i];
        idle_before_ns[i + 1] = idle_before_ns[i] + gap->until_ns - gap->from_ns;
    }
    span->idle_before_ns = idle_before_ns;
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

typedef struct {
    KvsimSource input;
    const ArrivalSpan *span;
} GapCloser;

static KvsimNext next_without_gaps(void *context, KvsimRequest *request, KvsimError *error)
{
    const GapCloser *closer = context;
    const KvsimNext next = source_next(&closer->input, request, error);
    if (next == KVSIM_NEXT_REQUEST) {
        request->arrival_ns = arrival_span_active_time(closer->span, request->arrival_ns);
    }
    return next;
}

KvsimSource without_idle_gaps(Arena *arena, KvsimSource input, const ArrivalSpan *span)
{
    GapCloser *closer = ARENA_NEW(arena, GapCloser);
    *closer = (GapCloser){input, span};
    return (KvsimSource){.context = closer, .next = next_without_gaps};
}
