#include "sim/fleet/fleet.h"

enum {
    MIN_REPLICAS = 2,
    ARRIVALS_PER_REPLICA = 64,
    MAX_ARRIVALS = 65536
};

void partitions_init(Fleet *fleet)
{
    const int32_t replicas = (int32_t)fleet->members.count;
    if (replicas >= MIN_REPLICAS && !fleet->world.config.plain_walk &&
        features_allow_partitions(fleet)) {
        fleet->partitions.items = ARENA_ARRAY(fleet->world.arena, Partition, replicas);
    }
}

static HeapKey key_of(const Events *events, const Event *event)
{
    return events->heap.items[event->link.place - 1].key;
}

/* The next arrival that is not dispatched, or the next sample. */
static HeapKey end_of_window(const Fleet *fleet)
{
    const Events *events = &fleet->world.events;
    const HeapKey arrival = key_of(events, &fleet->intake.newest->event);
    const Event *sample = &fleet->sampler.event;
    return heap_holds(&sample->link) && heap_key_less(key_of(events, sample), arrival)
               ? key_of(events, sample)
               : arrival;
}

/* The first and last arrivals, the first after the warm-up, and one that wakes the sampler all look
 * at the whole fleet. A follower's arrival depends on a replica. */
static bool can_dispatch_next(const Fleet *fleet)
{
    const Intake *intake = &fleet->intake;
    return intake->ahead != NULL && !intake_pauses_next(intake) && !intake->has_followers &&
           fleet->started && (fleet->measuring || intake->newest->job.warmup) &&
           fleet->sampler.held_until_ns < 0 && !fleet->world.failed &&
           end_of_window(fleet).minor >= event_key(0, PHASE_ARRIVAL, 0).minor;
}

static void dispatch_next(Fleet *fleet)
{
    Request *request = fleet->intake.newest;
    events_cancel(&fleet->world.events, &request->event);
    intake_advance(fleet, request);
    request->replica = routing_choose(&fleet->groups[0].routing, request)->number;
    request->next_dispatched = NULL;
    Partition *partition = &fleet->partitions.items[request->replica];
    *(partition->first != NULL ? &partition->last->next_dispatched : &partition->first) = request;
    partition->last = request;
}

static void dispatched_arrival_fires(Event *event);

static void schedule_dispatched(Request *request)
{
    if (request != NULL) {
        request->event.fire = dispatched_arrival_fires;
        events_set(&request->fleet->world.events, &request->event,
                   event_key(request->job.view.arrival_ns, PHASE_ARRIVAL, request->row));
        slab_prefetch(&request->fleet->intake.requests, request->next_dispatched);
        __builtin_prefetch(request->job.path);
    }
}

static void dispatched_arrival_fires(Event *event)
{
    Request *request = OWNER_OF(event, Request, event);
    schedule_dispatched(request->next_dispatched);
    attempt_arrive_routed(request);
}

static void swap_heaps(Fleet *fleet)
{
    const Heap heap = fleet->world.events.heap;
    fleet->world.events.heap = fleet->partitions.own_events;
    fleet->partitions.own_events = heap;
}

/* Moves the replica's events from the heap that is in use to the other, and puts that in use. */
static void move_to_other_heap(Fleet *fleet, Replica *replica)
{
    Events *events = &fleet->world.events;
    Event *const own[] = {&replica->step_end, &replica->form, &replica->timer};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (heap_holds(&own[i]->link)) {
            const HeapKey key = key_of(events, own[i]);
            events_cancel(events, own[i]);
            heap_set(events->arena, &fleet->partitions.own_events, &own[i]->link, key);
        }
    }
    swap_heaps(fleet);
}

static void replay_partition(Fleet *fleet, Replica *replica, HeapKey end)
{
    World *world = &fleet->world;
    Partitions *partitions = &fleet->partitions;
    Partition *partition = &partitions->items[replica->index];
    move_to_other_heap(fleet, replica);
    events_set(&world->events, &partitions->end, end);
    schedule_dispatched(partition->first);
    *partition = (Partition){.next_outcome = partitions->outcomes.count};
    while (world->events.heap.items[0].link != &partitions->end.link && !world->failed) {
        events_fire_next(&world->events);
        if (world->config.check_invariants && !world->failed) {
            world->failed = !replica_audit(replica, world->error);
        }
    }
    partition->end_outcome = partitions->outcomes.count;
    events_cancel(&world->events, &partitions->end);
    move_to_other_heap(fleet, replica);
}

static void offer_next_outcome(Fleet *fleet, Partition *partition)
{
    Partitions *partitions = &fleet->partitions;
    if (partition->next_outcome < partition->end_outcome) {
        const HeldOutcome *next = &partitions->outcomes.items[partition->next_outcome];
        heap_set(fleet->world.arena, &partitions->merge, &partition->link, next->key);
        __builtin_prefetch(&next->outcome.observed);
        __builtin_prefetch(next + 1);
    } else {
        heap_remove(&partitions->merge, &partition->link);
    }
}

static void report_in_order(Fleet *fleet)
{
    Partitions *partitions = &fleet->partitions;
    for (int32_t i = 0; i < (int32_t)fleet->members.count; i++) {
        offer_next_outcome(fleet, &partitions->items[i]);
    }
    while (partitions->merge.count > 0) {
        Partition *partition = OWNER_OF(partitions->merge.items[0].link, Partition, link);
        fleet_report(fleet, &partitions->outcomes.items[partition->next_outcome++].outcome);
        offer_next_outcome(fleet, partition);
    }
    partitions->outcomes.count = 0;
}

bool partitions_replay(Fleet *fleet)
{
    const int32_t replicas = (int32_t)fleet->members.count;
    const int32_t max_arrivals = MIN(replicas * ARRIVALS_PER_REPLICA, MAX_ARRIVALS);
    int32_t dispatched = 0;
    for (; dispatched < max_arrivals && can_dispatch_next(fleet); dispatched++) {
        dispatch_next(fleet);
    }
    if (dispatched == 0 || fleet->world.failed) {
        return dispatched > 0;
    }
    Events *events = &fleet->world.events;
    const HeapKey start = events->reached;
    const HeapKey end = end_of_window(fleet);
    HeapKey reached = start;
    fleet->partitions.under_way = true;
    for (int32_t i = 0; i < replicas && !fleet->world.failed; i++) {
        events->reached = start;
        replay_partition(fleet, fleet->members.items[i]->replica, end);
        reached = heap_key_less(reached, events->reached) ? events->reached : reached;
    }
    fleet->partitions.under_way = false;
    events_reach(events, reached);
    report_in_order(fleet);
    return true;
}
