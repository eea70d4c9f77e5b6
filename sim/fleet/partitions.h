/* Partitioned replay, the fleet's fast path: replicas that cannot affect each other run apart.
 *
 * In time order, each event is on another replica than the last, so none stays in the processor's
 * cache and no second thread can help. But where every feature allows it (see features.h), the
 * fleet only routes its arrivals, and each replica is replayed later, alone, through a window of
 * many. It sees the same events in the same order, and the outcomes are reported in the order that
 * they would have had, so no result changes.
 *
 *     the caller's thread   report 1, dispatch 3, replay 2 | report 2, dispatch 4, replay 3 | ...
 *     other threads         replay 2                       | replay 3                       | ...
 *
 * The windows are the same on any number of threads. Whatever looks at the replicas calls
 * partitions_catch_up() first. Every function here does nothing if the replicas are not apart. */
#ifndef SIM_FLEET_PARTITIONS_H
#define SIM_FLEET_PARTITIONS_H

#include "sim/fleet/partition.h"

typedef struct Partitions Partitions;

/* Before the first request. Sets the fleet's `partitions` if its replicas can run apart. */
void partitions_start(Fleet *fleet);
/* Passes on a copy of a request that has just arrived. The replicas must be apart. */
void partitions_dispatch(Fleet *fleet, int32_t replica, const Request *request);
/* Brings the replicas, and the fleet's counts, up to the event that is firing. */
void partitions_catch_up(Fleet *fleet);
/* The same, and returns the replicas to the fleet's own events for the rest of the run. */
void partitions_end(Fleet *fleet);

#endif
