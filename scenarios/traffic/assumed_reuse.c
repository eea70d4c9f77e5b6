#include "scenarios/traffic/assumed_reuse.h"

#include <math.h>

#include "traces/measures/sharing.h"
#include "traces/transforms/stream.h"

static const double NOTABLE_MISS = 0.02; /* of the hit rate that was assumed */

enum {
    SHORT_TRACE_REQUESTS = 5000 /* any more reach an assumed hit rate closely */
};

static bool hit_rate_to_assume(const Assumption *assumption, const TrafficOrigin *origin,
                               double *hit_rate, KvsimError *error)
{
    *hit_rate = scenario_number(assumption->scenario, "assume-hit-rate");
    if (!scenario_is(assumption->scenario, "assume-hit-rate", "logged")) {
        return true;
    }
    const TraceFacts *facts = origin->trace != NULL ? trace_facts(origin->trace) : NULL;
    if (facts == NULL || facts->logged_prompt_tokens == 0) {
        return FAIL(error, "--assume-hit-rate logged: no row gives its cached tokens; "
                           "state a share such as 0.4, or map observed_cached_tokens "
                           "with --columns");
    }
    *hit_rate = share_of((double)facts->logged_cached_tokens, (double)facts->logged_prompt_tokens);
    return true;
}

/* A few requests may have no lengths that fit each other, and a slice loses earlier turns. */
static bool check_assumption_reached(const Assumption *assumption, KvsimError *error)
{
    const Pipeline *pipeline = assumption->pipeline;
    const TrafficFacts *facts = assumption->facts;
    const double assumed = facts->assumed_hit_rate;
    const Pipeline slice = {.origins = assumption->origins,
                            .origin_count = 1,
                            .seed = pipeline->seed,
                            .from_ns = pipeline->from_ns,
                            .until_ns = pipeline->until_ns,
                            .limit = pipeline->limit};
    const int64_t requests =
        slice.limit > 0 ? MIN(slice.limit, facts->expected_requests) : facts->expected_requests;
    const bool may_miss = slice.from_ns > 0 || slice.until_ns > 0 ||
                          (requests > 0 && requests <= SHORT_TRACE_REQUESTS);
    if (assumption->origins->reuse == NULL || pipeline->origin_count > 1 || !may_miss) {
        return true;
    }
    Sharing sharing = {.arena = arena_child(assumption->arena)};
    const KvsimSource source = pipeline_source(sharing.arena, &slice);
    KvsimRequest request;
    KvsimNext next;
    while ((next = source_next(&source, &request, error)) == KVSIM_NEXT_REQUEST) {
        sharing_add(&sharing, &request);
    }
    arena_destroy(sharing.arena);
    if (next == KVSIM_NEXT_END && fabs(sharing_hit_rate(&sharing) - assumed) > NOTABLE_MISS) {
        notes_warn(assumption->notes,
                   "%s the made-up conversations reach a hit rate of %.1f%%, not %.1f%%.",
                   slice.from_ns > 0
                       ? "Without their turns before --from (--warmup would keep them),"
                       : "With so few requests,",
                   100 * sharing_hit_rate(&sharing), 100 * assumed);
    }
    return next == KVSIM_NEXT_END;
}

bool assume_reuse(const Assumption *assumption, KvsimError *error)
{
    TrafficFacts *facts = assumption->facts;
    bool assumed = false;
    for (size_t i = 0; i < assumption->pipeline->origin_count; i++) {
        TrafficOrigin *origin = &assumption->origins[i];
        double hit_rate = 0;
        if (origin->trace != NULL ? trace_facts(origin->trace)->identity != 0
                                  : workload_has_identity(origin->workload)) {
            continue;
        }
        if (origin->workload != NULL && workload_clients(origin->workload) > 0) {
            return FAIL(error, "--assume-hit-rate cannot go with a generated closed "
                               "loop: give the workload a \"conversation\"");
        }
        if (!hit_rate_to_assume(assumption, origin, &hit_rate, error)) {
            return false;
        }
        assumed = true;
        if (hit_rate > 0) {
            AssumedReuse *reuse = ARENA_NEW(assumption->arena, AssumedReuse);
            *reuse = reuse_assumed(hit_rate);
            origin->reuse = reuse;
            facts->has_identity = true;
            facts->assumed_hit_rate = MAX(facts->assumed_hit_rate, hit_rate);
        }
        notes_add(assumption->notes,
                  "These results rest on an assumed hit rate: made-up conversations let a cache "
                  "without limit find %.1f%% of the prompt tokens.",
                  100 * hit_rate);
    }
    if (!assumed) {
        return FAIL(
            error,
            "--assume-hit-rate is for traffic with no prefix identity, and this has its own");
    }
    return check_assumption_reached(assumption, error);
}
