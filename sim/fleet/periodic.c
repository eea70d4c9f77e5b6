/* Keeps periodic events from spinning through a time in which nothing happens. */
#include "sim/fleet/fleet.h"

int64_t periodic_horizon_ns(const Fleet *fleet)
{
    const Events *events = &fleet->world.events;
    /* A search down the heap, past the six periodic events at most and the one that is firing. */
    size_t places[10] = {0};
    size_t count = 1;
    int64_t horizon_ns = PERIODIC_NO_HORIZON;
    while (count > 0) {
        const size_t place = places[--count];
        if (place >= events->heap.count) {
            continue;
        }
        const HeapEntry *entry = &events->heap.items[place];
        if (entry->link == &events->vacancy || event_is_periodic(entry->key)) {
            places[count++] = 2 * place + 1;
            places[count++] = 2 * place + 2;
        } else {
            horizon_ns = MIN(horizon_ns, entry->key.major);
        }
    }
    return horizon_ns;
}

int64_t periodic_turn_from(const Fleet *fleet, int64_t time_ns, int64_t period_ns)
{
    const int64_t from_ns = fleet->world.config.plain_walk ? 0 : time_ns;
    return ceil_div(MAX(from_ns, fleet_now(fleet) + 1), period_ns) * period_ns;
}
