#include "sim/base/slab.h"

#include "sim/base/numbers.h"

enum {
    MAX_ITEMS_PER_REFILL = 256
};

void *slab_refill(Slab *slab)
{
    const size_t count = MIN(slab->made + 4, (size_t)MAX_ITEMS_PER_REFILL);
    char *items = arena_resize(slab->arena, NULL, count, slab->item_bytes);
    for (size_t i = 0; i < count; i++) {
        void *next = i + 1 < count ? items + (i + 1) * slab->item_bytes : NULL;
        *(void **)(void *)(items + i * slab->item_bytes) = next;
    }
    slab->made += count;
    return items;
}
