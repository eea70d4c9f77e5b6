/* The event queue. Events are totally ordered: by time, then by phase, then by index. */
#ifndef SIM_ENGINE_EVENTS_H
#define SIM_ENGINE_EVENTS_H

#include "sim/base/heap.h"
#include "sim/base/list.h"
#include "sim/base/numbers.h"

/* Only events from PHASE_TIMER to PHASE_ARRIVAL may read or change a replica from outside. */
typedef enum {
    PHASE_OUTPUT,  /* a step ends; index: the replica */
    PHASE_TIMER,   /* a policy's timer, or a load that ends; index: the replica */
    PHASE_CONTROL, /* the fleet looks at itself or changes */
    PHASE_SAMPLE,
    PHASE_ARRIVAL, /* index: the request's place in the stream */
    PHASE_FORM     /* a batch forms; index: the replica */
} Phase;

/* Embedded in whatever it is about. */
typedef struct Event {
    HeapLink link;
    void (*fire)(struct Event *event);
} Event;

typedef struct {
    Arena *arena;
    Heap heap;
    int64_t now_ns;
    HeapKey reached; /* the latest key fired so far */
    /* Holds the top of the heap while an event fires. Most events schedule another, which then
     * takes that place in one move. */
    HeapLink vacancy;
} Events;

static inline HeapKey event_key(int64_t time_ns, Phase phase, int64_t index)
{
    return (HeapKey){time_ns, (int64_t)phase << 56 | index};
}

/* Schedules the event, or moves it. */
static ALWAYS_INLINE void events_set(Events *events, Event *event, HeapKey key)
{
    if (heap_holds(&events->vacancy) && !heap_holds(&event->link)) {
        heap_replace_top(&events->heap, &event->link, key);
    } else {
        heap_set(events->arena, &events->heap, &event->link, key);
    }
}

static inline void events_cancel(Events *events, Event *event)
{
    if (heap_holds(&event->link)) {
        heap_remove(&events->heap, &event->link);
    }
}

static inline void events_reach(Events *events, HeapKey key)
{
    events->now_ns = key.major;
    if (heap_key_less(events->reached, key)) {
        events->reached = key;
    }
}

/* True if no event is due at this time or before. */
static inline bool events_all_after(const Events *events, int64_t time_ns)
{
    const HeapEntry *items = events->heap.items;
    const size_t count = events->heap.count;
    if (!heap_holds(&events->vacancy)) {
        return count == 0 || items[0].key.major > time_ns;
    }
    return (count < 2 || items[1].key.major > time_ns) &&
           (count < 3 || items[2].key.major > time_ns);
}

/* There must be an event. */
static inline void events_fire_next(Events *events)
{
    HeapEntry *top = events->heap.items;
    Event *event = OWNER_OF(top->link, Event, link);
    events_reach(events, top->key);
    event->link.place = 0;
    events->vacancy.place = 1;
    *top = (HeapEntry){{INT64_MIN, 0}, &events->vacancy};
    event->fire(event);
    if (heap_holds(&events->vacancy)) {
        heap_remove(&events->heap, &events->vacancy);
    }
}

#endif
