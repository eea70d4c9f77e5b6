/* --assume-hit-rate: made-up conversations for the traffic that has no prefix identity. */
#ifndef SCENARIOS_TRAFFIC_ASSUMED_REUSE_H
#define SCENARIOS_TRAFFIC_ASSUMED_REUSE_H

#include "scenarios/traffic/traffic.h"
#include "traces/transforms/pipeline.h"

typedef struct {
    Arena *arena;
    const Scenario *scenario;
    Notes *notes;
    TrafficOrigin *origins; /* the pipeline's; those without identity gain their `reuse` */
    const Pipeline *pipeline;
    TrafficFacts *facts; /* gains `has_identity` and `assumed_hit_rate` */
} Assumption;

/* Fails if every origin has an identity of its own. Warns if the hit rate is not reached. */
bool assume_reuse(const Assumption *assumption, KvsimError *error);

#endif
