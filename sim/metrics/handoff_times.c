#include "sim/metrics/handoff_times.h"

#include "sim/base/numbers.h"

/* Where the decoder allocates first, the wait for that is the decoder's. */
static int64_t prefill_queue_ns(const KvsimOutcome *outcome)
{
    const bool allocated_first = outcome->copy_start_ns <= outcome->scheduled_ns;
    return outcome->scheduled_ns - (allocated_first ? outcome->copy_start_ns : outcome->arrival_ns);
}

static int64_t copy_ns(const KvsimOutcome *outcome)
{
    return outcome->copy_end_ns - MAX(outcome->copy_start_ns, outcome->prefilled_ns);
}

/* The rest of the TTFT: the waits for blocks and for a place in a batch, and the first step. */
static int64_t decode_queue_ns(const KvsimOutcome *outcome)
{
    return outcome->first_token_ns - outcome->arrival_ns - prefill_queue_ns(outcome) -
           (outcome->prefilled_ns - outcome->scheduled_ns) - copy_ns(outcome);
}

void handoff_times_add(HandoffTimes *times, Arena *arena, const KvsimOutcome *outcome)
{
    if (outcome->prefill_replica < 0) {
        times->local_prefills++;
        return;
    }
    sample_add(arena, &times->prefill_queue_ns, prefill_queue_ns(outcome));
    sample_add(arena, &times->prefill_ns, outcome->prefilled_ns - outcome->scheduled_ns);
    sample_add(arena, &times->copy_ns, copy_ns(outcome));
    sample_add(arena, &times->decode_queue_ns, decode_queue_ns(outcome));
}

void handoff_times_summarize(HandoffTimes *times, Arena *arena, KvsimDisaggregationResult *result)
{
    result->prefill_queue_s = sample_summary(arena, &times->prefill_queue_ns, 1e9);
    result->prefill_s = sample_summary(arena, &times->prefill_ns, 1e9);
    result->copy_s = sample_summary(arena, &times->copy_ns, 1e9);
    result->decode_queue_s = sample_summary(arena, &times->decode_queue_ns, 1e9);
    result->local_prefills = times->local_prefills;
}
