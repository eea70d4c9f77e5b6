#include "tests/reference/difference.h"

#include <inttypes.h>
#include <math.h>

#include "sim/base/numbers.h"
#include "sim/base/text.h"

typedef struct {
    Arena *arena;
    double tolerance;  /* relative, for fractions */
    const char *found; /* the first difference */
} Comparison;

static void compare_integers(Comparison *comparison, const char *name, int64_t one, int64_t other)
{
    if (comparison->found == NULL && one != other) {
        comparison->found =
            text_format(comparison->arena, "%s: %" PRId64 " against %" PRId64, name, one, other);
    }
}

static void compare_fractions(Comparison *comparison, const char *name, double one, double other)
{
    if (comparison->found == NULL && !(fabs(one - other) <= comparison->tolerance * fabs(one))) {
        comparison->found =
            text_format(comparison->arena, "%s: %.17g against %.17g", name, one, other);
    }
}

/* Compares a field of the variables `one` and `other`. */
#define SAME(field)                                                                                \
    _Generic(one->field, double                                                                    \
             : compare_fractions, default                                                          \
             : compare_integers)(comparison, #field, one->field, other->field)

/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name cannot be bracketed */
#define SAME_DISTRIBUTION(field)                                                                   \
    (SAME(field.count), SAME(field.mean), SAME(field.p50), SAME(field.p90), SAME(field.p95),       \
     SAME(field.p99), SAME(field.max))

#define SAME_COUNTS(field)                                                                         \
    (SAME(field.offered), SAME(field.completed), SAME(field.rejected), SAME(field.timed_out),      \
     SAME(field.retried), SAME(field.within_slo))
/* NOLINTEND(bugprone-macro-parentheses) */

/* ---- Outcomes ---- */

static void compare_outcome(Comparison *comparison, const KvsimOutcome *one,
                            const KvsimOutcome *other)
{
    SAME(arrival_ns), SAME(replica), SAME(scheduled_ns), SAME(cached_tokens), SAME(first_token_ns);
    SAME(preemptions), SAME(end), SAME(finish_ns), SAME(output_tokens);
    SAME(id), SAME(prompt_tokens), SAME(priority), SAME(attempt), SAME(warmup);
}

static const char *difference_in_outcome(Arena *arena, const KvsimOutcome *one,
                                         const KvsimOutcome *other)
{
    Comparison comparison = {.arena = arena};
    compare_outcome(&comparison, one, other);
    return comparison.found == NULL
               ? NULL
               : text_format(arena, "request %" PRId64 ", %s", one->id, comparison.found);
}

static const char *failure_of(const TrialReplay *one, const TrialReplay *other)
{
    return one->failure != NULL ? one->failure : other->failure;
}

const char *difference_in_outcomes(Arena *arena, const TrialReplay *one, const TrialReplay *other)
{
    const char *found = failure_of(one, other);
    for (int32_t i = 0; found == NULL && i < one->count; i++) {
        found = difference_in_outcome(arena, &one->outcomes[i], &other->outcomes[i]);
    }
    return found;
}

/* ---- Results ---- */

static void compare_plain_totals(Comparison *comparison, const KvsimResult *one,
                                 const KvsimResult *other)
{
    SAME(requests.offered), SAME(requests.completed), SAME(requests.rejected);
    for (int end = 0; end < KVSIM_END_COUNT; end++) {
        SAME(ends[end]);
    }
    SAME(preemptions), SAME(evictions), SAME(recomputed_tokens), SAME(steps), SAME(peak_running);
    SAME(prompt_tokens), SAME(cached_tokens), SAME(output_tokens), SAME(prefix_hit_rate);
    SAME(duration_s), SAME(output_tokens_per_s), SAME(itl_s.count), SAME(itl_s.mean);
    SAME(block_utilization_mean), SAME(block_utilization_peak);
}

static void compare_other_totals(Comparison *comparison, const KvsimResult *one,
                                 const KvsimResult *other)
{
    SAME_COUNTS(requests);
    SAME(sees_future), SAME(exact_percentiles), SAME(goodput_per_s), SAME(reserved_share);
    SAME(cached_share), SAME(swaps), SAME(failed_allocations), SAME(peak_waiting), SAME(gpu_busy);
    SAME(replica_seconds), SAME(completed_prompt_tokens), SAME(adapter_loads);
    SAME(accepted_draft_tokens), SAME(rejected_draft_tokens);
    SAME_DISTRIBUTION(queue_delay_s), SAME_DISTRIBUTION(ttft_s), SAME_DISTRIBUTION(tpot_s);
    SAME_DISTRIBUTION(itl_s), SAME_DISTRIBUTION(prefill_s), SAME_DISTRIBUTION(decode_s);
    SAME_DISTRIBUTION(latency_s);
    for (int wait = 0; wait < KVSIM_WAIT_COUNT; wait++) {
        SAME(wait_share[wait]);
    }
    SAME(tail_queue_s), SAME(tail_prefill_s), SAME(tail_decode_s);
    SAME(queue_growth), SAME(final_backlog), SAME(overloaded);
    SAME(forecasts), SAME(forecast_error_blocks), SAME(naive_error_blocks);
}

static void compare_breakdowns(Comparison *comparison, const KvsimResult *one,
                               const KvsimResult *other)
{
    SAME(replica_count), SAME(class_count);
    for (int cause = 0; cause < KVSIM_REFUSAL_COUNT; cause++) {
        SAME(fleet.refusals[cause]);
    }
    SAME(fleet.rerouted), SAME(fleet.low_water_s), SAME(fleet.emergency_s), SAME(fleet.started);
    SAME(fleet.drained), SAME(fleet.failed), SAME(fleet.peak_replicas), SAME(fleet.missed_events);
    for (int32_t i = 0; comparison->found == NULL && i < one->replica_count; i++) {
        SAME(replicas[i].requests), SAME(replicas[i].completed), SAME(replicas[i].preemptions);
        SAME(replicas[i].evictions), SAME(replicas[i].lowest_free_blocks);
        SAME(replicas[i].peak_waiting), SAME(replicas[i].peak_running);
        SAME(replicas[i].prefix_hit_rate), SAME(replicas[i].block_utilization);
        SAME(replicas[i].gpu_busy), SAME(replicas[i].serving_s);
    }
    for (int32_t i = 0; comparison->found == NULL && i < one->class_count; i++) {
        SAME(classes[i].priority), SAME_COUNTS(classes[i].requests);
        SAME_DISTRIBUTION(classes[i].ttft_s), SAME_DISTRIBUTION(classes[i].latency_s);
    }
    for (int i = 0; i < KVSIM_MAX_TIERS; i++) {
        SAME(tiers[i].capacity_blocks), SAME(tiers[i].peak_blocks), SAME(tiers[i].hit_tokens);
        SAME(tiers[i].declined_tokens), SAME(tiers[i].read_bytes), SAME(tiers[i].written_bytes);
        SAME(tiers[i].operations), SAME(tiers[i].evictions), SAME(tiers[i].dropped_blocks);
        SAME(tiers[i].wait_s), SAME(tiers[i].busy);
    }
}

const char *difference_from_reference(Arena *arena, const TrialReplay *engine,
                                      const TrialReplay *reference)
{
    Comparison comparison = {arena, 1e-12, difference_in_outcomes(arena, engine, reference)};
    if (comparison.found == NULL) {
        compare_plain_totals(&comparison, engine->result, reference->result);
    }
    return comparison.found;
}

const char *difference_in_results(Arena *arena, const TrialReplay *one, const TrialReplay *other)
{
    Comparison comparison = {arena, 0, difference_in_outcomes(arena, one, other)};
    if (comparison.found == NULL) {
        compare_plain_totals(&comparison, one->result, other->result);
        compare_other_totals(&comparison, one->result, other->result);
        compare_breakdowns(&comparison, one->result, other->result);
    }
    return comparison.found;
}

/* ---- What an observer sees ---- */

static void compare_moment(Comparison *comparison, const KvsimMoment *one, const KvsimMoment *other)
{
    SAME(time_ns), SAME(kind), SAME(id), SAME(other_id), SAME(tokens), SAME(blocks);
    SAME(waiting), SAME(wait);
}

/* The replica's next moment before the time, or one at time -1. */
static KvsimMoment next_moment(const TrialReplay *replay, size_t *place, int32_t replica,
                               int64_t time_ns)
{
    while (*place < replay->moments.count) {
        const KvsimMoment *moment = &replay->moments.items[(*place)++];
        if (moment->replica == replica && moment->time_ns < time_ns) {
            return *moment;
        }
    }
    return (KvsimMoment){.time_ns = -1};
}

static const char *difference_in_moments(Arena *arena, const TrialReplay *one,
                                         const TrialReplay *other, int32_t replica, int64_t time_ns)
{
    size_t places[2] = {0, 0};
    while (places[0] < one->moments.count || places[1] < other->moments.count) {
        const KvsimMoment moment = next_moment(one, &places[0], replica, time_ns);
        const KvsimMoment counterpart = next_moment(other, &places[1], replica, time_ns);
        Comparison comparison = {.arena = arena};
        compare_moment(&comparison, &moment, &counterpart);
        if (comparison.found != NULL) {
            return text_format(arena,
                               "moment of kind %d for request %" PRId64 " at %" PRId64 ", %s",
                               moment.kind, moment.id, moment.time_ns, comparison.found);
        }
    }
    return NULL;
}

const char *difference_before(Arena *arena, const TrialReplay *one, const TrialReplay *other,
                              int64_t time_ns)
{
    const char *found = failure_of(one, other);
    for (int32_t i = 0;
         found == NULL && i < MAX(one->result->replica_count, other->result->replica_count); i++) {
        found = difference_in_moments(arena, one, other, i, time_ns);
    }
    for (int32_t i = 0; found == NULL && i < MIN(one->count, other->count); i++) {
        if (MIN(one->outcomes[i].finish_ns, other->outcomes[i].finish_ns) < time_ns) {
            found = difference_in_outcome(arena, &one->outcomes[i], &other->outcomes[i]);
        }
    }
    return found;
}

static void compare_sample(Comparison *comparison, const KvsimSample *one, const KvsimSample *other)
{
    SAME(time_ns), SAME(rejected), SAME(replica_count);
    for (int32_t i = 0; comparison->found == NULL && i < one->replica_count; i++) {
        SAME(replicas[i].serving), SAME(replicas[i].active_blocks);
        SAME(replicas[i].reserved_blocks), SAME(replicas[i].cached_blocks);
        SAME(replicas[i].empty_blocks), SAME(replicas[i].running), SAME(replicas[i].waiting);
        SAME(replicas[i].peak_active_blocks), SAME(replicas[i].peak_waiting);
        SAME(replicas[i].forecast_blocks), SAME(replicas[i].demand_blocks);
        SAME(replicas[i].preemptions), SAME(replicas[i].evictions), SAME(replicas[i].output_tokens);
    }
    for (int i = 0; i < KVSIM_MAX_TIERS; i++) {
        SAME(tier_used_bytes[i]), SAME(tier_read_bytes[i]), SAME(tier_written_bytes[i]);
    }
}

const char *difference_in_samples(Arena *arena, const TrialReplay *one, const TrialReplay *other)
{
    Comparison comparison = {arena, 0, failure_of(one, other)};
    compare_integers(&comparison, "samples", (int64_t)one->samples.count,
                     (int64_t)other->samples.count);
    for (size_t i = 0; comparison.found == NULL && i < one->samples.count; i++) {
        compare_sample(&comparison, &one->samples.items[i], &other->samples.items[i]);
        if (comparison.found != NULL) {
            return text_format(arena, "sample at %" PRId64 ", %s", one->samples.items[i].time_ns,
                               comparison.found);
        }
    }
    return comparison.found;
}
