/* The names of blocks that were evicted lately, in two lists, oldest first. */
#ifndef SIM_POLICIES_EVICTION_GHOSTS_H
#define SIM_POLICIES_EVICTION_GHOSTS_H

#include "sim/base/arena.h"
#include "sim/policy.h"

enum {
    GHOST_LISTS = 2
};

typedef struct Ghosts Ghosts;

NEVER_NULL Ghosts *ghosts_create(KvsimHost *host);

/* Remembers the last blocks of a prefix. */
void ghosts_add(Ghosts *ghosts, int32_t list, KvsimPrefix prefix, int32_t last_blocks);
int64_t ghosts_blocks(const Ghosts *ghosts, int32_t list);
/* Forgets the oldest blocks of a list, down to `blocks`. */
void ghosts_limit(Ghosts *ghosts, int32_t list, int64_t blocks);
/* Removes the ghosts that a newly stored run starts with, and counts them by list. Returns the
 * block at which they end. */
int32_t ghosts_revive(Ghosts *ghosts, const KvsimRun *run, int32_t blocks[GHOST_LISTS]);

#endif
