/* Partitioned replay, the fleet's fast path: replicas that cannot affect each other take turns.
 *
 * In time order, each event is on another replica than the last, and in a large fleet none of them
 * stays in the processor's cache. But where every feature allows it (see features.h), the arrivals
 * of a window of time can be dispatched in advance, and each replica replayed through the whole
 * window alone. Each sees the same events in the same order, and outcomes are reported afterwards
 * in the order that they would have had, so no result changes. */
#ifndef SIM_FLEET_PARTITIONS_H
#define SIM_FLEET_PARTITIONS_H

#include "sim/fleet/request.h"

/* An outcome, and the event that led to it. */
typedef struct {
    HeapKey key;
    KvsimOutcome outcome;
} HeldOutcome;

/* One replica's part of a window. */
typedef struct {
    Request *first, *last;
    size_t next_outcome, end_outcome;
    HeapLink link;
} Partition;

typedef struct {
    Partition *items; /* by replica; NULL if the replicas are not independent */
    bool under_way;
    Heap own_events; /* of the replica whose turn it is */
    Event end;
    VECTOR(HeldOutcome) outcomes; /* by replica, then in order */
    Heap merge;
} Partitions;

void partitions_init(Fleet *fleet);
/* Replays every event up to some later arrival, if it can. Returns false if it replayed none. */
bool partitions_replay(Fleet *fleet);

#endif
