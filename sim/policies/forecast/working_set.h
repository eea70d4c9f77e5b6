/* Working-set admission: holds back a request that misses the cache while starting it would push
 * out prefixes that are expected back soon. Cached requests pass it.
 *
 *     the cache   [ running ][ queued and cached ][ idle, youngest first ... | ... ]
 *                                                        what it would evict ^
 *
 * Holding pays if the prefills that those evictions would cause delay others by more than the hold
 * delays the request. One starts when holding no longer pays, when nothing else can run, or when
 * fairness.h says so. The shortest goes first, unless the oldest is nearly overdue. */
#ifndef SIM_POLICIES_FORECAST_WORKING_SET_H
#define SIM_POLICIES_FORECAST_WORKING_SET_H

#include "sim/policy.h"

typedef struct WorkingSet WorkingSet;

extern const KvsimPart common_working_set;

/* Decides on a request that is about to join the queue. One that is `urgent` is never held. */
void working_set_arrive(WorkingSet *set, const KvsimJob *job, bool urgent);

bool working_set_holds(const WorkingSet *set, const KvsimJob *job);
int64_t working_set_held_count(const WorkingSet *set);

/* What requests on the replica lay claim to, in the largest cache that counts. */
typedef struct {
    int64_t held_blocks;      /* that the held prompts would fill */
    int64_t promised_blocks;  /* that the prefills under way have yet to take */
    int64_t idle_room_blocks; /* left for idle prefixes by all but the held requests */
} CacheClaims;

CacheClaims working_set_claims(const WorkingSet *set);

/* A held request queues as if it had arrived at this time, behind the cached ones. */
int64_t working_set_queue_time_ns(const WorkingSet *set, const KvsimJob *job);

#endif
