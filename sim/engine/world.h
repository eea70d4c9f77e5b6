/* What all the replicas of one run share. */
#ifndef SIM_ENGINE_WORLD_H
#define SIM_ENGINE_WORLD_H

#include "sim/engine/events.h"
#include "sim/engine/job.h"
#include "sim/kv/future.h"
#include "sim/metrics/recorder.h"
#include "sim/tiers/tier.h"
#include "sim/timing/step_model.h"

typedef struct World World;

struct World {
    Arena *arena;
    KvsimConfig config;
    KvsimObserver observer;
    Events events;
    Recorder recorder;

    StepModel step_model;

    PolicySpec policy;
    Future *future;                    /* NULL unless some eviction part sees it */
    TierLevel levels[KVSIM_MAX_TIERS]; /* those that have room for a block, top down */
    int32_t level_count;
    VECTOR(Tier *) tiers; /* of every level and replica */
    size_t note_bytes;    /* that follow each Job */
    Slab offloaded;
    bool router_lags; /* and so reads when each run of blocks was stored */

    /* Told when a job has left its replica. It may schedule events, but not touch a replica. */
    void (*job_ended)(World *world, Job *job, KvsimEnd end, int64_t back_off_ns);
    /* Told of each first token, on the same terms; may be NULL. */
    void (*first_token)(World *world, Job *job);

    KvsimError *error;
    bool failed; /* `error` is filled, and the run stops after this event */
};

/* Checks the configuration. The world must not move afterwards. `observer` may be NULL. */
bool world_init(World *world, Arena *arena, const KvsimConfig *config,
                const KvsimObserver *observer, KvsimError *error);

/* A replica's tier at one level: the fleet's, or a new one. */
NEVER_NULL Tier *world_tier(World *world, int32_t level);

#endif
