/* KV storage below the GPU: a pool of its own, under any eviction part, behind a link.
 * Like the GPU's, its cache holds whole prefixes. A block can be hit once its write is complete. */
#ifndef SIM_TIERS_TIER_H
#define SIM_TIERS_TIER_H

#include "sim/kv/manager.h"
#include "sim/policies/instance.h"
#include "sim/tiers/link.h"

typedef struct Tier Tier;

/* What the tiers at one depth have in common. */
typedef struct {
    const KvsimTier *config;
    int32_t index; /* in the configuration */
    int64_t blocks;
    const KvLayout *layout;
    int64_t block_bytes;
    PolicySpec policy;
    const struct Future *future;
    size_t notes_offset;
    Tier *shared; /* the only one, at a fleet-wide level */
} TierLevel;

typedef struct {
    int64_t peak_blocks, hit_tokens, declined_tokens, dropped_blocks;
    double wait_ns;
    int64_t evictions_before; /* these two are as they stood when the tally started */
    LinkTraffic traffic_before;
} TierTally;

struct Tier {
    const TierLevel *level;
    KvManager kv;
    Policy policy;
    TierLink link;
    bool has_failed;
    TierTally tally;
};

int64_t tier_capacity_blocks(const KvsimTier *config, int64_t block_bytes);
NEVER_NULL Tier *tier_create(Arena *arena, const TierLevel *level, const int64_t *now_ns,
                             uint64_t seed, uint64_t index);

/* How many of the path's first `limit` blocks can be read now. */
int32_t tier_cached_blocks(Tier *tier, Path *path, int32_t limit);
/* How long a read would take from now, at the median latency. */
double tier_read_estimate_ns(const Tier *tier, int64_t blocks);
/* Returns when the blocks have arrived. */
int64_t tier_read(Tier *tier, int64_t blocks);

/* Pins as many of the first `limit` blocks as are there, unless it holds them already. */
void tier_pin(Tier *tier, Holding *holding, Path *path, int32_t limit, const KvsimJob *job);
/* Writes on from the holding's end to `end_block`, as far as there is room. Returns when the write
 * is complete, or 0 if nothing is written. Only a last try counts blocks as dropped. */
int64_t tier_write(Tier *tier, Holding *holding, Path *path, int32_t end_block, bool last_try,
                   const KvsimJob *job);
/* Writes the side groups' blocks that go with the path's first `end_block`, as far as `source` has
 * them; all, if that is NULL. Returns as tier_write() does. */
int64_t tier_write_sides(Tier *tier, const Pool *source, Path *path, int32_t end_block);
/* Writes whatever it lacks of the path's first blocks, and returns likewise. */
int64_t tier_write_back(Tier *tier, const Pool *source, Path *path, int32_t end_block);
/* Takes private blocks, which pool_return() gives back. Returns 0 if there is no room. */
int64_t tier_swap_out(Tier *tier, int64_t blocks);

int64_t tier_used_blocks(const Tier *tier);
void tier_restart_tally(Tier *tier);

#endif
