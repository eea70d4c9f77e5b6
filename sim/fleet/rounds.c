#include "sim/fleet/check.h"
#include "sim/fleet/fleet.h"

enum {
    FEWEST_REPLICAS = 2,
    ARRIVALS_PER_REPLICA = 64,
    MOST_ARRIVALS = 65536
};

static bool replicas_are_independent(const Fleet *fleet)
{
    const World *world = &fleet->world;
    const KvsimFleet *config = fleet->config;
    for (int32_t level = 0; level < world->level_count; level++) {
        if (world->levels[level].config->fleet_wide) {
            return false;
        }
    }
    return !fleet->routing.spec.router->reads_replicas && !fleet->door.has_limits &&
           config->clients.retries == 0 && config->clients.timeout_ns == 0 &&
           !autoscaler_is_on(&config->autoscaler) && config->event_count == 0 &&
           world->future == NULL && world->observer.moment == NULL;
}

void rounds_init(Fleet *fleet)
{
    const int32_t replicas = fleet->config->replicas;
    if (replicas >= FEWEST_REPLICAS && !fleet->world.config.plain_walk &&
        replicas_are_independent(fleet)) {
        fleet->rounds.hands = ARENA_ARRAY(fleet->world.arena, Hand, replicas);
    }
}

static HeapKey key_of(const Events *events, const Event *event)
{
    return events->heap.items[event->link.place - 1].key;
}

/* The next arrival that is not dealt out, or the next sample. */
static HeapKey end_of_round(const Fleet *fleet)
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
static bool can_deal_next(const Fleet *fleet)
{
    const Intake *intake = &fleet->intake;
    return intake->ahead != NULL && !intake->has_followers && fleet->started &&
           (fleet->measuring || intake->newest->job.warmup) && fleet->sampler.held_until_ns < 0 &&
           !fleet->world.failed &&
           end_of_round(fleet).minor >= event_key(0, PHASE_ARRIVAL, 0).minor;
}

static void deal_next(Fleet *fleet)
{
    Request *request = fleet->intake.newest;
    events_cancel(&fleet->world.events, &request->event);
    intake_advance(fleet, request);
    request->replica = routing_choose(&fleet->routing, request)->number;
    request->next_dealt = NULL;
    Hand *hand = &fleet->rounds.hands[request->replica];
    *(hand->first != NULL ? &hand->last->next_dealt : &hand->first) = request;
    hand->last = request;
}

static void dealt_arrival_fires(Event *event);

static void schedule_dealt(Request *request)
{
    if (request != NULL) {
        request->event.fire = dealt_arrival_fires;
        events_set(&request->fleet->world.events, &request->event,
                   event_key(request->job.view.arrival_ns, PHASE_ARRIVAL, request->row));
        slab_prefetch(&request->fleet->intake.requests, request->next_dealt);
        __builtin_prefetch(request->job.path);
    }
}

static void dealt_arrival_fires(Event *event)
{
    Request *request = OWNER_OF(event, Request, event);
    schedule_dealt(request->next_dealt);
    attempt_arrive_routed(request);
}

static void swap_heaps(Fleet *fleet)
{
    const Heap heap = fleet->world.events.heap;
    fleet->world.events.heap = fleet->rounds.own_events;
    fleet->rounds.own_events = heap;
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
            heap_set(events->arena, &fleet->rounds.own_events, &own[i]->link, key);
        }
    }
    swap_heaps(fleet);
}

static void play_hand(Fleet *fleet, Replica *replica, HeapKey end)
{
    World *world = &fleet->world;
    Rounds *rounds = &fleet->rounds;
    Hand *hand = &rounds->hands[replica->index];
    move_to_other_heap(fleet, replica);
    events_set(&world->events, &rounds->end, end);
    schedule_dealt(hand->first);
    *hand = (Hand){.next_outcome = rounds->outcomes.count};
    while (world->events.heap.items[0].link != &rounds->end.link && !world->failed) {
        events_fire_next(&world->events);
        if (world->config.check_invariants && !world->failed) {
            world->failed = !replica_audit(replica, world->error);
        }
    }
    hand->end_outcome = rounds->outcomes.count;
    events_cancel(&world->events, &rounds->end);
    move_to_other_heap(fleet, replica);
}

static void offer_next_outcome(Fleet *fleet, Hand *hand)
{
    Rounds *rounds = &fleet->rounds;
    if (hand->next_outcome < hand->end_outcome) {
        const HeldOutcome *next = &rounds->outcomes.items[hand->next_outcome];
        heap_set(fleet->world.arena, &rounds->merge, &hand->link, next->key);
        __builtin_prefetch(&next->outcome.observed);
        __builtin_prefetch(next + 1);
    } else {
        heap_remove(&rounds->merge, &hand->link);
    }
}

static void report_in_order(Fleet *fleet)
{
    Rounds *rounds = &fleet->rounds;
    for (int32_t i = 0; i < fleet->config->replicas; i++) {
        offer_next_outcome(fleet, &rounds->hands[i]);
    }
    while (rounds->merge.count > 0) {
        Hand *hand = OWNER_OF(rounds->merge.items[0].link, Hand, link);
        fleet_report(fleet, &rounds->outcomes.items[hand->next_outcome++].outcome);
        offer_next_outcome(fleet, hand);
    }
    rounds->outcomes.count = 0;
}

bool rounds_play(Fleet *fleet)
{
    const int32_t replicas = fleet->config->replicas;
    const int32_t most = MIN(replicas * ARRIVALS_PER_REPLICA, MOST_ARRIVALS);
    int32_t dealt = 0;
    for (; dealt < most && can_deal_next(fleet); dealt++) {
        deal_next(fleet);
    }
    if (dealt == 0 || fleet->world.failed) {
        return dealt > 0;
    }
    Events *events = &fleet->world.events;
    const HeapKey start = events->reached;
    const HeapKey end = end_of_round(fleet);
    HeapKey reached = start;
    fleet->rounds.under_way = true;
    for (int32_t i = 0; i < replicas && !fleet->world.failed; i++) {
        events->reached = start;
        play_hand(fleet, fleet->members.all.items[i]->replica, end);
        reached = heap_key_less(reached, events->reached) ? events->reached : reached;
    }
    fleet->rounds.under_way = false;
    events_reach(events, reached);
    report_in_order(fleet);
    return true;
}
