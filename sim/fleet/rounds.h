/* The fleet's fast path: replicas that cannot affect each other take turns.
 *
 * In time order, each event is on another replica than the last, and in a large fleet none of them
 * stays in the processor's cache. But where routing does not look at the replicas and nothing else
 * ties them together, a round of arrivals can be dealt out in advance, and each replica run through
 * the whole round alone. Each sees the same events in the same order, and outcomes are reported
 * afterwards in the order that they would have had, so no result changes. */
#ifndef SIM_FLEET_ROUNDS_H
#define SIM_FLEET_ROUNDS_H

#include "sim/fleet/request.h"

/* An outcome, and the event that led to it. */
typedef struct {
    HeapKey key;
    KvsimOutcome outcome;
} HeldOutcome;

/* One replica's part of a round. */
typedef struct {
    Request *first, *last;
    size_t next_outcome, end_outcome;
    HeapLink link;
} Hand;

typedef struct {
    Hand *hands; /* by replica; NULL if the replicas are not independent */
    bool under_way;
    Heap own_events; /* of the replica whose turn it is */
    Event end;
    VECTOR(HeldOutcome) outcomes; /* by replica, then in order */
    Heap merge;
} Rounds;

void rounds_init(Fleet *fleet);
/* Plays every event up to some later arrival, if it can. Returns false if it played none. */
bool rounds_play(Fleet *fleet);

#endif
