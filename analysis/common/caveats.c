#include "analysis/common/caveats.h"

#include <inttypes.h>

#include "scenarios/fleet/policies.h"
#include "sim/base/numbers.h"

/* A replica is singled out if it has this many times the others' mean preemptions, and no few. */
#define HOT_REPLICA_RATIO 10
#define HOT_REPLICA_PREEMPTIONS 10
/* Leaving out this share of the requests can hide all of a p99. */
#define NOTABLE_LOST_SHARE 0.01

void caveats_of_method(Notes *notes, const char *policy, const KvsimResult *result)
{
    if (result->sees_future) {
        policy_note_sees_future(notes, policy);
    }
    if (!result->exact_percentiles) {
        notes_add(notes, "Past a million requests, percentiles come from a sketch, within 0.5%%.");
    }
}

void caveats_of_losses(Notes *notes, const char *policy, const KvsimResult *result)
{
    const int64_t offered = result->requests.offered;
    const int64_t lost = offered - result->requests.completed;
    if (share_of((double)lost, (double)offered) >= NOTABLE_LOST_SHARE) {
        notes_add(notes,
                  "Under %s, %" PRId64 " of the %" PRId64 " requests did not complete. The "
                  "percentiles leave them out, so losing requests can look like a gain.",
                  policy, lost, offered);
    }
}

static void note_hot_replica(Notes *notes, const char *policy, const KvsimResult *result)
{
    int32_t worst = 0;
    for (int32_t i = 1; i < result->replica_count; i++) {
        worst = result->replicas[i].preemptions > result->replicas[worst].preemptions ? i : worst;
    }
    const int64_t others = result->replica_count - 1;
    const int64_t own = others > 0 ? result->replicas[worst].preemptions : 0;
    if (own >= HOT_REPLICA_PREEMPTIONS &&
        own * others >= HOT_REPLICA_RATIO * (result->preemptions - own)) {
        notes_add(notes,
                  "Under %s, replica %d alone had %" PRId64 " of the %" PRId64 " preemptions.",
                  policy, worst, own, result->preemptions);
    }
}

void caveats_of_fleet(Notes *notes, const char *policy, const KvsimResult *result)
{
    note_hot_replica(notes, policy, result);
    if (result->fleet.sessionless >= MAX(result->requests.offered, 1)) {
        notes_warn(notes, "These requests name no session, so the session router took turns "
                          "as round-robin does; prefix-aware follows their prompts instead.");
    }
    if (result->fleet.missed_events > 0) {
        notes_warn(notes, "A --replica-event had no effect: it came after the last request "
                          "had ended, or its replica was not there.");
    }
}
