#include "analysis/common/arrivals.h"

#include "analysis/common/units.h"
#include "traces/transforms/stream.h"

bool arrival_span(Arena *arena, const Traffic *traffic, ArrivalSpan *span, KvsimError *error)
{
    Arena *scratch = arena_child(arena);
    const KvsimSource source = traffic_timed_source(scratch, traffic);
    *span = arrival_span_start(traffic_facts(traffic)->time_step_ns);
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        arrival_span_add(arena, span, &request);
    }
    arrival_span_finish(arena, span);
    arena_destroy(scratch);
    return next == KVSIM_NEXT_END &&
           (span->requests > 0 ||
            FAIL(error, "no request is left to measure; check --warmup, --from and --until"));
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
