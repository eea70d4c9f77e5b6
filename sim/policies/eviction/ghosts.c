#include "sim/policies/eviction/ghosts.h"

#include "sim/base/list.h"
#include "sim/base/map.h"
#include "sim/base/numbers.h"
#include "sim/policies/instance.h"

/* Consecutive blocks that were evicted one after another. A cache is filled again from where its
 * copy of a prefix ends, so a ghost is only ever looked for by its first block. */
typedef struct {
    Link link;
    Path *path;
    int32_t first_block, end_block;
    int32_t list;
} Ghost;

struct Ghosts {
    Arena *arena;
    Slab slab;
    List lists[GHOST_LISTS];
    int64_t blocks[GHOST_LISTS];
    Map by_first_block;
    Ghost *growing; /* the newest, which is not in the map while more may be trimmed into it */
};

Ghosts *ghosts_create(KvsimHost *host)
{
    Arena *arena = policy_of(host)->arena;
    Ghosts *ghosts = ARENA_NEW(arena, Ghosts);
    *ghosts = (Ghosts){.arena = arena, .slab = slab_of(arena, sizeof(Ghost))};
    return ghosts;
}

static uint64_t name_of(const Ghost *ghost)
{
    return path_block_name(ghost->path, ghost->first_block);
}

/* The ghost is not in the map. */
static void discard(Ghosts *ghosts, Ghost *ghost)
{
    ghosts->blocks[ghost->list] -= ghost->end_block - ghost->first_block;
    list_remove(&ghosts->lists[ghost->list], &ghost->link);
    path_drop(ghost->path);
    slab_give(&ghosts->slab, ghost);
}

static void file(Ghosts *ghosts, Ghost *ghost)
{
    MapValue *slot = map_put(ghosts->arena, &ghosts->by_first_block, name_of(ghost));
    if (slot->pointer != NULL) {
        discard(ghosts, slot->pointer);
    }
    slot->pointer = ghost;
}

static void stop_growing(Ghosts *ghosts)
{
    if (ghosts->growing != NULL) {
        file(ghosts, ghosts->growing);
        ghosts->growing = NULL;
    }
}

void ghosts_add(Ghosts *ghosts, int32_t list, KvsimPrefix prefix, int32_t last_blocks)
{
    Ghost *ghost = ghosts->growing;
    if (ghost == NULL || ghost->list != list || ghost->path != prefix.path ||
        ghost->first_block != prefix.blocks) {
        stop_growing(ghosts);
        ghost = ghosts->growing = slab_take(&ghosts->slab);
        *ghost = (Ghost){
            .path = path_share((Path *)prefix.path), .end_block = prefix.blocks, .list = list};
        list_append(&ghosts->lists[list], &ghost->link);
    }
    ghost->first_block = prefix.blocks - last_blocks;
    ghosts->blocks[list] += last_blocks;
}

int64_t ghosts_blocks(const Ghosts *ghosts, int32_t list)
{
    return ghosts->blocks[list];
}

void ghosts_limit(Ghosts *ghosts, int32_t list, int64_t blocks)
{
    stop_growing(ghosts);
    while (ghosts->blocks[list] > MAX(blocks, 0)) {
        Ghost *oldest = OWNER_OF(ghosts->lists[list].first, Ghost, link);
        const int64_t excess = ghosts->blocks[list] - blocks;
        if (excess < oldest->end_block - oldest->first_block) {
            oldest->end_block -= (int32_t)excess;
            ghosts->blocks[list] = blocks;
        } else {
            map_remove(&ghosts->by_first_block, name_of(oldest));
            discard(ghosts, oldest);
        }
    }
}

/* Where the prefix parts from a ghost whose first block it has. */
static int32_t shared_end(const Ghost *ghost, KvsimPrefix prefix)
{
    int32_t low = ghost->first_block + 1;
    for (int32_t high = MIN(ghost->end_block, prefix.blocks); low < high;) {
        const int32_t middle = low + (high - low) / 2;
        if (path_block_name(ghost->path, middle) == path_block_name(prefix.path, middle)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

int32_t ghosts_revive(Ghosts *ghosts, const KvsimRun *run, int32_t blocks[GHOST_LISTS])
{
    stop_growing(ghosts);
    blocks[0] = blocks[1] = 0;
    int32_t block = run->first_block;
    while (block < run->prefix.blocks) {
        const uint64_t name = path_block_name(run->prefix.path, block);
        const MapValue *found = map_find(&ghosts->by_first_block, name);
        if (found == NULL) {
            break;
        }
        Ghost *ghost = found->pointer;
        map_remove(&ghosts->by_first_block, name);
        const int32_t end = shared_end(ghost, run->prefix);
        blocks[ghost->list] += end - block;
        ghosts->blocks[ghost->list] -= end - block;
        ghost->first_block = block = end;
        if (ghost->first_block < ghost->end_block) {
            file(ghosts, ghost);
        } else {
            discard(ghosts, ghost);
        }
    }
    return block;
}
