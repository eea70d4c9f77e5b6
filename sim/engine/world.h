/* What all the replicas of one run share. */
#ifndef SIM_ENGINE_WORLD_H
#define SIM_ENGINE_WORLD_H

#include "sim/engine/events.h"
#include "sim/engine/group.h"
#include "sim/engine/job.h"
#include "sim/kv/future.h"
#include "sim/metrics/recorder.h"
#include "sim/timing/step_model.h"

typedef struct World World;

struct World {
    Arena *arena;
    KvsimConfig config;
    KvsimObserver observer;
    Events events;
    Recorder recorder;

    EngineGroup *groups; /* the decoders and then the prefillers, or one that does both */
    int32_t group_count;
    StepModel *step_models; /* by group */

    Future *future;       /* NULL unless some eviction policy sees it */
    VECTOR(Tier *) tiers; /* of every level and replica */
    size_t note_bytes;    /* that follow each Job */
    Slab offloaded;
    bool router_lags; /* and so reads when each run of blocks was stored */

    /* Told when a job has left its replica. It may schedule events, but not touch a replica. */
    void (*job_ended)(World *world, Job *job, KvsimEnd end, int64_t back_off_ns);
    /* Told of each first token, on the same terms; may be NULL. */
    void (*first_token)(World *world, Job *job);
    /* For disaggregation, on the same terms: see transfer.h. */
    void (*chunk_prefilled)(World *world, Job *job, int32_t tokens);
    int64_t (*copy_allocated)(World *world, Job *job, int64_t blocks);

    KvsimError *error;
    bool failed; /* `error` is filled, and the run stops after this event */
};

/* Checks the configuration. The world must not move afterwards. `observer` may be NULL. */
bool world_init(World *world, Arena *arena, const KvsimConfig *config,
                const KvsimObserver *observer, KvsimError *error);

/* A world at the same time and with the same settings, but with events and memory of its own. */
void world_init_apart(World *world, const World *whole, Arena *arena, KvsimError *error);

/* A replica's tier at one level: the fleet's, or a new one. */
NEVER_NULL Tier *world_tier(World *world, const TierLevel *level);

#endif
