/* One replica in a world of its own, so that any thread can replay it: see partitions.h.
 *
 * It shares no memory that changes with the fleet or with another partition. Requests come in and
 * outcomes go out by value. */
#ifndef SIM_FLEET_PARTITION_H
#define SIM_FLEET_PARTITION_H

#include "sim/engine/replica.h"
#include "sim/fleet/request.h"

/* A request that has been routed. It passes between processors, so it fits one cache line. */
typedef struct {
    int64_t id, row, arrival_ns;
    uint64_t session, adapter;
    int32_t prompt_tokens, output_tokens, max_tokens, priority;
    int32_t span_count;
    bool warmup, has_observed;
} Dispatched;

typedef struct {
    VECTOR(Dispatched) requests;
    VECTOR(Span) spans;             /* of their paths, end to end */
    VECTOR(KvsimObserved) observed; /* of those that have it */
} Inbox;

/* How much of each part of an inbox has been taken. */
typedef struct {
    size_t requests, spans, observed;
} InboxPlace;

/* An outcome, and the event that led to it. */
typedef struct {
    HeapKey key;
    KvsimOutcome outcome;
} HeldOutcome;

typedef VECTOR(HeldOutcome) Outbox;

/* What the partitions that one thread replays have in common. */
typedef struct {
    StepModel step_model;
    Histogram itl_ps;
} ThreadState;

typedef struct {
    World world;
    Fleet *fleet;
    Replica *replica;
    Slab requests;
    PathMaker paths;
    Inbox inbox;
    InboxPlace taken;
    Event arrival; /* the next one; after the last, it marks `end` */
    HeapKey end;
    Outbox outbox;
    KvsimError error; /* if the world has failed */
} Partition;

/* Takes over a replica that has had no request yet. */
NEVER_NULL Partition *partition_create(Fleet *fleet, Replica *replica);

/* Copies a request that has just arrived. */
void inbox_add(Arena *arena, Inbox *inbox, const Request *request);

/* Empties the inbox, fires every event before `end`, and adds the outcomes to the outbox. */
void partition_replay(Partition *partition, HeapKey end, ThreadState *thread);

#endif
