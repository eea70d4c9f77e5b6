/* What the replicas of one role have in common: their settings, scheduler, KV layout and tiers. It
 * does not change during a run. */
#ifndef SIM_ENGINE_GROUP_H
#define SIM_ENGINE_GROUP_H

#include "sim/tiers/tier.h"

enum {
    MAX_GROUPS = 2
};

typedef struct EngineGroup {
    KvsimConfig config; /* as its policies see it */
    KvsimRole role;
    int32_t index;
    const struct Scheduler *scheduler;
    KvLayout layout;
    PolicySpec policy;
    TierLevel levels[KVSIM_MAX_TIERS]; /* those that have room for a block, top down */
    int32_t level_count;

    int32_t ranks;   /* of one replica */
    int32_t stages;  /* of its pipeline */
    int32_t batches; /* in flight at most */
    bool in_lockstep;

    /* What follows from the above, for the step loop. */
    int32_t wasted_decodes; /* that a job rides after its last token */
    bool cuts_chunks;       /* by more than the budget */
    bool watches_prefills;  /* something happens when a chunk's results are out */
    bool decodes_steadily;
    bool tallies_idle;    /* its replicas hold blocks and queues while they run nothing */
    bool tiers_cache;     /* prefixes can be loaded from the tiers */
    bool prefills_return; /* a request may come again, even while its last prefill holds blocks */
} EngineGroup;

/* For a checked configuration. Of `run` it takes what holds for every group. The group must not
 * move afterwards, and its levels are left to the caller. */
bool group_init(EngineGroup *group, Arena *arena, const Registry *registry, const KvsimConfig *run,
                KvsimRole role, KvsimError *error);

#endif
