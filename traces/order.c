#include "traces/order.h"

#include <stdlib.h>

#include "sim/base/map.h"

/* A chain is a row with a time, and the rows that wait one after another behind it. */
typedef struct {
    int64_t time_ns; /* its own at first, and then its chain's */
    int64_t chain;   /* the offset of the chain's first row */
    int64_t rank;    /* within the chain */
    StorePlace place;
} SortEntry;

typedef struct {
    Arena *arena;
    StoreCursor cursor;
    bool day_first;
    SortEntry *entries;
    size_t count;
    bool any_waits;
    Map sessions, names; /* to the last entry that had each */
    OrderCounts *counts;
} Order;

static int compare_entries(const void *first, const void *second)
{
    const SortEntry *a = first;
    const SortEntry *b = second;
    if (a->time_ns != b->time_ns) {
        return a->time_ns < b->time_ns ? -1 : 1;
    }
    return a->chain != b->chain ? (a->chain > b->chain) - (a->chain < b->chain)
                                : (a->rank > b->rank) - (a->rank < b->rank);
}

static bool read_entry(Order *order, const SortEntry *entry, Row *row, KvsimError *error)
{
    order->cursor.place = entry->place;
    if (store_next(&order->cursor, row, error) != KVSIM_NEXT_REQUEST) {
        return false;
    }
    row->arrival_ns += order->day_first ? row->day_first_ns : 0;
    row->day_first_ns = 0;
    return true;
}

/* The entry that a waiting row names, or NULL. */
static SortEntry *awaited(const Order *order, const Row *row)
{
    const MapValue *found = row->waits_for != 0 ? map_find(&order->names, row->waits_for) : NULL;
    if (found == NULL && row->session != 0) {
        found = map_find(&order->sessions, row->session);
    }
    return row->waits && found != NULL ? found->pointer : NULL;
}

static void remember(Order *order, const Row *row, SortEntry *entry)
{
    if (row->session != 0) {
        map_put(order->arena, &order->sessions, row->session)->pointer = entry;
    }
    if (row->name != 0) {
        map_put(order->arena, &order->names, row->name)->pointer = entry;
    }
}

/* Lists the rows. One that waits and has no time of its own, or only a 0, sorts with the last turn
 * above it in the file. */
static bool list_rows(Order *order, KvsimError *error)
{
    for (size_t i = 0; i < order->count; i++) {
        SortEntry *entry = &order->entries[i];
        Row row;
        entry->place = order->cursor.place;
        if (!read_entry(order, entry, &row, error)) {
            return false;
        }
        entry->time_ns = row.arrival_ns;
        entry->chain = entry->place.offset;
        const SortEntry *above = awaited(order, &row);
        if (row.follows && i > 0) {
            *entry =
                (SortEntry){entry[-1].time_ns, entry[-1].chain, entry[-1].rank + 1, entry->place};
        } else if (above != NULL && (!row.timed || row.arrival_ns == 0)) {
            entry->time_ns = above->time_ns;
        }
        order->any_waits |= row.waits;
        remember(order, &row, entry);
    }
    return true;
}

/* Goes through the rows by time, and moves each that waits to the end of a chain. */
static bool link_chains(Order *order, KvsimError *error)
{
    Map tails = {0}; /* from a chain to its last entry */
    order->sessions = order->names = (Map){0};
    for (size_t i = 0; i < order->count; i++) {
        SortEntry *entry = &order->entries[i];
        Row row;
        if (!read_entry(order, entry, &row, error)) {
            return false;
        }
        const SortEntry *above = entry->rank > 0 ? entry - 1 : awaited(order, &row);
        const MapValue *tail = above != NULL ? map_find(&tails, above->chain) : NULL;
        const SortEntry *last = tail != NULL ? tail->pointer : above;
        order->counts->branches += last != above;
        order->counts->orphans += above == NULL && row.waits && !row.timed;
        if (last != NULL && (last == above || !row.timed)) {
            *entry = (SortEntry){last->time_ns, last->chain, last->rank + 1, entry->place};
            map_put(order->arena, &tails, entry->chain)->pointer = entry;
        }
        remember(order, &row, entry);
    }
    return true;
}

static bool copy_rows(Order *order, Store *to, KvsimError *error)
{
    for (size_t i = 0; i < order->count; i++) {
        Row row;
        if (!read_entry(order, &order->entries[i], &row, error)) {
            return false;
        }
        row.follows = order->entries[i].rank > 0;
        row.arrival_ns = row.timed ? row.arrival_ns : order->entries[i].time_ns;
        row.waits = false;
        row.name = row.waits_for = 0;
        if (!store_add(to, &row, error)) {
            return false;
        }
    }
    return true;
}

static bool sort_and_copy(Order *order, Store *to, KvsimError *error)
{
    if (!store_load_all(&order->cursor, error) || !list_rows(order, error)) {
        return false;
    }
    qsort(order->entries, order->count, sizeof(SortEntry), compare_entries);
    if (order->any_waits) {
        if (!link_chains(order, error)) {
            return false;
        }
        qsort(order->entries, order->count, sizeof(SortEntry), compare_entries);
    }
    return copy_rows(order, to, error);
}

bool order_rows(const Store *from, bool day_first, Store *to, OrderCounts *counts,
                KvsimError *error)
{
    Arena *arena = arena_child(from->arena);
    Order order = {.arena = arena,
                   .cursor = {.arena = arena, .store = from},
                   .day_first = day_first,
                   .entries = ARENA_ARRAY(arena, SortEntry, from->rows),
                   .count = (size_t)from->rows,
                   .counts = counts};
    const bool done = sort_and_copy(&order, to, error);
    arena_destroy(arena);
    return done;
}
