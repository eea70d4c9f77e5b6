#include "sim/base/map.h"

#include "sim/base/hash.h"

static size_t home_of(const Map *map, uint64_t key)
{
    return hash_mix(key) & (map->capacity - 1);
}

/* The key's slot, or the unused one where it would go. */
static MapSlot *probe(const Map *map, uint64_t key)
{
    size_t index = home_of(map, key);
    while (map->slots[index].used && map->slots[index].key != key) {
        index = (index + 1) & (map->capacity - 1);
    }
    return &map->slots[index];
}

static void grow(Arena *arena, Map *map)
{
    const Map old = *map;
    const size_t capacity = old.capacity == 0 ? 16 : 2 * old.capacity;
    map->slots = arena_alloc_table(arena, capacity, sizeof(MapSlot));
    map->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].used) {
            *probe(map, old.slots[i].key) = old.slots[i];
        }
    }
    arena_free(old.slots);
}

MapValue *map_find(const Map *map, uint64_t key)
{
    if (map->count == 0) {
        return NULL;
    }
    MapSlot *slot = probe(map, key);
    return slot->used ? &slot->value : NULL;
}

MapValue *map_put(Arena *arena, Map *map, uint64_t key)
{
    if (3 * (map->count + 1) > 2 * map->capacity) {
        grow(arena, map);
    }
    MapSlot *slot = probe(map, key);
    if (!slot->used) {
        *slot = (MapSlot){.key = key, .used = true};
        map->count++;
    }
    return &slot->value;
}

void map_remove(Map *map, uint64_t key)
{
    if (map_find(map, key) == NULL) {
        return;
    }
    /* Later entries move back into the hole, so probing needs no tombstones. */
    const size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key) - map->slots);
    for (size_t next = (hole + 1) & mask; map->slots[next].used; next = (next + 1) & mask) {
        const size_t home = home_of(map, map->slots[next].key);
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].used = false;
    map->count--;
}

void map_prefetch(const Map *map, uint64_t key)
{
    if (map->capacity > 0) {
        __builtin_prefetch(&map->slots[home_of(map, key)]);
    }
}
