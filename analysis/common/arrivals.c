#include "analysis/common/arrivals.h"

#include "traces/transforms/stream.h"

bool arrival_span(Arena *arena, const Traffic *traffic, ArrivalSpan *span, KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    const KvsimSource source = traffic_timed_source(scratch, traffic);
    *span = (ArrivalSpan){INT64_MAX, -1};
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        if (!request.warmup) {
            span->first_ns = MIN(span->first_ns, request.arrival_ns);
            span->last_ns = MAX(span->last_ns, request.arrival_ns);
        }
    }
    arena_destroy(scratch);
    return next == KVSIM_NEXT_END &&
           (span->last_ns >= 0 ||
            FAIL(error, "no request is left to measure; check --warmup, --from and --until"));
}
