/* A hash map from 64-bit keys to a number or a pointer. A zeroed map is empty. */
#ifndef SIM_BASE_MAP_H
#define SIM_BASE_MAP_H

#include "sim/base/arena.h"

typedef union {
    int64_t number;
    void *pointer;
} MapValue;

typedef struct {
    uint64_t key;
    MapValue value;
    bool used;
} MapSlot;

typedef struct {
    MapSlot *slots; /* walk the used ones to list the map */
    size_t count, capacity;
} Map;

/* The value, or NULL. It stays valid until the next put or removal. */
MapValue *map_find(const Map *map, uint64_t key);
/* The value, added as zero if the key is new. */
NEVER_NULL MapValue *map_put(Arena *arena, Map *map, uint64_t key);
void map_remove(Map *map, uint64_t key);
/* Starts to bring the key's slot into the processor's cache. */
void map_prefetch(const Map *map, uint64_t key);

#endif
